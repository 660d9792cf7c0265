"""Cox with start and stop times, and the forms that survival times come in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import dense, problem, residual, worst_violation

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
TIGHT = {"family": "cox", "n_lambdas": 8, "lambda_min_ratio": 0.05, "tol": 1e-9}
X, Y = problem(90, 12, "cox")
START = Y[:, 0] - np.random.default_rng(0).choice([0.5, 2, 7, 99], 90)
DELAYED = np.c_[START, Y]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_delayed_entry_meets_the_conditions(ties):
    options = {"ties": ties, "strata": np.arange(90) % 3, "sample_weight": np.arange(90) % 5}
    path = fe.fit_path(X, DELAYED, **options, **TIGHT)
    assert worst_violation(path, X, DELAYED, family="cox", **options) < 1e-8
    assert fe.validate(
        path[5], X, DELAYED, strata=options["strata"], sample_weight=options["sample_weight"]
    ).ok


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cutting_a_row_in_two_changes_nothing(ties):
    cut, people = (
        Y[:, 0] * np.random.default_rng(1).uniform(0.1, 0.9, 90),
        np.tile(np.arange(90), 2),
    )
    y = np.r_[np.zeros(90), cut], np.r_[cut, Y[:, 0]], np.r_[np.zeros(90), Y[:, 1]]
    options = {"family": "cox", "ties": ties, "metric": "concordance", "tol": 1e-9}
    lambdas = np.array([0.2, 0.05, 0.01])
    whole = fe.cross_validate(X, Y, np.arange(90) % 3, lambdas=lambdas, **options)
    split = fe.cross_validate(X[people], y, people % 3, lambdas=lambdas / 2, **options)
    assert_allclose(dense(split.path), dense(whole.path), atol=1e-7)
    assert_allclose(split.mean, whole.mean)
    assert_allclose(*(cv.path.predict(X, kind="survival") for cv in (split, whole)), atol=1e-7)


def test_concordance_counts_only_those_at_risk():
    eta, weights = np.round(X[:, 0]), np.random.default_rng(0).random(90)
    (start, stop, event), y = DELAYED.T, np.array([*Y.T, np.zeros(90), START])
    goes_on = (stop > stop[:, None]) | ((stop == stop[:, None]) & (event == 0))
    pairs = np.outer(weights * event, weights) * (goes_on & (start < stop[:, None]))
    expected = (pairs * (np.sign(eta[:, None] - eta) + 1) / 2).sum() / pairs.sum()
    assert_allclose(fe.families.Cox().concordance(y, weights, eta[None]), expected)


def test_a_huge_risk_that_leaves_does_not_swamp_the_rest():
    eta, weights = 1.5 * START.clip(0, 60)[None], np.full(90, 1 / 90)
    loss = fe.families.Cox().bind(np.array([*Y.T, np.zeros(90), START]), weights)
    assert_allclose(loss.at(eta).residual, residual(DELAYED, eta, weights, "cox"), atol=1e-13)


def test_the_hessian_is_the_gradients_derivative():
    rng, y = np.random.default_rng(0), np.array([*Y.T, np.arange(90) % 2, START])
    loss, eta, step = fe.families.Cox().bind(y, rng.random(90)), *rng.standard_normal((2, 1, 90))
    change = loss.at(eta - 1e-6 * step).residual - loss.at(eta + 1e-6 * step).residual
    loss.evaluate(eta)
    loss.hold_hessian()
    loss.curve(step, np.zeros(1, int), 0, product := np.empty((1, 90)))
    assert_allclose(product, change / 2e-6, atol=1e-7)


def test_every_form_of_y():
    expected, hours = fe.fit(X, DELAYED, 0.05, family="cox"), np.timedelta64(1, "h")
    start, stop, event = (
        (24 * START).astype(int) * hours,
        (24 * Y[:, 0]).astype(int) * hours,
        Y[:, 1] > 0,
    )
    columns = {"start": start.astype("m8[us]"), "stop": stop.astype("m8[us]"), "event": event}
    for y in (
        (start, stop, event),
        [START, *Y.T],
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        (start.tolist(), stop.tolist(), event),
        np.rec.fromarrays([event, START, Y[:, 0]]),
    ):
        assert_allclose(fe.fit(X, y, 0.05, family="cox").coef, expected.coef, atol=1e-12)
    assert fe.fit(X, np.rec.fromarrays([event, Y[:, 0]]), 0.05, family="cox") == fe.fit(
        X, Y, 0.05, family="cox"
    )
    in_days = fe.fit(X, (start, stop, event), 0.05, family="cox")
    assert_allclose(
        in_days.predict(X, kind="survival", times=[72 * hours]),
        expected.predict(X, kind="survival", times=[3]),
    )
    with pytest.raises(ValueError, match="no known unit"):
        expected.predict(X, kind="survival", times=[72 * hours])


def test_refusals():
    late = DELAYED.copy()
    late[41, 0] = late[41, 1]
    with pytest.raises(ValueError, match="before its stop; row 41"):
        fe.fit(X, late, 0.1, family="cox")
    with pytest.raises(TypeError, match="dates"):
        fe.fit(X, (Y[:, 0].astype(int).astype("M8[D]"), Y[:, 1]), 0.1, family="cox")
