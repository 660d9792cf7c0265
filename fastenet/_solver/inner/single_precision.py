"""Covariance updates on a float32 copy of the Gram matrix, for sweeps with no Newton step."""

import numpy as np

from ..._jit.compiler import unsigned
from ..._jit.objects import Replaceable, Specialized, in_python, inlined_method, method
from ..._kernels.memory import aligned_zeros
from ..._kernels.vectors import extrapolate, fill
from ..._typing import Array
from .covariance import GramModel
from .gram import Gram

_DAMPING = 1e-6  # keeps the rounded matrix positive definite
_LANES = 16  # float32 entries in a cache line


class SinglePrecisionModel(GramModel):
    """Such sweeps are bound by memory, and this halves the bytes.

    Only the `change` in the gradient is held, in `unit`s, on top of the exact `work.gradient`. So
    rounding is relative to the step, and the next step corrects it.
    """

    values: Replaceable[Specialized[Array]]
    copied: int  # rows, from this `version` of the Gram matrix
    version: int
    change: Specialized[Array]
    previous: Specialized[Array]
    unit: float
    heaviest: float  # what the matrix is divided by

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram)
        self.values, self.precision = np.empty((0, 0), np.float32), 1e-5
        self.change, self.previous = aligned_zeros(
            2, (gram.most_rows // _LANES + 2) * _LANES, np.float32
        )

    @in_python
    def grow(self) -> None:
        size = (
            min(len(self.gram.values), self.gram.most_rows) // (2 * _LANES) * 2 * _LANES
            + 3 * _LANES
        )
        self.values, self.copied = aligned_zeros(size, size, np.float32), 0

    @method
    def begin(self) -> None:
        gram, size, largest = self.gram, self.work.size, 1e-250
        self.copied = self.copied if gram.version == self.version else 0
        gram.extend()
        if size + _LANES > self.values.shape[0]:
            self.grow()
        if self.copied == 0:
            self.heaviest, self.version = 1e-250, gram.version
            for s in range(size):
                self.heaviest = max(self.heaviest, gram.values[s, s])
        for s in range(size if self.copied < size else 0):
            first, inverse = self.copied if s < self.copied else 0, 1.0 / self.heaviest
            source, target = gram.values[s][first:size], self.values[s][first:]
            for t in range(source.size):
                target[t] = source[t] * inverse if abs(source[t] * inverse) > 1e-25 else 0.0
            if s >= self.copied:
                self.values[s, s] *= 1 + _DAMPING
        for s in range(size):
            largest = max(largest, abs(self.work.gradient[s]))
        fill(self.change[: size + _LANES], 0.0)
        self.copied, self.unit, self.sweep_cost = size, largest, float(size) ** 2

    @method
    def publish_gradient(self) -> None:
        gradient, change, previous = self.work.gradient, self.change, self.previous
        for s in range(self.copied):
            gradient[s] += self.unit * change[s]
            previous[s] -= change[s]
            change[s] = 0.0

    @inlined_method
    def gradient_of(self, s: int) -> float:
        return self.work.gradient[unsigned(s)] + self.unit * self.change[unsigned(s)]

    @inlined_method
    def curvature_of(self, s: int) -> float:
        return self.heaviest * self.values[unsigned(s), unsigned(s)]

    @inlined_method
    def move(self, s: int, change: float) -> None:
        """Runs over whole vectors. Entries past the last slot are never read."""
        row = self.values[unsigned(s)]
        target = self.change
        factor = np.float32(change * self.heaviest / self.unit)
        for t in range((self.copied + _LANES - 1) & -_LANES):
            target[t] -= factor * row[t]

    @method
    def extrapolate(self, momentum: float) -> None:
        extrapolate(self.change[: self.copied], self.previous, momentum)
