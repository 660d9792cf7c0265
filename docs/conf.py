"""Settings of the docs site. Build it with: sphinx-build -W docs build/site"""

from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

project, version = "fastenet", installed_version("fastenet")
extensions = ["myst_parser", "sphinx.ext.autosummary", "numpydoc"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
default_role, templates_path, smartquotes = "py:obj", ["_templates"], False
autodoc_typehints, autodoc_member_order = "none", "groupwise"
numpydoc_show_class_members, autodoc_docstring_signature = False, False
autosummary_ignore_module_all, autosummary_imported_members = False, True
html_theme, html_title, html_show_copyright = "furo", "fastenet", False
html_math_renderer, html_static_path, html_css_files = "mathml", ["_static"], ["site.css"]

#: Pages that begin with a file from the top of the repository.
_TOP_FILES = {"index": "README.md", "changelog": "CHANGELOG.md", "contributing": "CONTRIBUTING.md"}


def _prepend_top_file(app: Any, page: str, source: list[str]) -> None:
    if page in _TOP_FILES:
        file = Path(app.srcdir).parent / _TOP_FILES[page]
        app.env.note_dependency(file)
        text = file.read_text(encoding="utf-8").replace("](docs/", "](")
        for other, name in _TOP_FILES.items():
            text = text.replace(f"]({name})", f"]({other}.md)")
        source[0] = f"{text}\n{source[0]}"


def _write_mathml(writer: Any, node: nodes.Element) -> None:
    """Browsers draw MathML themselves, so formulas need no script from another site."""
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def _skip_member(_app: Any, _kind: str, _name: str, member: Any, skip: bool, _options: Any) -> bool:
    """What scikit-learn and Python pass down is described in their own manuals."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    return skip or not str(getattr(function, "__module__", "")).startswith("fastenet")


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (_write_mathml, None), (_write_mathml, None))
    app.connect("source-read", _prepend_top_file)
    app.connect("autodoc-skip-member", _skip_member)
