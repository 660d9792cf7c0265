"""What the solver may ask of X."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._kernels.memory import aligned_zeros, padded
from .._runtime.runtime import Runtime
from .._typing import Array
from .columns import Columns, Estimator, ExactEstimator, Scaling
from .entry_lists import EntryLists
from .packed import Packer
from .product import multiply
from .renumbered import RenumberedColumns

_GRAM_BATCH = 24  # columns


class Moments(NamedTuple):
    """One row for each weight vector, one column for each of X. NaN marks a column not finite."""

    mean: Array
    deviation: Array


def merge_moments(first: Sequence[Array], second: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Pool two bands of rows, each given as (total weight, mean, deviation)."""
    total = first[0] + second[0]
    a, b = first[0] / np.maximum(total, 1e-300), second[0] / np.maximum(total, 1e-300)
    with np.errstate(invalid="ignore", over="ignore"):  # a bad value is reported from the result
        gap = second[1] - first[1]
        within = np.hypot(np.sqrt(a) * first[2], np.sqrt(b) * second[2])
        mean = np.where(a > b, first[1] + b * gap, second[1] - a * gap)
        return total, mean, np.hypot(within, np.sqrt(a * b) * gap)


class SweepReader(NamedTuple):
    """`take(indices)` gives those columns, numbered from 0, in the form that sweeps read fastest.

    The caller may change their `center`. At most `capacity` different columns fit at once.
    """

    take: Callable[[Array], Columns]
    capacity: int


class Design(ABC):
    """X as the solver reads it. One design serves all folds of a call, from several threads."""

    X: Any  # as the caller's array or CSC matrix
    shape: tuple[int, int]
    runtime: Runtime
    entries_per_column: float
    #: Whether it has `entry_lists`.
    is_sparse = False
    #: False for a given covariance matrix, whose columns are no vectors to factorize.
    has_rows = True

    @property
    def held(self) -> Any:
        """If the last columns are beyond memory, the `HeldDesign` that has those. Else None."""
        return None

    @abstractmethod
    def moments(self, weights: Array, will_scan: bool) -> Moments:
        """Read X once. `will_scan` says that preparing for `estimator` in this pass will pay."""

    @abstractmethod
    def columns(self, scaling: Scaling, n_responses: int) -> Columns:
        """What kernels read X through, for one thread."""

    def estimator(self, columns: Columns) -> Estimator:
        return ExactEstimator(columns)

    def sweep_reader(self, columns: Columns, weights: Array, count: int | None) -> SweepReader:
        """For residual updates on at least `count` columns. None asks for all, unrounded.

        They read an int16 copy, if that takes under a quarter of the budget.
        """
        packed = Packer(columns, weights, self.runtime.memory_budget / 4)
        if count is not None and count <= packed.capacity:
            return SweepReader(packed.take, packed.capacity)
        return SweepReader(lambda indices: RenumberedColumns(columns, indices), self.shape[1])

    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        """The weighted Gram matrix of these columns and then the rows of `y`, in the top left
        corner of zeros of a `padded` size."""
        count, size, columns = indices.size, indices.size + len(y), self.columns(scaling, 1)
        lower, places = aligned_zeros(padded(size), padded(size)), np.arange(count)
        columns.fetch(indices)
        for first in range(0, count, _GRAM_BATCH):
            self.runtime.advance(0)
            last = min(first + _GRAM_BATCH, count)
            vectors = np.empty((last - first, weights.size))
            columns.expand(indices[first:last], vectors)
            vectors *= weights
            columns.cross(indices[:last], vectors, places[:last], lower[first:last])
        columns.cross(indices, np.ascontiguousarray(y * weights), places, lower[count:size])
        lower[count:size, count:size] = (y * weights) @ y.T
        lower[:] = np.tril(lower) + np.tril(lower, -1).T
        return lower

    def multiply(self, coef: sparse.csr_array, rows: Array | None) -> Array:
        """X[rows] @ coef.T, for columns that a fit has used."""
        return multiply(self.X, coef, rows)

    def absent_columns(self) -> Array:
        """Those that are beyond memory just now."""
        return np.empty(0, np.int64)

    def entry_lists(self, columns: Columns, weights: Array, has_ones: bool) -> EntryLists:
        raise NotImplementedError

    def band(self, indices: Array, scaling: Scaling) -> Array:
        """Z[:, indices].T as a float64 array, for columns that are read once and not kept."""
        columns, out = self.columns(scaling, 1), np.empty((indices.size, self.shape[0]))
        columns.fetch(indices)
        columns.expand(indices, out)
        return out

    def entries(self, indices: Array) -> float:
        """The cost of reading these columns, in dense entries."""
        return self.entries_per_column * indices.size

    def expect(self, indices: Array) -> None:  # noqa: B027
        """These columns will probably be fetched, which may be cheaper all at once."""
