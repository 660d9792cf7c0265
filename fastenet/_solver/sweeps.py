"""Run coordinate descent to a tolerance, in calls short enough for Ctrl-C."""

from collections.abc import Callable

import numpy as np

from .._kernels.descent import Memory, descend
from .._kernels.penalty import Penalty
from .._kernels.quadratic import Quadratic
from .working_set import WorkingSet

_ENTRIES_PER_CALL = 3e8
_PATIENCE = 3000  # sweeps without a gain, after which the tolerance is taken to be out of reach


def sweep_until(
    work: WorkingSet,
    model: Quadratic,
    penalty: Penalty,
    lam: float,
    tol: float,
    entries: float,
    finish: Callable[[], None] | None = None,
) -> None:
    """`finish` is a Newton step, taken each time that sweeps have cost about as much as one."""
    sweeps = int(min(max(_ENTRIES_PER_CALL / (2 * entries + 1), 1), 1000))
    earlier = work.coef.copy(), np.empty(len(work)), model.state.copy()
    memory = Memory(*earlier, np.arange(work.units.size), np.zeros(4, np.int64), np.ones(2))
    accelerate, best, idle, spent = work.problem.spec.accelerate, np.inf, 0, 0
    worth = 20 + len(work) // 10 + int(1e6 / (entries + 3000))
    sweeps = min(sweeps, worth) if finish else sweeps
    while idle < _PATIENCE:
        violation = descend(model, penalty, memory, lam, work.coef, tol, sweeps, accelerate)
        if violation <= tol:
            return
        idle, spent = 0 if violation < 0.99 * best else idle + sweeps, spent + sweeps
        best = min(best, violation)
        work.design.runtime.advance(0)
        if finish and accelerate and spent >= worth:
            finish()
            memory.counts[1:3], spent = 0, 0  # a full sweep, without momentum
