"""What the solver may ask of X."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels import columns as kernels
from .._kernels.columns import Columns
from .._kernels.sketch import Estimator
from .._runtime.runtime import Runtime
from .._typing import Array


def padded(size: int) -> int:
    """A row length that holds whole vectors. An odd number of cache lines spreads rows evenly."""
    return size + (8 - size) % 16


def aligned_zeros(rows: int, length: int, dtype: Any = np.float64) -> Array:
    """Each row begins a cache line, if `length` fills whole ones."""
    flat = np.zeros(rows * length + 32, dtype)
    first = -flat.__array_interface__["data"][0] % 64 // flat.itemsize
    return flat[first : first + rows * length].reshape(rows, length)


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


class Scaling(NamedTuple):
    """The solver sees z_j = (x_j - center_j) * inverse_scale_j, of weighted norm at most 1."""

    center: Array
    inverse_scale: Array


class Design(ABC):
    """X in memory. One design serves all folds of a call, from several threads."""

    X: Any  # as the caller's array or CSC matrix
    shape: tuple[int, int]
    runtime: Runtime
    entries_per_column: float

    @abstractmethod
    def moments(self, weights: Array, will_scan: bool) -> Moments:
        """Read X once. `will_scan` says that preparing for `estimator` in this pass will pay."""

    @abstractmethod
    def columns(self, indices: Array, scaling: Scaling) -> Columns:
        """A handle on which kernels can read these columns and all that were asked for before."""

    @abstractmethod
    def estimator(self, scaling: Scaling, responses: int) -> Estimator:
        """The cheapest source of bounded gradients that the storage allows, for one thread."""

    @abstractmethod
    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        """The weighted Gram matrix of these columns and then the rows of `y`, in the top left
        corner of zeros of a `padded` size."""

    def sweep_reader(self, scaling: Scaling) -> Callable[[Array], Columns]:
        """Gives columns numbered by their place in the list, as sweeps read them fastest."""
        return lambda indices: self.columns(indices, scaling).take(indices)

    def band(self, indices: Array, scaling: Scaling) -> Array:
        """Z[:, indices].T as a float64 array, for columns that are read once and not kept."""
        return self.expand(self.columns(indices, scaling), indices)

    def entries(self, indices: Array) -> float:
        return self.entries_per_column * indices.size

    def correlate(self, columns: Columns, variables: Array, residual: Array) -> Array:
        """Each variable's exact product with its response's row of `residual`."""
        out = np.empty(variables.size)
        kernels.correlate(columns, variables, residual, out, self.runtime.mailbox)
        return out

    def cross(
        self, columns: Columns, indices: Array, vectors: Array, places: Array, out: Array
    ) -> None:
        """out[:, places] += vectors @ Z[:, indices]"""
        kernels.cross(columns, indices, vectors, places, out, self.runtime.mailbox)

    def expand(self, columns: Columns, indices: Array) -> Array:
        """Z[:, indices].T as a float64 array."""
        out = np.zeros((indices.size, self.shape[0]))
        kernels.expand(columns, indices, out)
        return out
