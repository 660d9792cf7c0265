"""Columns out of a row-major X."""

from .._jit.compiler import job, kernel, signed, unsigned
from .._jit.lanes import prefetch, transpose_8
from .._jit.team import in_parallel
from .._typing import Array


@kernel
def transpose(X: Array, first: int, out: Array) -> None:
    """out[k] = X[:, first + k]"""
    (width, n), p = out.shape, X.shape[1]
    for i in range(0, n & -8, 8):
        for k in range(0, width & -8, 8):
            if k * X.itemsize % 64 == 0:
                for r in range(i + 16, i + 24):
                    prefetch(X, r * p + first + k)
            transpose_8(X, i, first + k, out, k)
    for i in range(n):
        for k in range(width & -8 if i < n & -8 else 0, width):
            out[k, i] = X[i, first + k]


@job
def _gather(X: Array, indices: Array, out: Array, start: int, stop: int) -> None:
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
def hold(
    X: Array, wanted: Array, row_of: Array, store: Array, held: int, scratch: Array, mailbox: Array
) -> int:
    """Copy the wanted columns that have no row of `store` yet, and return how many are held.

    Returns -1, having done nothing, if they do not fit.
    """
    count = 0
    for j in wanted:
        count += row_of[j] < 0
    if held + count > store.shape[0] and store.shape[0] < row_of.size:
        return -1
    count = 0
    for j in wanted:
        if row_of[j] < 0:
            row_of[j], scratch[count] = held + count, j
            count += 1
    arguments, n = (X, scratch[:count], store[held:]), X.shape[0]
    in_parallel(mailbox, _gather, arguments, (n + 7) // 8, -20 * count * n)
    return held + count
