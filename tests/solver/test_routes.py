"""The routes for crowded, tall and many-class problems, each judged by plain NumPy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import dense, outcome, problem, violation, worst_violation
from scipy import sparse

import fastenet as fe
from fastenet._penalties.elastic_net import ElasticNet
from fastenet._penalties.protocol import PenaltySettings
from fastenet._solver import plan
from fastenet._solver.forecast import window

TOL = 1.01e-4


@pytest.fixture
def no_gram(monkeypatch):
    """Small problems then take the routes of large ones."""
    for name in "TINY_GRAM", "NARROW_ROW", "LARGER_GRAM", "ALWAYS_GRAM", "CROWDED_SWEEPS":
        monkeypatch.setattr(plan, name, 0)


def crowded(family, n=120, p=400):
    """Sparse, with copies of columns, and a year."""
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(n, p)) * (rng.random((n, p)) < np.geomspace(0.3, 0.015, p))
    y = outcome(X, family, rng)
    X[:, -10:], X[:, 10] = X[:, -20:-10], 2010 + rng.integers(30, size=n)
    return X, y


def classes(n, p, count):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + 3
    eta = (X[:, :4] - 3) @ rng.standard_normal((4, count)) + rng.gumbel(size=(n, count))
    return X, np.where(np.arange(n) < 2 * count, np.arange(n) % count, eta.argmax(axis=1))


@pytest.mark.usefixtures("no_gram")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.3, "fit_intercept": False},
        {"sample_weight": np.arange(120) % 4, "offset": np.sin(np.arange(120))},
        {"lower_bounds": -0.1, "upper_bounds": 0.5, "penalty_factor": np.linspace(0.5, 2, 400)},
    ],
    ids=["plain", "ridge", "weights", "bounds"],
)
def test_sweeps_at_many_lambdas_leave_little_to_the_path_solver(family, options, monkeypatch):
    X, y = crowded(family)
    if not options.get("fit_intercept", True):  # the year would stand in for it
        X[:, 10] = X[:, 0] ** 2
    options = options | {"family": family, "n_lambdas": 40, "lambda_min_ratio": 0.05}
    guesses, read = [], window.Window._point
    monkeypatch.setattr(window.Window, "_point", lambda *a: guesses.append(read(*a)) or guesses[-1])
    path = fe.fit_path(sparse.csr_array(X), y, **options)
    assert "16 lambdas at once" in path.diagnostics.route
    assert worst_violation(path, X, y, **options) <= TOL
    guesses.sort(key=lambda guess: -guess.lam)
    extra = path.diagnostics.sweeps[-len(guesses) :] - [guess.sweeps for guess in guesses]
    assert len(guesses) >= plan.LEAST_FORECAST and np.median(extra) <= 4


@pytest.mark.usefixtures("no_gram")
def test_a_forecast_changes_nothing_but_the_time(monkeypatch):
    X, y = crowded("gaussian")
    options = {"l1_ratio": 0.5, "tol": 1e-9, "n_lambdas": 40, "lambda_min_ratio": 0.05}
    X, expected = sparse.csc_array(X), dense(fe.fit_path(X, y, **options))
    path = fe.fit_path(X, y, n_threads=2, **options)
    assert path == fe.fit_path(X, y, n_threads=1, **options)
    assert_allclose(dense(path), expected, atol=1e-6)
    short = fe.fit_path(X, y, max_active=60, n_threads=2, **options)
    assert len(short) == np.argmax(path.n_active > 60)
    monkeypatch.setattr(window, "_MOST_SWEEPS", 0)  # so that it gives up
    assert_allclose(dense(fe.fit_path(X, y, **options)), expected, atol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_many_classes_on_a_tall_matrix(storage, grouped, fit_intercept):
    X, y = classes(2000, 12, 40)
    X = X - 3 * (not fit_intercept)
    options = {"family": fe.families.Multinomial(grouped), "fit_intercept": fit_intercept}
    options |= {
        "n_lambdas": 15,
        "lambda_min_ratio": 0.002,
        "sample_weight": np.arange(2000) % 7 + 1,
    }
    path = fe.fit_path(storage(X), y, **options)
    assert "a Gram matrix for each class" in path.diagnostics.route
    assert worst_violation(path, X, y, **options) <= TOL


def test_classes_that_are_all_but_separated_get_an_exact_hessian():
    X, y = classes(120, 15, 30)
    path = fe.fit_path(X, y, family="multinomial", n_lambdas=30)
    assert "Gram matrix of the working set" in path.diagnostics.route
    assert worst_violation(path, X, y, family="multinomial") <= TOL


@pytest.mark.parametrize("storage", [np.asarray, np.float32, sparse.csc_array])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_multinomial_past_the_budget_meets_tol(storage, grouped):
    X, y = classes(150, 600, 8)
    X = storage(X * (X > 3.5))
    options = {"family": fe.families.Multinomial(grouped), "n_lambdas": 20}
    path = fe.fit_path(X, y, memory_budget=2**20, **options)
    assert "residual updates" in path.diagnostics.route
    plain = X.toarray() if sparse.issparse(X) else X.astype(float)
    assert worst_violation(path, plain, y, **options) <= TOL


def test_too_many_classes_for_the_budget_are_refused():
    X, y = classes(3000, 5, 300)
    with pytest.raises(ValueError, match=r"300 classes.*memory_budget"):
        fe.fit_path(X, y, family="multinomial", memory_budget=2**26)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_large_grouped_factor_keeps_the_budget(family):
    rng = np.random.default_rng(0)
    codes = rng.permutation(6000) % 1200
    frame = pd.DataFrame({"zip": pd.Categorical(codes), "age": rng.standard_normal(6000)})
    y = rng.standard_normal(1200)[codes] + rng.standard_normal(6000)
    y = y if family == "gaussian" else y > 0
    options = {"family": family, "n_lambdas": 5, "lambda_min_ratio": 0.1}
    fe.fit_path(frame, y, groups="categories", memory_budget=2**23, **options)  # to compile
    tracemalloc.start()
    path = fe.fit_path(frame, y, groups="categories", memory_budget=2**23, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23 and path.n_active[-1] >= 1200
    X, groups = np.c_[np.eye(1200)[codes], frame["age"]], np.arange(1201) // 1200
    assert violation(path[-1], X, y, groups=groups, **options) <= TOL


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multigaussian"])
@pytest.mark.parametrize("budget", [2**20, 2**32])
def test_large_groups_with_and_without_room_for_their_eigenvectors(family, budget):
    X, y = problem(50, 900, family)
    options = {"family": family, "groups": np.arange(900) // 300, "n_lambdas": 6}
    path = fe.fit_path(X, y, memory_budget=budget, **options)
    assert worst_violation(path, X, y, **options) <= TOL


@pytest.mark.parametrize("shift", [0, 2000])
def test_large_groups_that_are_badly_conditioned(shift):
    """By one column's scale, or by a large mean and no intercept."""
    X, y = problem(300, 780)
    X += shift
    X[:, ::260] *= 1 if shift else 100
    options = {"groups": np.arange(780) // 260, "standardize": False, "fit_intercept": not shift}
    path = fe.fit_path(X, y, n_lambdas=4, lambda_min_ratio=1e-4, **options)
    assert path.n_active[-1] >= 260 and path.diagnostics.sweeps.max() < 3000
    assert worst_violation(path, X, y, **options) <= TOL


@pytest.mark.usefixtures("no_gram")
def test_a_python_family_sees_only_its_own_rows():
    class Scaled(fe.families.Family):
        scale = np.linspace(1, 2, 120)

        def loss(self, y, eta):
            return self.scale * (y - eta) ** 2 / 2

        def gradient(self, y, eta):
            return self.scale * (eta - y)

        def curvature(self, y, eta):
            return self.scale + 0 * eta

    X, y = crowded("gaussian")
    X, options = sparse.csc_array(X), {"standardize": False, "l1_ratio": 0.5, "tol": 1e-8}
    own = fe.fit_path(X, y, family=Scaled(), lambda_min_ratio=0.003, n_lambdas=40, **options)
    same = fe.fit_path(X, y, sample_weight=Scaled.scale, lambdas=own.lambdas / 1.5, **options)
    assert_allclose(own.predict(X), same.predict(X), atol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_bands_of_rows_do_not_depend_on_the_threads(family, storage):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50_001, 9)) * (rng.random((50_001, 9)) < 0.3)
    y, options = outcome(X, family, rng), {"family": family, "n_lambdas": 8}
    path = fe.fit_path(storage(X), y, n_threads=1, **options)
    assert path == fe.fit_path(storage(X), y, n_threads=3, **options)
    assert worst_violation(path, X, y, **options) <= TOL


