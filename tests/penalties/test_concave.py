"""MCP and SCAD."""

import io

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem, worst_violation
from scipy import sparse

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_the_closed_form_on_orthogonal_columns(penalty):
    z = np.linspace(-5, 5, 16)
    X = 4 * np.linalg.qr(np.random.default_rng(0).standard_normal((16, 16)))[0]
    soft = np.sign(z) * np.maximum(np.abs(z) - 1, 0)
    expected = np.where(np.abs(z) > 3, z, soft * 1.5)
    if penalty == "scad":
        middle = (2.7 * z - 3.7 * np.sign(z)) / 1.7
        expected = np.where(np.abs(z) > 3.7, z, np.where(np.abs(z) > 2, middle, soft))
    model = fe.fit(
        X, X @ z, 1.0, penalty=penalty, standardize=False, fit_intercept=False, tol=1e-10
    )
    assert_allclose(model.coef, expected, atol=1e-8)


@pytest.mark.parametrize(
    "options", [{"penalty": "mcp"}, {"penalty": "scad", "l1_ratio": 0.7}], ids=str
)
@pytest.mark.parametrize("family", FAMILIES[:-1])
def test_every_family_is_stationary(family, options):
    X, y = problem(80, 300, family)
    path = fe.fit_path(X, y, family=family, n_lambdas=25, lambda_min_ratio=0.15, **options)
    assert worst_violation(path, X, y, family=family, **options) < 1.01e-4
    assert fe.validate(path[5], X, y).ok


def test_a_huge_concavity_gives_the_lasso():
    X, y = problem(50, 100)
    mcp = fe.fit_path(X, y, penalty="mcp", concavity=1e12, n_lambdas=9, tol=1e-9)
    assert_allclose(dense(mcp), dense(fe.fit_path(X, y, n_lambdas=9)), atol=1e-6)


def test_storage_refits_folds_and_files():
    X, y = problem(100, 600)
    options = {"penalty": "scad", "max_active": 6, "tol": 1e-8, "refit": True}
    cv = fe.cross_validate(X, y, 4, **options)
    for store in sparse.csr_array, da.from_array:
        assert_allclose(fe.fit_path(store(X), y, **options)[-1].coef, cv.path[-1].coef, atol=1e-6)
    assert_allclose(fe.fit(X, y, cv.lambdas[-1], **options).coef, cv.path[-1].coef, atol=1e-6)
    cv.save(file := io.BytesIO())
    assert fe.load(file) == cv and "SCAD (concavity 3.7)" in repr(cv)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"penalty": "mcp", "groups": np.arange(25) // 5}, "groups"),
        ({"penalty": "scad", "concavity": 2}, "concavity"),
        ({"concavity": 3}, "concavity"),
        ({"penalty": "mcp", "l1_ratio": 0}, "l1_ratio=0"),
        ({"penalty": "mcp", "lambdas": "knots"}, "knots"),
        ({"penalty": "l2"}, "penalty"),
        ({"within_groups": 0.5}, "within_groups needs groups"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        fe.fit_path(*problem(), **options)


def test_approximate_leave_one_out_is_refused():
    with pytest.raises(ValueError, match="penalty cannot be used in leave_one_out"):
        fe.leave_one_out(*problem(), penalty="mcp")
