import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem, worst_violation
from scipy import linalg, sparse

import fastenet as fe


def test_orthogonal_groups_shrink_as_a_whole():
    X, z = linalg.hadamard(8)[:, 1:6], np.array([3.0, 0.3, 4.0, 0.4, 2.0])
    model = fe.fit(X, X @ z, 1.0, groups=["a", "b", "a", "b", "c"], penalty_factor=[1, 1, 0.5])
    assert_allclose(model.coef, [2.4, 0, 3.2, 0, 1.5], atol=1e-9)


def test_groups_of_one_are_the_elastic_net():
    X, y = problem()
    X = np.column_stack((X, np.zeros(60)))  # a second member that forces the block update
    options = {"l1_ratio": 0.6, "tol": 1e-10, "n_lambdas": 10}
    plain = dense(fe.fit_path(X, y, **options))
    assert_allclose(dense(fe.fit_path(X, y, groups=np.arange(26)[::-1], **options)), plain)
    blocks = fe.fit_path(X, y, groups=np.arange(26) % 25, penalty_factor=np.ones(25), **options)
    assert_allclose(dense(blocks), plain, atol=1e-8)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("family", [*FAMILIES, fe.families.Multinomial(grouped=True)], ids=str)
def test_every_family_selects_whole_groups(family, storage):
    X, y = problem(60, 300, str(family))
    X[:, 100], X[:, 200] = X[:, 0], X[:, 0] * -2  # collinear within the first group
    options = {"family": family, "groups": np.arange(300) % 100, "l1_ratio": 0.9}
    path = fe.fit_path(storage(X), y, n_lambdas=8, lambda_min_ratio=0.05, **options)
    assert worst_violation(path, X, y, **options) <= 1.01e-4
    assert path.n_active[0] == 0 < path.n_active[1] and not (path.n_active % 3).any()
    assert fe.validate(path[3], X, y).ok
