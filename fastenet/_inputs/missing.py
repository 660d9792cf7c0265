"""missing="impute" for numbers: each becomes the mean of its column's other rows."""

from typing import Any

import numpy as np
from scipy import sparse

from .._design.beyond_memory.blocks import Blocks
from .._design.beyond_memory.imputed import (
    ImputedBlocks,
    filled,
    sums_and_counts,
    sums_and_counts_of_blocks,
)
from .._design.dense import with_nan_for_missing
from .._typing import Array


def impute(data: Any, fills: Array | None = None) -> tuple[Any, Array]:
    """`data` without missing values, and the fills, which are its own means unless given.

    The means count every row alike. A column that has no values becomes zero.
    """
    if sparse.issparse(data):
        return _impute_sparse(data, fills)
    return _impute_blocks(data, fills) if isinstance(data, Blocks) else _impute_dense(data, fills)


def _means(sums: Array, counts: Array) -> Array:
    return sums / np.maximum(counts, 1)


def _impute_dense(X: Array, fills: Array | None) -> tuple[Array, Array]:
    X = with_nan_for_missing(X)
    has_gaps = X.dtype.kind == "f" and bool(np.isnan(X.min()))
    if fills is None:
        fills = _means(*sums_and_counts(X)) if has_gaps else X.sum(axis=0, dtype=float) / len(X)
    return filled(X, fills) if has_gaps else X, fills


def _impute_sparse(X: sparse.csc_array, fills: Array | None) -> tuple[sparse.csc_array, Array]:
    """In place, as X is already a copy of the caller's."""
    n, p = X.shape
    columns = np.arange(p).repeat(np.diff(X.indptr))
    if fills is None:
        is_known = np.isfinite(X.data)
        sums = np.bincount(columns[is_known], X.data[is_known], p)
        fills = _means(sums, n - np.bincount(columns[~is_known], minlength=p))
    X.data = filled(X.data, fills[columns])
    return X, fills


def _impute_blocks(X: Blocks, fills: Array | None) -> tuple[Blocks, Array]:
    if fills is not None:  # it would take a pass over X to learn that it has no gaps
        return ImputedBlocks(X, fills), fills
    sums, counts = sums_and_counts_of_blocks(X)
    means = _means(sums, counts)
    return ImputedBlocks(X, means) if counts.min() < X.shape[0] else X, means
