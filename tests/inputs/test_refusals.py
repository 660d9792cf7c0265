"""Inputs that must be refused, with a message that names the cause."""

import numpy as np
import pytest
from oracle import problem
from scipy import sparse

import fastenet as fe

X, y = problem(20, 6)


def spoiled(array, value, at, dtype=float):
    array = array.astype(dtype)
    array[at] = value
    return array


def bad_indices():
    matrix = sparse.csr_array(X)
    matrix.indices[3] = 99
    return matrix


CASES = [
    ({"X": spoiled(X, np.nan, ([7, 9, 2], [3, 3, 5]))}, "missing.*column 3, row 7"),
    ({"X": spoiled(X, -np.inf, (0, 3))}, "infinite.*column 3, row 0"),
    ({"X": spoiled(X, None, (7, 3), object)}, "missing.*column 3, row 7"),
    ({"X": spoiled(X, "a", (7, 3), object)}, "'a' at column 3, row 7"),
    ({"X": sparse.csr_array(spoiled(X, np.nan, (7, 3)))}, "column 3, row 7"),
    ({"X": spoiled(X * 0, np.nan, (7, 3)), "sample_weight": np.arange(20) != 7}, "column 3, row 7"),
    ({"X": np.ma.masked_invalid(spoiled(X, np.nan, (7, 3)))}, "masked.*column 3, row 7"),
    ({"X": X * [1, 1, 1e300, 1, 1, 1]}, "overflows.*column 2"),
    ({"y": spoiled(y, np.nan, 4)}, "y has a missing.*row 4"),
    ({"y": y * 1e200}, "y has.*overflows"),
    ({"offset": spoiled(y, np.inf, 4)}, "offset has.*row 4"),
    ({"sample_weight": spoiled(y * 0, None, 4, object)}, "sample_weight has.*row 4"),
    ({"sample_weight": spoiled(np.ones(20), -1, 4)}, "sample_weight must be at least 0; row 4"),
    ({"sample_weight": np.zeros(20)}, "sample_weight is zero"),
    ({"lambdas": [1, -1]}, r"lambdas must be in \[0, inf\)"),
    ({"lambdas": []}, "lambdas must"),
    ({"lambdas": [1], "n_lambdas": 5}, "n_lambdas cannot be used together with lambdas"),
    ({"lambdas": "knots", "l1_ratio": 0.5}, "needs the Gaussian lasso"),
    ({"n_lambdas": 2.5}, "n_lambdas must be an integer"),
    ({"n_lambdas": 10**10}, "MiB.*memory_budget"),
    ({"penalty_factor": -np.ones(6)}, r"penalty_factor must be in \[0, inf\]"),
    ({"penalty_factor": np.ones(5)}, r"6 columns; got shape \(5,\)"),
    ({"penalty_factor": np.zeros(6)}, "No column is penalized"),
    ({"penalty_factor": {"age": 0}}, "'age', which is not a column"),
    ({"l1_ratio": 1.5}, r"l1_ratio must be in \[0, 1\]"),
    ({"l1_ratio": [0.5, 1]}, "l1_ratio must be one number"),
    ({"lower_bounds": 1, "upper_bounds": 0}, "lower_bounds must be at most upper_bounds"),
    ({"lower_bounds": 0, "groups": [0, 0, 1, 1, 2, 2]}, "lower_bounds.*not supported.*groups"),
    (
        {"X": X ** [0, 1, 1, 1, 1, 1], "groups": [0, 0, 1, 1, 2, 2], "fit_intercept": False},
        "constant column",
    ),
    ({"y": y[:-1]}, r"20 rows; got shape \(19,\)"),
    ({"y": X}, r"shape \(20, 6\)"),
    ({"X": X[:0], "y": y[:0]}, r"shape \(0, 6\)"),
    ({"X": X[:, :0]}, r"shape \(20, 0\)"),
    ({"X": X[None]}, r"2-D.*\(1, 20, 6\)"),
    ({"X": X * 1j}, "complex128"),
    ({"X": sparse.csr_array(X * 1j)}, "complex128"),
    ({"X": bad_indices()}, "indices out of range"),
    ({"alpha": 0.5}, "scikit-learn's alpha.*lam.*glmnet's alpha.*l1_ratio"),
    ({"nlambda": 5}, "Unknown option 'nlambda'"),
    ({"standardize": "no"}, "standardize must be True or False"),
    ({"tol": 0}, "tol must be in"),
    ({"ties": "efron"}, "ties applies only"),
    ({"strata": y > 0}, "strata applies only"),
    ({"family": "logit"}, "family must be one of"),
    ({"family": "poisson", "y": spoiled(np.ones(20), -1, 4)}, "zero or positive.*row 4"),
    ({"family": "poisson", "y": np.zeros(20)}, "zero in every row"),
    ({"family": "gamma", "y": np.arange(20)}, "positive.*row 0"),
    ({"family": "binomial", "y": np.ones(20)}, "only one class"),
    ({"family": "binomial", "y": ["a"] * 20}, "only one class"),
    ({"family": "binomial", "y": ["a", None] * 10}, "missing.*row 1"),
    ({"family": "binomial", "y": np.arange(20) % 3}, "two labels, or proportions"),
    ({"family": "binomial", "y": X[:, 0] > 0, "lambdas": [0]}, "separate the outcomes"),
    ({"family": "multinomial", "y": np.ones(20)}, "only one class"),
    ({"family": "cox", "y": (np.arange(20), np.zeros(20))}, "no events"),
    ({"family": "cox", "y": (np.arange(20), np.arange(20) % 2 + 1)}, "events of 0 or 1"),
    ({"family": "cox"}, r"\(time, event\)"),
    ({"max_active": 0, "lambdas": [0.001]}, "max_active=0"),
    ({"X": np.tile(X, 1000), "l1_ratio": 0, "memory_budget": 2**20}, "MiB.*memory_budget"),
]


