"""Sparse columns, with the same methods as `DenseColumns`."""

from typing import NamedTuple

from .._jit.compiler import signed, unsigned, with_methods
from .._jit.lanes import prefetch
from .._typing import Array
from .vectors import shift, sum_of


@with_methods
class SparseColumns(NamedTuple):
    """Column j is `values[start[j]:stop[j]]` at those `rows`; its centring stays implicit."""

    center: Array
    inverse_scale: Array
    start: Array
    stop: Array
    rows: Array
    values: Array

    def take(self, indices: Array) -> "SparseColumns":
        return SparseColumns(*(each[indices] for each in self[:4]), self.rows, self.values)  # type: ignore[call-arg]

    def dot(self, j: int, vector: Array, total: float) -> float:
        product = 0.0
        entry, stop = self.start[j], self.stop[j]
        while entry < stop:
            product += self.values[entry] * vector[self.rows[entry]]
            entry += unsigned(1)
        return (product - self.center[j] * total) * self.inverse_scale[j]

    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        factor *= self.inverse_scale[j]
        for entry in range(self.start[j], self.stop[j]):
            i = self.rows[entry]
            vector[i] += self.values[entry] * (factor if weights is None else factor * weights[i])
        return -factor * self.center[j]

    def dot_run(self, first: int, response: Array, vectors: Array, out: Array) -> None:
        for t in range(out.size):
            vector = vectors[response[first + t]]
            out[t] = self.dot(first + t, vector, vector[-1])

    def add_run(
        self, first: int, response: Array, factors: Array, by: float, weights: Array, vectors: Array
    ) -> bool:
        return False

    def foresee(self, j: int) -> None:
        prefetch(self.values, signed(self.start[j]))
        prefetch(self.rows, signed(self.start[j]))

    def square(self, j: int, weights: Array, total: float) -> float:
        center, scale, result = self.center[j], self.inverse_scale[j], 0.0
        for entry in range(self.start[j], self.stop[j]):
            weight = weights[self.rows[entry]]
            result += weight * ((self.values[entry] - center) * scale) ** 2
            total -= weight
        return result + max(total, 0.0) * (center * scale) ** 2

    def cross(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        for v in range(vectors.shape[0]):
            vector = vectors[v]
            total = sum_of(vector)
            for k in range(indices.size):
                out[v, places[k]] += self.dot(indices[k], vector, total)

    def combine(
        self, variables: Array, first: int, coef: Array, out: Array, mailbox: Array
    ) -> None:
        constant = 0.0
        for s in range(variables.size):
            if 0 <= variables[s] - first < self.center.size and coef[s] != 0.0:
                constant += self.add(variables[s] - first, coef[s], None, out)
        shift(out, constant)

    def entries(self) -> float:
        return 10.0 + 3.0 * self.values.size / self.center.size
