"""Run scikit-learn's own installed tests against fastenet.sklearn.

The first argument is "lasso" or "logistic", and the others go to pytest. docs/sklearn.md explains
each kind of test that is meant to fail.
"""

import sys
import tempfile
from pathlib import Path

import pytest
from sklearn import linear_model

from fastenet import sklearn as ours

FILES = {
    "lasso": ["test_coordinate_descent.py", "test_sparse_coordinate_descent.py"],
    "logistic": ["test_logistic.py"],
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in FILES:
        sys.exit(__doc__)
    for module in linear_model, linear_model._logistic:  # the tests import from both
        for name in set(ours.__all__) & set(vars(module)):
            setattr(module, name, getattr(ours, name))
    files = [
        str(Path(linear_model.__file__).parent / "tests" / each) for each in FILES[sys.argv[1]]
    ]
    with tempfile.NamedTemporaryFile(suffix=".ini") as settings:
        options = ["-c", settings.name, "-p", "no:cacheprovider", "-q", *sys.argv[2:]]
        sys.exit(pytest.main([*options, *files]))
