"""The examples in the docs and in scripts/ run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def run(folder, *arguments):
    command = [sys.executable, "-W", "error::UserWarning:__main__", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    if "```python" in text:
        run(tmp_path, ROOT / "scripts/run_page.py", page)


@pytest.mark.parametrize(
    "script", sorted((ROOT / "scripts/examples").glob("*.py")), ids=lambda s: s.stem
)
def test_example(script, tmp_path):
    assert run(tmp_path, script)
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("demo.py", "Validation: ok"),
        ("validate_against_scipy.py", "True"),
        ("stability_bound.py 1", "bound"),
        ("debias_coverage.py 1", "nonzero effects"),
    ],
)
def test_script(command, expected, tmp_path):
    script, *arguments = command.split()
    assert expected in run(tmp_path, ROOT / "scripts" / script, *arguments)
