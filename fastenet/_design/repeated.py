"""X with further copies of some columns at its end, for overlapping groups. None is stored."""

from typing import Any

import numpy as np
from scipy import sparse

from .._jit.compiler import unsigned
from .._jit.objects import (
    Floats,
    Floats2D,
    Ints,
    Replaceable,
    Specialized,
    in_python,
    inlined_method,
    method,
)
from .._typing import Array
from .columns import Columns, Estimator, GramRows, Scaling
from .protocol import Design, Moments


class RepeatedDesign(Design):
    """Column j is the source's column `original[j]`."""

    def __init__(self, source: Design, original: Array) -> None:
        self.source, self.original, self.runtime = source, original, source.runtime
        self.shape = source.shape[0], original.size
        self.entries_per_column = source.entries_per_column
        if source.held is not None:
            source.held.hold(np.ones(source.held.shape[1], bool))

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        parts = self.source.moments(weights, will_scan)
        return Moments(*(each.take(self.original, axis=1) for each in parts))

    def columns(self, scaling: Scaling, n_responses: int) -> "RepeatedColumns":
        inverse_scale = np.zeros(self.source.shape[1])
        np.maximum.at(inverse_scale, self.original, scaling.inverse_scale)
        shared = Scaling(scaling.center[: inverse_scale.size], inverse_scale)
        return RepeatedColumns(self.source.columns(shared, n_responses), self.original, scaling)

    def estimator(self, columns: Columns) -> Estimator:
        assert isinstance(columns, RepeatedColumns)
        return RepeatedEstimator(self.source.estimator(columns.source), columns)

    def entries(self, indices: Array) -> float:
        return self.source.entries(self.original[indices])

    def expect(self, indices: Array) -> None:
        self.source.expect(np.unique(self.original[indices]))

    def multiply(self, coef: sparse.csr_array, rows: Array | None) -> Array:
        """`coef` has the copies' coefficients added up already."""
        return self.source.multiply(coef, rows)


class RepeatedColumns(Columns):
    """A copy is its original times `ratio`, as each group may scale it differently."""

    source: Specialized[Columns]
    original: Ints
    ratio: Floats
    # Scratch, by place in a request.
    mapped: Replaceable[Ints]
    scaled: Replaceable[Floats]

    def __init__(self, source: Columns, original: Array, scaling: Scaling) -> None:
        super().__init__(scaling, source.totals.size, source.team)
        self.source, self.original = source, original
        self.ratio = scaling.inverse_scale / np.maximum(source.inverse_scale[original], 1e-300)
        self.reserve(0)

    @in_python
    def reserve(self, size: int) -> None:
        self.mapped, self.scaled = np.empty(2 * size, np.int64), np.empty(2 * size)

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        return self.ratio[j] * self.source.dot(self.original[j], vector, total)

    @inlined_method
    def add(self, j: int, factor: float, weights: Any, vector: Array) -> float:
        return self.source.add(self.original[j], factor * self.ratio[j], weights, vector)

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        return self.ratio[j] ** 2 * self.source.square(self.original[j], weights, total)

    @inlined_method
    def entries(self) -> float:
        return self.source.entries()

    @method
    def map_to_originals(self, indices: Ints) -> None:
        if indices.size > self.mapped.size:
            self.reserve(indices.size)
        for place, j in enumerate(indices):
            self.mapped[place] = self.original[j]

    @method
    def fetch(self, indices: Ints) -> None:
        self.map_to_originals(indices)
        self.source.fetch(self.mapped[: indices.size])

    @method
    def correlate(self, indices: Ints, responses: Ints, vectors: Floats2D, out: Floats) -> None:
        self.map_to_originals(indices)
        self.source.correlate(self.mapped[: indices.size], responses, vectors, out)
        for place, j in enumerate(indices):
            out[place] *= self.ratio[j]

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        self.map_to_originals(indices)
        for place, j in enumerate(indices):
            self.scaled[place] = coef[place] * self.ratio[j]
        self.source.combine(
            self.mapped[: indices.size], responses, self.scaled[: indices.size], out
        )

    @method
    def weighted_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        """The source fills the rows under its own numbers, and they are then scaled."""
        indices = gram.indices[:stop]
        self.map_to_originals(indices)
        for r in range(stop):
            indices[r], self.mapped[r] = self.mapped[r], indices[r]
        is_filled = self.source.weighted_gram(gram, start, stop)
        for r in range(stop):
            indices[r], self.scaled[r] = self.mapped[r], self.ratio[self.mapped[r]]
        for r in range(start, stop if is_filled else start):
            row, ratios = gram.values[r], self.scaled
            for t in range(r + 1):
                row[t] *= ratios[r] * ratios[t]
            for k in range(gram.coupling.shape[1]):
                gram.coupling[r, k] *= ratios[r]
        return is_filled


class RepeatedEstimator(Estimator):
    source: Specialized[Estimator]
    original: Ints
    ratio: Floats

    def __init__(self, source: Estimator, columns: RepeatedColumns) -> None:
        self.source, self.original, self.ratio = source, columns.original, columns.ratio

    @method
    def prepare(self, residual: Floats2D) -> float:
        return self.source.prepare(residual)

    @inlined_method
    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        gradient, error = self.source.estimate(unsigned(self.original[j]), k, residual)
        return gradient * self.ratio[j], error * self.ratio[j]

    @inlined_method
    def prefetch(self, j: int) -> None:
        self.source.prefetch(self.original[j])
