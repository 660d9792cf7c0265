"""Coordinate descent with a Newton finish: sweeps pick the signs, Newton steps solve for them."""

import numpy as np

from . import cholesky
from .cholesky import APPEND_BLOCK, Factor
from .compiler import Array, helper, kernel
from .descent import sweep
from .penalty import Coordinates
from .quadratic import Covariance
from .screening import TIE

_RIDGE_DRIFT = 1.35  # how far the factor's ridge term may be from the true one
_SMALL = 64  # up to this many free slots, the elastic net too is taken to rounding error
_WORK_PER_CALL = 4e9  # in flops, roughly: the caller must get to see Ctrl-C
UNFINISHED = -1.0


@helper
def _is_free(penalty: Coordinates, s: int, coef: Array) -> bool:
    return coef[s] != 0.0 and penalty.lower[s] < coef[s] < penalty.upper[s]


@helper
def _follow_free_set(
    factor: Factor, gram: Array, penalty: Coordinates, lam: float, coef: Array
) -> bool:
    """Bring the factor to the slots that are off zero and their bounds. False if work ran out."""
    leaving, has_ridge = 0, False
    for s in range(coef.size):
        leaving += factor.positions[s] >= 0 and not _is_free(penalty, s, coef)
        has_ridge |= penalty.l2[s] > 0.0
    drifted = not lam / _RIDGE_DRIFT <= factor.lam[0] <= lam * _RIDGE_DRIFT
    if (has_ridge and drifted) or 4 * leaving > factor.counts[0]:
        cholesky.clear(factor)
    if factor.counts[0] == 0:
        factor.lam[0] = lam / (0.99 * _RIDGE_DRIFT)  # ahead, as lambda will go on falling
    for i in range(factor.counts[0] - 1, -1, -1):
        if factor.slots[i] >= 0 and not _is_free(penalty, factor.slots[i], coef):
            cholesky.remove(factor, i)
    holes = factor.counts[1]
    if 16 * holes > factor.counts[0] or coef.size + holes > factor.slots.size:
        cholesky.close_holes(factor)
    waiting, work = 0, 0.0
    for s in range(coef.size):
        if factor.positions[s] < 0 and _is_free(penalty, s, coef):
            factor.slots[factor.counts[0] + waiting] = s
            waiting += 1
        if waiting == APPEND_BLOCK or (waiting > 0 and s == coef.size - 1):
            if work > _WORK_PER_CALL:
                return False
            cholesky.append(factor, gram, penalty.l2, waiting)
            work += waiting * float(factor.counts[0]) ** 2
            waiting = 0
    return True


@kernel
def follow(factor: Factor, gram: Array, penalty: Coordinates, signs: Array) -> bool:
    """Bring the lasso's factor to the slots with nonzero `signs`. False if work ran out."""
    return _follow_free_set(factor, gram, penalty, 0.0, signs)


@helper
def _search(factor: Factor, gram: Array, penalty: Coordinates, lam: float, point: Array) -> bool:
    """Minimize along the Newton direction, bending it where a slot meets zero or a bound.

    Returns whether one did. All vectors are by position in the factor.
    """
    size, slots = factor.counts[0], factor.slots
    pull, direction, response = factor.scratch[0], factor.scratch[1], factor.scratch[2]
    limit, remaining, bent = factor.scratch[3], 2.0, False
    for i in range(size):
        direction[i] = pull[i]
    cholesky.solve(factor, direction)
    for i in range(size):
        s = slots[i]
        response[i] = limit[i] = 0.0
        if s >= 0:
            # The Hessian times the direction, known without a product.
            response[i] = pull[i] + (lam * penalty.l2[s] - factor.extra[i]) * direction[i]
            limit[i] = penalty.upper[s] if direction[i] > 0.0 else penalty.lower[s]
            if lam * penalty.l1[s] > 0.0 and point[i] * np.sign(direction[i]) < 0.0:
                limit[i] = min(limit[i], 0.0) if point[i] < 0.0 else max(limit[i], 0.0)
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
        for i in range(size):
            if slots[i] >= 0:
                response[i] -= lost * row[slots[i]]
        factor.scratch[5, slots[stopped]] = limit[stopped]
        cholesky.remove(factor, stopped)
        direction[stopped] = pull[stopped] = response[stopped] = 0.0
        remaining, bent = remaining - step, True


@helper
def _newton(
    quadratic: Covariance, penalty: Coordinates, factor: Factor, lam: float, coef: Array
) -> None:
    """Minimize over the free slots, with their signs held."""
    size, slots = factor.counts[0], factor.slots
    pull, point, new = factor.scratch[0], factor.scratch[4], factor.scratch[5]
    for s in range(coef.size):
        new[s] = coef[s]
    for i in range(size):
        s = slots[i]
        pull[i] = point[i] = 0.0
        if s >= 0:
            point[i] = coef[s]
            shrink = np.copysign(penalty.l1[s], coef[s]) + penalty.l2[s] * coef[s]
            pull[i] = quadratic.state[s] - lam * shrink
    for _ in range(1 + int(_WORK_PER_CALL / (1.0 + 20.0 * size * size))):
        if not _search(factor, quadratic.gram, penalty, lam, point):
            break
    for i in range(size):
        s = slots[i]
        if s >= 0:
            new[s] = min(max(point[i], penalty.lower[s]), penalty.upper[s])
    for s in range(coef.size):
        if new[s] != coef[s]:
            quadratic.move(s, new[s] - coef[s])
            coef[s] = new[s]


@kernel
def solve(
    quadratic: Covariance, penalty: Coordinates, factor: Factor, lam: float, coef: Array, tol: float
) -> float:
    """Return the violation reached, or UNFINISHED to be called again."""
    best, idle, work = np.inf, 0, 0.0
    while work < _WORK_PER_CALL and _follow_free_set(factor, quadratic.gram, penalty, lam, coef):
        _newton(quadratic, penalty, factor, lam, coef)
        among_free = among_rest = ridge = 0.0
        for s in range(coef.size):
            violation = penalty.violation(quadratic, s, lam, coef)
            if factor.positions[s] >= 0:
                among_free, ridge = max(among_free, violation), ridge + penalty.l2[s]
            else:
                among_rest = max(among_rest, violation)
        worst = max(among_free, among_rest)
        target = tol if lam * ridge > 0.0 and factor.counts[0] > _SMALL else min(tol, TIE)
        # Rounding error is all that is left once the free slots stop improving and hide the rest.
        idle = idle + 1 if worst > 0.8 * best and among_rest <= 4.0 * among_free else 0
        best = min(best, worst)
        if worst <= target or idle >= (2 if worst <= tol else 12):
            return worst
        sweep(quadratic, penalty, lam, coef, max(target, 1.001 * among_free), np.bool_(True))
        work += 2e5 + 20.0 * coef.size * factor.counts[0]
    return UNFINISHED