@pytest.mark.parametrize(("arguments", "message"), CASES, ids=[case[1] for case in CASES])
def test_fit_path(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fe.fit_path(**{"X": X, "y": y, **arguments})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of lam and budget"),
        ({"lam": 1, "budget": 1}, "exactly one"),
        ({"lam": -1}, r"lam must be in \[0, inf\)"),
        ({"lam": 1, "lambdas": [1]}, "lambdas cannot be used"),
        ({"budget": 0.1, "lower_bounds": 1}, "No lambda meets budget"),
    ],
)
def test_fit(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fe.fit(X, y, **arguments)


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_predict_names_a_missing_value_even_in_an_unused_column(storage):
    with pytest.raises(ValueError, match="column 3, row 7"):
        fe.fit(X, y, 1e3).predict(storage(spoiled(X, np.nan, (7, 3))))


def test_predict():
    model = fe.fit(X, y, 0.1, offset=y / 2)
    with pytest.raises(ValueError, match="needs offset"):
        model.predict(X)
    with pytest.raises(ValueError, match=r"shape \(20, 5\), but the model has 6"):
        model.predict(X[:, 1:], y)
    with pytest.raises(ValueError, match="needs a family with classes"):
        model.predict(X, y, "class")


@pytest.mark.parametrize("family", ["poisson", fe.families.Tweedie(1.3)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("cause", ["offset", "lower_bounds"])
def test_a_start_at_which_the_loss_overflows(family, fit_intercept, cause):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 5)), rng.poisson(2, 60)
    given = {"offset": 900 * rng.normal(size=60), "lower_bounds": [1e3, 0, 0, 0, 0]}
    with pytest.raises(ValueError, match=r"overflows.*offset.*bound"):
        fe.fit_path(X, y, family=family, fit_intercept=fit_intercept, **{cause: given[cause]})


def test_first_mistakes_get_a_pointer():
    X, y = fe.datasets.simulate(20, 3)
    with pytest.raises(TypeError, match="family='binomial'"):
        fe.cross_validate(X, np.where(y > 0, "good", "bad"))
    with pytest.raises(TypeError, match=r"'nfolds'.*called folds"):
        fe.cross_validate(X, y, nfolds=5)