def test_refits_with_more_columns_than_rows_have_the_least_norm():
    X, y = problem(60, 500)
    weights = np.arange(60) % 5
    path = fe.fit_path(X, y, l1_ratio=0.1, refit=True, sample_weight=weights, n_lambdas=60)
    mean, roots = np.average(X, 0, weights), np.sqrt(weights)
    scale = np.sqrt(np.average((X - mean) ** 2, 0, weights))
    assert path.n_active[-20] > 60
    for own, refit in zip(dense(path)[-20:] != 0, dense(path.refitted)[-20:]):
        Z = ((X - mean) / scale)[:, own[-500:]] * roots[:, None]
        expected = np.linalg.lstsq(Z, (y - np.average(y, 0, weights)) * roots, 1e-10)[0]
        assert_allclose((refit[-500:] * scale)[own[-500:]], expected, atol=1e-8)


def test_a_refit_that_separates_classifies_every_row_and_says_so():
    X, y = problem(80, 500, "binomial")
    with pytest.warns(fe.ConvergenceWarning, match="separate some outcomes"):
        refits = fe.fit_path(X, y, family="binomial", refit=True).refitted
    assert not refits.unique[-40:].any()
    assert np.abs(refits.predict(X, kind="response")[:, -40:] - y[:, None]).max() < 0.01


