"""NumPy-style docstrings in which a parameter that many calls share is described once."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])
#: For each parameter's name: its type, and what it means.
Glossary = Mapping[str, tuple[str, str]]

_HEADING = re.compile(r"^(?=\w[\w ]*\n-{3,}$)", re.MULTILINE)
_ENTRY = re.compile(r"^\**(\w+) : (.*)\n((?: {4}.*\n)+)", re.MULTILINE)
_PARAMETERS = "Parameters\n----------\n"


def _entry(parameter: inspect.Parameter, kind: str, meaning: str) -> str:
    name = "**" * (parameter.kind is parameter.VAR_KEYWORD) + parameter.name
    default = "" if parameter.default is parameter.empty else f", default {parameter.default!r}"
    text = textwrap.fill(" ".join(meaning.split()), 88, break_on_hyphens=False)
    return f"{name} : {kind}{default}\n{textwrap.indent(text, '    ')}\n"


def documented(glossary: Glossary) -> Callable[[Documented], Documented]:
    """Give a function or a class a Parameters section that follows its signature.

    A parameter is described by the docstring's own entry, or else by the glossary.
    """

    def document(target: Documented) -> Documented:
        summary, *sections = _HEADING.split(inspect.cleandoc(target.__doc__ or "") + "\n")
        own = sections.pop(0) if sections and sections[0].startswith(_PARAMETERS) else ""
        known = {**glossary, **{name: (kind, text) for name, kind, text in _ENTRY.findall(own)}}
        parameters = inspect.signature(target).parameters.values()
        entries = "".join(
            _entry(each, *known[each.name]) for each in parameters if each.name in known
        )
        target.__doc__ = f"{summary.rstrip()}\n\n{_PARAMETERS}{entries}\n{''.join(sections)}"
        return target

    return document
