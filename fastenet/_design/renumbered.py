"""Some columns of any storage under new numbers, for sweeps that need them unrounded."""

from typing import Any

import numpy as np

from .._jit.objects import Ints, Specialized, inlined_method
from .._typing import Array
from .columns import Columns, Scaling


class RenumberedColumns(Columns):
    """Column j is the `source`'s column `indices[j]`, less a `center` of its own."""

    source: Specialized[Columns]
    indices: Ints

    def __init__(self, source: Columns, indices: Array) -> None:
        super().__init__(Scaling(np.zeros(indices.size), np.ones(indices.size)), 0, source.team)
        self.source, self.indices = source, indices.copy()

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        return self.source.dot(self.indices[j], vector, total) - self.center[j] * total

    @inlined_method
    def add(self, j: int, factor: float, weights: Any, vector: Array) -> float:
        return self.source.add(self.indices[j], factor, weights, vector) - factor * self.center[j]

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        own, center = self.indices[j], self.center[j]
        shift = center * (2 * self.source.dot(own, weights, total) - center * total)
        return max(self.source.square(own, weights, total) - shift, 0.0)

    @inlined_method
    def entries(self) -> float:
        return self.source.entries()

    @inlined_method
    def prefetch(self, j: int) -> None:
        self.source.prefetch(self.indices[j])
