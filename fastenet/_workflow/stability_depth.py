"""The default `q` of stability selection: enough places for the columns that clearly matter."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._typing import Array
from .session import Session

_FALSE_ALARMS = 0.1  # the chance that any column of pure noise counts as clear
_ENTRIES_AT_ONCE = 2**21


def default_q(session: Session, grid: Grid, threshold: float, groups: Array | None) -> int:
    """The largest q with a bound of 1 or, if more columns stand clear of the noise, about those."""
    request, spec = session.request, session.request.spec
    p, free = int(spec.is_penalized.sum()), int((spec.penalty_factor == 0).sum())
    most = max(min(p, int(np.count_nonzero(request.weights)) // 4), 1)
    q = max(min(math.isqrt(int((2 * threshold - 1) * p)), most), 1)
    sample, depth, clear = session.samples(grid)[0], 0, 0
    while depth < most and 2 * clear >= depth:  # follow the path well past the last clear column
        depth = min(max(2 * depth, 2 * q, 16), most)
        job = Job(replace(spec, enough_groups=depth + free), sample)
        clear = session.engine.solve([job], grid, lambda _, t: _count_clear(t, p, groups))[0]
    # A few spare places, so that chance on half of the rows does not crowd a clear column out.
    spare = min(math.ceil(clear / 10), (p - clear) // 10)
    return max(q, min(clear + spare, most))


def _count_clear(trace: Trace, p: int, groups: Array | None) -> int:
    """The size of the largest model on the path whose newest column stands clear of the noise.

    An active column's gradient is a sum over rows. It is clear if noise would rarely make any of
    the p sums so large beside its own terms, which allows for any scale, weights and family.
    """
    problem, spec = trace.problem, trace.problem.spec
    critical = -ndtri(_FALSE_ALARMS / (2 * p * problem.n_responses))
    units = np.arange(problem.n) if groups is None else groups
    by_unit = sparse.csr_array((np.ones(problem.n), (np.arange(problem.n), units)))
    seen, count = np.zeros(spec.penalty_factor.size, bool), 0
    for point in trace.points:
        variables = point.variables[point.coef != 0]
        is_new = (spec.is_penalized & ~seen)[spec.group_of[problem.columns_of(variables)]]
        variables = variables[is_new]
        if not variables.size:
            continue
        seen[spec.group_of[problem.columns_of(variables)]] = True
        residual = problem.evaluate(point).residual
        for part in np.array_split(variables, 1 + variables.size * problem.n // _ENTRIES_AT_ONCE):
            terms = problem.design.band(problem.columns_of(part), problem.scaling)
            terms = (terms * residual[part // problem.p]) @ by_unit
            if (np.abs(terms.sum(axis=1)) > critical * np.linalg.norm(terms, axis=1)).any():
                count = int(seen.sum())
    return count
