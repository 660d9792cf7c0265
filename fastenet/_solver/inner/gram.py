"""The Gram matrix of the working set, under the Hessian that the loss holds."""

import numpy as np

from ..._design.columns import Columns
from ..._families.loss import Loss
from ..._jit.compiler import unsigned
from ..._jit.objects import Compiled, Floats, Floats2D, Ints, Replaceable, in_python, method
from ..._kernels.memory import aligned_zeros, padded
from ..._kernels.vectors import fill, sum_of
from ..._runtime.heartbeat import Heartbeat
from ..._typing import Array
from .intercept import InterceptSystem
from .working_set import WorkingSet

_ENTRIES_AT_ONCE = 2**16  # of a batch, which should stay in cache
_LEAST_BATCH, _MOST_BATCH = 12, 96  # new rows that share one read of the columns


class Gram(Compiled):
    """Row r of `values` stands for slot r * stride. Its first `size` rows are up to date.

    Where the responses all have one Hessian, `stride` is their number, and there is a row a column.

    With `fits_intercept`, the intercept is minimized out: `coupling[r]` is the row's Hessian
    entries with the intercepts, whitened by `intercepts`. Its products are taken off `values`.
    """

    work: WorkingSet
    loss: Loss
    columns: Columns
    heartbeat: Heartbeat
    stride: int
    size: int
    version: int  # goes up whenever existing rows change
    values: Replaceable[Floats2D]
    fits_intercept: bool
    intercepts: InterceptSystem
    coupling: Replaceable[Floats2D]
    # Scratch: a batch of columns, the same times the Hessian, and the rows of one response.
    vectors: Floats2D
    curved: Floats2D
    indices: Ints
    responses: Ints
    places: Ints
    sums: Floats

    def __init__(
        self,
        work: WorkingSet,
        loss: Loss,
        columns: Columns,
        heartbeat: Heartbeat,
        *,
        stride: int,
        fits_intercept: bool,
        expected_rows: int,
        most_rows: int,
    ) -> None:
        self.work, self.loss, self.columns, self.heartbeat = work, loss, columns, heartbeat
        self.stride, self.fits_intercept = stride, fits_intercept
        self.expected_rows, self.most_rows = expected_rows, most_rows
        count, n = loss.residual.shape
        self.intercepts = InterceptSystem(count if fits_intercept else 0)
        self.values, self.coupling = np.empty((0, 0)), np.empty((0, len(self.intercepts.lower)))
        batch = min(max(_ENTRIES_AT_ONCE // n // 3 * 3, _LEAST_BATCH), _MOST_BATCH, most_rows + 1)
        self.vectors, self.curved = np.empty((2, batch, n))
        self.indices, self.responses, self.places = np.empty((3, most_rows), np.int64)
        self.sums = np.empty(most_rows)

    def adopt(self, values: Array) -> None:
        """Take the matrix of the whole working set ready-made, from `Design.gram`."""
        self.values, self.size = values, self.work.size // self.stride

    @in_python
    def grow(self, needed: int) -> None:
        """Growing costs a copy, and room that is never touched costs nothing."""
        capacity = padded(
            max(min(max(needed * 3 // 2, self.expected_rows), self.most_rows), needed)
        )
        values, coupling = (
            aligned_zeros(capacity, capacity),
            np.empty((capacity, self.coupling.shape[1])),
        )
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
        total = self.work.size // self.stride
        if total > self.values.shape[0]:
            self.grow(total)
        if total > self.size and self.add_rows_at_once(self.size, total):
            self.size = total
        # A batch also computes the part above the diagonal, so keep it a small share of all rows.
        batch = min(self.vectors.shape[0], _LEAST_BATCH * (1 + total // _MOST_BATCH))
        for start in range(self.size, total, batch):
            self.add_rows(start, min(start + batch, total))
        self.size = total

    @method
    def add_rows_at_once(self, start: int, stop: int) -> bool:
        """Offer the storage a plain weighted Gram matrix. Returns whether it had a faster way."""
        if self.loss.is_coupled or self.loss.residual.shape[0] > 1:
            return False
        indices, sums = self.work.columns[:stop], self.sums[:stop]
        if not self.columns.weighted_gram(
            indices, start, self.loss.held_curvature[0], self.values, sums
        ):
            return False
        for r in range(start, stop if self.fits_intercept else 0):
            self.coupling[r, 0] = sums[r]
        self.finish_rows(start, stop)
        return True

    @method
    def add_rows(self, start: int, stop: int) -> None:
        work, values, stride, count = self.work, self.values, self.stride, stop - start
        vectors, curved, responses = (
            self.vectors[:count],
            self.curved[:count],
            self.responses[:count],
        )
        for i in range(count):
            self.indices[i], responses[i] = (
                work.columns[(start + i) * stride],
                work.responses[(start + i) * stride],
            )
            fill(values[start + i][:stop], 0.0)
        self.columns.expand(self.indices[:count], vectors)
        for k in range(self.loss.residual.shape[0] // stride):
            self.loss.curve(vectors, responses, k, curved)
            found = 0
            for r in range(stop):
                if work.responses[r * stride] == k:
                    self.indices[found], self.places[found] = work.columns[r * stride], r
                    found += 1
            self.columns.cross(
                self.indices[:found], curved, self.places[:found], values[start:stop]
            )
            for i in range(count if self.fits_intercept else 0):
                self.coupling[start + i, k] = sum_of(curved[i])
        self.finish_rows(start, stop)

    @method
    def finish_rows(self, start: int, stop: int) -> None:
        """Complete these rows, of which only the lower triangle has been computed."""
        values = self.values
        if self.fits_intercept:
            self.remove_intercepts(start, stop)
        for r in range(stop):
            for t in range(max(start, r + 1), stop):
                values[r, t] = values[t, r]
        self.heartbeat.spend(0.3 * (stop - start) * stop * self.vectors.shape[1])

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
        for s in range(0, work.size, self.stride):
            if work.kept_slots[s] < self.size * self.stride:
                kept[count] = work.kept_slots[s] // self.stride
                count += 1
        for r in range(count):
            source, target = values[kept[r]], values[r]
            for t in range(count):
                target[t] = source[kept[t]]
            for k in range(self.coupling.shape[1]):
                self.coupling[r, k] = self.coupling[kept[r], k]
        self.size, self.version = count, self.version + 1
