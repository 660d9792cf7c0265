"""Sparse columns, centred implicitly."""

import numpy as np

from .._jit.compiler import signed, unsigned
from .._jit.lanes import prefetch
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
from .._jit.team import Team
from .._kernels.vectors import fill, sum_of
from .._typing import Array
from .columns import Columns, Scaling

_ENTRY = np.dtype([("place", np.int64), ("value", float)])
_SORTING_COST = 8.0  # of putting an entry in its row, in products


class SparseColumns(Columns):
    """Column j is `values[start[j]:stop[j]]` at those `rows`.

    The indices are unsigned, which spares each access Numba's test for a negative one.
    """

    start: Specialized[Array]
    stop: Specialized[Array]
    rows: Specialized[Array]
    values: Floats
    cost: float
    # Scratch for `weighted_gram`: the chosen columns row by row, with each row's end.
    row_ends: Replaceable[Ints]
    by_row: Replaceable[Specialized[Array]]

    def __init__(
        self,
        start: Array,
        stop: Array,
        rows: Array,
        values: Array,
        scaling: Scaling,
        n_responses: int,
        team: Team,
        cost: float,
    ) -> None:
        super().__init__(scaling, n_responses, team)
        self.start, self.stop, self.rows, self.values = start, stop, rows, values
        self.cost, self.row_ends, self.by_row = cost, np.empty(0, np.int64), np.empty(0, _ENTRY)

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        product = 0.0
        entry, stop = self.start[j], self.stop[j]
        while entry < stop:
            product += self.values[entry] * vector[self.rows[entry]]
            entry += unsigned(1)
        return (product - self.center[j] * total) * self.inverse_scale[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        factor *= self.inverse_scale[j]
        for entry in range(self.start[j], self.stop[j]):
            i = self.rows[entry]
            vector[i] += self.values[entry] * (factor if weights is None else factor * weights[i])
        return -factor * self.center[j]

    @inlined_method
    def prefetch(self, j: int) -> None:
        prefetch(self.values, signed(self.start[j]))
        prefetch(self.rows, signed(self.start[j]))

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        center, scale, result = self.center[j], self.inverse_scale[j], 0.0
        for entry in range(self.start[j], self.stop[j]):
            weight = weights[self.rows[entry]]
            result += weight * ((self.values[entry] - center) * scale) ** 2
            total -= weight
        return result + max(total, 0.0) * (center * scale) ** 2

    @inlined_method
    def entries(self) -> float:
        return self.cost

    @in_python
    def reserve(self, n: int, entries: int) -> None:
        self.row_ends = np.empty(n + 1, np.int64)
        self.by_row = np.empty(min(2 * entries, self.values.size), _ENTRY)

    @method
    def gram_cost(self, size: float, responses: int) -> float:
        entries = size * self.cost / 3
        by_columns = size * (entries / 2 + self.row_ends.size) * 3
        if responses > 1 or self.row_ends.size == 0:
            return by_columns
        return min(by_columns, 3 * entries * (_SORTING_COST + entries / self.row_ends.size))

    @method
    def weighted_gram(
        self, indices: Ints, start: int, weights: Floats, out: Floats2D, sums: Floats
    ) -> bool:
        """Row by row, only entries that meet are multiplied. That pays where rows have few."""
        n, entries, new = weights.size, 0, indices.size - start
        for j in indices:
            entries += signed(self.stop[j] - self.start[j])
        if entries * (_SORTING_COST + entries / n * new / indices.size) > new * (entries / 2 + n):
            return False
        if entries > self.by_row.size or self.row_ends.size == 0:
            self.reserve(n, entries)
        self.sort_by_row(indices, weights, sums)
        ends, by_row, total = self.row_ends, self.by_row, sum_of(weights)
        for r in range(start, indices.size):
            fill(out[r][: r + 1], 0.0)
        for i in range(n):
            own = by_row[ends[i - 1] if i else 0 : ends[i]]
            for a in range(own.size - 1, -1, -1):
                if own[a].place < start:
                    break
                row, weighted = out[own[a].place], weights[i] * own[a].value
                for b in range(a + 1):
                    row[unsigned(own[b].place)] += weighted * own[b].value
        for r in range(start, indices.size):  # centre them
            center = self.center[indices[r]] * self.inverse_scale[indices[r]]
            for t in range(r + 1):
                other = self.center[indices[t]] * self.inverse_scale[indices[t]]
                out[r, t] -= center * (sums[t] - other * total) + other * sums[r]
        for r in range(start, indices.size):
            sums[r] -= self.center[indices[r]] * self.inverse_scale[indices[r]] * total
        return True

    @method
    def sort_by_row(self, indices: Ints, weights: Floats, sums: Floats) -> None:
        """Scaled but not centred, as are the weighted `sums` of the columns."""
        ends, by_row, rows = self.row_ends, self.by_row, self.rows
        fill(ends, 0)
        for j in indices:
            for entry in range(self.start[j], self.stop[j]):
                ends[unsigned(rows[entry]) + unsigned(1)] += 1
        for i in range(1, ends.size):
            ends[i] += ends[i - 1]
        for place, j in enumerate(indices):
            scale, total = self.inverse_scale[j], 0.0
            for entry in range(self.start[j], self.stop[j]):
                i, value = rows[entry], self.values[entry] * scale
                target = by_row[unsigned(ends[i])]
                target.place, target.value = place, value
                ends[i] += 1
                total += weights[i] * value
            sums[place] = total
