"""A Cholesky factor R'R = gram[F, F] + diag(extra) that follows the free set F as it changes."""

from typing import NamedTuple

import numpy as np

from .compiler import Array, helper, kernel
from .native import dsyrk, dtrsm, dtrsv

# Added to the diagonal, so that dependent columns leave the factor definite. A Newton step then
# runs far along their null direction, and its line search drops one of them.
DAMPING = 1e-13
APPEND_BLOCK = 96
_LOWER, _RIGHT, _PLAIN, _TRANSPOSED = ord("L"), ord("R"), ord("N"), ord("T")


class Factor(NamedTuple):
    """`upper` is R. `slots[i]` is the slot at position i, or -1 for a hole: a row of the identity.

    `positions` inverts `slots`, `counts` holds the size and the number of holes, and `lam[0]` is
    the lambda whose ridge term is in `extra`.
    """

    upper: Array
    slots: Array
    positions: Array
    extra: Array
    counts: Array
    lam: Array
    scratch: Array


@helper
def substitute(factor: Factor, vector: Array, mode: int) -> None:
    """Solve with R' (plain, as BLAS sees the row-major R) or with R (transposed), in place."""
    upper = factor.upper
    dtrsv((_LOWER, mode, _PLAIN, factor.counts[0], upper, upper.shape[1], vector, 1))


@kernel
def solve(factor: Factor, vector: Array) -> None:
    substitute(factor, vector, np.int64(_PLAIN))
    substitute(factor, vector, np.int64(_TRANSPOSED))


@helper
def append(factor: Factor, gram: Array, l2: Array, count: int) -> None:
    """Take in the `count` slots that the caller has put after the end of `slots`."""
    upper, slots, size = factor.upper, factor.slots, factor.counts[0]
    stop, stride = size + count, upper.shape[1]
    for i in range(size, stop):
        s = slots[i]
        row = gram[s]
        for h in range(i + 1):
            upper[h, i] = row[slots[h]] if slots[h] >= 0 else 0.0
        factor.positions[s] = i
        factor.extra[i] = factor.lam[0] * l2[s] + DAMPING * row[s] + 1e-300
        upper[i, i] += factor.extra[i]
    side, corner = upper[0][size:], upper[size][size:]
    if count <= 2:  # the blocked routine would spend longer on packing R
        for i in range(count):
            dtrsv((_LOWER, _PLAIN, _PLAIN, size, upper, stride, side[i:], stride))
    else:
        dtrsm((_RIGHT, _LOWER, _TRANSPOSED, _PLAIN, count, size, 1.0, upper, stride, side, stride))
    dsyrk((_LOWER, _PLAIN, count, size, -1.0, side, stride, 1.0, corner, stride))
    for i in range(size, stop):
        row = upper[i][i:stop]
        # Rounding can leave a dependent column's pivot below its exact lower bound.
        pivot = np.sqrt(max(max(row[0], factor.extra[i]), abs(row[0])))
        for t in range(row.size):
            row[t] /= pivot
        row[0] = pivot
        for h in range(1, row.size):
            later, tail = upper[i + h][i + h : stop], row[h:]
            for t in range(later.size):
                later[t] -= row[h] * tail[t]
    factor.counts[0] = stop


@helper
def remove(factor: Factor, position: int) -> None:
    """Leave a hole at `position`, and rotate its row into the rows below."""
    upper, size = factor.upper, factor.counts[0]
    spare = upper[position]
    for i in range(position + 1, size):
        if spare[i] != 0.0:
            row, rest = upper[i][i:size], spare[i:size]
            inverse = 1.0 / np.sqrt(row[0] * row[0] + rest[0] * rest[0])
            cos, sin = row[0] * inverse, rest[0] * inverse
            for t in range(row.size):
                row[t], rest[t] = cos * row[t] + sin * rest[t], cos * rest[t] - sin * row[t]
            spare[i] = 0.0
    for i in range(position):
        upper[i, position] = 0.0
    spare[position] = 1.0
    factor.positions[factor.slots[position]] = -1
    factor.slots[position] = -1
    factor.counts[1] += 1


@helper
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
            target[t] = source[np.uint64(places[t])]
        slots[i], factor.extra[i] = slots[kept[i]], factor.extra[kept[i]]
    _keep_first(factor, count)


@helper
def clear(factor: Factor) -> None:
    _keep_first(factor, np.int64(0))


@helper
def _keep_first(factor: Factor, count: int) -> None:
    for s in range(factor.positions.size):
        factor.positions[s] = -1
    for i in range(count):
        factor.positions[factor.slots[i]] = i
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
