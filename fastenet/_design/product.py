"""X times sparse coefficients, and the search for bad values, for every storage."""

from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array
from .blocks import Blocks

_ENTRIES_AT_ONCE = 2**19
_SAMPLED_COLUMNS = 256


def multiply(X: Any, coef: sparse.csr_array, rows: Array | None = None) -> Array:
    """X[rows] @ coef.T in float64, reading only the columns that `coef` uses."""
    used = np.flatnonzero(np.bincount(coef.indices, minlength=X.shape[1]))
    out = np.zeros((X.shape[0] if rows is None else rows.size, coef.shape[0]))
    if isinstance(X, Blocks):
        width = int(max(X.runtime.memory_budget / 16 // (X.shape[0] * X.dtype.itemsize), 1))
        for start in range(0, used.size, width):
            part = used[start : start + width]
            out += multiply(X.columns(part), coef[:, part], rows)
        return out
    is_whole = used.size == X.shape[1]
    weights = (coef if is_whole else coef[:, used]).toarray().T
    if sparse.issparse(X):
        return (X[:, used] if rows is None else X[:, used][rows]) @ weights
    height = max(_ENTRIES_AT_ONCE // max(used.size, 1), 64)
    for start in range(0, len(out), height):
        band = slice(start, start + height)
        if rows is None:
            block = X[band] if is_whole else X[band, used]
        else:
            block = X[rows[band]] if is_whole else X[np.ix_(rows[band], used)]
        np.matmul(block.astype(float, copy=False), weights, out=out[band])
    return out


def count_distinct_rows(X: Any, y: Array, rows: Array, enough: int) -> int:
    """How many of these rows differ in X or in `y` (K, n). Counting stops once there are `enough`.

    Rows are told apart by their product with fixed random numbers.
    """
    count = np.unique(y[0, rows[: 2 * enough]]).size
    if count >= enough:
        return count
    width = X.shape[1]
    step = -(-width // _SAMPLED_COLUMNS) if isinstance(X, Blocks) else 1
    probe = np.sin(np.arange(1.0, width + len(y) + 1))
    for chosen in (rows[: 2 * enough], rows):
        if isinstance(X, Blocks):  # a sample of columns spares a pass of a column-major file
            sums = np.einsum(
                "ij,j", X.columns(np.arange(0, width, step))[chosen], probe[:width:step]
            )
        elif sparse.issparse(X):
            sums = (X @ probe[:width])[chosen]
        else:  # BLAS may round identical rows differently, and einsum does not
            bands = np.array_split(chosen, 1 + chosen.size * width // _ENTRIES_AT_ONCE)
            sums = np.concatenate([np.einsum("ij,j", X[band], probe[:width]) for band in bands])
        count = np.unique(sums + 1j * (y[:, chosen].T * probe[width:]).sum(axis=1)).size
        if count >= enough:
            break
    return count


def first_bad_column(X: Any) -> int | None:
    """The first column that holds a NaN or an infinity."""
    n = X.shape[0]
    if X.dtype.kind != "f":
        return None
    with np.errstate(invalid="ignore"):
        if isinstance(X, Blocks):
            means = X.moments(np.full((1, n), 1 / n)).mean[0]
        else:
            means = np.full(n, 0.5 / n, X.dtype) @ X
    is_bad = ~np.isfinite(means)
    return int(is_bad.argmax()) if is_bad.any() else None
