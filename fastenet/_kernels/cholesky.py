"""A Cholesky factor R'R = gram[F, F] + diag(extra) that follows the free set F as it changes.

BLAS would spend longer on packing R than on these narrow updates. Loops run over whole vectors:
R is zero below its diagonal, and a row with a zero pivot, in a hole or past the end, solves to 0.
"""

import numpy as np

from .._jit.compiler import helper, inlined, job, kernel, signed, unsigned
from .._jit.lanes import WIDTH, load, splat, store, total
from .._jit.lapack import dpotrf
from .._jit.objects import Compiled, Floats, Floats2D, Ints, Replaceable, in_python, method
from .._jit.team import SHARED, Team, in_parallel
from .._typing import Array
from .memory import aligned_zeros, padded

# A dependent column's squared pivot is raised to this share of its own size, well clear of rounding
# error. A Newton step then runs far along the null direction, until the line search drops a column.
_LEAST_PIVOT = 1e-10
APPEND_BLOCK = 24  # slots that one call of `append` takes
HOLE = -1


@kernel
def factorize(matrix: Array) -> int:
    """A whole factor in place, and LAPACK's status. SciPy's own wrapper would hold the GIL."""
    return dpotrf((len(matrix), matrix, len(matrix)))


@helper
def _inverse(pivot: float) -> float:
    return 1.0 / pivot if pivot > 0.0 else 0.0


@helper
def _solve_four(upper: Array, i: int, x: Array) -> tuple[float, float, float, float]:
    """The next four unknowns of R'y = x."""
    p, q, r = upper[i], upper[i + 1], upper[i + 2]
    a = x[i] * _inverse(p[i])
    b = (x[i + 1] - a * p[i + 1]) * _inverse(q[i + 1])
    c = (x[i + 2] - a * p[i + 2] - b * q[i + 2]) * _inverse(r[i + 2])
    d = (x[i + 3] - a * p[i + 3] - b * q[i + 3] - c * r[i + 3]) * _inverse(upper[i + 3, i + 3])
    return a, b, c, d


@inlined
def _forward(upper: Array, size: int, x: Array) -> None:
    for i in range(0, size, 4):
        p, q, r, s = upper[i], upper[i + 1], upper[i + 2], upper[i + 3]
        known = _solve_four(upper, i, x)
        a, b, c, d = splat(known[0]), splat(known[1]), splat(known[2]), splat(known[3])
        for t in range((i + 4) & -WIDTH, size, WIDTH):
            store(
                x, t, load(x, t) - a * load(p, t) - b * load(q, t) - c * load(r, t) - d * load(s, t)
            )
        x[i], x[i + 1], x[i + 2], x[i + 3] = known


@inlined
def _forward_pairs(upper: Array, size: int, vectors: Array, first: int, last: int) -> None:
    """`_forward` on pairs of vectors, which share each load of R."""
    for i in range(0, size, 4):
        for pair in range(first, last):
            x, y = vectors[2 * pair], vectors[2 * pair + 1]
            u, v = _solve_four(upper, i, x), _solve_four(upper, i, y)
            a, b, c, d = splat(u[0]), splat(u[1]), splat(u[2]), splat(u[3])
            e, f, g, h = splat(v[0]), splat(v[1]), splat(v[2]), splat(v[3])
            one, two, three, four = upper[i], upper[i + 1], upper[i + 2], upper[i + 3]
            for t in range((i + 4) & -WIDTH, size, WIDTH):
                p, q, r, s = load(one, t), load(two, t), load(three, t), load(four, t)
                store(x, t, load(x, t) - a * p - b * q - c * r - d * s)
                store(y, t, load(y, t) - e * p - f * q - g * r - h * s)
            x[i], x[i + 1], x[i + 2], x[i + 3] = u
            y[i], y[i + 1], y[i + 2], y[i + 3] = v


