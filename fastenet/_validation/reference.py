"""The reference solution, by L-BFGS-B from a cold start on a growing set of columns."""

import numpy as np

from .._typing import Array
from .objective import Objective

_RESTARTS = 3
_SETTINGS = {"maxiter": 20_000, "maxfun": 40_000, "ftol": 1e-16, "gtol": 1e-11, "maxcor": 20}


def minimize_on(
    problem: Objective, chosen: Array, coef: Array, intercept: Array, size: float
) -> tuple[Array, Array]:
    """Minimize over the `chosen` coefficients, which are typically of about this `size`.

    Two smooth forms stand in for the kinks. A coefficient with a kink of its own is the difference
    of two that are not negative. A group is c * w with a scalar c, as ||c w|| is the least of
    (c^2 + ||w||^2) / 2.
    """
    from scipy.optimize import Bounds, minimize  # slow to import

    used = np.flatnonzero(chosen.any(axis=0))
    (block, rest), mask = problem.columns.subset(used), chosen[:, used]
    units, place = np.unique(problem.unit[chosen], return_inverse=True)
    scale, count = np.broadcast_to(problem.scale, chosen.shape)[chosen], place.size
    l1, l2 = problem.l1[units] / size, problem.l2[units][place] * scale * scale
    start, lower, upper = (each[chosen] / size for each in (coef, problem.lower, problem.upper))
    free = np.full(len(intercept), np.inf if problem.has_intercept else 0.0)
    kinks, whole, lengths = l1[place] * scale, np.zeros(units.size), np.ones(units.size)
    if problem.is_grouped:
        kinks = problem.within[units][place] * scale / size
        common = np.sqrt(np.bincount(place, scale**2) / np.bincount(place))
        whole, scale = l1 * common, scale / common[place]
        norms = np.sqrt(np.bincount(place, (start * scale) ** 2))
        lengths = np.where(whole > 0, np.sqrt(norms + 0.01), 1.0)  # off the saddle
    start, is_split = start / lengths[place], (kinks > 0) | (not problem.is_grouped)
    parts = np.where(is_split, start.clip(0), start), (-start).clip(0) * is_split, lengths
    low = (
        np.where(is_split, lower.clip(0), -np.inf),
        (-upper).clip(0),
        np.where(whole > 0, 1e-3 if kinks.any() else -np.inf, 1.0),
    )
    high = (
        upper.clip(0),
        np.where(is_split, (-lower).clip(0), 0.0),
        np.where(whole > 0, np.inf, 1.0),
    )

    def unpack(x: Array) -> tuple[Array, Array, Array]:
        """w, the sum of its two parts, and c."""
        up, down = x[:count], x[count : 2 * count]
        return up - down, up + down, x[2 * count : x.size - free.size]

    def objective(x: Array) -> tuple[float, Array]:
        w, both, c = unpack(x)
        values, part = w * c[place], np.zeros(mask.shape)
        part[mask] = values * size
        shift = x[-free.size :] * size - part @ rest
        loss, gradient = problem.loss(problem.offset + part @ block.T + shift[:, None])
        total = gradient.sum(axis=1)
        slope = (gradient @ block - np.outer(total, rest))[mask] / size + l2 * values
        kink = (kinks * c[place]) @ both + (whole[place] @ (w * scale) ** 2 + whole @ c**2) / 2
        in_w, in_both = slope * c[place] + whole[place] * scale**2 * w, kinks * c[place]
        in_c = np.bincount(place, slope * w + kinks * both, units.size) + whole * c
        slopes = in_both + in_w, in_both - in_w, in_c, total / size
        return loss / size**2 + kink + l2 @ values**2 / 2, np.concatenate(slopes)

    bounds = Bounds(np.concatenate((*low, -free)), np.concatenate((*high, free)))
    x = np.clip(np.concatenate((*parts, intercept / size)), bounds.lb, bounds.ub)
    if (bounds.lb < bounds.ub).any():
        x = minimize(objective, x, jac=True, method="L-BFGS-B", bounds=bounds, options=_SETTINGS).x
    coef, (w, _, c) = np.zeros(chosen.shape), unpack(x)
    coef[chosen] = w * c[place] * size
    return coef, x[-free.size :] * size


def solve(problem: Objective, hint: Array, intercept: Array, size: float) -> tuple[Array, Array]:
    """`hint` only says which columns to try first: any other that violates its condition joins."""
    is_free = (problem.threshold[problem.unit] == 0) | (problem.lower > 0) | (problem.upper < 0)
    is_chosen = problem.norms((hint | is_free) * 1.0) > 0
    coef, restarts = np.zeros(hint.shape), _RESTARTS
    while True:
        coef, intercept = minimize_on(
            problem, is_chosen[problem.unit] & problem.is_open, coef, intercept, size
        )
        violations = problem.violations(coef, problem.evaluate(coef, intercept)[1], 1.0)
        if restarts and problem.is_grouped and (violations[is_chosen] > 1e-3).any():
            restarts -= 1  # a group may be caught at the saddle of c * w
            continue
        violations *= ~is_chosen
        count = min(int(np.count_nonzero(violations > 1e-5)), max(50, int(is_chosen.sum())))
        if not count:
            return coef, intercept
        is_chosen[np.argsort(violations)[-count:]] = True
