"""Coordinate descent with a Newton finish: sweeps pick the signs, Newton steps solve for them."""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import helper, inlined, job, kernel, signed, unsigned
from .._jit.lanes import from_bits, to_bits
from .._jit.team import SHARED, in_parallel
from .._typing import Array
from . import cholesky
from .cholesky import APPEND_BLOCK, Factor
from .penalty import Coordinates, distance
from .quadratic import Covariance
from .screening import TIE
from .vectors import copy

_RIDGE_DRIFT = 1.5  # how far the factor's ridge term may be from the true one
_SMALL = 64  # up to this many free slots, the elastic net too is taken to rounding error
_WORK_PER_CALL = 4e9  # in flops, roughly: the caller must get to see Ctrl-C
UNFINISHED = -1.0


class Workspace(NamedTuple):
    """`by_slot` has three rows, and `resting` one, as long as those of the Gram matrix."""

    factor: Factor
    by_slot: Array
    resting: Array
    mailbox: Array


@helper
def _is_free(penalty: Coordinates, s: int, coef: Array) -> bool:
    return (coef[s] != 0.0) & (penalty.lower[s] < coef[s]) & (coef[s] < penalty.upper[s])


@helper
def _follow(space: Workspace, gram: Array, penalty: Coordinates, lam: float, coef: Array) -> bool:
    """Bring the factor to the slots that are off zero and their bounds.

    False means that it ran out of time or of room.
    """
    factor, leaving, ridge = space.factor, 0, 0.0
    for i in range(factor.counts[0]):
        if factor.slots[i] >= 0:
            leaving += not _is_free(penalty, factor.slots[i], coef)
            ridge += penalty.l2[factor.slots[i]]
    drifted = not lam / _RIDGE_DRIFT <= factor.lam[0] <= lam * _RIDGE_DRIFT
    if (ridge > 0.0 and drifted) or 4 * leaving > factor.counts[0]:
        cholesky.keep_first(factor, signed(0))
    if factor.counts[0] == 0:
        factor.lam[0] = lam / (0.99 * _RIDGE_DRIFT)  # ahead, as lambda will go on falling
    for i in range(factor.counts[0] - 1 if leaving else -1, -1, -1):
        if factor.slots[i] >= 0 and not _is_free(penalty, factor.slots[i], coef):
            cholesky.remove(factor, i)
    if 16 * factor.counts[1] > factor.counts[0]:
        cholesky.close_holes(factor)
    count, work = 0, 0.0
    for s in range(coef.size):
        if coef[s] != 0.0 and factor.positions[s] < 0 and _is_free(penalty, s, coef):
            space.resting[count] = s
            count += 1
    for first in range(0, count, APPEND_BLOCK):
        size, block = factor.counts[0], min(APPEND_BLOCK, count - first)
        if work > _WORK_PER_CALL or size + block > factor.slots.size:
            return False
        for k in range(block):
            factor.slots[size + k] = space.resting[first + k]
        cholesky.append(factor, gram, penalty.l2, block, space.mailbox)
        work += block * float(size) ** 2
    return True


@kernel
def follow(space: Workspace, gram: Array, penalty: Coordinates, signs: Array) -> bool:
    """For the lasso: factor the slots with nonzero `signs`."""
    return _follow(space, gram, penalty, np.float64(0.0), signs)


@inlined
def _search(factor: Factor, gram: Array, penalty: Coordinates, lam: float, new: Array) -> bool:
    """Minimize along the Newton direction, bending it where a slot meets zero or a bound.

    Returns whether one did, and puts its value in `new`. Other vectors are by position.
    """
    size, slots, scratch = factor.counts[0], factor.slots, factor.scratch
    pull, point, direction, response, limit = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    remaining, bent = 2.0, False
    for i in range(size):
        response[i] = pull[i]
    cholesky.solve(factor, response, direction, 1e-11 * penalty.stand_in)
    for i in range(size):
        s = unsigned(max(slots[i], 0))  # a hole has no pull and no direction
        # The Hessian times the direction, known without a product.
        response[i] = pull[i] + (lam * penalty.l2[s] - factor.extra[i]) * direction[i]
        lower, upper, has_kink = penalty.lower[s], penalty.upper[s], lam * penalty.l1[s] > 0.0
        lower = max(lower, 0.0) if has_kink & (point[i] > 0.0) else lower
        upper = min(upper, 0.0) if has_kink & (point[i] < 0.0) else upper
        limit[i] = upper if direction[i] > 0.0 else lower
    while True:
        descent = curvature = 0.0
        for i in range(size):
            descent += pull[i] * direction[i]
            curvature += response[i] * direction[i]
        if not descent > 0.0:
            return bent
        step = min(descent / curvature, remaining) if curvature > 0.0 else remaining
        stopped = -1
        for i in range(size):
            if abs(limit[i] - point[i]) < step * abs(direction[i]):
                step, stopped = abs((limit[i] - point[i]) / direction[i]), i
        for i in range(size):
            point[i] += step * direction[i]
            pull[i] -= step * response[i]
        if stopped < 0:
            return bent
        row, lost = gram[slots[stopped]], direction[stopped]
        new[slots[stopped]] = limit[stopped]
        cholesky.remove(factor, signed(stopped))
        for i in range(size):
            response[i] -= lost * row[unsigned(max(slots[i], 0))] * (slots[i] >= 0)
        direction[stopped] = pull[stopped] = response[stopped] = 0.0
        remaining, bent = remaining - step, True


