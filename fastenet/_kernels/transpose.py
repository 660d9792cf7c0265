"""Columns out of a row-major X."""

from .._jit.compiler import job, kernel, signed, unsigned
from .._jit.integer_lanes import SQUARE, transpose_square
from .._jit.lanes import prefetch
from .._jit.team import Team, in_parallel
from .._typing import Array


@kernel
def transpose(X: Array, first: int, out: Array) -> None:
    """out[k, :n] = X[:, first + k]"""
    width, (n, p) = len(out), X.shape
    for i in range(0, n & -8, 8):
        for k in range(0, width & -8, 8):
            if k * X.itemsize % 64 == 0:
                for r in range(i + 16, i + 24):
                    prefetch(X, r * p + first + k)
            for a in range(8):
                for b in range(8):
                    row, column = unsigned(i + b), unsigned(k + a)
                    out[column, row] = X[row, unsigned(first + k + a)]
    for i in range(n):
        for k in range(width & -8 if i < n & -8 else 0, width):
            out[k, i] = X[i, first + k]


@kernel
def transpose_bytes(X: Array, first: int, out: Array) -> None:
    """The same for int8, several times faster."""
    width, (n, p) = len(out), X.shape
    for i in range(0, n & -SQUARE, SQUARE):
        for k in range(0, width & -SQUARE, SQUARE):
            for r in range(i + SQUARE, i + 2 * SQUARE if k % 64 == 0 else 0):
                prefetch(X, r * p + first + k)
            transpose_square(X, i * p + first + k, out, k * out.shape[1] + i)
    for i in range(n):
        for k in range(width & -SQUARE if i < n & -SQUARE else 0, width):
            out[k, i] = X[i, first + k]


@job
def _gather_rows(X: Array, indices: Array, out: Array, start: int, stop: int) -> None:
    """Eight rows at a time, so that each column's writes fill a cache line."""
    n, p = X.shape
    ahead = 8 * (1 + 4 // max(indices.size, 1))
    for i in range(8 * start, min(8 * stop, n), 8):
        for k in range(indices.size):
            j, target = unsigned(indices[k]), out[k]
            for row in range(unsigned(i), unsigned(min(i + 8, n))):
                prefetch(X, (signed(row) + ahead) * p + indices[k])
                target[row] = X[row, j]


@kernel
def gather(X: Array, indices: Array, out: Array, team: Team) -> None:
    """out[k, :n] = X[:, indices[k]]"""
    n = X.shape[0]
    in_parallel(team, _gather_rows, (X, indices, out), (n + 7) // 8, 20.0 * indices.size * n, True)
