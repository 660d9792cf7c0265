"""Approximate leave-one-out from one path (Rad and Maleki, 2020)."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import Options, refuse, takes_options
from .._inputs.request import read_request
from .._results.selection import Curve, LeaveOneOut
from .._solver.solution import linear_predictor, to_solution
from .._solver.special.held_out_rows import held_out_shifts
from .._solver.special.leverage import leverages
from .grid_checks import warn_if_ended_early
from .metrics import row_deviance
from .nuisance import opened_with_family
from .uncertainty import standard_error

# Past this share of the rows in degrees of freedom, leaving out a row changes the active set too
# much for the approximation, which holds it fixed.
_SATURATED, _SATURATED_WITH_LINK = 0.7, 0.4


@takes_options(without=("penalty", "concavity"))
def leave_one_out(X: Any, y: ArrayLike, **options: Unpack[Options]) -> LeaveOneOut:
    """Estimate the leave-one-out deviance at each lambda, from one path.

    It is exact for a Gaussian fit whose active set, signs and scales stay the same when a row is
    left out. Where a fit nears saturation the score is infinite, so that lambda is never chosen.
    It serves every family with one response except Cox.

    Returns
    -------
    LeaveOneOut
        The scores, and the chosen model as `model()`.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.leave_one_out(X, y).model("1se").active[:3]
    array([0, 1, 2])
    """
    request = read_request(X, y, options)
    family, grid = request.spec.family, request.grid()
    if family.is_multiple or not family.is_sum_over_rows:
        raise ValueError(
            f"leave_one_out does not support family {family.name!r}; use cross_validate"
        )
    refuse(options, ["penalty"], "in leave_one_out, which it would flatter; use cross_validate")
    rows = np.flatnonzero(request.weights)
    if rows.size < 3:
        raise ValueError(f"leave_one_out needs at least 3 rows of positive weight; got {rows.size}")
    with opened_with_family(request) as session:
        request, trace = session.request, session.trace(grid)
        path, problem = session.path(trace, request.spec), trace.problem
        trace = replace(trace, points=trace.points.after(trace.baseline))
        leverage = leverages(trace)
        # A fixed set of columns, as in ridge, needs no approximation.
        most = _SATURATED if family.is_quadratic else _SATURATED_WITH_LINK
        limit = most * rows.size if request.spec.l1_ratio > 0 else rows.size - 1e-6
        is_saturated = np.maximum.accumulate(leverage.sum(axis=1)) > max(limit, 1 + 1e-6)
        eta = linear_predictor(trace, to_solution(trace, trace.points.after(trace.null)), None)
        is_saturated[0] = False
        shifts = held_out_shifts(trace, leverage[~is_saturated])
        eta[0, : len(shifts)] += shifts
    deviance, share = row_deviance(request.outcomes, eta[..., rows], rows), problem.weights[rows]
    mean = deviance @ share
    deviance -= request.spec.family.gross_deviance(request.spec.y[:, rows], eta[..., rows])
    se = standard_error(deviance, deviance @ share, share, rows.size - 1)
    is_saturated = is_saturated[1:] | ~np.isfinite(se[2:])
    if is_saturated.all():
        raise ValueError("Every fit is too near saturation for leave_one_out; use larger lambdas")
    mean_or_inf, se_or_inf = (np.where(is_saturated, np.inf, each[2:]) for each in (mean, se))
    curve = Curve(request.spec.l1_ratio, 1.0, path.lambdas, mean_or_inf, se_or_inf, False)
    warn_if_ended_early(curve, path, request.spec.max_active if trace.hit_max_active else None)
    return LeaveOneOut(
        path, curve, "mean squared error" if family.is_quadratic else "deviance", *mean[:2].tolist()
    )
