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


def _column_of_entries(X: sparse.csc_array) -> Array:
    return np.arange(X.shape[1]).repeat(np.diff(X.indptr))


def impute(data: Any, fills: Array | None = None) -> tuple[Any, Array]:
    """`data` without missing values, and the fills, which are its own means unless given.

    The means count every row alike. A column that has no values becomes zero.
    """
    n, p = data.shape
    has_gaps = True  # beyond memory, it would take a pass to find out
    if sparse.issparse(data):
        columns, is_known = _column_of_entries(data), np.isfinite(data.data)
        sums = np.bincount(columns[is_known], data.data[is_known], p)
        counts = n - np.bincount(columns[~is_known], minlength=p)
    elif not isinstance(data, Blocks):
        data = with_nan_for_missing(data)
        has_gaps = data.dtype.kind == "f" and bool(np.isnan(data.min()))
        if fills is None:
            sums, counts = sums_and_counts(data) if has_gaps else (data.sum(axis=0, dtype=float), n)
    elif fills is None:
        sums, counts = sums_and_counts_of_blocks(data)
        has_gaps = counts.min() < n
    if fills is None:
        fills = sums / np.maximum(counts, 1)
    if sparse.issparse(data):  # which is already a copy
        data.data = filled(data.data, fills[columns])
    elif has_gaps:
        data = ImputedBlocks(data, fills) if isinstance(data, Blocks) else filled(data, fills)
    return data, fills
