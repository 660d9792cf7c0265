import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem
from scipy import optimize, sparse

import fastenet as fe


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("p", [12, 900])
def test_least_squares_of_minimum_norm_on_each_active_set(p, l1_ratio, storage):
    X, y = problem(40, p)
    X[:, -1] = X[:, 0]
    u, offset = np.linspace(1, 3, 40) / 80, np.cos(np.arange(40))
    path = fe.fit_path(
        storage(X), y, l1_ratio=l1_ratio, sample_weight=u, offset=offset, refit=True, n_lambdas=12
    )
    scale = np.sqrt(u @ (X - u @ X) ** 2)
    for model in path:
        Z = ((X - u @ X) / scale * np.sqrt(u)[:, None])[:, model.active]
        expected, _, rank, _ = np.linalg.lstsq(Z, (y - offset) * np.sqrt(u), 1e-10)
        refit = model.refitted
        assert_allclose((refit.coef * scale)[model.active], expected, atol=1e-6)
        assert set(refit.active) <= set(model.active)
        assert refit.unique == (rank == model.active.size)
        error = y - refit.predict(X, offset)
        assert u @ error == pytest.approx(0, abs=1e-9)
        assert refit.deviance_ratio == pytest.approx(
            1 - u @ error**2 / np.cov(y - offset, aweights=u, ddof=0), abs=1e-9
        )


def test_bounds_hold_in_the_refit():
    X, y = problem()
    for model in list(
        fe.fit_path(X, y, lower_bounds=-0.1, upper_bounds=0.3, refit=True, n_lambdas=8)
    )[1:]:
        Z = (X - X.mean(axis=0))[:, model.active]
        expected = optimize.lsq_linear(Z, y - y.mean(), (-0.1, 0.3), "bvls").x
        assert_allclose(model.refitted.coef[model.active], expected, atol=1e-8)


def test_relaxed_blends_the_two():
    X, y = problem()
    path = fe.fit_path(X, y, refit=True)
    blend = path.relaxed(0.25)
    assert_allclose(dense(blend), 0.25 * dense(path) + 0.75 * dense(path.refitted))
    assert_allclose(
        blend.deviance_ratio,
        1 - ((y[:, None] - blend.predict(X)) ** 2).mean(0) / y.var(),
        atol=1e-10,
    )
    assert (path.relaxed(1), path.relaxed(0)) == (path, path.refitted)
    with pytest.raises(ValueError, match="refit=True"):
        fe.fit_path(X, y).relaxed(0.5)


@pytest.mark.parametrize("groups", [None, np.arange(12) // 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family, groups):
    X, y = problem(200, 12, family)
    path = fe.fit_path(
        X, y, family=family, groups=groups, refit=True, n_lambdas=6, lambda_min_ratio=0.1
    )
    assert all(fe.validate(each, X, y).ok for each in (path[2].refitted, path[-1].refitted))
    assert (path.refitted.deviance_ratio[1:] > path.deviance_ratio[1:]).all()


def test_a_separable_refit_is_finite_and_marked():
    X, y = problem(40, 300, "binomial")
    with pytest.warns(fe.ConvergenceWarning, match="no finite optimum"):
        refit = fe.fit_path(X, y, family="binomial", refit=True, n_lambdas=20).refitted
    assert len(refit) == 20 and np.isfinite(dense(refit)).all()
    assert refit.unique[1] and not refit.unique[-1]