@job
def _update_resting(
    quadratic: Covariance, resting: Array, change: Array, first: int, last: int
) -> None:
    gram, gradient = quadratic.gram, quadratic.state
    for k in range(4 * first, 4 * last, 4):
        rows = resting[k : k + 4]
        p, q, r = (
            gram[rows[0]],
            gram[rows[min(1, rows.size - 1)]],
            gram[rows[min(2, rows.size - 1)]],
        )
        sums = cholesky.dot_four(p, q, r, gram[rows[-1]], change, signed(0), gradient.size)
        for t in range(rows.size):
            gradient[rows[t]] -= sums[t]


@helper
def _shrink(penalty: Coordinates, s: int, value: float) -> float:
    return np.copysign(penalty.l1[s], value) + penalty.l2[s] * value


@inlined
def _move_checked(
    quadratic: Covariance, penalty: Coordinates, space: Workspace, lam: float, coef: Array
) -> None:
    """Move to by_slot[0] through the Gram matrix itself, unless that raises the objective."""
    gradient, new, before, rise = quadratic.state, space.by_slot[0], space.by_slot[1], 0.0
    copy(gradient, before)
    for s in range(coef.size):
        if new[s] != coef[s]:
            quadratic.move(s, new[s] - coef[s])
    for s in range(coef.size):
        smooth = lam * penalty.l2[s] * (new[s] + coef[s]) - before[s] - gradient[s]
        rise += (new[s] - coef[s]) * smooth / 2 + lam * penalty.l1[s] * (abs(new[s]) - abs(coef[s]))
    if rise <= 1e-9 * penalty.stand_in**2:
        copy(new[: coef.size], coef)
    else:  # rounding has spoiled the factor, so build it again with more damping
        copy(before[: coef.size], gradient)
        space.factor.lam[1] = min(100 * space.factor.lam[1], 1.0)
        cholesky.keep_first(space.factor, signed(0))


