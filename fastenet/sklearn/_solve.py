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
from .._workflow.faults import Faults
from .._workflow.session import Session, opened
from ._parameters import to_options

_WEAK_SHARE = 0.01  # of the alpha at which the lasso would select nothing


class Fitted(NamedTuple):
    alphas: Array
    coef: Array  # (L, K, p)
    intercept: Array  # (L, K)
    gaps: Array
    n_iter: list[int]


def make_request(
    X: Any,
    y: Any,
    parameters: Mapping[str, Any],
    sample_weight: Any,
    resolution: Array | None = None,
    **options: Any,
) -> Request:
    """`resolution` is that of a frame's own dtypes, from before scikit-learn converted it."""
    request = read_request(X, y, to_options(parameters, sample_weight) | options)
    spec = replace(request.spec, max_rounds=parameters["max_iter"])
    if resolution is not None:
        spec = replace(spec, resolution=resolution)
    return replace(request, spec=spec)


def _duality_gaps(trace: Trace) -> Array:
    """At the residual, shrunk by the violation so as to be feasible for the dual."""
    problem, points, at = trace.problem, trace.points, trace.points.summary
    level = at["lam"] * problem.spec.l1_ratio
    kink, shrink = level * at["weighted_norm"], 1 / (1 + at["violation"])
    ridge = 2 * (at["penalty"] - kink)
    gaps = (1 - shrink) ** 2 * (at["loss"] + ridge / 2) + kink - shrink * (at["alignment"] - ridge)
    # Where there is no threshold, the violation bounds each gradient.
    for i in np.flatnonzero(level == 0).tolist():
        point, curvature = points[i], problem.penalty.ridge[problem.penalty.ridge > 0]
        slope = point.violation * GRADIENT_SCALE * np.sqrt(2 * trace.null.loss)
        gaps[i] = slope * np.abs(point.coef).sum()
        gaps[i] += slope**2 * np.sum(0.5 / curvature) / point.lam if point.lam else 0.0
    return np.maximum(gaps, 0.0)


def _gaps(trace: Trace) -> Array:
    """What `tol` bounds: the duality gap under squared error, and otherwise the KKT violation."""
    if trace.problem.spec.family.is_quadratic:
        return _duality_gaps(trace)
    return trace.points.summary["violation"].copy()


class EstimatorFaults(Faults):
    """Judges each fit by scikit-learn's meaning of `tol`, and warns in its category."""

    category = ConvergenceWarning

    def __init__(self, tol: float) -> None:
        super().__init__()
        self.tol, self.opening = tol, ""

    def note(self, trace: Trace) -> None:
        self.note_refits(trace)
        if trace.points.summary["violation"].max() <= min(self.tol, trace.problem.spec.tol):
            return
        if trace.problem.spec.family.is_quadratic:
            name, allowed = "Duality gap", max(self.tol, 1e-13) * 2 * trace.null.loss
        else:
            name, allowed = "KKT violation", max(self.tol, 1e-10)
        worst = _gaps(trace).max()
        if not worst <= allowed:
            self.note_points(trace, trace.points, is_refit=False)
            # scikit-learn's users filter this warning by its first words, so those are kept.
            self.opening = (
                "Objective did not converge. You might want to increase the number of iterations, "
                f"or tol, or alpha. {name}: {worst:.3e}, tolerance: {allowed:.3e}."
            )

    def sentences(self) -> list[str]:
        return ([self.opening] if self.opening else []) + super().sentences()


def solve(request: Request, grid: Grid, tol: float, guess: Array | None = None) -> Fitted:
    with opened(request, EstimatorFaults(tol)) as session:
        trace = session.trace(grid, None if guess is None else guess.ravel())
        session.note(trace)
    coef, intercept = to_dense(trace, trace.refits or trace.points)
    rounds = trace.points.summary["rounds"].tolist()
    if (
        guess is not None
        and np.abs(coef[0].ravel() - guess.ravel()).max() <= tol * np.abs(guess).max()
    ):
        rounds[0] = 0
    return Fitted(trace.points.lambdas, coef, intercept, _gaps(trace), rounds)


def weak_alpha(session: Session) -> float:
    """A strength that is weak in both terms, even for the columns of smaller scale.

    A threshold must grow with a column's deviation, and a ridge term with its square.
    """
    request, spec = session.request, session.request.spec
    lasso = replace(spec, l1_ratio=1.0, refit=False, standardize=True)
    trace = session.within(replace(request, spec=lasso)).trace(Grid())
    deviations = trace.problem.deviation[trace.problem.deviation > 0]
    scale = 1.0 if spec.standardize or not deviations.size else np.quantile(deviations, 0.1)
    threshold = trace.points[0].lam * scale
    return float(_WEAK_SHARE / (spec.l1_ratio / threshold + (1 - spec.l1_ratio) / scale**2))
