"""Leave out a row on which an active column depends, where one Newton step would not do.

A level with one row has leverage 1: the step divides by zero, when in truth the level's coefficient
just goes to zero. So the row's pull is let go gradually, and each coefficient that meets zero or a
bound on the way stays there. Everything is in the quadratic model at the fit on all rows.
"""

import numpy as np
from scipy import linalg

from .._typing import Array

_DOMINANT_SHARE = 0.25  # of a column's sum of squares, in one row
HIGH_LEVERAGE = 0.9
_FULL_LEVERAGE = 1 - 1e-7
_MOST_DROPS = 12  # for one row; after that many, the rest is one Newton step
_ENTRIES_AT_ONCE = 2**18


def dominant_entries(columns: Array) -> Array:
    """`columns` (k, n) are the free columns, times the root of each row's curvature."""
    limit = np.sqrt(_DOMINANT_SHARE * np.einsum("ji,ji->j", columns, columns))[:, None]
    return np.abs(columns) > limit


def shifts_without(
    hessian: Array, rows: Array, base: Array, pull: Array, coef: Array, limits: Array
) -> Array:
    """How far each row's own weighted predictor moves when that row is left out.

    `rows` (m, k) holds their entries, `base` their leverage through the intercept, and `pull` their
    weighted residuals. `limits` (2, k) holds the lowest and highest value of each coefficient.
    """
    inverse = linalg.cho_solve(linalg.cho_factor(hessian), np.eye(len(hessian)))
    parts = np.array_split(np.arange(len(rows)), 1 + rows.size // _ENTRIES_AT_ONCE)
    return np.concatenate(
        [_follow(inverse, rows[each], base[each], pull[each], coef, limits) for each in parts]
    )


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
