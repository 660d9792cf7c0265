"""Products with columns z_j = (x_j - center_j) * inverse_scale_j, which are never stored as such.

With K responses, variable v = k * p + j is column j in response k.
"""

from typing import NamedTuple

import numpy as np

from .compiler import Array, helper, inlined, job, kernel, method
from .team import in_parallel

_ROWS_IN_CACHE = 1024


class DenseColumns(NamedTuple):
    """Column j is `values[row_of[j]]`, in the dtype of X."""

    center: Array
    inverse_scale: Array
    row_of: Array
    values: Array

    def take(self, indices: Array) -> "DenseColumns":
        return DenseColumns(*(each[indices] for each in self[:3]), self.values)  # type: ignore[call-arg]

    @method
    def dot(self, j: int, vector: Array, total: float) -> float:
        """z_j . vector, given the sum of the vector."""
        x, center = self.values[self.row_of[j]], self.center[j]
        product = 0.0
        for i in range(x.size):
            product += (x[i] - center) * vector[i]
        return product * self.inverse_scale[j]

    @method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        """Add factor * weights * z_j, except for the multiple of `weights` that is returned."""
        x, center = self.values[self.row_of[j]], self.center[j]
        factor *= self.inverse_scale[j]
        for i in range(x.size):
            vector[i] += (x[i] - center) * (factor if weights is None else factor * weights[i])
        return 0.0

    @method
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
        a = b = c = d = 0.0
        for i in range(w.size):
            a, b = a + (w[i] - center[first]) * p[i], b + (x[i] - center[j]) * q[i]
            c, d = c + (y[i] - center[k]) * r[i], d + (z[i] - center[m]) * s[i]
        for t in range(out.size):
            out[t] = (a, b, c, d)[t] * self.inverse_scale[first + t]

    @method
    def subtract_run(
        self, first: int, response: Array, factors: Array, weights: Array, vectors: Array
    ) -> bool:
        """`add` with -factors for four adjacent columns, if they share a response."""
        if factors.size < 4 or response[first] != response[first + 3]:
            return False
        values, rows, scale = self.values, self.row_of[first:], self.inverse_scale[first:]
        w, x, y, z = values[rows[0]], values[rows[1]], values[rows[2]], values[rows[3]]
        a, b, c, d = (
            factors[0] * scale[0],
            factors[1] * scale[1],
            factors[2] * scale[2],
            factors[3] * scale[3],
        )
        e, f, g, h = (
            self.center[first],
            self.center[first + 1],
            self.center[first + 2],
            self.center[first + 3],
        )
        vector, weight = vectors[response[first]], weights[response[first]]
        for i in range(w.size):
            vector[i] -= weight[i] * (
                a * (w[i] - e) + b * (x[i] - f) + c * (y[i] - g) + d * (z[i] - h)
            )
        return True

    @method
    def square(self, j: int, weights: Array, total: float) -> float:
        """weights . z_j^2, given the sum of the weights."""
        x, center, scale = self.values[self.row_of[j]], self.center[j], self.inverse_scale[j]
        result = 0.0
        for i in range(x.size):
            result += weights[i] * ((x[i] - center) * scale) ** 2
        return result

    @method
    def cross(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        for start in range(0, vectors.shape[1], _ROWS_IN_CACHE):
            for first in range(0, indices.size, 4):
                _cross_four(self, indices, first, start, vectors, places, out)

    @method
    def combine(
        self, variables: Array, first: int, coef: Array, out: Array, mailbox: Array
    ) -> None:
        arguments, work = (self, variables, first, coef, out), -variables.size * out.size
        in_parallel(mailbox, _combine_rows, arguments, (out.size + 63) // 64, work)

    @method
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


class SparseColumns(NamedTuple):
    """Column j is `values[start[j]:stop[j]]` at those `rows`; its centring stays implicit."""

    center: Array
    inverse_scale: Array
    start: Array
    stop: Array
    rows: Array
    values: Array

    def take(self, indices: Array) -> "SparseColumns":
        return SparseColumns(*(each[indices] for each in self[:4]), self.rows, self.values)  # type: ignore[call-arg]

    @method
    def dot(self, j: int, vector: Array, total: float) -> float:
        product = 0.0
        entry, stop = self.start[j], self.stop[j]
        while entry < stop:
            product += self.values[entry] * vector[self.rows[entry]]
            entry += np.uint64(1)
        return (product - self.center[j] * total) * self.inverse_scale[j]

    @method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        factor *= self.inverse_scale[j]
        for entry in range(self.start[j], self.stop[j]):
            i = self.rows[entry]
            vector[i] += self.values[entry] * (factor if weights is None else factor * weights[i])
        return -factor * self.center[j]

    @method
    def dot_run(self, first: int, response: Array, vectors: Array, out: Array) -> None:
        for t in range(out.size):
            vector = vectors[response[first + t]]
            out[t] = self.dot(first + t, vector, vector[-1])

    @method
    def subtract_run(
        self, first: int, response: Array, factors: Array, weights: Array, vectors: Array
    ) -> bool:
        return False

    @method
    def square(self, j: int, weights: Array, total: float) -> float:
        center, scale, result = self.center[j], self.inverse_scale[j], 0.0
        for entry in range(self.start[j], self.stop[j]):
            weight = weights[self.rows[entry]]
            result += weight * ((self.values[entry] - center) * scale) ** 2
            total -= weight
        return result + max(total, 0.0) * (center * scale) ** 2

    @method
    def cross(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        for v in range(vectors.shape[0]):
            vector = vectors[v]
            total = sum_of(vector)
            for k in range(indices.size):
                out[v, places[k]] += self.dot(indices[k], vector, total)

    @method
    def combine(
        self, variables: Array, first: int, coef: Array, out: Array, mailbox: Array
    ) -> None:
        constant = 0.0
        for s in range(variables.size):
            if 0 <= variables[s] - first < self.center.size and coef[s] != 0.0:
                constant += self.add(variables[s] - first, coef[s], None, out)
        shift(out, constant)

    @method
    def entries(self) -> float:
        return 10.0 + 3.0 * self.values.size / self.center.size


Columns = DenseColumns | SparseColumns


@helper
def sum_of(vector: Array) -> float:
    total = 0.0
    for i in range(vector.size):
        total += vector[i]
    return total


@helper
def shift(vector: Array, amount: float) -> None:
    for i in range(vector.size):
        vector[i] += amount


@job
def _cross(
    columns: Columns,
    indices: Array,
    vectors: Array,
    places: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    columns.cross(indices[4 * start : 4 * stop], vectors, places[4 * start : 4 * stop], out)


@kernel
def cross(
    columns: Columns, indices: Array, vectors: Array, places: Array, out: Array, mailbox: Array
) -> None:
    """out[v, places[k]] += z_{indices[k]} . vectors[v]"""
    work = indices.size * columns.entries() * vectors.shape[0] / 3
    in_parallel(
        mailbox, _cross, (columns, indices, vectors, places, out), (indices.size + 3) // 4, work
    )


@job
def _correlate(
    columns: Columns,
    variables: Array,
    first: int,
    vector: Array,
    total: float,
    out: Array,
    start: int,
    stop: int,
) -> None:
    for s in range(start, stop):
        if 0 <= variables[s] - first < columns.center.size:
            out[s] = columns.dot(variables[s] - first, vector, total)


@kernel
def correlate(
    columns: Columns, variables: Array, residual: Array, out: Array, mailbox: Array
) -> None:
    """out[s] = the product of variable s with its response's row of `residual`."""
    work = variables.size * columns.entries() / residual.shape[0]
    for k in range(residual.shape[0]):
        arguments = (
            columns,
            variables,
            k * columns.center.size,
            residual[k],
            sum_of(residual[k]),
            out,
        )
        in_parallel(mailbox, _correlate, arguments, variables.size, work)


@kernel
def combine(columns: Columns, variables: Array, coef: Array, out: Array, mailbox: Array) -> None:
    """out += Z coef, with one row a response."""
    for k in range(out.shape[0]):
        columns.combine(variables, k * columns.center.size, coef, out[k], mailbox)


@kernel
def expand(columns: Columns, indices: Array, out: Array) -> None:
    """out[k] += z_{indices[k]}"""
    for k in range(indices.size):
        shift(out[k], columns.add(indices[k], 1.0, None, out[k]))


@kernel
def recentre(columns: Columns, response: Array, weights: Array, centred: bool, out: Array) -> None:
    """Centre each column under its response's weights, if asked, and put its square in `out`."""
    for k in range(weights.shape[0]):
        total = sum_of(weights[k])
        for j in range(response.size):
            if response[j] == k:
                scale = columns.inverse_scale[j]
                if centred and scale > 0.0:
                    columns.center[j] += columns.dot(j, weights[k], total) / total / scale
                out[j] = columns.square(j, weights[k], total)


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
