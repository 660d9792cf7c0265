"""The default `q` of stability selection: enough places for the columns that clearly matter."""

import math
from dataclasses import replace

import numpy as np
import scipy
from scipy import sparse

from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._typing import Array
from .session import Session

_FALSE_ALARMS = 0.1  # the chance that any column of pure noise counts as clear
_ENTRIES_AT_ONCE = 2**21


def default_q(session: Session, grid: Grid, threshold: float, groups: Array | None) -> int:
    """The largest q with a bound of 1 or, if more columns stand clear of the noise, about those."""
    request, spec = session.request, session.request.spec
    p, free = int(spec.is_selectable.sum()), int((spec.unit_factor == 0).sum())
    most = max(min(p, int(np.count_nonzero(request.weights)) // 4), 1)
    q = max(min(math.isqrt(int((2 * threshold - 1) * p)), most), 1)
    sample, depth, clear = session.samples(grid)[0], 0, 0
    while depth < most and 2 * clear >= depth:  # follow the path well past the last clear column
        depth = min(max(2 * depth, 2 * q, 16), most)
        job = Job(replace(spec, enough_units=depth + free), sample)
        clear = session.engine.solve([job], grid, lambda _, t: _count_clear(t, p, groups))[0]
    # A few spare places, so that chance on half of the rows does not crowd a clear column out.
    spare = min(math.ceil(clear / 10), (p - clear) // 10)
    return max(q, min(clear + spare, most))


def _count_clear(trace: Trace, p: int, groups: Array | None) -> int:
    """How many columns the path has taken in, up to the last that stands clear of the noise.

    An entering column's gradient is a sum over rows. It is clear if noise would rarely make any of
    the p sums so large. At least half of the columns that are counted must be clear.
    """
    problem, spec = trace.problem, trace.problem.spec
    critical, weights = (
        -scipy.special.ndtri(_FALSE_ALARMS / (2 * p * problem.n_responses)),
        problem.weights,
    )
    units = np.arange(problem.n) if groups is None else groups
    by_unit = sparse.csr_array((np.ones(problem.n), (np.arange(problem.n), units)))
    (is_seen, is_clear), count = np.zeros((2, spec.unit_factor.size), bool), 0
    for point in trace.points:
        labels = spec.unit_of[problem.columns_of(point.variables)]
        entering = point.variables[(spec.is_selectable & ~is_seen)[labels]]
        if not entering.size:
            continue
        is_seen[labels[spec.is_selectable[labels]]] = True
        residual = problem.evaluate(point).residual
        sizes = np.array([problem.residual_size(each[None]) for each in residual])
        for part in np.array_split(entering, 1 + entering.size * problem.n // _ENTRIES_AT_ONCE):
            responses, indices = np.divmod(part, problem.p)
            columns = problem.design.band(indices, problem.scaling)
            terms = (columns * residual[responses]) @ by_unit
            # Either estimate of the noise can be too small alone: that from the sum's own terms if
            # no carrier of a rare flag is a case, and that from all rows if one is an outlier.
            typical = sizes[responses] * np.linalg.norm(columns * weights, axis=1)
            noise = np.maximum(np.linalg.norm(terms, axis=1), typical)
            found = indices[np.abs(terms.sum(axis=1)) > critical * noise]
            is_clear[spec.unit_of[found]] = True
            count = int(min(is_seen.sum(), 2 * is_clear.sum())) if found.size else count
    return count
