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
from .._jit.team import Team, in_parallel
from .._kernels.vectors import fill, sum_of
from .._typing import Array
from .columns import Columns, GramRows, Scaling
from .sparse_products import combine_bands, correlate_bands, gram_bands, sparse_dot

_ENTRY = np.dtype([("place", np.int64), ("value", float)])
_BAND_ROWS = 16384
_LEAST_IN_BAND = 200  # entries of a column in a band, which repay the search for its ends
_MOST_GRAM_BANDS = 4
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
    sorted_indices: Replaceable[Ints]
    sorted_count: int
    parts: Replaceable[Floats]  # scratch: sums over each band of rows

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
        self.sorted_indices, self.parts = self.row_ends, np.empty(0)

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        product = sparse_dot(self.values, self.rows, self.start[j], self.stop[j], vector)
        return (product - self.center[j] * total) * self.inverse_scale[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        factor *= self.inverse_scale[j]
        for entry in range(self.start[j], self.stop[j]):
            i = self.rows[entry]
            vector[i] += self.values[entry] * (factor if weights is None else factor * weights[i])
        return -factor * self.center[j]

    @inlined_method
    def dot_gap(self, j: int, weights: Array, left: Array, right: Array, scratch: Array) -> float:
        product = total = 0.0
        for entry in range(self.start[j], self.stop[j]):
            i = self.rows[entry]
            product += self.values[entry] * weights[i] * (left[i] - right[i])
        for row in range(weights.size if self.center[j] else 0):
            total += weights[row] * (left[row] - right[row])
        return (product - self.center[j] * total) * self.inverse_scale[j]

    @inlined_method
    def centre_if_cheap(self, j: int, amount: float, n: int) -> float:
        if 4 * signed(self.stop[j] - self.start[j]) > n:
            return self.centre(j, amount)
        subtracted, self.center[j] = -self.center[j] * self.inverse_scale[j], 0.0
        return subtracted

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

    @method
    def count_bands(self, indices: Ints, n: int) -> int:
        """Long columns are cut into bands of rows, which stay in cache and suit threads."""
        if n < 2 * _BAND_ROWS:
            return 1
        entries = 0
        for j in indices:
            entries += signed(self.stop[j] - self.start[j])
        return max(min(n // _BAND_ROWS, entries // (_LEAST_IN_BAND * indices.size + 1)), 1)

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        fill(self.totals, 0.0)
        for s, j in enumerate(indices):
            self.totals[responses[s]] -= coef[s] * self.inverse_scale[j] * self.center[j]
        bands = self.count_bands(indices, out.shape[1])
        arguments = self, indices, responses, coef, out, bands
        in_parallel(self.team, combine_bands, arguments, bands, bands * _BAND_ROWS * 3.0, False)

    @method
    def correlate(self, indices: Ints, responses: Ints, vectors: Floats2D, out: Floats) -> None:
        bands, width = self.count_bands(indices, vectors.shape[1]), indices.size + vectors.shape[0]
        if bands == 1:
            self.correlate_by_column(indices, responses, vectors, out)
            return
        if bands * width > self.parts.size:
            self.reserve_parts(2 * bands * width)
        arguments = self, indices, responses, vectors, bands
        in_parallel(self.team, correlate_bands, arguments, bands, bands * _BAND_ROWS * 3.0, False)
        for s, j in enumerate(indices):
            product = total = 0.0
            for first in range(0, bands * width, width):
                product += self.parts[first + s]
                total += self.parts[first + indices.size + responses[s]]
            out[s] = (product - self.center[j] * total) * self.inverse_scale[j]

    @inlined_method
    def entries_in_band(self, j: int, band: int, bands: int, n: int) -> tuple[int, int]:
        first = self.first_entry_from(j, n * band // bands) if band else self.start[j]
        is_last = band == bands - 1
        return first, self.stop[j] if is_last else self.first_entry_from(j, n * (band + 1) // bands)

    @inlined_method
    def first_entry_from(self, j: int, row: int) -> int:
        low, high = signed(self.start[j]), signed(self.stop[j])
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if self.rows[middle] < row else (low, middle)
        return unsigned(low)

    @in_python
    def reserve_parts(self, size: int) -> None:
        self.parts = np.empty(size)

    @in_python
    def reserve(self, n: int, entries: int) -> None:
        self.row_ends = np.empty(n + 1, np.int64)
        self.by_row = np.empty(max(min(2 * entries, self.values.size), entries), _ENTRY)
        self.sorted_indices, self.sorted_count = np.empty(self.start.size, np.int64), 0

    @method
    def gram_cost(self, size: float, responses: int) -> float:
        entries = size * self.cost / 3
        by_columns = size * (entries / 2 + self.row_ends.size) * 3
        if responses > 1 or self.row_ends.size == 0:
            return by_columns
        return min(by_columns, 3 * entries * (_SORTING_COST + entries / self.row_ends.size))

    @method
    def weighted_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        """Row by row, only entries that meet are multiplied. That pays where rows have few."""
        indices, weights, size = gram.indices[:stop], gram.curvature[0], stop
        out, sums = gram.values, gram.coupling
        n, entries, new = weights.size, 0, size - start
        for j in indices:
            entries += signed(self.stop[j] - self.start[j])
        by_rows = entries * (_SORTING_COST + entries / n * new / size)
        if (
            gram.curvature.shape[0] > 1
            or size > self.start.size
            or by_rows > new * (entries / 2 + n)
        ):
            return False
        if entries > self.by_row.size or self.row_ends.size == 0:
            self.reserve(n, entries)
        self.sort_by_row(indices)
        # A band has the matrix's new rows, and then the sums of all columns.
        room = (new + 1) * size
        bands = max(min(entries // (2 * room), _MOST_GRAM_BANDS), 1)
        if bands * room > self.parts.size:
            self.reserve_parts(bands * room)
        in_parallel(
            self.team,
            gram_bands,
            (self, weights, start, size, bands),
            bands,
            10.0 * entries,
            False,
        )
        parts, total = self.parts[:room], sum_of(weights)
        for band in range(1, bands):
            other = self.parts[band * room :]
            for i in range(room):
                parts[i] += other[i]
        plain_sums = parts[new * size :]
        for r in range(start, size):  # centre them
            center = self.center[indices[r]] * self.inverse_scale[indices[r]]
            row = parts[(r - start) * size :]
            for t in range(r + 1):
                other_center = self.center[indices[t]] * self.inverse_scale[indices[t]]
                out[r, t] += (
                    row[t]
                    - center * (plain_sums[t] - other_center * total)
                    - other_center * plain_sums[r]
                )
            for k in range(sums.shape[1]):
                sums[r, k] += plain_sums[r] - center * total
        return True

    @method
    def sort_by_row(self, indices: Ints) -> None:
        """Scaled but not centred. The result serves until other columns are asked for."""
        is_known = self.sorted_count == indices.size
        for place, j in enumerate(indices):
            is_known &= self.sorted_indices[place] == j
            self.sorted_indices[place] = j
        self.sorted_count = indices.size
        if is_known:
            return
        ends, by_row, rows = self.row_ends, self.by_row, self.rows
        fill(ends, 0)
        for j in indices:
            for entry in range(self.start[j], self.stop[j]):
                ends[unsigned(rows[entry]) + unsigned(1)] += 1
        for i in range(1, ends.size):
            ends[i] += ends[i - 1]
        for place, j in enumerate(indices):
            scale = self.inverse_scale[j]
            for entry in range(self.start[j], self.stop[j]):
                i, value = rows[entry], self.values[entry] * scale
                target = by_row[unsigned(ends[i])]
                target.place, target.value = place, value
                ends[i] += 1
