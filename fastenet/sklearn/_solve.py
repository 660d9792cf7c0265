"""The bridge to the solver: dense coefficients, duality gaps and scikit-learn's warning."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._inputs.request import Request, read_request
from .._runtime.warnings import warn
from .._solver.path import Grid, Trace
from .._solver.penalty import GroupPenalty
from .._solver.problem import Point
from .._solver.restricted import STAND_IN
from .._solver.solution import to_dense
from .._typing import Array
from .._workflow.session import Session
from ._parameters import to_options


class Fitted(NamedTuple):
    alphas: Array
    coef: Array  # (L, K, p)
    intercept: Array  # (L, K)
    gaps: Array
    n_iter: list[int]


def make_request(
    X: Any, y: Any, parameters: Mapping[str, Any], sample_weight: Any, **options: Any
) -> Request:
    request = read_request(X, y, to_options(parameters, sample_weight) | options)
    return replace(request, spec=replace(request.spec, max_rounds=parameters["max_iter"]))


def _duality_gap(trace: Trace, point: Point) -> float:
    """At the residual, shrunk by the violation so as to be feasible for the dual."""
    problem, lam, coef = trace.problem, point.lam, point.coef
    penalty = problem.penalty
    if isinstance(penalty, GroupPenalty):
        l1, l2 = penalty.l1, penalty.l2
        norms = np.sqrt(np.bincount(penalty.group_of[point.variables], coef * coef, l1.size))
    else:
        table, norms = penalty.table[point.variables], np.abs(coef)
        l1, l2 = table[:, 0], table[:, 1]
    kink, ridge = lam * l1.dot(norms), lam * l2.dot(norms * norms)
    if lam * problem.spec.l1_ratio == 0:  # no threshold: bound each gradient by the violation
        slope = point.violation * STAND_IN * np.sqrt(2 * trace.null.loss)
        return slope * norms.sum() + (slope**2 * np.sum(0.5 / l2[l2 > 0]) / lam if lam else 0.0)
    shrink = 1 / (1 + point.violation)
    return max(
        (1 - shrink) ** 2 * (point.loss + ridge / 2) + kink - shrink * (point.alignment - ridge),
        0.0,
    )


def solve(request: Request, grid: Grid, tol: float, guess: Array | None = None) -> Fitted:
    with request.running():
        trace = Session(request).trace(
            grid if guess is None else replace(grid, guess=guess.ravel())
        )
    points = trace.points
    if request.spec.family.is_quadratic:
        gaps = np.array([_duality_gap(trace, point) for point in points])
        worst, allowed, name = gaps.max(), max(tol, 1e-13) * 2 * trace.null.loss, "Duality gap"
    else:
        gaps = np.array([point.violation for point in points])
        worst, allowed, name = gaps.max(), max(tol, 1e-10), "KKT violation"
    if not worst <= allowed:
        warn(
            "Objective did not converge. You might want to increase the number of iterations, "
            f"or tol, or alpha. {name}: {worst:.3e}, tolerance: {allowed:.3e}",
            ConvergenceWarning,
        )
    if not trace.separated and any(not each.violation <= request.spec.tol for each in trace.refits):
        warn("The refit did not converge.", ConvergenceWarning)
    if trace.separated:
        warn(
            "Columns without penalty separate the classes, so their fit stopped early.",
            ConvergenceWarning,
        )
    coef, intercept = to_dense(trace, trace.refits or points)
    rounds = [each.rounds for each in points]
    if (
        guess is not None
        and np.abs(coef[0].ravel() - guess.ravel()).max() <= tol * np.abs(guess).max()
    ):
        rounds[0] = 0
    return Fitted(np.array([each.lam for each in points]), coef, intercept, gaps, rounds)
