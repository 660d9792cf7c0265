"""The columns of covariates and of X as one set. Each request is split between the two."""

from typing import Any

import numpy as np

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
from .._kernels.vectors import fill, shift, sum_of
from .._typing import Array
from .columns import Columns, GramRows, Scaling


def split_scaling(scaling: Scaling, count: int) -> tuple[Scaling, Scaling]:
    return Scaling(*(each[:count] for each in scaling)), Scaling(
        *(each[count:] for each in scaling)
    )


class StackedColumns(Columns):
    front: Specialized[Columns]
    back: Specialized[Columns]
    count: int  # columns in front
    # Scratch: one part's share of a request, with each entry's place in the whole of it.
    places: Replaceable[Ints]
    own_indices: Replaceable[Ints]
    own_labels: Replaceable[Ints]
    own_values: Replaceable[Floats]
    # Scratch for `weighted_gram`.
    weighted: Floats2D

    def __init__(self, front: Columns, back: Columns, scaling: Scaling, n: int) -> None:
        super().__init__(scaling, back.totals.size, back.team)
        self.front, self.back, self.count = front, back, front.center.size
        self.weighted = np.empty((1, n))
        self.reserve(0)

    @in_python
    def reserve(self, size: int) -> None:
        self.places, self.own_indices, self.own_labels = np.empty((3, 2 * size), np.int64)
        self.own_values = np.empty(2 * size)

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        if j < self.count:
            return self.front.dot(j, vector, total)
        return self.back.dot(j - self.count, vector, total)

    @inlined_method
    def add(self, j: int, factor: float, weights: Any, vector: Array) -> float:
        if j < self.count:
            return self.front.add(j, factor, weights, vector)
        return self.back.add(j - self.count, factor, weights, vector)

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        if j < self.count:
            return self.front.square(j, weights, total)
        return self.back.square(j - self.count, weights, total)

    @inlined_method
    def entries(self) -> float:
        return self.back.entries()

    @method
    def split(self, indices: Ints, labels: Ints, is_back: bool) -> int:
        """List one part's columns with their `labels`, and return their number."""
        if indices.size > self.places.size:
            self.reserve(indices.size)
        size = 0
        for place, j in enumerate(indices):
            if (j >= self.count) == is_back:
                self.places[size], self.own_labels[size] = place, labels[place]
                self.own_indices[size] = j - self.count * is_back
                size += 1
        return size

    @method
    def fetch(self, indices: Ints) -> None:
        size = self.split(indices, indices, True)
        self.back.fetch(self.own_indices[:size])

    @method
    def correlate(self, indices: Ints, responses: Ints, vectors: Floats2D, out: Floats) -> None:
        for is_back in range(2):
            size = self.split(indices, responses, is_back == 1)
            own, labels, values = self.own_indices[:size], self.own_labels[:size], self.own_values
            if is_back:
                self.back.correlate(own, labels, vectors, values)
            else:
                self.front.correlate(own, labels, vectors, values)
            for i in range(size):
                out[self.places[i]] = values[i]

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        for is_back in range(2):
            size = self.split(indices, responses, is_back == 1)
            own, labels, values = (
                self.own_indices[:size],
                self.own_labels[:size],
                self.own_values[:size],
            )
            for i in range(size):
                values[i] = coef[self.places[i]]
            if is_back:
                self.back.combine(own, labels, values, out)
            else:
                self.front.combine(own, labels, values, out)

    @method
    def cross(self, indices: Ints, vectors: Floats2D, places: Ints, out: Floats2D) -> None:
        size = self.split(indices, places, False)
        self.front.cross(self.own_indices[:size], vectors, self.own_labels[:size], out)
        size = self.split(indices, places, True)
        self.back.cross(self.own_indices[:size], vectors, self.own_labels[:size], out)

    @method
    def weighted_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        """X's storage fills all entries, with one of its columns standing in for each covariate.

        Those entries are then put right.
        """
        indices, stand_in = gram.indices[:stop], 0
        for j in indices:
            stand_in = max(stand_in, j)
        if gram.curvature.shape[0] > 1 or stand_in < self.count:
            return False
        covariates = self.split(indices, indices, False)
        for r in range(stop):
            indices[r] = (stand_in if indices[r] < self.count else indices[r]) - self.count
        is_filled = self.back.weighted_gram(gram, start, stop)
        for r in range(stop):
            indices[r] += self.count
        for i in range(covariates):
            indices[self.places[i]] = self.own_indices[i]
        for t in range(stop if is_filled else 0):
            if indices[t] < self.count:
                self.cross_covariate(gram, t, start, stop)
        return is_filled

    @method
    def cross_covariate(self, gram: GramRows, t: int, start: int, stop: int) -> None:
        """Row t's entries with the new rows or, if it is new itself, with all rows."""
        vector, weights, first = self.weighted[0], gram.curvature[0], 0 if t >= start else start
        fill(vector, 0.0)
        shift(vector, self.front.add(gram.indices[t], 1.0, None, vector))
        for i in range(vector.size):
            vector[i] *= weights[i]
        products = gram.values[t][first:stop]
        self.correlate(
            gram.indices[first:stop], gram.responses[first:stop], self.weighted, products
        )
        for r in range(max(t, start), stop):
            gram.values[r, t] = gram.values[t, r]
        if t >= start and gram.coupling.shape[1]:
            gram.coupling[t, 0] = sum_of(vector)
