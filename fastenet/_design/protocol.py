"""What the solver may ask of X."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from .._kernels import columns as kernels
from .._kernels.columns import Columns
from .._kernels.compiler import Array
from .._kernels.screening import Bounds
from .._runtime import Runtime

SECONDS_PER_ENTRY = 3e-10  # one streamed product; only the order of magnitude matters
_SECONDS_PER_BLOCKED_ENTRY = 5e-11


class Moments(NamedTuple):
    """One row for each weight vector, one column for each of X. NaN marks a column not finite."""

    mean: Array
    deviation: Array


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
        """Read X once. `will_scan` says that preparing for `estimate` in this pass will pay."""

    @abstractmethod
    def columns(self, indices: Array, scaling: Scaling) -> Columns:
        """A handle on which kernels can read these columns and all that were asked for before."""

    @abstractmethod
    def estimate(self, variables: Array, scaling: Scaling, residual: Array, bounds: Bounds) -> None:
        """Renew the bounds on these variables' gradients, as cheaply as the storage allows."""

    @abstractmethod
    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        """The weighted Gram matrix of these columns followed by the rows of `y`."""

    def band(self, indices: Array, scaling: Scaling) -> Array:
        """Z[:, indices].T as a float64 array, for columns that are read once and not kept."""
        return self.expand(self.columns(indices, scaling), indices)

    def entries(self, indices: Array) -> float:
        return self.entries_per_column * indices.size

    def correlate(self, columns: Columns, variables: Array, residual: Array) -> Array:
        """Each variable's exact product with its response's row of `residual`."""
        out = np.empty(variables.size)
        self.runtime.split(
            lambda a, b: kernels.correlate(columns, variables[a:b], residual, out[a:b]),
            variables.size,
            variables.size * self.entries_per_column * SECONDS_PER_ENTRY,
        )
        return out

    def cross(
        self, columns: Columns, indices: Array, vectors: Array, places: Array, out: Array
    ) -> None:
        """out[:, places] += vectors @ Z[:, indices]"""
        entries = indices.size * self.entries_per_column
        self.runtime.split(
            lambda a, b: kernels.cross(columns, indices[a:b], vectors, places[a:b], out),
            indices.size,
            entries * (SECONDS_PER_ENTRY + len(vectors) * _SECONDS_PER_BLOCKED_ENTRY),
        )

    def expand(self, columns: Columns, indices: Array) -> Array:
        """Z[:, indices].T as a float64 array."""
        out = np.zeros((indices.size, self.shape[0]))
        kernels.expand(columns, indices, out)
        return out
