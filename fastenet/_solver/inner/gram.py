"""The Gram matrix of the working set, under the Hessian that the loss holds."""

import numpy as np

from ..._design.columns import Columns, GramRows
from ..._families.loss import Loss
from ..._jit.compiler import unsigned
from ..._jit.objects import Floats, Floats2D, Ints, Replaceable, in_python, method
from ..._kernels.memory import aligned_zeros, padded
from ..._kernels.vectors import fill, sum_of
from ..._runtime.heartbeat import Heartbeat
from ..._typing import Array
from .intercept import InterceptSystem
from .working_set import WorkingSet

_ENTRIES_AT_ONCE = 2**16  # of a batch, which should stay in cache
_TILE = 32  # rows that are mirrored together
_WORK_AT_ONCE = 4e9  # multiplications
_LEAST_BATCH, _MOST_BATCH = 12, 96  # new rows that share one read of the columns


class Gram(GramRows):
    """Row r of `values` stands for slot r * sharing. Its first `size` rows are up to date.

    Where all responses have one Hessian, `sharing` is their number, and there is a row a column.

    With `fits_intercept`, the intercept is minimized out: `coupling[r]` is the row's Hessian
    entries with the intercepts, whitened by `intercepts`. Its products are taken off `values`.
    """

    work: WorkingSet
    loss: Loss
    columns: Columns
    heartbeat: Heartbeat
    sharing: int
    size: int
    version: int  # goes up whenever existing rows change
    fits_intercept: bool
    intercepts: InterceptSystem
    # Scratch: a batch of columns, the same times the Hessian, and one response's columns and rows.
    vectors: Replaceable[Floats2D]
    curved: Replaceable[Floats2D]
    chosen: Ints
    places: Ints

    def __init__(
        self,
        work: WorkingSet,
        loss: Loss,
        columns: Columns,
        heartbeat: Heartbeat,
        *,
        sharing: int,
        fits_intercept: bool,
        expected_rows: int,
        most_rows: int,
    ) -> None:
        self.work, self.loss, self.columns, self.heartbeat = work, loss, columns, heartbeat
        self.sharing, self.fits_intercept = sharing, fits_intercept
        self.expected_rows, self.most_rows = expected_rows, most_rows
        count = len(loss.residual)
        self.curvature, self.shares = loss.held_curvature[: count // sharing], loss.held_shares
        self.intercepts = InterceptSystem(count if fits_intercept else 0)
        self.values, self.coupling = np.empty((0, 0)), np.empty((0, len(self.intercepts.lower)))
        self.vectors = self.curved = self.values
        self.indices, self.responses, self.chosen, self.places = np.empty(
            (4, most_rows + 1), np.int64
        )

    def adopt(self, values: Array) -> None:
        """Take the matrix of the whole working set ready-made, from `Design.gram`."""
        self.values, self.size = values, self.work.size // self.sharing

    @in_python
    def grow(self, needed: int) -> None:
        """Growing costs a copy, and room that is never touched costs nothing."""
        capacity = padded(
            max(min(max(needed * 3 // 2, self.expected_rows), self.most_rows), needed)
        )
        values = aligned_zeros(capacity, capacity)
        coupling = np.empty((capacity, self.coupling.shape[1]))
        values[: self.size, : self.size] = self.values[: self.size, : self.size]
        coupling[: self.size] = self.coupling[: self.size]
        self.values, self.coupling = values, coupling

    @method
    def forget_hessian(self) -> None:
        self.size, self.version = 0, self.version + 1
        if self.fits_intercept:
            self.intercepts.factorize(self.loss)

    @method
    def extend(self) -> None:
        """Add the rows of the slots that have none."""
        total = self.work.size // self.sharing
        if total > self.values.shape[0]:
            self.grow(total)
        start, work = self.size, self.work
        if total == start:
            return
        for r in range(total):
            self.indices[r] = work.columns[r * self.sharing]
            self.responses[r] = work.responses[r * self.sharing]
        for r in range(start, total):
            fill(self.values[r][:total], 0.0)
            fill(self.coupling[r], 0.0)
        while self.size < total:
            stop = min(self.size + self.rows_at_once(total), total)
            if self.loss.couples_rows or not self.columns.weighted_gram(self, self.size, stop):
                self.add_rows_by_products(self.size, stop)
            self.finish_rows(self.size, stop)
            self.size = stop

    @method
    def rows_at_once(self, total: int) -> int:
        """How many rows to add between heartbeats, so that Ctrl-C is soon seen."""
        return max(int(_WORK_AT_ONCE / (total * self.columns.mean_entries())), _MOST_BATCH)

    @method
    def add_rows_by_products(self, start: int, stop: int) -> None:
        """Expand the new columns, have the loss multiply them by its Hessian, and cross them."""
        if self.vectors.size == 0:
            self.reserve_vectors()
        # A batch also computes the part above the diagonal, so keep it a small share of all rows.
        batch = min(self.vectors.shape[0], _LEAST_BATCH * (1 + stop // _MOST_BATCH))
        for first in range(start, stop, batch):
            last = min(first + batch, stop)
            vectors, curved = self.vectors[: last - first], self.curved[: last - first]
            self.columns.expand(self.indices[first:last], vectors)
            for k in range(self.loss.residual.shape[0] // self.sharing):
                self.loss.curve(vectors, self.responses[first:last], k, curved)
                found = 0
                for r in range(last):
                    self.chosen[found], self.places[found] = self.indices[r], r
                    found += self.responses[r] == k
                self.columns.cross(
                    self.chosen[:found], curved, self.places[:found], self.values[first:last]
                )
                for i in range(last - first if self.fits_intercept else 0):
                    self.coupling[first + i, k] = sum_of(curved[i])

    @in_python
    def reserve_vectors(self) -> None:
        n = self.loss.weights.size
        batch = min(
            max(_ENTRIES_AT_ONCE // n // 3 * 3, _LEAST_BATCH), _MOST_BATCH, self.most_rows + 1
        )
        self.vectors, self.curved = np.empty((2, batch, n))

    @method
    def finish_rows(self, start: int, stop: int) -> None:
        """Complete these rows, of which only the lower triangle has been computed."""
        values = self.values
        if self.fits_intercept:
            self.remove_intercepts(start, stop)
        for first in range(start, stop, _TILE):
            for r in range(min(first + _TILE, stop)):
                for t in range(max(first, r + 1), min(first + _TILE, stop)):
                    values[r, t] = values[t, r]
        self.heartbeat.spend(0.3 * (stop - start) * stop * self.columns.mean_entries())

    @method
    def remove_intercepts(self, start: int, stop: int) -> None:
        coupling = self.coupling
        for r in range(start, stop):
            row, own = self.values[r], coupling[r]
            self.intercepts.forward(own)
            row[r] *= 1 + 1e-13  # so that cancellation cannot leave it negative
            for t in range(r + 1):
                other, product = coupling[t], own[0] * coupling[t, 0]
                for k in range(unsigned(1), unsigned(own.size)):
                    product += own[k] * other[k]
                row[t] -= product

    @method
    def intercept_step(self, step: Floats, out: Floats) -> None:
        fill(out, 0.0)
        if self.fits_intercept:
            self.extend()
            for r in range(self.size):
                for k in range(out.size):
                    out[k] -= self.coupling[r, k] * step[r]
            self.intercepts.backward(out)

    @method
    def renumber(self) -> None:
        """Move the rows and columns of the kept slots to the top left corner."""
        work, values, kept, count = self.work, self.values, self.places, 0
        for s in range(0, work.size, self.sharing):
            if work.kept_slots[s] < self.size * self.sharing:
                kept[count] = work.kept_slots[s] // self.sharing
                count += 1
        for r in range(count):
            source, target = values[kept[r]], values[r]
            for t in range(count):
                target[t] = source[kept[t]]
            for k in range(self.coupling.shape[1]):
                self.coupling[r, k] = self.coupling[kept[r], k]
        self.size, self.version = count, self.version + 1
