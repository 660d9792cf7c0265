"""Results with a closed form, or known from the literature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import dense, problem
from scipy import linalg, sparse

import fastenet as fe


@pytest.mark.parametrize(
    ("z", "lam", "l1_ratio", "expected"),
    [
        ([2.4, 0.7, 0.3], 0.8, 1, [1.6, 0, 0]),
        ([2.4, 0.7, 0.3], 0.8, 0.5, [1.4286, 0.2143, 0]),
        ([1.4, 1.2, 0.8, 0.6], 0.8, 1, [0.6, 0.4, 0, 0]),
        ([1.4, 1.2, 0.8, 0.6], 0.8, 0.5, [0.7143, 0.5714, 0.2857, 0.1429]),
        ([1.9, 1.1, 0.5], 0.6, 0.5, [1.2308, 0.6154, 0.1538]),
        ([1.6, 1.0, 0.7, 0.2], 0.75, 1, [0.85, 0.25, 0, 0]),
        ([2.2, 1.4, 0.9], 1, 0.4, [1.125, 0.625, 0.3125]),
    ],
)
def test_orthogonal_columns(z, lam, l1_ratio, expected):
    X = linalg.hadamard(8)[:, 1 : len(z) + 1]
    model = fe.fit(X, X @ z, lam, l1_ratio=l1_ratio)
    assert_allclose(model.coef, expected, atol=5e-5)
    assert model.active.tolist() == np.flatnonzero(expected).tolist()


@pytest.mark.parametrize("lower", [-np.inf, 0])
@pytest.mark.parametrize(
    ("k", "c", "lam", "l1_ratio", "each"), [(4, 1.8, 0.6, 0.5, 15 / 43), (3, 2.4, 0.5, 0.4, 2 / 3)]
)
def test_identical_columns(k, c, lam, l1_ratio, each, lower):
    x = np.random.default_rng(0).standard_normal(30)
    x = (x - x.mean()) / x.std()
    X = np.tile(x[:, None], k)
    assert_allclose(
        fe.fit(X, c * x, lam, l1_ratio=l1_ratio, lower_bounds=lower).coef, each, rtol=1e-8
    )
    assert fe.fit(X, c * x, lam, lower_bounds=lower).coef.sum() == pytest.approx(c - lam)


def test_lambda_zero_is_least_squares():
    X, y = problem()
    model = fe.fit(X, y, 0)
    assert_allclose(dense(model.path)[0], np.linalg.lstsq(np.c_[np.ones(60), X], y)[0], atol=1e-10)
    assert model.unique


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", [(15, 40), (40, 15)])
def test_lambda_zero_without_full_rank_has_minimum_norm(shape, standardize):
    X, y = problem(*shape)
    X[:, -1] = X[:, 0] + 2 * X[:, 1]
    scale = X.std(axis=0) if standardize else 1
    model = fe.fit(X, y, 0, standardize=standardize)
    assert_allclose(
        model.coef, np.linalg.pinv((X - X.mean(axis=0)) / scale, 1e-10) @ y / scale, atol=1e-8
    )
    assert not model.unique


def test_the_grid_starts_where_the_last_coefficient_vanishes():
    X, y = problem()
    path = fe.fit_path(X, y)
    assert path.lambdas[0] == pytest.approx(
        np.abs((X / X.std(axis=0)).T @ (y - y.mean())).max() / 60
    )
    assert (len(path), path.n_active[0]) == (100, 0)
    assert path.lambdas[-1] == pytest.approx(1e-4 * path.lambdas[0])
    assert fe.fit(X, y, 0.9999 * path.lambdas[0]).active.size == 1
    assert (fe.fit_path(X, y, l1_ratio=0).n_active == 25).all()


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(60, 25), (30, 1500), (300, 150)])
def test_ridge_matches_its_closed_form(shape, storage):
    X, y = problem(*shape)
    factor = np.linspace(0.5, 2, shape[1])
    path = fe.fit_path(storage(X), y, l1_ratio=0, n_lambdas=4, penalty_factor=factor)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for model in path:
        expected = np.linalg.solve(Z.T @ Z + len(y) * model.lam * np.diag(factor), Z.T @ y)
        assert_allclose(model.coef * X.std(axis=0), expected, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize(("n", "p"), [(15, 40), (20, 3000)])
def test_one_tiny_lambda_keeps_fewer_columns_than_rows(n, p):
    X, y = problem(n, p)
    model = fe.fit(X, y, 1e-7)
    assert model.active.size == n - 1
    assert model.kkt_violation <= 1e-4


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"standardize": False}])
def test_the_budget_form_gives_the_same_models(options):
    X, y = problem(40, 900)
    model = fe.fit(X, y, 0.2, **options)
    spent = np.abs(model.coef) @ (
        X.std(axis=0) if options.get("standardize", True) else np.ones(900)
    )
    other = fe.fit(X, y, budget=spent, **options)
    assert other.lam == pytest.approx(0.2, rel=1e-3)
    assert_allclose(other.coef, model.coef, atol=1e-4)


def test_a_budget_of_zero_and_one_that_does_not_bind():
    X, y = problem()
    assert fe.fit(X, y, budget=0).active.size == 0
    assert fe.fit(X, y, budget=1e6) == fe.fit(X, y, 0)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_the_budget_is_spent_on_columns_of_any_scale(family, l1_ratio):
    X, y = problem(200, 4, family)
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": False}
    X = X * [1e7, 1, 1e-2, 1]
    budget = 0.7 * np.abs(fe.fit(X, y, 0, **options).coef).sum()
    assert np.abs(fe.fit(X, y, budget=budget, **options).coef).sum() == pytest.approx(budget, 1e-3)


def test_the_budget_counts_a_constant_column_that_its_bound_holds_off_zero():
    X, y = problem(60, 4)
    model = fe.fit(np.c_[np.ones(60), X], y, budget=1.5, lower_bounds={0: 1}, standardize=False)
    assert (model.coef[0], np.abs(model.coef).sum()) == pytest.approx((1, 1.5))


def test_a_budget_that_only_some_interpolating_fits_keep():
    X, y = problem(15, 200)
    least, densest = (np.abs(fe.fit(X, y, lam).coef) @ X.std(axis=0) for lam in (1e-7, 0))
    model = fe.fit(X, y, budget=(least + densest) / 2)
    assert np.abs(model.coef) @ X.std(axis=0) == pytest.approx(least, 1e-4) and model.lam == 0


def test_credit(credit):
    cv = fe.cross_validate(*credit, np.arange(400) % 10, refit=True, categories="reference")
    assert (cv.lambdas.size, cv.curve.index("1se"), cv.curve.index("min")) == (100, 42, 99)
    assert_allclose([cv.lambdas[0], cv.lambda_1se], [396.5627, 7.9678686], rtol=2e-7)
    assert_allclose(cv.mean[[42, 99]], [10744.08, 10069.51], atol=0.02)
    terms = ["intercept", "Income", "Limit", "Rating", "Cards", "Age", "Student = Yes"]
    table = cv.model("1se").to_frame().set_index("term")
    assert set(table.index) == set(terms)
    table = table.loc[terms]
    assert_allclose(
        table["coef"], [-470.9759, -6.7555, 0.1526, 1.4629, 11.0135, -0.3148, 394.8153], atol=2e-4
    )
    assert_allclose(
        table["refit"], [-493.7342, -7.7951, 0.1937, 1.0912, 18.2119, -0.6241, 425.6099], atol=1e-4
    )
