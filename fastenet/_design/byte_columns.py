"""int8 columns, such as genotypes, whose Gram matrix comes from exact integer products."""

import numpy as np

from .._jit.compiler import inlined, job
from .._jit.integer_lanes import SHORTS, add_products, load_shorts, no_products, sum_products
from .._jit.objects import Replaceable, Specialized, in_python, method
from .._jit.team import in_parallel
from .._kernels.memory import aligned_zeros, whole_lines
from .._kernels.products import four_places
from .._typing import Array
from .columns import GramRows
from .dense_columns import DenseColumns

_PANEL = 24  # new columns that share one read of the earlier ones
_HEIGHT = 8192  # rows: few enough that no sum overflows an int32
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
        self.panel = aligned_zeros(_PANEL, whole_lines(self.n, 1), np.int16)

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
        for new in range(start, stop, _PANEL):
            last = min(new + _PANEL, stop)
            for r in range(new, last):
                x, target = self.values[self.row_of[indices[r]]], self.panel[r - new]
                for i in range(self.n):
                    target[i] = x[i] * (weights[i] > 0.0)
            arguments = (self, indices[:last], out[new:last])
            cost = (last - new) * last * self.n / 10
            in_parallel(self.team, _cross_panel, arguments, (last + 3) // 4, cost, False)
            # A centre is the weighted mean or zero, so only one of a pair needs to be taken off.
            for r in range(new, last):
                own_sum, row, scale = 0, out[r], weight * self.inverse_scale[indices[r]]
                for value in self.panel[r - new]:
                    own_sum += value
                for t in range(last):
                    row[t] = (
                        (row[t] - self.center[indices[t]] * own_sum)
                        * scale
                        * self.inverse_scale[indices[t]]
                    )
        return True


@job
def _cross_panel(columns: ByteColumns, indices: Array, out: Array, start: int, stop: int) -> None:
    values, row_of, last = columns.values, columns.row_of, out.shape[0] - 1
    for top in range(0, columns.n, _HEIGHT):
        rows = slice(top, min(top + _HEIGHT, values.shape[1]))
        for first in range(4 * start, 4 * stop, 4):
            a, b, c, d = four_places(indices, first)
            left = (
                values[row_of[a]][rows],
                values[row_of[b]][rows],
                values[row_of[c]][rows],
                values[row_of[d]][rows],
            )
            for v in range(0, last + 1, 2):
                sums = _four_by_two(
                    left, columns.panel[v][rows], columns.panel[min(v + 1, last)][rows]
                )
                for k in range(min(4, indices.size - first)):
                    for w in range(min(2, last + 1 - v)):
                        out[v + w, first + k] += sums[4 * w + k]
    for i in range(values.shape[1] // SHORTS * SHORTS, columns.n):  # the rest, if X is not padded
        for k in range(4 * start, min(4 * stop, indices.size)):
            for v in range(last + 1):
                out[v, k] += values[row_of[indices[k]], i] * columns.panel[v, i]


@inlined
def _four_by_two(left: tuple[Array, ...], r: Array, s: Array) -> tuple[int, ...]:
    """Entry 4 v + k is left[k] . (r, s)[v], over whole vectors only."""
    w, x, y, z = left
    a = b = c = d = e = f = g = h = no_products()
    for i in range(0, w.size - SHORTS + 1, SHORTS):
        p, q, t, u = load_shorts(r, i), load_shorts(s, i), load_shorts(w, i), load_shorts(x, i)
        a = add_products(a, t, p)
        b = add_products(b, u, p)
        e = add_products(e, t, q)
        f = add_products(f, u, q)
        t, u = load_shorts(y, i), load_shorts(z, i)
        c = add_products(c, t, p)
        d = add_products(d, u, p)
        g = add_products(g, t, q)
        h = add_products(h, u, q)
    return (
        sum_products(a),
        sum_products(b),
        sum_products(c),
        sum_products(d),
        sum_products(e),
        sum_products(f),
        sum_products(g),
        sum_products(h),
    )
