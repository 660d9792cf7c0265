"""Screening and acceleration change the time, and never the answer."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem, residual, worst_violation
from scipy import sparse

import fastenet as fe
from fastenet._inputs.request import read_request
from fastenet._jit.objects import method
from fastenet._solver import plan
from fastenet._solver.path import Grid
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


def strong_sets(path, X, y, family, l1_ratio):
    """For each lambda but the first, the columns that the sequential strong rule keeps."""
    Z, coef, u = (X - X.mean(0)) / X.std(0), path.coef.toarray(), np.full(len(y), 1 / len(y))
    links = path.predict(X, kind="link").T
    scores = np.abs([residual(y, eta[None], u, family)[0] @ Z for eta in links])
    levels = l1_ratio * (2 * path.lambdas[1:] - path.lambdas[:-1])
    return (scores[:-1] >= levels[:, None]) | (coef[:-1] != 0)


@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize("shape", [(60, 900), (300, 40)])
@pytest.mark.parametrize(
    ("family", "l1_ratio"), [("gaussian", 1), ("gaussian", 0.5), ("binomial", 1), ("cox", 1)]
)
def test_the_strong_rule_names_the_candidates_and_sweeps_solve(family, l1_ratio, shape, solver):
    X, y = problem(*shape, family)
    path = fe.fit_path(
        X, y, family=family, l1_ratio=l1_ratio, solver=solver, n_lambdas=40, lambda_min_ratio=0.05
    )
    work, kept = path.diagnostics, strong_sets(path, X, y, family, l1_ratio)
    assert_allclose(work.strong_set[1:], kept.sum(axis=1), rtol=0.05, atol=1)
    assert (work.rescued[1:] >= (~kept & (path.coef.toarray()[1:] != 0)).sum(axis=1)).all()
    if shape[1] > shape[0]:  # only the rule lets a column into the working set
        ever_kept = np.logical_or.accumulate(kept).sum(axis=1) + work.rescued[1:].cumsum()
        assert (work.working_set[1:] <= 1.05 * ever_kept + 1).all() and work.strong_set.max() < 300
    assert (work.working_set >= path.n_active).all()
    # For another family, the guess from the last lambdas may meet `tol` as it is.
    assert np.mean(work.sweeps[1:] > 0) >= (1 if family == "gaussian" else 0.8)
    assert work.newton_steps.any() == (solver == "auto")
    assert worst_violation(path[::8], X, y, family=family, l1_ratio=l1_ratio) <= 1.01e-4


def test_nothing_enters_without_the_sweeps(monkeypatch):
    class NoSweeps(plan.Descent):
        @method
        def sweep(self, lam: float) -> float:
            return 0.0

    monkeypatch.setattr(plan, "Descent", NoSweeps)
    assert not fe.fit_path(*problem(40, 300), n_lambdas=5).n_active.any()


@pytest.mark.parametrize("family", [*FAMILIES, fe.families.Multinomial(grouped=True)], ids=str)
@pytest.mark.parametrize(
    "options", [{"refit": True}, {"l1_ratio": 0}, {"groups": np.arange(12) // 3}]
)
def test_cd_takes_no_newton_step_and_gives_the_same_fit(family, options):
    X, y = problem(200, 12, str(family))
    options = {**options, "family": family, "lambdas": [0.2, 0.05, 0], "tol": 1e-8}
    swept, default = fe.fit_path(X, y, solver="cd", **options), fe.fit_path(X, y, **options)
    for path, other in [(swept, default), (swept.refitted or swept, default.refitted or default)]:
        assert_allclose(path.predict(X), other.predict(X), rtol=1e-5, atol=1e-6)
        assert not path.diagnostics.newton_steps.any() and "Newton" not in path.diagnostics.route


def test_diagnostics_follow_slices_and_files(tmp_path):
    path = fe.fit_path(*problem(40, 300), n_lambdas=9)
    path.save(tmp_path / "path")
    assert fe.load(tmp_path / "path").diagnostics == path.diagnostics
    assert (
        path[2:5].diagnostics.sweeps.tolist() == path.diagnostics.to_frame()["sweeps"][2:5].tolist()
    )
    assert "working set" in repr(path.diagnostics)


def test_many_responses_share_one_gram_matrix():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 30))
    Y = X[:, :5] @ rng.standard_normal((5, 300)) + rng.standard_normal((200, 300))
    path = fe.fit_path(X, Y, family="multigaussian", n_lambdas=8, memory_budget=2**20)
    assert "Gram matrix of all columns" in path.diagnostics.route
    assert worst_violation(path, X, Y, family="multigaussian") <= 1.01e-4


@pytest.mark.filterwarnings("ignore:At lambda.*separate")
@pytest.mark.parametrize("seed", range(12))
def test_a_grouped_multinomial_with_rare_classes_and_unpenalized_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 5)) + rng.normal(size=(30, 1))
    X[:, 1], X[:, 4] = np.arange(30) % 9 == 8, 2010 + rng.integers(0, 8, 30)
    y = np.r_[np.arange(6), (X[6:, :3] + rng.gumbel(size=(24, 3))).argmax(axis=1)]
    options = {"family": fe.families.Multinomial(grouped=True), "penalty_factor": [0, 0, 1, 1, 0]}
    assert (
        worst_violation(fe.fit_path(X, y, n_lambdas=20, **options)[::6], X, y, **options) <= 1.01e-4
    )


@pytest.mark.parametrize("seed", range(30))
def test_momentum_converges_among_bounds_and_few_free_columns(seed):
    X, y = problem(40, 30, seed=seed, rho=0.9)
    bounds = {"lower_bounds": -0.05, "upper_bounds": 0.1}
    path = fe.fit_path(X, y, solver="cd", n_lambdas=30, **bounds)
    assert worst_violation(path, X, y, **bounds) <= 1.001e-4


@pytest.mark.parametrize("shape", [(30, 4), (12, 100)])
def test_hundreds_of_responses(shape):
    X, y = problem(*shape)
    Y = y[:, None] + np.random.default_rng(0).standard_normal((len(y), 700))
    path = fe.fit_path(X, Y, family="multigaussian", n_lambdas=5)
    assert worst_violation(path, X, Y, family="multigaussian") <= 1.001e-4


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.filterwarnings("ignore")
def test_a_fit_that_is_cut_short_reports_its_true_violation(seed):
    X, y = problem(60, 2000, seed=seed)
    request = read_request(X, y, {})
    request = replace(request, spec=replace(request.spec, max_rounds=1))
    lam = 0.05 * fe.fit_path(X, y, n_lambdas=2).lambdas[0]
    with opened(request) as session:
        point = session.trace(Grid.of(np.array([lam]))).points[0]
    Z = (X - X.mean(0)) / X.std(0)
    gradient = Z.T @ (y - y.mean() - Z[:, point.variables] @ point.coef) / len(y)
    assert point.violation == pytest.approx(np.abs(gradient).max() / lam - 1, rel=1e-6)
