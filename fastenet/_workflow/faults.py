"""What went wrong in the fits of one call, gathered into one warning that gives the cause."""

from typing import NamedTuple

import numpy as np

from .._runtime.warnings import ConvergenceWarning, warn
from .._solver.path import Trace
from .._solver.points import Point, Points
from .._solver.problem import Problem

_GRADIENT_ROUNDING = 1e-13  # of the size of the terms that make up the residual


class _Miss(NamedTuple):
    violation: float
    sentence: str


class Faults:
    category: type[Warning] = ConvergenceWarning

    def __init__(self) -> None:
        self.misses: list[_Miss] = []
        self.separated: dict[float, str] = {}

    def note(self, trace: Trace) -> None:
        self.note_points(trace, trace.points, is_refit=False)
        self.note_refits(trace)

    def note_refits(self, trace: Trace) -> None:
        self.separated.update(trace.separated)
        if trace.refits:
            self.note_points(trace, trace.refits, is_refit=True)

    def note_points(self, trace: Trace, points: Points, is_refit: bool) -> None:
        tol = trace.problem.spec.tol
        if points.summary["violation"].max() <= tol:
            return
        violations = np.nan_to_num(points.summary["violation"], nan=np.inf)
        if is_refit:  # those that are not finite have their own sentence
            violations[np.isin(points.lambdas, list(trace.separated))] = 0.0
        if violations.max() > tol:
            worst = points[int(violations.argmax())]
            sentence = (
                f"kkt_violation{' of the refit' * is_refit} reached {worst.violation:.1e} at "
                f"lambda {worst.lam:.4g}, above tol={tol:g}. {_cause(trace, worst, is_refit)}"
            )
            self.misses.append(_Miss(worst.violation, sentence))

    def sentences(self) -> list[str]:
        sentences = [max(self.misses).sentence] if self.misses else []
        if self.separated:
            lam = max(self.separated)
            sentences.append(
                f"At lambda {lam:.4g}, columns without penalty (refitted, or with penalty_factor "
                f"0) separate some outcomes, so they have no finite optimum: "
                f"{self.separated[lam]}. "
                "Such fits stop early, and have unique=False."
            )
        return sentences

    def warn(self) -> None:
        if sentences := self.sentences():
            warn(" ".join(sentences), self.category)


def _cause(trace: Trace, point: Point, is_refit: bool) -> str:
    problem = trace.problem
    if problem.spec.max_rounds is not None and point.rounds >= problem.spec.max_rounds:
        return "The limit on iterations ended the fit. Raise max_iter."
    if point.violation <= _rounding_floor(problem, trace.null, point, is_refit):
        return "The smallest threshold, times tol, is below the rounding error of a gradient."
    if point.lam in trace.separated:
        return "The fit has no finite optimum to converge to."
    if problem.spec.may_run_away:
        return (
            "This penalty lets large coefficients grow freely, so there is no finite optimum once "
            "the active columns separate the outcomes. Use larger lambdas, or an l1_ratio below 1."
        )
    if problem.spec.solver == "cd":
        return "Sweeps alone stopped gaining, as on all but collinear columns. Use solver='auto'."
    return (
        "The solver stopped gaining well above rounding error, as it can when columns are all but "
        "collinear, or all but separate the outcomes. A larger lambda or a ridge term helps."
    )


def _rounding_floor(problem: Problem, null: Point, point: Point, is_refit: bool) -> float:
    """The violation that rounding error alone could show."""
    scale, weight = problem.residual_size(problem.evaluate(null).residual), problem.penalty.weight
    curvature = problem.evaluate(point).curvature.sum()
    size = scale + curvature * (np.abs(point.coef).sum() + np.abs(point.intercept).sum())
    level = 0.0 if is_refit else point.lam * problem.spec.l1_ratio
    thresholds = [problem.penalty.gradient_scale, *(level * weight[weight > 0] if level else ())]
    return _GRADIENT_ROUNDING * size / max(min(thresholds), 1e-300)
