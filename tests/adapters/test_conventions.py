import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import problem
from sklearn.linear_model import ElasticNet, Ridge

import fastenet as fe
from fastenet import conventions

X, y = problem()


def test_glmnet():
    """R glmnet 5.0: glmnet(x, y, weights, offset, alpha=0.4, lambda=0.7, penalty.factor)."""
    rows = np.arange(12)
    X = np.column_stack((rows, rows**2 % 7, rows % 3))
    y, given = (
        3 * rows + rows**3 % 11,
        {"sample_weight": rows + 1, "offset": rows % 2, "penalty_factor": [1, 2, 4]},
    )
    lam, l1_ratio = conventions.from_glmnet(0.7, 0.4, y, **given)
    model = fe.fit(X, y, lam, l1_ratio=l1_ratio, **given)
    assert_allclose(
        [model.intercept, *model.coef], [6.47713565, 2.69717381, 0.00000000, 0.00000000], atol=1e-6
    )
    assert conventions.to_glmnet(lam, l1_ratio, y, **given) == pytest.approx((0.7, 0.4))
    assert conventions.from_glmnet(0.7, 0.4, family="binomial") == pytest.approx((0.7, 0.4))


def test_scikit_learn():
    lam, l1_ratio = conventions.from_sklearn(0.2, 0.7)
    expected = ElasticNet(0.2, l1_ratio=0.7, tol=1e-14).fit(X, y).coef_
    assert_allclose(
        fe.fit(X, y, lam, l1_ratio=l1_ratio, standardize=False).coef, expected, atol=1e-9
    )
    lam, _ = conventions.from_sklearn(5, 0, ridge_rows=60)
    assert_allclose(fe.fit(X, y, lam, l1_ratio=0, standardize=False).coef, Ridge(5).fit(X, y).coef_)
    assert conventions.to_sklearn(lam, 0, ridge_rows=60) == pytest.approx((5, 0))


def test_textbook():
    assert conventions.from_textbook(12, n=60) == pytest.approx((0.1, 1))
    lam, l1_ratio = conventions.from_textbook(12, 0.25, n=60)
    model = fe.fit(X, y, lam, l1_ratio=l1_ratio, standardize=False)
    coef = model.coef[model.active]
    assert_allclose(
        2 * X[:, model.active].T @ (y - model.predict(X)), 12 * (0.25 * np.sign(coef) + 1.5 * coef)
    )
    assert conventions.to_textbook(lam, l1_ratio, n=60) == pytest.approx((12, 0.25))


def test_a_family_may_be_an_object_and_must_be_known():
    expected = conventions.from_glmnet(0.2, 0.5, y)
    assert conventions.from_glmnet(0.2, 0.5, y, family=fe.families.Gaussian()) == expected
    assert conventions.to_glmnet(0.2, 0.5, family=fe.families.MultiGaussian()) == (0.2, 0.5)
    with pytest.raises(ValueError, match="family must be one of"):
        conventions.from_glmnet(0.2, 0.5, y, family="Gaussian")
