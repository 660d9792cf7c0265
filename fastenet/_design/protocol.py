"""What the solver may ask of X."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.memory import padded
from .._runtime.runtime import Runtime
from .._typing import Array
from .columns import Columns, Estimator, ExactEstimator, Scaling
from .entry_lists import EntryLists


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
    """X in memory. One design serves all folds of a call, from several threads."""

    X: Any  # as the caller's array or CSC matrix
    shape: tuple[int, int]
    runtime: Runtime
    entries_per_column: float
    #: Whether it has `entry_lists`.
    is_sparse = False

    @abstractmethod
    def moments(self, weights: Array, will_scan: bool) -> Moments:
        """Read X once. `will_scan` says that preparing for `estimator` in this pass will pay."""

    @abstractmethod
    def columns(self, scaling: Scaling, n_responses: int) -> Columns:
        """What kernels read X through, for one thread."""

    def estimator(self, columns: Columns) -> Estimator:
        return ExactEstimator(columns)

    @abstractmethod
    def sweep_reader(self, columns: Columns, weights: Array, count: int | None) -> SweepReader:
        """For residual updates on at least `count` columns. None asks for all, unrounded."""

    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        """The weighted Gram matrix of these columns and then the rows of `y`, in the top left
        corner of zeros of a `padded` size."""
        rows = np.vstack((self.band(indices, scaling), y))
        return np.pad((rows * weights) @ rows.T, (0, padded(len(rows)) - len(rows)))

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
