"""X in memory times sparse coefficients."""

from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array

_ENTRIES_AT_ONCE = 2**19


def multiply(X: Any, coef: sparse.csr_array, rows: Array | None = None) -> Array:
    """X[rows] @ coef.T in float64, reading only the columns that `coef` uses."""
    used = np.flatnonzero(np.bincount(coef.indices, minlength=X.shape[1]))
    out = np.zeros((X.shape[0] if rows is None else rows.size, coef.shape[0]))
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
