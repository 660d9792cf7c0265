"""int8 columns, such as genotypes, whose Gram matrix comes from exact integer products."""

import numpy as np

from .._jit.compiler import job
from .._jit.objects import Ints, Replaceable, Specialized, in_python, inlined_method, method
from .._jit.team import in_parallel
from .._kernels.integer_products import HEIGHT, add_four
from .._kernels.memory import aligned_zeros, whole_lines
from .._kernels.products import four_places
from .._typing import Array
from .columns import GramRows
from .dense_columns import DenseColumns

PANEL = 32  # new columns that share one read of the earlier ones
_FAR_FROM_ZERO = 30.0  # deviations: centring after the product loses the square of this


class ByteColumns(DenseColumns):
    """Integer products need all nonzero row weights to be equal, as in a Gaussian fit or a fold.

    Under any other weights, the Gram matrix is formed as for floats.
    """

    panel: Replaceable[Specialized[Array]]  # new columns as int16, zero in rows without weight

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)  # type: ignore[arg-type]
        self.panel = np.empty((0, 0), np.int16)

    @in_python
    def reserve_panel(self) -> None:
        self.panel = aligned_zeros(PANEL, whole_lines(self.n, 1), np.int16)

    # Three hooks, for values that differ from their codes in a few rows.

    @method
    def prepare_panel(self, indices: Ints) -> None:
        """The panel has just taken the last of these columns."""

    @inlined_method
    def panel_excess(self, j: int, v: int) -> float:
        """The sum of column j, which is row v of the panel, less that of its codes."""
        return 0.0

    @inlined_method
    def correct_products(self, indices: Array, t: int, out: Array) -> None:
        """`out[:, t]` has the products of column t's codes with those of the last columns."""

    @method
    def weighted_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        indices, weights, out, weight = gram.indices[:stop], gram.curvature[0], gram.values, 0.0
        is_plain = gram.curvature.shape[0] == 1 and gram.coupling.shape[1] == 0
        for each in weights:
            is_plain &= each == weight or each == 0.0 or weight == 0.0
            weight = max(weight, each)
        for j in indices:
            is_plain &= abs(self.center[j]) * self.inverse_scale[j] < _FAR_FROM_ZERO
        if not is_plain:
            return self.tiled_gram(gram, start, stop)
        if self.panel.size == 0:
            self.reserve_panel()
        for new in range(start, stop, PANEL):
            last = min(new + PANEL, stop)
            for r in range(new, last):
                x, target = self.values[self.row_of[indices[r]]], self.panel[r - new]
                for i in range(self.n):
                    target[i] = x[i] * (weights[i] > 0.0)
            self.prepare_panel(indices[:last])
            arguments = (self, indices[:last], out[new:last])
            cost = (last - new) * last * self.n / 10
            in_parallel(self.team, _cross_panel, arguments, (last + 3) // 4, cost, False)
            # A centre is the weighted mean or zero, so only one of a pair needs to be taken off.
            for r in range(new, last):
                row, scale, codes = out[r], weight * self.inverse_scale[indices[r]], 0
                for value in self.panel[r - new]:
                    codes += value
                own_sum = codes + self.panel_excess(indices[r], r - new)
                for t in range(last):
                    row[t] = (
                        (row[t] - self.center[indices[t]] * own_sum)
                        * scale
                        * self.inverse_scale[indices[t]]
                    )
        return True


@job
def _cross_panel(columns: ByteColumns, indices: Array, out: Array, start: int, stop: int) -> None:
    values, row_of = columns.values, columns.row_of
    for top in range(0, columns.n, HEIGHT):
        rows = slice(top, top + HEIGHT)
        for first in range(4 * start, 4 * stop, 4):
            a, b, c, d = four_places(indices, first)
            w, x = values[row_of[a]][rows], values[row_of[b]][rows]
            y, z = values[row_of[c]][rows], values[row_of[d]][rows]
            add_four((w, x, y, z), columns.panel, top, out, first, min(4, indices.size - first))
    for t in range(4 * start, min(4 * stop, indices.size)):
        columns.correct_products(indices, t, out)
