"""How far each row's predictor moves when that row is left out, in the fit's quadratic model.

Mostly that is one Newton step. But a level with one row has leverage 1, and the step divides by
zero, when in truth the level's coefficient just goes to zero. So where a row carries an active
column, its pull is let go gradually, and each coefficient that meets zero or a bound stays there.
"""

import numpy as np
from scipy import linalg

from ..._typing import Array
from ..path import Trace
from ..points import Point
from ..problem import Problem
from .leverage import free_variables, squares, weighted_columns

_DOMINANT_SHARE = 0.25  # of a column's sum of squares, in one row
_HIGH_LEVERAGE = 0.9
_FULL_LEVERAGE = 1 - 1e-7
_MOST_DROPS = 12  # for one row; after that many, the rest is one Newton step
_ENTRIES_AT_ONCE = 2**18


def held_out_shifts(trace: Trace, leverages: Array) -> Array:
    """(1 + L, n), for the intercept alone and the first L lambdas, which have `leverages`."""
    problem, points = trace.problem, trace.points.after(trace.null)
    may_be_dominated = np.ones(problem.p, bool)
    if problem.has_fixed_hessian:  # the same at all lambdas
        active = np.unique(points.variables[: points.starts[1 + len(leverages)]])
        may_be_dominated[active] = _dominant(
            weighted_columns(problem, active, problem.weights)
        ).any(axis=1)
    is_smooth = problem.spec.l1_ratio == 0 and not (
        problem.penalty.forced.any() or problem.penalty.is_bounded
    )

    def run(k: int) -> Array:
        problem.design.runtime.advance(0)
        point = points[k]
        _, (residual,), (curvature,) = problem.evaluate(point)
        roots = np.sqrt(np.where(curvature > 0, curvature, 1.0))
        base, pull = problem.has_intercept * curvature / curvature.sum(), residual / roots
        leverage = leverages[k - 1] if k else base
        shifts = -pull * leverage / np.maximum(1 - leverage, 1e-12)
        is_doubtful = may_be_dominated[point.variables].any() or leverage.max() > _HIGH_LEVERAGE
        if k and is_doubtful and not (is_smooth and point.lam > 0):
            rows, followed = _followed_shifts(problem, point, curvature, base, pull, leverage)
            shifts[rows] = followed
        return shifts / roots

    seconds = 1e-10 * problem.n * points[len(leverages)].coef.size
    return np.array(problem.design.runtime.map(run, range(1 + len(leverages)), seconds))


def _dominant(columns: Array) -> Array:
    """Marks the entries that hold much of their column's sum of squares."""
    return np.abs(columns) > np.sqrt(_DOMINANT_SHARE * squares(columns, 1))[:, None]


def _followed_shifts(
    problem: Problem, point: Point, curvature: Array, base: Array, pull: Array, leverage: Array
) -> tuple[Array, Array]:
    """The rows whose absence may take a coefficient to zero, and their weighted predictors' shifts.

    `base` is each row's leverage through the intercept, and `pull` its weighted residual.
    """
    free = free_variables(problem, point)
    columns, size = weighted_columns(problem, free.variables, curvature), free.variables.size
    rows = np.flatnonzero(_dominant(columns).any(axis=0) | (leverage > _HIGH_LEVERAGE))
    if not (rows.size and size):
        return rows[:0], np.empty(0)
    problem.design.runtime.require(
        32.0 * size * size, f"Leverages of {size:,} columns", "set max_active"
    )
    hessian = free.add_hessian_to(columns @ columns.T, squares(columns, 1))
    inverse = linalg.cho_solve(linalg.cho_factor(hessian), np.eye(size))
    parts = np.array_split(rows, 1 + rows.size * size // _ENTRIES_AT_ONCE)
    shifts = [
        _follow(inverse, columns[:, each].T, base[each], pull[each], free.coef, free.limits)
        for each in parts
    ]
    return rows, np.concatenate(shifts)


@np.errstate(divide="ignore", invalid="ignore")
def _follow(
    inverse: Array, rows: Array, base: Array, pull: Array, coef: Array, limits: Array
) -> Array:
    """Move each row's response towards its prediction, until it no longer pulls on the fit.

    For each unit of that move, the coefficients change by `direction`, the prediction by the
    leverage, and the pull by 1 - leverage.
    """
    shifts, going = np.zeros(len(rows)), np.arange(len(rows))
    sign, left = np.where(pull > 0, -1.0, 1.0), np.abs(pull)
    direction, point = rows @ inverse, np.tile(coef, (len(rows), 1))
    downdates = np.zeros((len(rows), 0, coef.size))  # each row's inverse is inverse - D'D
    for drops in range(_MOST_DROPS + 1):
        leverage, each = base + np.einsum("ij,ij->i", direction, rows), np.arange(going.size)
        velocity = sign[:, None] * direction
        room = (np.where(velocity > 0, limits[1], limits[0]) - point) / velocity
        room[np.abs(velocity) <= 1e-7 * np.abs(velocity).max(axis=1, keepdims=True)] = np.inf
        first = room.argmin(axis=1)
        to_limit = np.maximum(room[each, first], 0.0)
        step = np.where(leverage < _FULL_LEVERAGE, left / (1 - leverage), np.inf)
        is_stopped = (to_limit < step) & (drops < _MOST_DROPS)
        # Only this row fixes some unpenalized direction, so take the solution of least norm.
        least_norm = -(velocity * point).sum(axis=1) / ((velocity**2).sum(axis=1) + 1e-300)
        step = np.where(is_stopped, to_limit, np.where(np.isinf(step), least_norm, step))
        shifts[going] += sign * step * leverage
        if not is_stopped.any():
            break
        point, left = point + step[:, None] * velocity, left - step * (1 - leverage)
        column = inverse[first] - np.einsum("id,idj->ij", downdates[each, :, first], downdates)
        column /= np.sqrt(column[each, first])[:, None]
        direction = direction - column * (direction[each, first] / column[each, first])[:, None]
        direction[each, first] = 0.0
        downdates = np.concatenate((downdates, column[:, None]), axis=1)
        state = going, rows, base, sign, left, point, direction, downdates
        going, rows, base, sign, left, point, direction, downdates = (x[is_stopped] for x in state)
    return shifts