@inlined
def _move_tracked(
    quadratic: Covariance, penalty: Coordinates, space: Workspace, lam: float, coef: Array
) -> None:
    """Move to by_slot[0]. The search knows the free slots' gradients, which leaves the others."""
    positions, pull, count = space.factor.positions, space.factor.scratch[0], 0
    new, change = space.by_slot[0], space.by_slot[1]
    for s in range(coef.size):
        change[s] = new[s] - coef[s]
        if positions[s] >= 0:
            shrink = _shrink(penalty, s, coef[s]) + penalty.l2[s] * change[s]
            quadratic.state[s] = pull[positions[s]] + lam * shrink
        else:
            space.resting[count] = s
            count += 1
        coef[s] = new[s]
    for s in range(coef.size, (coef.size + 7) & -8):
        change[s] = 0.0
    arguments, work = (quadratic, space.resting[:count], change), count * coef.size / SHARED
    in_parallel(space.mailbox, _update_resting, arguments, (count + 3) // 4, work)


@inlined
def _newton(
    quadratic: Covariance, penalty: Coordinates, space: Workspace, lam: float, coef: Array
) -> None:
    """Minimize over the free slots, with their signs held."""
    factor, new, is_definite = space.factor, space.by_slot[0], True
    size, slots, pull, point = factor.counts[0], factor.slots, factor.scratch[0], factor.scratch[1]
    copy(coef, new)
    for i in range(size):
        s = slots[i]
        point[i] = pull[i] = 0.0
        if s >= 0:
            point[i], pull[i] = coef[s], quadratic.state[s] - lam * _shrink(penalty, s, coef[s])
            if factor.extra[i] > factor.lam[0] * penalty.l2[s]:  # it was dependent when it entered
                is_definite &= factor.upper[i, i] ** 2 > 1e3 * factor.extra[i]
    for _ in range(1 + int(_WORK_PER_CALL / (1.0 + 20.0 * size * size))):
        if not _search(factor, quadratic.gram, penalty, lam, new):
            break
    for i in range(size):
        s = slots[i]
        if s >= 0:
            new[s] = min(max(point[i], penalty.lower[s]), penalty.upper[s])
    if is_definite and 2 * size > coef.size:
        _move_tracked(quadratic, penalty, space, lam, coef)
    else:
        _move_checked(quadratic, penalty, space, lam, coef)


@inlined
def _sweep(
    quadratic: Covariance,
    penalty: Coordinates,
    space: Workspace,
    lam: float,
    coef: Array,
    floor: float,
) -> None:
    """Update the slots whose violation, in by_slot[2], is above `floor`.

    A copy of a column that has just moved waits, since the Newton step will most likely settle it.
    """
    gram, moved, count = quadratic.gram, space.resting, 0
    for s in range(coef.size):
        if space.by_slot[2, s] > floor:
            is_copy = False
            for t in moved[: count if penalty.l2[s] == 0.0 else 0]:
                is_copy |= gram[s, t] ** 2 > (1 - 1e-12) * gram[s, s] * gram[t, t]
            if not is_copy and penalty.update(quadratic, unsigned(s), lam, coef, floor) > 0.0:
                moved[count] = s
                count += 1


@kernel
def solve(
    quadratic: Covariance,
    penalty: Coordinates,
    space: Workspace,
    lam: float,
    coef: Array,
    tol: float,
) -> float:
    """Return the violation reached, or UNFINISHED to be called again."""
    factor, best, last, idle, stalled, work = space.factor, np.inf, np.inf, 0, 0, 0.0
    has_swept = False
    while work < _WORK_PER_CALL and _follow(space, quadratic.gram, penalty, lam, coef):
        _newton(quadratic, penalty, space, lam, coef)
        violations, ridge, kink = space.by_slot[2], 0.0, 0.0
        free_bits = rest_bits = 0
        for s in range(coef.size):
            violations[s] = distance(penalty, s, lam, coef[s], quadratic.state[s])
            bits, is_free = to_bits(violations[s]), factor.positions[s] >= 0
            free_bits = max(free_bits, bits * is_free)
            rest_bits = max(rest_bits, bits * (not is_free))
            ridge, kink = ridge + penalty.l2[s], kink + penalty.l1[s]
        among_free, among_rest = from_bits(free_bits), from_bits(rest_bits)
        worst = max(among_free, among_rest)
        is_costly = lam * ridge > 0.0 and kink > 0.0 and factor.counts[0] > _SMALL
        target = tol if is_costly else min(tol, TIE)
        # Rounding error is all that is left once the free slots stop improving and hide the rest.
        # A factor with an older ridge term leaves an error too, which each new entrant renews.
        is_stuck = among_free > 0.8 * last and among_rest <= 4.0 * among_free
        stalled = stalled + 1 if is_stuck and not (has_swept and ridge > 0.0) else 0
        idle = idle + 1 if worst >= best else 0
        best, last = min(best, worst), among_free
        if worst <= target or stalled >= (2 if worst <= tol else 8) or idle > 100:
            return worst
        floor = max(target, 1.001 * among_free)
        has_swept = among_rest > floor
        if has_swept:
            _sweep(quadratic, penalty, space, lam, coef, floor)
        work += 2e5 + 20.0 * coef.size * factor.counts[0]
    return UNFINISHED


@kernel
def solve_run(
    quadratic: Covariance,
    penalty: Coordinates,
    space: Workspace,
    lambdas: Array,
    coef: Array,
    tol: float,
    out: Array,
) -> int:
    """`solve` at each lambda until one is unfinished, and return how many were finished.

    Each row of `out` gets the coefficients, the violation and coef . gradient.
    """
    for k in range(lambdas.size):
        row = out[k]
        row[-2], row[-1] = solve(quadratic, penalty, space, lambdas[k], coef, tol), 0.0
        if row[-2] == UNFINISHED:
            return k
        alignment = 0.0
        for s in range(coef.size):
            row[s] = coef[s]
            alignment += coef[s] * quadratic.state[s]
        row[-1] = alignment
    return lambdas.size