def test_a_coefficient_past_its_bound_counts_as_a_violation():
    """Momentum can carry one there while its gradient still points outward."""
    ones = np.ones(1)
    penalty = ElasticNet(
        PenaltySettings(ones, None, 1.0, -ones, ones, 1, False, ones, ones, ones > 0)
    )
    selection = penalty.select(np.array([0]), np.array([1.25]))
    selection.gradient[0] = 3.0
    assert penalty.violations(selection, np.array([0]), 0.5, np.empty(1)) == pytest.approx(0.5)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_integer_products_give_the_fit_of_floats(order, fit_intercept):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.integers(-128, 128, (8301, 150)), np.int8, order)
    y = X[:, :40] @ rng.standard_normal(40) + 50 * rng.standard_normal(8301)
    options = {"sample_weight": np.arange(8301) % 3 > 0, "fit_intercept": fit_intercept}
    ours, floats = (fe.fit_path(each, y, lambda_min_ratio=0.03, **options) for each in (X, 1.0 * X))
    assert "working set" in ours.diagnostics.route
    assert_allclose(dense(ours), dense(floats), atol=1e-10)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox", "multinomial"])
def test_a_large_ridge_takes_quasi_newton_steps_and_is_certified(family):
    X, y = problem(7000, 320, family)
    X[:, 7] = 2020.0
    options = {"family": family, "sample_weight": np.arange(7000) % 3}
    path = fe.fit_path(X, y, l1_ratio=0, lambdas=[1, 0.01], **options)
    assert path.diagnostics.route == "ridge by L-BFGS"
    assert fe.validate(path[1], X, y, sample_weight=options["sample_weight"]).ok


def test_newton_steps_take_over_from_slow_quasi_newton_steps():
    X, y = problem(7000, 320, "binomial")
    X = X.cumsum(axis=1)
    path = fe.fit_path(X, y, family="binomial", l1_ratio=0, lambdas=[100, 1e-7])
    assert path.diagnostics.newton_steps[0] == 0 < path.diagnostics.newton_steps[1]
    assert all(fe.validate(model, X, y).kkt_violation <= 1e-4 for model in path)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_bound_that_excludes_zero_on_a_tall_x_that_is_never_copied(dtype):
    X, y = problem(12_000, 30)
    path = fe.fit_path(X := X.astype(dtype), y, lower_bounds={7: 0.5}, n_lambdas=10)
    assert path[0].coef[7] == 0.5 and fe.validate(path[5], X, y).ok
