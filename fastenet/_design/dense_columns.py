"""Dense columns, standardized as they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._jit.compiler import kernel, signed, unsigned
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
    shared_method,
)
from .._jit.team import Team, in_parallel
from .._kernels.memory import aligned_zeros, padded
from .._kernels.products import BLOCK_LENGTH, centred
from .._kernels.vectors import fill
from .._typing import Array
from .columns import Columns, GramRows, Scaling
from .dense_products import (
    BAND_ROWS,
    PANEL,
    SHORT_BLOCK,
    combine_bands,
    correlate_fours,
    cross_four,
    gram_tiles,
)

_SLOTS_AT_ONCE = 1024  # their columns should stay in cache while each response takes its turn
_WORTH_SHARING = 3e4  # multiplications
_NO_PANELS = np.empty((0, 0))
ABSENT, _REQUESTED = -1, -2


class DenseColumns(Columns):
    """Column j is the first `n` entries of `values[row_of[j]]`, in the dtype of X.

    If that row is ABSENT, `fetch` has `load(indices)` give new `values`, and the rows in them.
    """

    values: Replaceable[Specialized[Array]]
    row_of: Ints
    n: int
    requested: Ints
    # Scratch for `sort_by_response`.
    order: Replaceable[Ints]
    response_ends: Ints
    panels: Replaceable[Floats2D]  # scratch for `weighted_gram`

    def __init__(
        self,
        values: Array,
        row_of: Array,
        n: int,
        scaling: Scaling,
        n_responses: int,
        team: Team,
        load: Callable[[Array], tuple[Array, Array]] | None = None,
    ) -> None:
        super().__init__(scaling, n_responses, team)
        self.values, self.row_of, self.n, self.load = values, row_of, n, load
        self.requested = np.empty(row_of.size if load else 0, np.int64)
        self.order = np.empty(_SLOTS_AT_ONCE + 1, np.int64)
        self.response_ends, self.panels = np.empty(n_responses + 1, np.int64), _NO_PANELS

    @shared_method
    def fetch(self, indices: Ints) -> None:
        count = 0
        for j in indices:
            if self.row_of[j] == ABSENT:
                self.row_of[j], self.requested[count] = _REQUESTED, j
                count += 1
        if count:
            self.load_requested(count)

    @in_python
    def load_requested(self, count: int) -> None:
        assert self.load is not None
        indices = np.sort(self.requested[:count])
        self.values, self.row_of[indices] = self.load(indices)

    @inlined_method
    def coding(self, j: int) -> Any:
        """What `centred` needs to know of a column."""
        return self.center[j]

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        x, coding = self.values[self.row_of[j]][: self.n], self.coding(j)
        product = 0.0
        for i in range(x.size):
            product += centred(x[i], coding) * vector[i]
        return product * self.inverse_scale[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        x, coding = self.values[self.row_of[j]][: self.n], self.coding(j)
        scaled = factor * self.inverse_scale[j]
        for i in range(x.size):
            vector[i] += centred(x[i], coding) * (
                scaled if weights is None else scaled * weights[i]
            )
        return 0.0

    @inlined_method
    def prefetch(self, j: int) -> None:
        width = self.values.shape[1]
        for offset in range(
            0, min(width, 1024 // self.values.itemsize), 64 // self.values.itemsize
        ):
            prefetch(self.values, self.row_of[j] * width + offset)

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        x = self.values[self.row_of[j]][: self.n]
        coding = self.coding(j)
        scale = self.inverse_scale[j]
        result = 0.0
        for i in range(x.size):
            result += weights[i] * (centred(x[i], coding) * scale) ** 2
        return result

    @inlined_method
    def cross_part(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        last = indices.size - 1
        for top in range(0, vectors.shape[1], BLOCK_LENGTH):
            rows, target = slice(top, min(top + BLOCK_LENGTH, self.n)), out[: vectors.shape[0]]
            for k in range(0, indices.size, 4):
                chosen = k, min(k + 1, last), min(k + 2, last), min(k + 3, last)
                cross_four(
                    self,
                    indices,
                    chosen,
                    places[k : min(k + 4, last + 1)],
                    rows,
                    vectors,
                    top,
                    target,
                )

    @shared_method
    def weighted_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        return self.tiled_gram(gram, start, stop)

    @method
    def tiled_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        cost = (stop - start) * (stop + start + 20) * self.entries() / 6
        workers = self.team.helpers + 1 if cost > _WORTH_SHARING else 1
        if stop >= self.order.size or PANEL * workers > self.panels.shape[0]:
            self.reserve(stop, workers)
        self.sort_by_response(gram.responses[:stop], self.totals[:0], 0, stop)
        in_parallel(self.team, gram_tiles, (self, gram, start, stop, workers), workers, cost, True)
        return True

    @in_python
    def reserve(self, count: int, workers: int) -> None:
        self.order = np.empty(max(2 * count, self.order.size), np.int64)
        self.panels = aligned_zeros(PANEL * workers, min(padded(self.n), SHORT_BLOCK + 8))

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        n = out.shape[1]
        for first in range(0, indices.size, _SLOTS_AT_ONCE):
            order = self.order[: self.sort_by_response(responses, coef, first, _SLOTS_AT_ONCE)]
            arguments = (self, order, indices, responses, coef, out)
            bands = (n - 1) // BAND_ROWS + 1
            in_parallel(self.team, combine_bands, arguments, bands, order.size * n, True)

    @method
    def correlate(self, indices: Ints, responses: Ints, vectors: Floats2D, out: Floats) -> None:
        for first in range(0, indices.size, _SLOTS_AT_ONCE):
            order = self.order[: self.sort_by_response(responses, out[:0], first, _SLOTS_AT_ONCE)]
            arguments = (self, order, indices, responses, vectors, out)
            cost = order.size * self.entries()
            in_parallel(
                self.team,
                correlate_fours,
                arguments,
                (order.size + 3) // 4,
                cost,
                vectors.shape[0] > 1,
            )

    @shared_method
    def sort_by_response(self, responses: Ints, values: Floats, first: int, most: int) -> int:
        """List in `order` up to `most` places from `first`, and count them.

        If there are `values`, places where those are zero are left out.
        """
        ends, order, has_all = self.response_ends, self.order, values.size == 0
        places = range(unsigned(first), unsigned(min(first + most, responses.size)))
        if ends.size == 2:
            count = unsigned(0)
            for s in places:
                order[count] = s
                count += unsigned(has_all or values[s] != 0.0)
            ends[0] = count
            return signed(count)
        fill(ends, 0)
        for s in places:
            ends[responses[s] + 1] += has_all or values[s] != 0.0
        for k in range(1, ends.size):
            ends[k] += ends[k - 1]
        for s in places:
            if has_all or values[s] != 0.0:
                order[ends[responses[s]]] = s
                ends[responses[s]] += 1
        return ends[-1]

    @inlined_method
    def entries(self) -> float:
        return float(self.n)


@kernel
def standardize(
    X: Array,
    rows: Array,
    indices: Array,
    center: Array,
    inverse_scale: Array,
    weights: Array,
    y: Array,
    out: Array,
) -> None:
    """Each row of `out` = one row of Z[:, indices] and of y', times the root of its weight."""
    is_whole = indices.size == X.shape[1]
    for r in range(rows.size):
        x, root, target = X[rows[r]], np.sqrt(weights[rows[r]]), out[r]
        for j in range(indices.size if is_whole else 0):  # without the indirection, it vectorizes
            target[j] = (x[j] - center[j]) * inverse_scale[j] * root
        for k in range(0 if is_whole else indices.size):
            target[k] = (x[indices[k]] - center[indices[k]]) * inverse_scale[indices[k]] * root
        for k in range(y.shape[0]):
            target[indices.size + k] = y[k, rows[r]] * root
