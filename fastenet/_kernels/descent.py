"""Coordinate descent: the core. It converges by itself, on any quadratic and any penalty."""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import helper, kernel, signed, unsigned
from .._typing import Array
from .penalty import Penalty
from .quadratic import Quadratic
from .vectors import copy

_FULL_SWEEP_EVERY = 4


class Memory(NamedTuple):
    """What `descend` keeps between calls.

    `order` holds the units, with the moving ones first. `counts` holds the number of those, the
    sweeps so far, the sweeps since momentum began, and the state of the random numbers.
    `limits` holds the least squared step since momentum began, and the most momentum allowed.
    """

    previous: Array
    start: Array
    previous_state: Array
    order: Array
    counts: Array
    limits: Array


@helper
def _extrapolate(current: Array, previous: Array, momentum: float) -> None:
    for i in range(current.size):
        value = current[i]
        current[i] = value + momentum * (value - previous[i])
        previous[i] = value


@helper
def _shuffle(order: Array, seed: int) -> int:
    state = unsigned(seed)
    for i in range(1, order.size):
        state = state * unsigned(6364136223846793005) + unsigned(1442695040888963407)
        j = (state >> unsigned(32)) * unsigned(i + 1) >> unsigned(32)
        order[i], order[j] = order[j], order[i]
    return signed(state)


@kernel
def descend(
    quadratic: Quadratic,
    penalty: Penalty,
    memory: Memory,
    lam: float,
    coef: Array,
    tol: float,
    max_sweeps: int,
    accelerate: bool,
) -> float:
    """Sweep until the worst violation that a sweep meets, which is returned, is at most `tol`.

    Each sweep has a new, seeded order: on correlated columns any fixed one is slower by far. With
    `accelerate` it also has Nesterov's momentum, which starts again when a sweep pushes against it.
    """
    previous, start, order, counts = memory.previous, memory.start, memory.order, memory.counts
    worst, limits = np.inf, memory.limits
    for _ in range(max_sweeps):
        momentum = min(max(counts[2] - 1.0, 0.0) / (counts[2] + 2.0), limits[1])
        _extrapolate(coef, previous, momentum)
        _extrapolate(quadratic.state, memory.previous_state, momentum)
        copy(coef, start)
        is_full = counts[1] % _FULL_SWEEP_EVERY == 0
        count = order.size if is_full else counts[0]
        counts[3] = _shuffle(order[:count], counts[3])
        worst, moving = 0.0, 0
        for turn in range(count):
            unit = order[turn]
            quadratic.foresee(penalty.first_slot(order[min(turn + 2, count - 1)]))
            violation = penalty.update(quadratic, unsigned(unit), lam, coef, 0.05 * tol)
            worst = max(worst, violation)
            order[turn], order[moving] = order[moving], unit
            moving += violation > 0.0  # a unit at rest has none at all
        agreement = step = 0.0
        for s in range(coef.size):
            agreement += (coef[s] - start[s]) * (coef[s] - previous[s])
            step += (coef[s] - start[s]) ** 2
        counts[0], counts[1] = moving, counts[1] + 1
        # Among many duplicates, momentum can amplify the noise of a random order. Growing steps
        # show that, and lower its ceiling, if need be down to plain descent.
        limits[0] = min(limits[0], step) if counts[2] else step
        is_unstable = counts[2] > 10 and step > 100 * limits[0]
        limits[1] = momentum * momentum if is_unstable else limits[1]
        counts[2] = counts[2] + 1 if accelerate and agreement >= 0.0 and not is_unstable else 0
        if worst <= tol:
            break
    return worst
