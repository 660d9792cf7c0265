"""Run the Python blocks of a page in the docs, and check what the page says that they print.

A `text` block straight after a `python` block is its output. With --update, those outputs and the
pictures that the page saves are written back.
"""

import argparse
import contextlib
import io
import math
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib

BLOCK = re.compile(r"(```python\n(.*?)```\n)(?:\n```text\n(.*?)```\n)?", re.DOTALL)
NUMBER = re.compile(r"(-?\d+\.\d*(?:e[-+]\d+)?|-?\d+e[-+]\d+)")


def agree(shown, printed):
    """The last digits of a fit depend on the processor."""
    ours, theirs = (NUMBER.split(" ".join(each.split())) for each in (shown, printed))
    return ours[::2] == theirs[::2] and all(
        math.isclose(float(a), float(b), rel_tol=0.02, abs_tol=2e-3)
        for a, b in zip(ours[1::2], theirs[1::2])
    )


def run(page, updates):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}

    def run_block(match):
        block, code, shown = match.groups()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        if not (shown is None or updates or agree(shown, printed.getvalue())):
            sys.exit(f"{page.name} shows\n{shown}\nbut its code prints\n{printed.getvalue()}")
        return block if shown is None else f"{block}\n```text\n{printed.getvalue()}```\n"

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        contextlib.chdir(folder),
    ):
        updated = BLOCK.sub(run_block, text)
        for link in re.findall(r"\]\((\S+\.png)\)", text) if updates else ():
            if (picture := Path(Path(link).name)).exists():
                shutil.copy(picture, page.parent / link)
    if updates:
        page.write_text(updated, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--update", action="store_true")
    arguments = parser.parse_args()
    matplotlib.use("agg")
    warnings.filterwarnings("error", category=UserWarning, module="__main__")
    for each in arguments.pages:
        run(each.resolve(), arguments.update)
