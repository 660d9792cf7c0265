"""Dense columns, standardized as they are read."""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import inlined, job, kernel, with_methods
from .._jit.lanes import prefetch
from .._jit.team import in_parallel
from .._typing import Array

_ROWS_IN_CACHE = 1024


@with_methods
class DenseColumns(NamedTuple):
    """Column j is `values[row_of[j]]`, in the dtype of X."""

    center: Array
    inverse_scale: Array
    row_of: Array
    values: Array

    def take(self, indices: Array) -> "DenseColumns":
        return DenseColumns(*(each[indices] for each in self[:3]), self.values)  # type: ignore[call-arg]

    def dot(self, j: int, vector: Array, total: float) -> float:
        """z_j . vector, given the sum of the vector."""
        x, center = self.values[self.row_of[j]], self.center[j]
        product = center - center  # zero, in the precision of the columns
        for i in range(x.size):
            product += (x[i] - center) * vector[i]
        return product * self.inverse_scale[j]

    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        """Add factor * weights * z_j, except for the multiple of `weights` that is returned."""
        x, center = self.values[self.row_of[j]], self.center[j]
        scaled = vector.dtype.type(factor * self.inverse_scale[j])
        for i in range(x.size):
            vector[i] += (x[i] - center) * (scaled if weights is None else scaled * weights[i])
        return 0.0

    def dot_run(self, first: int, response: Array, vectors: Array, out: Array) -> None:
        """`dot` for up to four adjacent columns at once, which streams them faster."""
        last = first + out.size - 1
        j, k, m = min(first + 1, last), min(first + 2, last), last
        values, row_of, center = self.values, self.row_of, self.center
        w, x, y, z = values[row_of[first]], values[row_of[j]], values[row_of[k]], values[row_of[m]]
        p, q, r, s = (
            vectors[response[first]],
            vectors[response[j]],
            vectors[response[k]],
            vectors[response[m]],
        )
        a = b = c = d = center[first] - center[first]
        for i in range(w.size):
            a, b = a + (w[i] - center[first]) * p[i], b + (x[i] - center[j]) * q[i]
            c, d = c + (y[i] - center[k]) * r[i], d + (z[i] - center[m]) * s[i]
        for t in range(out.size):
            out[t] = (a, b, c, d)[t] * self.inverse_scale[first + t]

    def add_run(
        self, first: int, response: Array, factors: Array, by: float, weights: Array, vectors: Array
    ) -> bool:
        """`add` with `by` * factors for four adjacent columns, if they share a response."""
        if factors.size < 4 or response[first] != response[first + 3]:
            return False
        values, rows, scale = self.values, self.row_of[first:], self.inverse_scale[first:]
        w, x, y, z = values[rows[0]], values[rows[1]], values[rows[2]], values[rows[3]]
        vector, weight, real = (
            vectors[response[first]],
            weights[response[first]],
            vectors.dtype.type,
        )
        a, b = real(by * factors[0] * scale[0]), real(by * factors[1] * scale[1])
        c, d = real(by * factors[2] * scale[2]), real(by * factors[3] * scale[3])
        e, f = self.center[first], self.center[first + 1]
        g, h = self.center[first + 2], self.center[first + 3]
        for i in range(w.size):
            change = a * (w[i] - e) + b * (x[i] - f) + c * (y[i] - g) + d * (z[i] - h)
            vector[i] += weight[i] * change
        return True

    def foresee(self, j: int) -> None:
        width = self.values.shape[1]
        for offset in range(
            0, min(width, 1024 // self.values.itemsize), 64 // self.values.itemsize
        ):
            prefetch(self.values, self.row_of[j] * width + offset)

    def square(self, j: int, weights: Array, total: float) -> float:
        """weights . z_j^2, given the sum of the weights."""
        x, center, scale = self.values[self.row_of[j]], self.center[j], self.inverse_scale[j]
        result = 0.0
        for i in range(x.size):
            result += weights[i] * ((x[i] - center) * scale) ** 2
        return result

    def cross(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        for start in range(0, vectors.shape[1], _ROWS_IN_CACHE):
            for first in range(0, indices.size, 4):
                _cross_four(self, indices, first, start, vectors, places, out)

    def combine(
        self, variables: Array, first: int, coef: Array, out: Array, mailbox: Array
    ) -> None:
        arguments, work = (self, variables, first, coef, out), -variables.size * out.size
        in_parallel(mailbox, _combine_rows, arguments, (out.size + 63) // 64, work)

    def entries(self) -> float:
        return float(self.values.shape[1])


@job
def _combine_rows(
    columns: DenseColumns,
    variables: Array,
    first: int,
    coef: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Two columns at a time, which halves the stores."""
    rows = slice(64 * start, 64 * stop)
    target, held, held_factor = out[rows], -1, 0.0
    for s in range(variables.size + 1):
        is_last = s == variables.size
        j = held if is_last else variables[s] - first
        if 0 <= j < columns.center.size and (is_last or coef[s] != 0.0):
            factor = 0.0 if is_last else coef[s] * columns.inverse_scale[j]
            if held < 0:
                held, held_factor = j, factor
                continue
            x, y = (
                columns.values[columns.row_of[held]][rows],
                columns.values[columns.row_of[j]][rows],
            )
            x_center, y_center, held = columns.center[held], columns.center[j], -1
            for i in range(target.size):
                target[i] += (x[i] - x_center) * held_factor + (y[i] - y_center) * factor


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
