"""Run scikit-learn's own installed coordinate-descent tests against fastenet.sklearn.

Arguments go to pytest. docs/sklearn.md explains each kind of test that is meant to fail.
"""

import sys
import tempfile
from pathlib import Path

import pytest
from sklearn import linear_model

from fastenet import sklearn as ours

if __name__ == "__main__":
    for name in set(ours.__all__) & set(linear_model.__all__):
        setattr(linear_model, name, getattr(ours, name))
    folder = Path(linear_model.__file__).parent / "tests"
    files = [str(folder / f"test_{each}coordinate_descent.py") for each in ("", "sparse_")]
    with tempfile.NamedTemporaryFile(suffix=".ini") as settings:
        sys.exit(
            pytest.main(
                ["-c", settings.name, "-p", "no:cacheprovider", "-q", *files, *sys.argv[1:]]
            )
        )
