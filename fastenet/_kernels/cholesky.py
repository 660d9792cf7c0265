"""A Cholesky factor R'R = gram[F, F] + diag(extra) that follows the free set F as it changes.

BLAS would spend longer on packing R than on these narrow updates. Loops run over whole vectors:
R is zero below its diagonal, and a row with a zero pivot, in a hole or past the end, solves to 0.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import helper, inlined, job, kernel, signed, unsigned
from .._jit.lanes import WIDTH, load, splat, store, total
from .._jit.team import SHARED, in_parallel
from .._typing import Array

# A dependent column's squared pivot is raised to this share of its own size, well clear of rounding
# error. A Newton step then runs far along the null direction, until the line search drops a column.
LEAST_PIVOT = 1e-10
APPEND_BLOCK = 24


class Factor(NamedTuple):
    """`upper` is R. `slots[i]` is the slot at position i, or -1 for a hole.

    `positions` inverts `slots`, `counts` holds the size and the number of holes, and `lam[0]` is
    the lambda whose ridge term is in `extra`. `lam[1]` is LEAST_PIVOT, or more if that failed.
    `scratch` has APPEND_BLOCK rows of the length of R.
    """

    upper: Array
    slots: Array
    extra: Array
    positions: Array
    counts: Array
    lam: Array
    scratch: Array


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


@helper
def solve(factor: Factor, x: Array, out: Array, noise: float) -> None:
    """out = (R'R)^-1 x, spoiling x. Both are rows of `scratch`.

    Along a null direction, a slope under `noise` is rounding error, and is not followed.
    """
    upper, size = factor.upper, factor.counts[0]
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


@kernel
def solve_on(factor: Factor, gram: Array, coef: Array, pull: Array, out: Array) -> bool:
    """out = gram^-1 pull on the nonzero slots, if the factor holds just those and is definite."""
    for s in range(coef.size):
        i = factor.positions[s]
        if (i >= 0) != (coef[s] != 0.0) or (i >= 0 and factor.upper[i, i] ** 2 < 1e-9 * gram[s, s]):
            return False
        if i >= 0:
            factor.scratch[0, i] = pull[s]
    solve(factor, factor.scratch[0], factor.scratch[1], np.float64(0.0))
    for s in range(coef.size):
        out[s] = factor.scratch[1, factor.positions[s]] if coef[s] != 0.0 else 0.0
    return True


@job
def _solve_sides(factor: Factor, gram: Array, count: int, first: int, last: int) -> None:
    size, slots = factor.counts[0], factor.slots
    for k in range(2 * first, 2 * last):
        row, side = gram[slots[size + min(k, count - 1)]], factor.scratch[k]
        for i in range(size):
            side[i] = row[unsigned(max(slots[i], 0))]
    _forward_pairs(factor.upper, size, factor.scratch, first, last)
    for k in range(2 * first, 2 * last):
        for i in range(size, (size + 7) & -8):
            factor.scratch[k, i] = 0.0


@inlined
def append(factor: Factor, gram: Array, l2: Array, count: int, mailbox: Array) -> None:
    """Take in the `count` slots that the caller has put after the end of `slots`."""
    upper, slots, sides, size = factor.upper, factor.slots, factor.scratch, factor.counts[0]
    pairs = (count + 1) // 2
    in_parallel(
        mailbox, _solve_sides, (factor, gram, count), pairs, -0.25 * count * size * size / SHARED
    )
    for h in range(size):
        target = upper[h][size:]
        for k in range(count):
            target[k] = sides[k, h]
    for k in range(count):
        i, s = size + k, slots[size + k]
        row = upper[i][i : size + count]
        for t in range(0, row.size, 4):
            last = APPEND_BLOCK - 1
            p, q, r = sides[k + t], sides[min(k + t + 1, last)], sides[min(k + t + 2, last)]
            known = dot_four(p, q, r, sides[min(k + t + 3, last)], sides[k], signed(0), size)
            for u in range(t, min(t + 4, row.size)):
                row[u] = gram[s, slots[i + u]] - known[u - t]
        for h in range(size, i):
            earlier = upper[h][i:]
            for t in range(row.size):
                row[t] -= earlier[0] * earlier[t]
        ridge = factor.lam[0] * l2[s]
        least = max(factor.lam[1] * gram[s, s], -100 * (row[0] + ridge)) + 1e-300
        pivot = np.sqrt(max(row[0] + ridge, least))
        factor.extra[i] = ridge if row[0] + ridge >= least else least - row[0]
        for t in range(row.size):
            row[t] /= pivot
        row[0], factor.positions[s] = pivot, i
    factor.counts[0] += count


@helper
def remove(factor: Factor, position: int) -> None:
    """Leave a hole at `position`, and rotate its row into the rows below."""
    upper, size = factor.upper, factor.counts[0]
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
    factor.positions[factor.slots[position]] = -1
    factor.slots[position] = -1
    factor.counts[1] += 1


@inlined
def close_holes(factor: Factor) -> None:
    upper, slots, size = factor.upper, factor.slots, factor.counts[0]
    kept, count = factor.positions, 0  # borrowed, and filled again below
    for i in range(size):
        if slots[i] >= 0:
            kept[count] = i
            count += 1
    for i in range(count):
        source, target, places = upper[kept[i]], upper[i][i:count], kept[i:count]
        for t in range(target.size):
            target[t] = source[unsigned(places[t])]
        slots[i], factor.extra[i] = slots[kept[i]], factor.extra[kept[i]]
    keep_first(factor, signed(count))


@helper
def keep_first(factor: Factor, count: int) -> None:
    for s in range(factor.positions.size):
        factor.positions[s] = -1
    for i in range(count):
        factor.positions[factor.slots[i]] = i
    for i in range(count, factor.counts[0]):
        factor.upper[i, i] = 0.0
    factor.counts[0], factor.counts[1] = count, 0


@kernel
def renumber(factor: Factor, kept: Array) -> None:
    """Follow a working set that has kept only these slots, in ascending order."""
    slots, positions, place = factor.slots, factor.positions, 0
    for s in range(positions.size):
        position = positions[s]
        if place < kept.size and kept[place] == s:
            positions[s] = -1
            positions[place] = position
            if position >= 0:
                slots[position] = place
            place += 1
        elif position >= 0:
            remove(factor, position)
