"""Every public call and class is documented, and the examples run."""

import doctest
import inspect
import re

import pytest
from matplotlib import pyplot

import fastenet as fe
import fastenet.sklearn

MODULES = fe, fe.families, fe.conventions, fe.datasets, fastenet.sklearn
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
}


def own_methods(cls):
    """Those that fastenet defines. A family's are a protocol, which its class describes."""
    members = {} if issubclass(cls, fe.families.Family) else dict(inspect.getmembers(cls))
    return {
        each.__qualname__: each
        for name, each in members.items()
        if name[0] != "_" and inspect.isfunction(each) and each.__module__.startswith("fastenet")
    }


METHODS = {
    f"{each.__module__}.{name}": each
    for cls in filter(inspect.isclass, PUBLIC.values())
    for name, each in own_methods(cls).items()
}


def described(target):
    entries = re.findall(r"^\**([\w, ]+?)(?: : .*)?\n    \S", inspect.getdoc(target), re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_parameters_returns_and_examples(name, tmp_path, monkeypatch):
    target = (PUBLIC | METHODS)[name]
    text = inspect.getdoc(target)
    is_built_by_users = name.startswith(("fastenet.sklearn", "fastenet.families"))
    if inspect.isfunction(target) or is_built_by_users:
        assert set(inspect.signature(target).parameters) - {"self"} <= described(target)
    if inspect.isfunction(target) and inspect.signature(target).return_annotation is not None:
        assert "Returns\n---" in text
    if name in PUBLIC:
        assert "Examples\n---" in text
    monkeypatch.chdir(tmp_path)
    report = []
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed = doctest.DocTestRunner().run(example, out=report.append).failed
    pyplot.close("all")
    assert not failed, "".join(report)
