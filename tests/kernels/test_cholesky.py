"""The updated Cholesky factor, against NumPy's solve."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastenet._jit.team import Team
from fastenet._kernels.cholesky import APPEND_BLOCK, HOLE, Factor


def solve(factor, slots, right):
    x, out = np.zeros((2, factor.length))
    x[factor.positions[slots]] = right
    factor.solve(x, out, 0.0)
    return out[factor.positions[slots]]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([1, 5, 33, 90]),
    ridge=st.sampled_from([0, 0.3]),
)
def test_it_follows_any_run_of_entries_exits_and_renumberings(seed, size, ridge):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2 * size + 5, size))
    gram, ridges, factor = X.T @ X / len(X), ridge * rng.random(size), Factor(size, 0, Team())
    for _ in range(12):
        entering = rng.permutation(np.flatnonzero(factor.positions[: len(gram)] == HOLE))
        factor.close_holes()
        factor.append(gram, entering[: rng.integers(APPEND_BLOCK + 1)], ridges, 1.0)
        for position in np.flatnonzero(rng.random(factor.size) < 0.15):
            factor.remove(position)
        kept = np.flatnonzero(rng.random(len(gram)) < 0.97)
        factor.renumber(kept, len(gram))
        gram, ridges = gram[np.ix_(kept, kept)], ridges[kept]
        slots = np.flatnonzero(factor.positions != HOLE)
        right, matrix = (
            rng.standard_normal(slots.size),
            (gram + np.diag(ridges))[np.ix_(slots, slots)],
        )
        assert_allclose(solve(factor, slots, right), np.linalg.solve(matrix, right), atol=1e-9)


def test_a_dependent_column_sends_the_solution_along_the_null_direction():
    X = np.random.default_rng(0).standard_normal((9, 2))
    X = np.c_[X, X.sum(axis=1)]
    factor = Factor(3, 3, Team())
    factor.append(X.T @ X, np.arange(3), np.zeros(3), 1.0)
    step = solve(factor, np.arange(3), np.array([0.0, 0, 1]))
    assert factor.extra[2] > 0 and step[2] > 1e6
    assert_allclose(step / step[2], [-1, -1, 1])
