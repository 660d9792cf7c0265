"""The reference solution, by L-BFGS-B from a cold start on a growing set of columns."""

import numpy as np

from .._typing import Array
from .objective import Objective

_SETTINGS = {"maxiter": 20_000, "maxfun": 40_000, "ftol": 1e-16, "gtol": 1e-11, "maxcor": 20}


def minimize_on(
    problem: Objective, chosen: Array, coef: Array, intercept: Array, size: float
) -> tuple[Array, Array]:
    """Minimize over the `chosen` coefficients, which are typically of about this `size`.

    Two smooth forms stand in for the kink at zero. One coefficient is the difference of two that
    are not negative. A group is c * w with a scalar c, as ||c w|| = min (c^2 + ||w||^2) / 2.
    """
    from scipy.optimize import Bounds, minimize  # slow to import

    used = np.flatnonzero(chosen.any(axis=0))
    (block, rest), mask = problem.columns.subset(used), chosen[:, used]
    units, place = np.unique(problem.unit[chosen], return_inverse=True)
    scale, count = np.broadcast_to(problem.scale, chosen.shape)[chosen], place.size
    l1, l2 = problem.l1[units] / size, problem.l2[units][place] * scale * scale
    start = coef[chosen] / size
    free = np.full(len(intercept), np.inf if problem.has_intercept else 0.0)
    if problem.is_grouped:
        common = np.sqrt(np.bincount(place, scale**2) / np.bincount(place))
        l1, scale = l1 * common, scale / common[place]
        lengths = np.sqrt(
            np.sqrt(np.bincount(place, (start * scale) ** 2)) + 0.01
        )  # off the saddle
        halves = start / lengths[place], lengths
        low, high = np.full(count + units.size, -np.inf), np.full(count + units.size, np.inf)
    else:
        l1 = l1[place] * scale
        lower = problem.lower[chosen] / size
        upper = problem.upper[chosen] / size
        halves = np.maximum(start, 0), np.maximum(-start, 0)
        low, high = np.maximum(np.append(lower, -upper), 0), np.maximum(np.append(upper, -lower), 0)

    def unpack(x: Array) -> tuple[Array, Array, Array]:
        first, second = x[:count], x[count : x.size - free.size]
        return first, second, first * second[place] if problem.is_grouped else first - second

    def objective(x: Array) -> tuple[float, Array]:
        first, second, values = unpack(x)
        part = np.zeros(mask.shape)
        part[mask] = values * size
        shift = x[-free.size :] * size - part @ rest
        loss, gradient = problem.loss(problem.offset + part @ block.T + shift[:, None])
        total = gradient.sum(axis=1)
        slope = (gradient @ block - np.outer(total, rest))[mask] / size + l2 * values
        if problem.is_grouped:
            kink = (l1[place] @ (first * scale) ** 2 + l1 @ second**2) / 2
            slopes = (
                slope * second[place] + l1[place] * scale**2 * first,
                np.bincount(place, slope * first) + l1 * second,
            )
        else:
            kink, slopes = l1 @ (first + second), (l1 + slope, l1 - slope)
        return loss / size**2 + kink + l2 @ values**2 / 2, np.concatenate((*slopes, total / size))

    bounds = Bounds(np.append(low, -free), np.append(high, free))
    x = np.clip(np.concatenate((*halves, intercept / size)), bounds.lb, bounds.ub)
    if (bounds.lb < bounds.ub).any():
        x = minimize(objective, x, jac=True, method="L-BFGS-B", bounds=bounds, options=_SETTINGS).x
    coef = np.zeros(chosen.shape)
    coef[chosen] = unpack(x)[2] * size
    return coef, x[-free.size :] * size


def solve(problem: Objective, hint: Array, intercept: Array, size: float) -> tuple[Array, Array]:
    """`hint` only says which columns to try first: any other that violates its condition joins."""
    is_free = (problem.l1[problem.unit] == 0) | (problem.lower > 0) | (problem.upper < 0)
    is_chosen = problem.norms((hint | is_free) * 1.0) > 0
    coef = np.zeros(hint.shape)
    while True:
        coef, intercept = minimize_on(
            problem, is_chosen[problem.unit] & problem.is_open, coef, intercept, size
        )
        violations = (
            problem.violations(coef, problem.evaluate(coef, intercept)[1], 1.0) * ~is_chosen
        )
        count = min(np.count_nonzero(violations > 1e-5), max(50, is_chosen.sum()))
        if not count:
            return coef, intercept
        is_chosen[np.argsort(violations)[-count:]] = True
