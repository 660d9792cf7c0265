"""The forms that X is brought to: the design that reads each, and what else is asked of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._runtime.runtime import Runtime
from .._typing import Array
from .beyond_memory.blocks import Blocks
from .beyond_memory.held import HeldDesign
from .dense import DenseDesign, missing_dosages
from .product import multiply
from .protocol import Design
from .sparse import SparseDesign
from .stacked import StackedDesign

_ENTRIES_AT_ONCE = 2**19
_SAMPLED_COLUMNS = 256


@dataclass(frozen=True)
class Stacked:
    """A float64 array of covariates, in front of a dense array or of Blocks."""

    front: Array
    back: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.front), self.front.shape[1] + self.back.shape[1]

    def __getitem__(self, key: tuple[slice, Any]) -> Array:
        """stacked[:, columns], for ascending columns."""
        indices, count = np.arange(self.shape[1])[key[1]], self.front.shape[1]
        back = plain(self.back)[:, indices[indices >= count] - count]
        return np.hstack((self.front[:, indices[indices < count]], np.asarray(back)))


def plain(X: Any) -> Any:
    """X as something that `[:, columns]` reads, with none of the solver's passes."""
    return X.X if isinstance(X, Blocks) else X


def open_design(X: Any, centred: bool, runtime: Runtime) -> Design:
    """`centred` says whether the solver will centre the columns."""
    if isinstance(X, Stacked):
        return StackedDesign(DenseDesign(X.front, runtime), open_design(X.back, centred, runtime))
    if isinstance(X, Blocks):
        return HeldDesign(X)
    return SparseDesign(X, centred, runtime) if sparse.issparse(X) else DenseDesign(X, runtime)


def read_columns(X: Any, indices: Array) -> Array:
    """As a dense array. The indices ascend."""
    columns: Any = X.columns(indices) if isinstance(X, Blocks) else X[:, indices]
    return columns.toarray() if sparse.issparse(columns) else columns


def _in_parts(X: Any, indices: Array) -> list[Array]:
    """Few enough columns at a time to be held as float64."""
    size = X.runtime.memory_budget / 32 if isinstance(X, Blocks) else 2**26
    return np.array_split(indices, 1 + int(8 * X.shape[0] * indices.size / size))


def predictor(X: Any, coef: sparse.csr_array) -> Array:
    """X @ coef.T in float64, reading only the columns that `coef` uses."""
    if isinstance(X, Stacked):
        count = X.front.shape[1]
        return multiply(X.front, coef[:, :count]) + predictor(X.back, coef[:, count:])
    if not isinstance(X, Blocks):
        return multiply(X, coef)
    out = np.zeros((X.shape[0], coef.shape[0]))
    for part in filter(len, _in_parts(X, np.unique(coef.indices))):
        out += multiply(X.columns(part), coef[:, part])
    return out


def count_distinct_rows(X: Any, y: Array, rows: Array, enough: int) -> int:
    """How many of these rows differ in X or in `y` (K, n). Counting stops once there are `enough`.

    Rows are told apart by their product with fixed random numbers.
    """
    if isinstance(X, Stacked):
        X, y = X.back, np.vstack((y, X.front.T))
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


def first_bad_column(X: Any, used: Array) -> int | None:
    """The first column with a NaN or an infinity, or of the `used` ones with a missing dosage."""
    if getattr(X, "means", None) is not None:  # genotypes, which have a value for those
        return None
    n = X.shape[0]
    for part in filter(len, _in_parts(X, used)) if X.dtype == np.int8 else ():
        if (bad := missing_dosages(read_columns(X, part).T)).size:
            return int(part[bad[0]])
    if X.dtype.kind != "f":
        return None
    with np.errstate(invalid="ignore"):
        if isinstance(X, Blocks):
            means = X.moments(np.full((1, n), 1 / n)).mean[0]
        else:
            means = np.full(n, 0.5 / n, X.dtype) @ X
    is_bad = ~np.isfinite(means)
    return int(is_bad.argmax()) if is_bad.any() else None
