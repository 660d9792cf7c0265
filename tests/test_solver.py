"""Screening and acceleration change the time, and never the answer."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import dense, problem, worst_violation
from scipy import sparse

import fastenet as fe
from fastenet._inputs.request import read_request
from fastenet._solver import plan
from fastenet._solver.problem import Problem
from fastenet._solver.screening.gradient_bounds import GradientBounds
from fastenet._workflow.session import Session, opened


@pytest.fixture(autouse=True)
def screen_small_problems_too(monkeypatch):
    monkeypatch.setattr(plan, "TINY_GRAM", 0)


def fit_with(switches, X, y, **options):
    request = read_request(X, y, options)
    request = replace(request, spec=replace(request.spec, **switches))
    with opened(request) as session:
        return session.path(session.trace(request.grid()), request.spec)


@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_screening_on_against_off(storage, l1_ratio):
    X, y = problem(40, 300)
    on, off = (
        fit_with({"screen": each}, storage(X), y, l1_ratio=l1_ratio, tol=1e-9)
        for each in (True, False)
    )
    assert_allclose(dense(on), dense(off), atol=1e-7)
    assert (on.n_active == off.n_active).all()


def test_a_column_that_the_strong_rule_discards_still_enters():
    mistakes = 0
    for seed in range(8):
        X, y = problem(30, 31, seed=seed)
        options = {"n_lambdas": 60, "lambda_min_ratio": 1e-4}
        off = fit_with({"screen": False}, X, y, **options)
        gradient = np.abs((y[:, None] - off.predict(X)).T @ (X / X.std(axis=0))) / 30
        is_discarded = gradient[:-1] < (2 * off.lambdas[1:] - off.lambdas[:-1])[:, None]
        mistakes += (is_discarded & (off.coef.toarray()[1:] != 0)).sum()
        assert_allclose(dense(fe.fit_path(X, y, **options)), dense(off), atol=1e-7)
    assert mistakes > 0


@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.3}, {"lower_bounds": 0, "upper_bounds": 0.2}]
)
def test_coordinate_descent_converges_by_itself(options):
    X, y = problem(50, 120)
    options = {**options, "n_lambdas": 15, "lambda_min_ratio": 0.05, "tol": 1e-9}
    plain = fit_with({"accelerate": False}, X, y, **options)
    assert_allclose(dense(plain), dense(fe.fit_path(X, y, **options)), atol=1e-6)


def test_the_lasso_is_solved_to_rounding_error_at_the_default_tol():
    X, y = problem(80, 1200, rho=0.9)
    path = fe.fit_path(X, y, n_lambdas=30)
    assert worst_violation(path, X, y) < 1e-9
    assert path.n_active.max() < 80


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_residual_updates_past_the_memory_budget(storage):
    X, y = problem(60, 700)
    options = {"l1_ratio": 0.02, "n_lambdas": 10, "tol": 1e-8}
    small = fe.fit_path(storage(X), y, memory_budget=2**20, **options)
    assert 24 * small.n_active.max() ** 2 > 2**20
    assert_allclose(dense(small), dense(fe.fit_path(X, y, **options)), atol=1e-7)


def test_the_certificate_is_the_true_violation():
    X, y = problem(150, 900)
    path = fe.fit_path(X, y, l1_ratio=0.1, n_lambdas=12, tol=1e-2)
    assert path.kkt_violation.max() > 1e-6
    assert_allclose(
        path.kkt_violation, [worst_violation([m], X, y, l1_ratio=0.1) for m in path], atol=1e-9
    )


def test_a_missed_tolerance_warns_once():
    with pytest.warns(fe.ConvergenceWarning, match="above tol.*below the rounding error") as caught:
        path = fe.fit_path(*problem(), tol=1e-30)
    assert (len(caught), caught[0].filename, len(path)) == (1, __file__, 100)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([2, 7, 64, 150, 3000]),
    dtype=st.sampled_from([np.float64, np.float32, np.int8]),
    centred=st.booleans(),
    tails=st.sampled_from([0.7, 30.0]),
    step=st.sampled_from([1e-6, 0.05, 3.0]),
)
def test_the_bounds_never_hide_a_violator(seed, n, dtype, centred, tails, step):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(tails, (n, 40)) + 20 * rng.standard_normal(40)
    X = (np.clip(X, -128, 127) if dtype == np.int8 else X * 10.0 ** rng.integers(-9, 9, 40)).astype(
        dtype
    )
    request = read_request(X, rng.standard_normal(n), {"fit_intercept": centred})
    session, fold = Session(request), (rng.random(n) < 0.7) | (np.arange(n) < 2)
    sample = session.samples(request.grid(), fold[None] * rng.exponential(size=n))[1]
    instance = Problem(session.engine.design, request.spec, sample)
    Z = (X - instance.scaling.center) * instance.scaling.inverse_scale
    screen, residual = GradientBounds(instance), rng.standard_t(tails, n) * sample.weights
    for _ in range(6):
        residual = 0.9 * residual + step * rng.standard_normal(n) * sample.weights
        gradient = residual @ Z
        weight = instance.penalty.weight  # zero for a column that is never screened
        scores = np.abs(gradient) / np.where(weight > 0, weight, np.inf)
        level = scores.max() * rng.choice([0.999999, 1.000001, 1.5]) or 1.0
        found = screen.violation(residual[None], level, level, np.inf)
        assert found == pytest.approx(max(scores.max() / level - 1, 0), abs=1e-8)
        rounding = 1e-12 * np.abs(residual).sum() * np.abs(Z).max(axis=0)
        assert (np.abs(screen.estimate - gradient) <= screen.error + rounding).all()


def test_integer_products_do_not_overflow_on_tall_data():
    X = np.tile(np.array([[127, -128], [-128, 127]], np.int8), (150_000, 1))
    X[::1000, 1] = 5
    y = X[:, 0] * 1.0
    assert worst_violation(fe.fit_path(X, y, lambdas=[100.0]), X, y) < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_the_elastic_net_is_certified_on_genotypes_with_many_copies(seed):
    rng = np.random.default_rng(seed)
    founders = rng.random((8, 600)) < 0.3
    switches = (rng.random((2, 320, 600)) < 0.004) * rng.integers(1, 8, (2, 320, 600))
    ancestry = (rng.integers(8, size=(2, 320, 1)) + switches.cumsum(axis=2)) % 8
    X, y = founders[ancestry, np.arange(600)].sum(axis=0).astype(np.int8), rng.normal(size=320)
    assert fe.cross_validate(X, y, 5, l1_ratio=0.5).path.kkt_violation.max() <= 1e-4
