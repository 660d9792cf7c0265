"""The bridge to the solver: dense coefficients, duality gaps and scikit-learn's warning."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._inputs.request import Request, read_request
from .._solver.inner.solver import GRADIENT_SCALE
from .._solver.path import Grid, Trace
from .._solver.solution import to_dense
from .._typing import Array
from .._workflow.session import opened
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
    spec = replace(request.spec, max_rounds=parameters["max_iter"])
    if (
        parameters.get("_resolution") is not None
    ):  # a frame's own dtypes, from before its conversion
        spec = replace(spec, resolution=parameters["_resolution"])
    return replace(request, spec=spec)


def _duality_gaps(trace: Trace) -> Array:
    """At the residual, shrunk by the violation so as to be feasible for the dual."""
    problem, points, at = trace.problem, trace.points, trace.points.summary
    level = at["lam"] * problem.spec.l1_ratio
    kink, shrink = level * at["weighted_norm"], 1 / (1 + at["violation"])
    ridge = 2 * (at["penalty"] - kink)
    gaps = (1 - shrink) ** 2 * (at["loss"] + ridge / 2) + kink - shrink * (at["alignment"] - ridge)
    for i in np.flatnonzero(
        level == 0
    ).tolist():  # no threshold: bound each gradient by the violation
        point, curvature = points[i], problem.penalty.ridge[problem.penalty.ridge > 0]
        slope = point.violation * GRADIENT_SCALE * np.sqrt(2 * trace.null.loss)
        gaps[i] = slope * np.abs(point.coef).sum()
        gaps[i] += slope**2 * np.sum(0.5 / curvature) / point.lam if point.lam else 0.0
    return np.maximum(gaps, 0.0)


def solve(request: Request, grid: Grid, tol: float, guess: Array | None = None) -> Fitted:
    """Under squared error `tol` bounds the duality gap, and otherwise the KKT violation."""
    with opened(request, ConvergenceWarning) as session:
        trace = session.trace(grid, None if guess is None else guess.ravel())
        if request.spec.family.is_quadratic:
            gaps, allowed, name = (
                _duality_gaps(trace),
                max(tol, 1e-13) * 2 * trace.null.loss,
                "Duality gap",
            )
        else:
            gaps, allowed, name = (
                trace.points.summary["violation"].copy(),
                max(tol, 1e-10),
                "KKT violation",
            )
        if gaps.max() <= allowed:
            session.faults.note(trace, has_converged=True)
        else:
            session.faults.note(trace)
            # scikit-learn's users filter this warning by its first words, so those are kept.
            session.faults.opening = (
                "Objective did not converge. You might want to increase the number of iterations, "
                f"or tol, or alpha. {name}: {gaps.max():.3e}, tolerance: {allowed:.3e}."
            )
    coef, intercept = to_dense(trace, trace.refits or trace.points)
    rounds = trace.points.summary["rounds"].tolist()
    if (
        guess is not None
        and np.abs(coef[0].ravel() - guess.ravel()).max() <= tol * np.abs(guess).max()
    ):
        rounds[0] = 0
    return Fitted(trace.points.lambdas, coef, intercept, gaps, rounds)
