"""int8 dosages in which a missing call stands for its variant's exact mean."""

import numpy as np

from .._jit.compiler import unsigned
from .._jit.lanes import SINGLES, lane, load, splat
from .._jit.objects import Floats, Ints, Replaceable, Specialized, in_python, inlined_method, method
from .._kernels.memory import aligned_zeros
from .._kernels.products import MISSING
from .._typing import Array
from .byte_columns import PANEL, ByteColumns

_UNLISTED = -1


class DosageColumns(ByteColumns):
    """The integer Gram matrix takes MISSING as a number, and is then corrected in those rows."""

    means: Floats
    # The rows in which column j is missing, from `list_start[j]` up to `list_stop[j]`.
    missing_rows: Replaceable[Specialized[Array]]
    list_start: Ints
    list_stop: Ints
    listed: int
    panel_by_row: Replaceable[Specialized[Array]]  # the panel, transposed

    def __init__(self, means: Array, *arguments: object) -> None:
        super().__init__(*arguments)
        self.means, self.missing_rows = means, np.empty(0, np.uint32)
        self.list_start, self.list_stop = np.full((2, means.size), _UNLISTED)
        self.panel_by_row = np.empty((0, 0), np.int8)

    @inlined_method
    def coding(self, j: int) -> tuple[float, float]:
        return self.center[j], self.means[j] - self.center[j]

    @in_python
    def grow_lists(self) -> None:
        rows = np.empty(2 * (self.listed + self.n), np.uint32)
        rows[: self.listed] = self.missing_rows[: self.listed]
        self.missing_rows = rows
        if not self.panel_by_row.size:
            self.panel_by_row = aligned_zeros(self.n, PANEL, np.int8)

    @method
    def prepare_panel(self, indices: Ints) -> None:
        for j in indices:
            if self.list_start[j] == _UNLISTED:
                if self.listed + self.n >= self.missing_rows.size:
                    self.grow_lists()
                x, rows, count = (
                    self.values[self.row_of[j]],
                    self.missing_rows,
                    unsigned(self.listed),
                )
                for i in range(unsigned(self.n)):
                    rows[count] = i
                    count += unsigned(x[i] == MISSING)
                self.list_start[j], self.list_stop[j], self.listed = self.listed, count, count
        panel, by_row = self.panel, self.panel_by_row
        for i in range(unsigned(self.n)):
            for v in range(unsigned(PANEL)):
                by_row[i, v] = panel[v, i]

    @inlined_method
    def missing(self, j: int) -> slice:
        return slice(self.list_start[j], self.list_stop[j])

    @inlined_method
    def panel_excess(self, j: int, v: int) -> float:
        total = 0
        for i in self.missing_rows[self.missing(j)]:
            total += self.panel[v, i] == MISSING
        return total * (self.means[j] - MISSING)

    @inlined_method
    def correct_products(self, indices: Array, t: int, out: Array) -> None:
        """With x = code + excess * [missing], the terms of x_t . x_r that hold an excess."""
        j, by_row = indices[t], self.panel_by_row
        x, excess = self.values[self.row_of[j]], self.means[j] - MISSING
        low = high = splat(np.float32(0.0))
        for i in self.missing_rows[self.missing(j)]:
            low, high = low + load(by_row[i], 0), high + load(by_row[i], SINGLES)
        for v in range(out.shape[0]):
            r = indices[indices.size - out.shape[0] + v]
            codes = both = 0
            for i in self.missing_rows[self.missing(r)]:
                code = x[i] * (by_row[i, v] != 0)
                codes, both = codes + code, both + (code == MISSING)
            own = lane(low, v) if v < SINGLES else lane(high, v - SINGLES)
            out[v, t] += excess * own + (self.means[r] - MISSING) * (codes + excess * both)
