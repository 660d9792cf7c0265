"""X in any form, brought to one of the forms that the designs read."""

import sys
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from .._design.blocks import Blocks
from .._design.dask import DaskBlocks, is_dask_array
from .._design.dense import readable
from .._design.mapped import MappedBlocks, is_large_map
from .._runtime.runtime import Runtime
from .._typing import Array
from . import arrays
from .frames import Encoding, encode, is_frame


@dataclass(frozen=True)
class Matrix:
    data: Any  # a dense array, a canonical CSC array, or Blocks
    encoding: Encoding | None
    index: Any  # a pandas frame's

    def column_name(self, j: int) -> str:
        return str(j) if self.encoding is None else repr(self.encoding.feature_names[j])

    def refuse_column(self, j: int) -> NoReturn:
        """Say what is wrong in a column that is known to hold a missing or a huge value."""
        column: Any = (
            self.data.columns(np.array([j])) if isinstance(self.data, Blocks) else self.data[:, [j]]
        )
        values = (column.toarray() if sparse.issparse(column) else column).ravel().astype(float)
        row = int(np.where(np.isfinite(values), np.abs(values), np.inf).argmax())
        raise ValueError(
            f"X has {arrays.describe(values[row])} at column {self.column_name(j)}, row {row}"
        )

    def require_aligned(self, values: Any, name: str) -> None:
        """Rows are matched by position, which is surely wrong if the labels are a reordering."""
        index = getattr(values, "index", None)
        if self.index is None or not hasattr(index, "equals") or self.index.equals(index):
            return
        assert index is not None
        if len(index) == len(self.index) and index.isin(self.index).all():
            raise ValueError(
                f"The index of {name} is a reordering of the index of X, so their rows do not "
                f"match. Use {name}.loc[X.index], or pass an array to match by position."
            )

    def per_row(self, values: Any, name: str) -> Array:
        self.require_aligned(values, name)
        return arrays.one_a_row(arrays.finite(values, name), name, self.data.shape[0])

    def labels_per_row(self, values: Any, name: str) -> tuple[Array, Array]:
        self.require_aligned(values, name)
        distinct, codes = arrays.labels(values, name)
        return distinct, arrays.one_a_row(codes, name, self.data.shape[0])


def read_matrix(X: Any, runtime: Runtime, fitted: Encoding | None = None) -> Matrix:
    """Values are not yet checked: a fit finds bad ones for free, in its first pass."""
    encoding = index = None
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a lazy frame ({type(X).__name__}); call its collect() first")
    if type(X).__name__ == "RecordBatch":
        X = sys.modules["pyarrow"].Table.from_batches([X])
    if not isinstance(X, np.ndarray) and is_frame(X):
        index = X.index if hasattr(getattr(X, "index", None), "equals") else None
        X, encoding = encode(X, fitted)
    blocks = DaskBlocks if is_dask_array(X) else MappedBlocks if is_large_map(X, runtime) else None
    if not (blocks or sparse.issparse(X)):
        X = arrays.numeric(X, "X")
    if X.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers; got dtype {X.dtype}")
    if blocks and np.isnan(X.shape).any():
        raise ValueError("X has chunks of unknown size; call its compute_chunk_sizes() first")
    if X.ndim != 2 or not (X.shape[0] > 0 and X.shape[1] > 0):
        raise ValueError(
            f"X must be 2-D, with at least one row and one column; got shape {X.shape}"
        )
    if blocks:
        return Matrix(blocks(X, runtime), encoding, index)
    if sparse.issparse(X):
        return Matrix(_canonical(X), encoding, index)
    return Matrix(readable(X), encoding, index)


def _canonical(X: Any) -> sparse.csc_array:
    """A float64 copy without duplicates. SciPy's conversions trust the indices, so check first."""
    try:
        if X.format in ("csr", "csc"):
            kind = sparse.csr_array if X.format == "csr" else sparse.csc_array
            X = kind((X.data.astype(float), X.indices.copy(), X.indptr.copy()), shape=X.shape)
            X.check_format(full_check=True)
        else:
            X = X.tocoo()
            X = sparse.coo_array((X.data.astype(float), (X.row, X.col)), shape=X.shape)
    except ValueError as error:
        raise ValueError(
            f"X has sparse indices out of range for shape {X.shape}: {error}"
        ) from None
    X = X.tocsc()
    X.sum_duplicates()
    return X
