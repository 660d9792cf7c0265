"""Awkward inputs that must be solved."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import dense, problem, worst_violation
from scipy import sparse

import fastenet as fe

shapes = pytest.mark.parametrize("shape", [(50, 12), (40, 900)], ids=["whole Gram", "screened"])
storages = pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])


def read_only(X):
    X.flags.writeable = False
    return X


def untidy(X):
    """Unsorted int64 indices, with duplicates and stored zeros."""
    rows, columns = np.indices(X.shape).reshape(2, -1)
    order = np.lexsort((-np.tile(columns, 2), np.tile(rows, 2)))
    values = np.tile(X.ravel() / 2, 2)[order]
    return sparse.csr_array(
        (values, np.tile(columns, 2)[order], 2 * X.shape[1] * np.arange(len(X) + 1))
    )


FORMS = {
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "byte-swapped": lambda X: X.astype(">f8"),
    "lists": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "unmasked": np.ma.array,
    **{
        name: lambda X, name=name: X.astype(name)
        for name in ("i1", "u1", "i2", "u8", "f2", "f4", "g")
    },
    "column-major int8": lambda X: np.asfortranarray(X, np.int8),
    **{
        kind.__name__: kind
        for kind in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array)
    },
    "untidy": untidy,
}


@shapes
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_same_fit(form, shape):
    X, y = problem(*shape)
    X, weights = np.clip(np.round(X), 0, None), np.linspace(0.1, 2, len(y))
    given, options = (
        FORMS[form](X.copy()),
        {"sample_weight": weights, "n_lambdas": 10, "l1_ratio": 0.9, "tol": 1e-10},
    )
    before = given.indices.copy() if form == "untidy" else None
    path, clean = fe.fit_path(given, y, **options), fe.fit_path(X, y, **options)
    assert_allclose(dense(path), dense(clean), atol=1e-8)
    assert_allclose(path.predict(given), X @ path.coef.T + path.intercept, atol=1e-10)
    assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)
    assert_array_equal(weights, np.linspace(0.1, 2, len(y)))
    assert before is None or (given.indices == before).all()


def test_booleans_and_large_integers():
    X, y = problem()
    for given in (X > 0, (X * 1e9).astype(np.int64)):
        assert_allclose(fe.fit(given, y, 0.1).coef, fe.fit(given.astype(float), y, 0.1).coef)


def test_the_callers_arrays_stay_writable():
    X, y = problem()
    given = {
        "lambdas": np.array([0.1, 0.3]),
        "penalty_factor": np.ones(25),
        "lower_bounds": np.zeros(25),
    }
    fe.fit_path(X, y, **given)
    assert all(each.flags.writeable for each in (X, y, *given.values()))
    assert given["lambdas"].tolist() == [0.1, 0.3]


def test_a_huge_sparse_matrix_is_never_densified():
    rng = np.random.default_rng(0)
    X = sparse.coo_array((rng.random(100), rng.integers(50_000, size=(2, 100))), (50_000, 50_000))
    path = fe.fit_path(X, rng.standard_normal(50_000), n_lambdas=10)
    assert 90 < path.n_active[-1] <= 100


@shapes
@storages
@pytest.mark.parametrize("standardize", [True, False])
def test_a_huge_mean_changes_only_the_intercept(shape, storage, standardize):
    X, y = problem(*shape)
    shifted = X + 1e9 * (np.arange(shape[1]) < 2)
    X[:, :2] = shifted[:, :2] - 1e9
    model, plain = (fe.fit(storage(each), y, 0.1, standardize=standardize) for each in (shifted, X))
    assert_allclose(model.coef, plain.coef, atol=1e-7)
    assert_allclose(
        fe.fit(storage(X), y + 1e9, 0.1, standardize=standardize).coef, plain.coef, atol=1e-6
    )


def test_float32_is_summed_in_float64():
    X, y = problem(40, 900)
    X = (X + 2000).astype(np.float32)
    assert_allclose(fe.fit(X, y, 0.1).coef, fe.fit(X.astype(float) - 2000, y, 0.1).coef, atol=1e-9)


@shapes
@storages
@pytest.mark.parametrize("factor", [1e-150, 1e150, 1e-5, 1e9])
def test_rescaling(shape, storage, factor):
    X, y = problem(*shape)
    plain, scale = fe.fit(X, y, 0.1), np.where(np.arange(shape[1]) == 1, factor, 1)
    assert_allclose(fe.fit(storage(X * scale), y, 0.1).coef * scale, plain.coef, atol=1e-9)
    if factor < 1e10:
        model = fe.fit(storage(X * scale), y, 0.1, standardize=False, l1_ratio=0.5)
        assert model.kkt_violation < 1e-4
    if 1e-10 < factor < 1e10:
        assert_allclose(
            fe.fit(storage(X), y * factor, 0.1 * factor).coef / factor, plain.coef, atol=1e-9
        )


@shapes
@storages
@pytest.mark.parametrize("lam", [0, 0.01])
def test_constant_columns_get_exactly_zero(shape, storage, lam):
    X, y = problem(*shape)
    weights = np.random.default_rng(0).random(len(y)) * (np.arange(len(y)) > 2)
    X[:, 0], X[3:, 1], X[0, 1] = 0.1, 7.7, 0
    assert fe.fit(storage(X), y, lam, sample_weight=weights).coef[:2].tolist() == [0, 0]


@storages
def test_a_column_of_ones_without_an_intercept(storage):
    X, y = problem()
    X[:, 0], options = 1, {"fit_intercept": False, "standardize": False}
    model = fe.fit(storage(X), y, 0.01, **options)
    assert model.coef[0] != 0 == model.intercept
    assert worst_violation([model], X, y, **options) < 1e-9


@storages
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("case", ["constant y", "one row", "constant X"])
def test_the_intercept_alone(case, storage, l1_ratio):
    X, y = problem(20, 40)
    X, y = {
        "constant y": (X, np.full(20, 0.1)),
        "one row": (X[:1], y[:1]),
        "constant X": (X * 0 + 0.1, y),
    }[case]
    path = fe.fit_path(storage(X), y, l1_ratio=l1_ratio, refit=True)
    assert len(path) == 100 and (path.lambdas > 0).all() and np.isfinite(path.lambdas).all()
    assert path.coef.nnz == 0 and not path.deviance_ratio.any()
    assert_allclose(path.intercept, y.mean())


@pytest.mark.parametrize("shape", [(30, 1), (2, 5), (2, 1)])
def test_the_smallest_problems(shape):
    X, y = problem(*shape)
    assert worst_violation(fe.fit_path(X, y[:, None]), X, y) < 1e-8


@shapes
def test_duplicate_and_negated_columns(shape):
    X, y = problem(*shape)
    wider = np.column_stack((X, X[:, 0], -X[:, 0]))
    coef = fe.fit(wider, y, 0.05).coef
    assert coef[0] + coef[-2] - coef[-1] == pytest.approx(fe.fit(X, y, 0.05).coef[0])
    coef = fe.fit(wider, y, 0.05, l1_ratio=0.95).coef
    assert_allclose([coef[-2], -coef[-1]], coef[0], rtol=1e-6)


@pytest.mark.parametrize("shape", [(30, 12), (30, 35), (40, 900)])
def test_whole_weights_repeat_or_drop_rows(shape):
    X, y = problem(*shape)
    counts = np.arange(len(y)) % 4
    weighted, repeated = (
        fe.fit_path(X, y, sample_weight=counts),
        fe.fit_path(X.repeat(counts, 0), y.repeat(counts)),
    )
    assert_allclose(weighted.lambdas, repeated.lambdas)
    assert_allclose(dense(weighted), dense(repeated), atol=1e-7)


@shapes
def test_penalty_factors_of_zero_and_infinity(shape):
    X, y = problem(*shape)
    path = fe.fit_path(X, y, penalty_factor={0: 0, 1: 0, 2: np.inf})
    assert_allclose(dense(path)[0, :3], np.linalg.lstsq(np.c_[np.ones(len(y)), X[:, :2]], y)[0])
    assert path.n_active[:2].tolist() > [2, 2]
    dropped = fe.fit_path(np.delete(X, 2, axis=1), y, penalty_factor={0: 0, 1: 0})
    assert_allclose(dense(path), np.insert(dense(dropped), 3, 0, axis=1), atol=1e-8)


@shapes
def test_bounds(shape):
    X, y = problem(*shape, rho=0)
    y = y - 20 * X[:, 5]
    path = fe.fit_path(X, y, lower_bounds=0)
    assert path.n_active[0] == 0 < path.n_active[1]
    bounds = {"lower_bounds": np.where(np.arange(shape[1]) < 3, 0.1, -0.3), "upper_bounds": 0.7}
    path = fe.fit_path(X, y, n_lambdas=10, **bounds)
    assert worst_violation(path, X, y, **bounds) < 1e-9
    assert path[0].coef[:3].tolist() == [0.1] * 3 and path[-1].coef[5] == -0.3


@shapes
def test_a_tiny_l1_ratio_has_a_useful_grid(shape):
    X, y = problem(*shape)
    path = fe.fit_path(X, y, l1_ratio=1e-6, n_lambdas=5)
    assert path.deviance_ratio[0] < 0.2 < path.deviance_ratio[-1]
    assert worst_violation(path, X, y, l1_ratio=1e-6) <= 1.01e-4


def test_own_lambdas_are_sorted_and_repeats_kept():
    path = fe.fit_path(*problem(40, 900), lambdas=[0.1, 0, 0.5, 0.1, 1e6])
    assert path.lambdas.tolist() == [1e6, 0.5, 0.1, 0.1, 0]
    assert_allclose(path[2].coef, path[3].coef, atol=1e-12)


def test_max_active_ends_the_path_before_more_enter():
    X, y = problem(40, 900)
    whole, short = fe.fit_path(X, y), fe.fit_path(X, y, max_active=10)
    assert len(short) == (whole.n_active > 10).argmax()
    assert_allclose(dense(short), dense(whole)[: len(short)], atol=1e-12)


def test_identical_unpenalized_columns_do_not_drift_apart():
    X, y = problem(120, 400)
    X[:, 10:60], factor = (
        X[:, [10]] * np.linspace(-3, 3, 50),
        1.0 * (np.abs(np.arange(400) - 34.5) > 25),
    )
    path = fe.fit_path(X, y, penalty_factor=factor, tol=1e-9)
    assert np.abs(path.coef.data).max() < 5


@storages
@pytest.mark.parametrize("l1_ratio", [1, 0.99])
@pytest.mark.parametrize("seed", range(4))
def test_hundreds_of_dependent_columns(seed, l1_ratio, storage):
    """Columns with one entry each are duplicates if they share its row."""
    X = sparse.random_array((300, 1000), density=0.003, rng=seed).toarray()
    y = np.random.default_rng(seed).standard_normal(300)
    path = fe.fit_path(storage(X), y, l1_ratio=l1_ratio)
    assert worst_violation([path[65], path[-1]], X, y, l1_ratio=l1_ratio) <= 1.01e-4
    assert l1_ratio < 1 or path.n_active.max() < 330


@pytest.mark.parametrize("shape", [(20, 30), (200, 8)])
def test_one_huge_unstandardized_column_hides_no_other(shape):
    X, y = problem(*shape)
    X[:, -1] = X[:, -2]
    huge = X * np.where(np.arange(shape[1]) == 5, 1e8, 1)
    assert_allclose(
        fe.fit(huge, y, 0, standardize=False).predict(huge), fe.fit(X, y, 0).predict(X), atol=1e-6
    )
    ridge = {"l1_ratio": 0, "standardize": False}
    expected = fe.fit(X, y, 0.1, penalty_factor={5: 0}, **ridge).predict(X)
    assert_allclose(fe.fit(huge, y, 0.1, **ridge).predict(huge), expected, atol=1e-5)


def test_unpenalized_columns_that_leave_nothing_to_explain():
    X, y = problem(20, 30)
    path = fe.fit_path(X, y, penalty_factor=np.arange(30) >= 19)
    assert path.lambdas[0] == 1 and (path.n_active == 19).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_column_that_is_constant_but_for_rounding(storage, dtype):
    X, y = problem(200, 3)
    total = np.random.default_rng(0).dirichlet(np.ones(5), 200).astype(dtype).sum(axis=1)
    data = storage(np.c_[total, X].astype(dtype))
    if storage is pd.DataFrame:
        data[1] = X[:, 0]  # the frame's matrix is then float64
    model = fe.fit(data, y, 1e-5)
    assert np.ptp(total) > 0 == model.coef[0] and fe.validate(model, data, y).ok


def test_large_integers_are_exact_however_little_they_vary():
    day = 16_000_000 + np.arange(40) % 2
    assert fe.fit(day[:, None], day % 2, 0).coef == pytest.approx(1)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_grid_does_not_depend_on_whether_weights_are_whole(family):
    X, y = problem(20, 50, family)
    counts = 2 + np.arange(20) % 5
    grids = [
        fe.fit_path(*data, family=family, n_lambdas=3, sample_weight=weights).lambdas
        for data, weights in [
            ((X, y), counts),
            ((X, y), counts / 7),
            ((X.repeat(counts, 0), y.repeat(counts)), None),
        ]
    ]
    assert_allclose(grids[1:], [grids[0]] * 2)
