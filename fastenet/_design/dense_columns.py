"""Dense columns, standardized as they are read."""

from collections.abc import Callable

import numpy as np

from .._jit.compiler import inlined, job, kernel, unsigned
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
from .._typing import Array
from .columns import Columns, Scaling

_ROWS_IN_CACHE = 1024
_BAND_ROWS = 64  # threads divide the rows in such bands, so that rounding does not depend on them
ABSENT, _REQUESTED = -1, -2


class DenseColumns(Columns):
    """Column j is `values[row_of[j]]`, in the dtype of X.

    If that row is ABSENT, `fetch` has `load(indices)` give new `values`, and the rows in them.
    """

    values: Replaceable[Specialized[Array]]
    row_of: Ints
    requested: Ints

    def __init__(
        self,
        values: Array,
        row_of: Array,
        scaling: Scaling,
        n_responses: int,
        team: Team,
        load: Callable[[Array], tuple[Array, Array]] | None = None,
    ) -> None:
        super().__init__(scaling, n_responses, team)
        self.values, self.row_of, self.load = values, row_of, load
        self.requested = np.empty(row_of.size if load else 0, np.int64)

    @method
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
    def dot(self, j: int, vector: Array, total: float) -> float:
        x, center = self.values[self.row_of[j]], self.center[j]
        product = center - center  # zero, in the precision of the columns
        for i in range(x.size):
            product += (x[i] - center) * vector[i]
        return product * self.inverse_scale[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        x, center = self.values[self.row_of[j]], self.center[j]
        scaled = vector.dtype.type(factor * self.inverse_scale[j])
        for i in range(x.size):
            vector[i] += (x[i] - center) * (scaled if weights is None else scaled * weights[i])
        return 0.0

    @inlined_method
    def dot_four(self, first: int, responses: Array, vectors: Array, out: Array) -> None:
        """Reading them together streams them faster."""
        last = first + out.size - 1
        j, k, m = min(first + 1, last), min(first + 2, last), last
        values, row_of, center = self.values, self.row_of, self.center
        w, x, y, z = values[row_of[first]], values[row_of[j]], values[row_of[k]], values[row_of[m]]
        p, q, r, s = (
            vectors[responses[first]],
            vectors[responses[j]],
            vectors[responses[k]],
            vectors[responses[m]],
        )
        a = b = c = d = center[first] - center[first]
        for i in range(w.size):
            a, b = a + (w[i] - center[first]) * p[i], b + (x[i] - center[j]) * q[i]
            c, d = c + (y[i] - center[k]) * r[i], d + (z[i] - center[m]) * s[i]
        for t in range(out.size):
            out[t] = (a, b, c, d)[t] * self.inverse_scale[first + t]

    @inlined_method
    def add_four(
        self, first: int, factors: Array, by: float, weights: Array, vector: Array
    ) -> float:
        values, rows, scale = self.values, self.row_of[first:], self.inverse_scale[first:]
        w, x, y, z = values[rows[0]], values[rows[1]], values[rows[2]], values[rows[3]]
        real = vector.dtype.type
        a, b = real(by * factors[0] * scale[0]), real(by * factors[1] * scale[1])
        c, d = real(by * factors[2] * scale[2]), real(by * factors[3] * scale[3])
        e, f = self.center[first], self.center[first + 1]
        g, h = self.center[first + 2], self.center[first + 3]
        for i in range(w.size):
            change = a * (w[i] - e) + b * (x[i] - f) + c * (y[i] - g) + d * (z[i] - h)
            vector[i] += weights[i] * change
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
        x, center, scale = self.values[self.row_of[j]], self.center[j], self.inverse_scale[j]
        result = 0.0
        for i in range(x.size):
            result += weights[i] * ((x[i] - center) * scale) ** 2
        return result

    @inlined_method
    def cross_part(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        for start in range(0, vectors.shape[1], _ROWS_IN_CACHE):
            for first in range(0, indices.size, 4):
                _cross_four(self, indices, first, start, vectors, places, out)

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        n, arguments = out.shape[1], (self, indices, responses, coef, out)
        bands = (n + _BAND_ROWS - 1) // _BAND_ROWS
        in_parallel(self.team, _combine_bands, arguments, bands, indices.size * n, True)

    @inlined_method
    def entries(self) -> float:
        return float(self.values.shape[1])


@job
def _combine_bands(
    columns: DenseColumns,
    indices: Array,
    responses: Array,
    coef: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Two columns of one response at a time, which halves the stores."""
    values, row_of, center, scale = (
        columns.values,
        columns.row_of,
        columns.center,
        columns.inverse_scale,
    )
    # Several responses read each column again, so their rows go in runs that stay in cache.
    height = 4 * _ROWS_IN_CACHE if out.shape[0] == 1 else _ROWS_IN_CACHE // 2
    for first in range(_BAND_ROWS * start, _BAND_ROWS * stop, height):
        rows, s = slice(first, min(first + height, _BAND_ROWS * stop)), 0
        while s < indices.size:
            t = s + 1
            while t < indices.size and coef[t] == 0.0:
                t += 1
            if coef[s] == 0.0:
                s = t
                continue
            is_pair = t < indices.size and responses[t] == responses[s]
            j, k = unsigned(indices[s]), unsigned(indices[t if is_pair else s])
            x, y, target = values[row_of[j]][rows], values[row_of[k]][rows], out[responses[s]][rows]
            x_center, x_factor = center[j], coef[s] * scale[j]
            y_center, y_factor = center[k], coef[t] * scale[k] if is_pair else 0.0
            for i in range(target.size):
                target[i] += (x[i] - x_center) * x_factor + (y[i] - y_center) * y_factor
            s = t + is_pair


@inlined
def _cross_four(
    columns: DenseColumns,
    indices: Array,
    first: int,
    start: int,
    vectors: Array,
    places: Array,
    out: Array,
) -> None:
    """Four columns against three vectors at a time: twelve sums fill the registers of AVX2."""
    rows = slice(start, start + _ROWS_IN_CACHE)
    last, last_vector = indices.size - 1, vectors.shape[0] - 1
    ja, jb = indices[first], indices[min(first + 1, last)]
    jc, jd = indices[min(first + 2, last)], indices[min(first + 3, last)]
    values, row_of, center = columns.values, columns.row_of, columns.center
    xa, xb = values[row_of[ja]][rows], values[row_of[jb]][rows]
    xc, xd = values[row_of[jc]][rows], values[row_of[jd]][rows]
    ma, mb, mc, md = center[ja], center[jb], center[jc], center[jd]
    for v in range(0, vectors.shape[0], 3):
        r, s = vectors[v][rows], vectors[min(v + 1, last_vector)][rows]
        t = vectors[min(v + 2, last_vector)][rows]
        ar = br = cr = dr = as_ = bs = cs = ds = at = bt = ct = dt = 0.0
        for i in range(xa.size):
            a, b, c, d = xa[i] - ma, xb[i] - mb, xc[i] - mc, xd[i] - md
            ri, si, ti = r[i], s[i], t[i]
            ar, br, cr, dr = ar + a * ri, br + b * ri, cr + c * ri, dr + d * ri
            as_, bs, cs, ds = as_ + a * si, bs + b * si, cs + c * si, ds + d * si
            at, bt, ct, dt = at + a * ti, bt + b * ti, ct + c * ti, dt + d * ti
        sums = (ar, br, cr, dr, as_, bs, cs, ds, at, bt, ct, dt)
        for k in range(min(4, indices.size - first)):
            scale, place = columns.inverse_scale[indices[first + k]], places[first + k]
            for w in range(min(3, vectors.shape[0] - v)):
                out[v + w, place] += sums[4 * w + k] * scale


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