@helper
def dot_four(
    p: Array, q: Array, r: Array, s: Array, x: Array, start: int, stop: int
) -> tuple[float, float, float, float]:
    a = b = c = d = splat(0.0)
    for t in range(start, stop, WIDTH):
        v = load(x, t)
        a, b, c, d = a + load(p, t) * v, b + load(q, t) * v, c + load(r, t) * v, d + load(s, t) * v
    return total(a), total(b), total(c), total(d)


class Factor(Compiled):
    """`upper` is R. Position i of it stands for the Gram matrix's `slots[i]`, or is a HOLE.

    `positions` inverts `slots`. By position, `ridge` is the diagonal term that was asked for, and
    `extra` the one in R, which is larger if the slot depended on those before it.
    """

    size: int  # positions, with the holes
    holes: int
    least_pivot: float
    upper: Replaceable[Floats2D]
    slots: Ints
    positions: Ints
    ridge: Floats
    extra: Floats
    sides: Replaceable[Floats2D]  # scratch for `append`
    kept: Ints  # scratch for `close_holes`
    team: Team

    def __init__(self, most_slots: int, expected_size: int, team: Team) -> None:
        self.length = padded(most_slots + most_slots // 16 + APPEND_BLOCK)  # of vectors by position
        self.slots, self.kept = np.empty((2, self.length), np.int64)
        self.ridge, self.extra = np.empty((2, self.length))
        self.positions = np.full(most_slots, HOLE)
        self.team, self.least_pivot, self.upper = team, _LEAST_PIVOT, np.empty((0, 0))
        self.grow(expected_size + APPEND_BLOCK)

    @in_python
    def grow(self, needed: int) -> None:
        size, used = min(padded(max(needed, len(self.upper) * 3 // 2)), self.length), self.size
        upper = aligned_zeros(size, size)
        upper[:used, :used] = self.upper[:used, :used]
        self.upper, self.sides = upper, aligned_zeros(APPEND_BLOCK, size)

    @method
    def clear(self) -> None:
        for i in range(self.size):
            self.upper[i, i] = 0.0
            if self.slots[i] != HOLE:
                self.positions[self.slots[i]] = HOLE
        self.size = self.holes = 0

    @method
    def reset(self) -> None:
        """For a new Gram matrix."""
        self.clear()
        self.least_pivot = _LEAST_PIVOT

    @method
    def solve(self, x: Floats, out: Floats, noise: float) -> None:
        """out = (R'R)^-1 x, spoiling x. Both are by position, and have `length` entries.

        Along a null direction, a slope under `noise` is rounding error, and is not followed.
        """
        upper, size = self.upper, self.size
        _forward(upper, size, x)
        for i in range(size):
            pivot = upper[i, i]
            x[i] = 0.0 if pivot < 1e-4 and abs(x[i]) * pivot < noise else x[i]
        for i in range((size + 7) & -8):
            out[i] = 0.0
        for i in range((size - 1) & -4, -1, -4):
            p, q, r, s = upper[i], upper[i + 1], upper[i + 2], upper[i + 3]
            sums = dot_four(p, q, r, s, out, (i + 4) & -WIDTH, size)
            d = (x[i + 3] - sums[3]) * _inverse(s[i + 3])
            c = (x[i + 2] - sums[2] - d * r[i + 3]) * _inverse(r[i + 2])
            b = (x[i + 1] - sums[1] - d * q[i + 3] - c * q[i + 2]) * _inverse(q[i + 1])
            a = (x[i] - sums[0] - d * p[i + 3] - c * p[i + 2] - b * p[i + 1]) * _inverse(p[i])
            out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d

    @method
    def append(self, gram: Floats2D, entering: Ints, ridges: Floats, ridge_scale: float) -> None:
        """Take in up to APPEND_BLOCK slots. Slot s gets ridge_scale * ridges[s] on the diagonal."""
        size, count = self.size, entering.size
        if size + count > self.upper.shape[0]:
            self.grow(size + count)
        upper, slots, sides = self.upper, self.slots, self.sides
        for k in range(count):
            slots[size + k] = entering[k]
        cost = 0.25 * count * size * size / SHARED
        in_parallel(self.team, _solve_sides, (self, gram, count), (count + 1) // 2, cost, True)
        for h in range(size):
            target = upper[h][size:]
            for k in range(count):
                target[k] = sides[k, h]
        for k in range(count):
            i, s = size + k, entering[k]
            row = upper[i][i : size + count]
            for t in range(0, row.size, 4):
                last = APPEND_BLOCK - 1
                p, q, r = sides[k + t], sides[min(k + t + 1, last)], sides[min(k + t + 2, last)]
                known = dot_four(p, q, r, sides[min(k + t + 3, last)], sides[k], signed(0), size)
                for u in range(t, min(t + 4, row.size)):
                    row[u] = gram[s, slots[i + u]] - known[u - t]
            for h in range(size, i):
                earlier = upper[h][i:]
                factor = earlier[0]
                for t in range(row.size):
                    row[t] -= factor * earlier[t]
            self.ridge[i] = ridge = ridge_scale * ridges[s]
            least = max(self.least_pivot * gram[s, s], -100 * (row[0] + ridge)) + 1e-300
            pivot = np.sqrt(max(row[0] + ridge, least))
            self.extra[i] = ridge if row[0] + ridge >= least else least - row[0]
            for t in range(row.size):
                row[t] /= pivot
            row[0], self.positions[s] = pivot, i
        self.size += count

    @method
    def remove(self, position: int) -> None:
        """Leave a hole at `position`, and rotate its row into the rows below."""
        upper, size = self.upper, self.size
        spare = upper[position]
        spare[position] = 0.0
        for i in range(position + 1, size):
            row = upper[i]
            if row[i] > 0.0:
                inverse = 1.0 / np.sqrt(row[i] * row[i] + spare[i] * spare[i])
                cos, sin = splat(row[i] * inverse), splat(spare[i] * inverse)
                for t in range(i & -WIDTH, size, WIDTH):
                    kept, rest = load(row, t), load(spare, t)
                    store(row, t, cos * kept + sin * rest)
                    store(spare, t, cos * rest - sin * kept)
            spare[i] = 0.0
        self.positions[self.slots[position]] = self.slots[position] = HOLE
        self.holes += 1

    @method
    def close_holes(self) -> None:
        upper, slots, kept, count = self.upper, self.slots, self.kept, 0
        for i in range(self.size):
            if slots[i] != HOLE:
                kept[count] = i
                count += 1
        for i in range(count):
            source, target, places = upper[kept[i]], upper[i][i:count], kept[i:count]
            for t in range(target.size):
                target[t] = source[unsigned(places[t])]
            slots[i], self.positions[slots[kept[i]]] = slots[kept[i]], i
            self.ridge[i], self.extra[i] = self.ridge[kept[i]], self.extra[kept[i]]
        for i in range(count, self.size):
            upper[i, i] = 0.0
        self.size, self.holes = count, 0

    @method
    def renumber(self, kept: Ints, old_count: int) -> None:
        """Follow a Gram matrix that has kept only these of its slots, in ascending order."""
        positions, place = self.positions, 0
        for s in range(min(old_count, positions.size)):
            position = positions[s]
            if place < kept.size and kept[place] == s:
                positions[s] = HOLE
                positions[place] = position
                if position != HOLE:
                    self.slots[position] = place
                place += 1
            elif position != HOLE:
                self.remove(position)


@job
def _solve_sides(factor: Factor, gram: Array, count: int, first: int, last: int) -> None:
    size, slots, sides = factor.size, factor.slots, factor.sides
    for k in range(2 * first, 2 * last):
        row, side = gram[slots[size + min(k, count - 1)]], sides[k]
        for i in range(size):
            side[i] = row[unsigned(max(slots[i], 0))]
    _forward_pairs(factor.upper, size, sides, first, last)
    for k in range(2 * first, 2 * last):
        for i in range(size, (size + 7) & -8):
            sides[k, i] = 0.0
