"""Coordinate descent: the core. It converges by itself, on any quadratic and any penalty."""

import numpy as np

from .compiler import Array, helper, kernel
from .penalty import Penalty, worst_violation
from .quadratic import Quadratic


@helper
def sweep(
    quadratic: Quadratic, penalty: Penalty, lam: float, coef: Array, floor: float, forward: bool
) -> float:
    """Update in turn each unit whose violation exceeds `floor`; return the worst one met."""
    worst, count = 0.0, penalty.l1.size
    for turn in range(count):
        unit = turn if forward else count - 1 - turn
        worst = max(worst, penalty.update(quadratic, unit, lam, coef, floor))
    return worst


@helper
def _extrapolate(current: Array, previous: Array, momentum: float) -> None:
    for i in range(current.size):
        value = current[i]
        current[i] = value + momentum * (value - previous[i])
        previous[i] = value


@kernel
def descend(
    quadratic: Quadratic,
    penalty: Penalty,
    lam: float,
    coef: Array,
    tol: float,
    max_sweeps: int,
    accelerate: bool,
    coef_scratch: Array,
    state_scratch: Array,
) -> float:
    """Sweep forth and back until the violation, which is returned, is at most `tol`.

    The two-way sweep is a symmetric operator, so Nesterov's momentum applies to it. Momentum
    starts again whenever a sweep pushes against it.
    """
    previous, start = coef_scratch[0], coef_scratch[1]
    streak, floor = 0, 0.02 * tol
    for _ in range(max_sweeps):
        momentum = max(streak - 1.0, 0.0) / (streak + 2.0)
        _extrapolate(coef, previous, momentum)
        _extrapolate(quadratic.state, state_scratch, momentum)
        for s in range(coef.size):
            start[s] = coef[s]
        for direction in range(2):
            worst = sweep(quadratic, penalty, lam, coef, floor, direction == 0)
        if worst <= 2.0 * tol and worst_violation(quadratic, penalty, lam, coef) <= tol:
            break
        agreement = 0.0
        for s in range(coef.size):
            agreement += (coef[s] - start[s]) * (coef[s] - previous[s])
        streak = streak + 1 if accelerate and agreement >= 0.0 and np.isfinite(worst) else 0
    return worst_violation(quadratic, penalty, lam, coef)
