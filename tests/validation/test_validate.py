from dataclasses import replace

import numpy as np
import pytest
from oracle import problem, violation
from scipy import sparse

import fastenet as fe


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("lam", [0, 0.05])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0}, {"lower_bounds": 0.01}, {"fit_intercept": False}]
)
def test_a_right_model_passes(options, lam, storage):
    X, y = problem()
    X[:, 0] += 1e6 * options.get("fit_intercept", True)
    report = fe.validate(fe.fit(storage(X), y, lam, **options), storage(X), y)
    assert report.ok and report.duality_gap < 1e-7 and report.max_coef_difference < 1e-5


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("fault", ["coef", "intercept", "lambda", "dropped column"])
def test_a_wrong_model_fails_and_the_gap_bounds_its_excess(fault, family):
    X, y = problem(50, 2000, family)
    path = fe.fit(X, y, 0.05, family=family).path
    without = fe.fit(
        X, y, 0.05, family=family, penalty_factor={int(path[0].active[0]): np.inf}
    ).path
    change = {
        "coef": {"flat_coef": path.flat_coef * 1.01},
        "intercept": {"flat_intercept": path.flat_intercept + 0.01},
        "lambda": {"lambdas": path.lambdas * 1.01},
        "dropped column": {
            "flat_coef": without.flat_coef,
            "flat_intercept": without.flat_intercept,
        },
    }[fault]
    wrong = replace(path, **change)[0]
    report = fe.validate(wrong, X, y)
    assert not report.ok
    assert 0 < report.objective - report.reference_objective <= report.duality_gap
    if fault in ("lambda", "dropped column"):
        assert report.kkt_violation == pytest.approx(
            violation(wrong, X, y, family=family), rel=1e-6
        )


def test_other_data_fails():
    X, y = problem()
    model = fe.fit(X, y, 0.1)
    assert not fe.validate(model, X, y, sample_weight=np.arange(60)).ok
    assert not fe.validate(model, X, y[::-1]).ok
