"""What went wrong in the fits of one call, gathered into one warning that gives the cause."""

from typing import NamedTuple

import numpy as np

from .._runtime.warnings import warn
from .._solver.path import Trace
from .._solver.points import Point
from .._solver.problem import Problem

_GRADIENT_ROUNDING = 1e-13  # of the size of the terms that make up the residual


class _Miss(NamedTuple):
    violation: float
    sentence: str


class Faults:
    def __init__(self) -> None:
        self.misses: list[_Miss] = []
        self.separated: dict[float, str] = {}
        self.opening = ""  # a caller's own sentence, which also calls for the warning

    def note(self, trace: Trace, has_converged: bool = False) -> None:
        """`has_converged` says that the penalized fits meet the caller's own criterion."""
        problem = trace.problem
        self.separated.update(trace.separated)
        for points, is_refit in (
            (None if has_converged else trace.points, False),
            (trace.refits, True),
        ):
            if points is None or points.summary["violation"].max() <= problem.spec.tol:
                continue
            violations = np.nan_to_num(points.summary["violation"], nan=np.inf)
            if is_refit:  # those that are not finite have their own sentence
                violations[np.isin(points.lambdas, list(trace.separated))] = 0.0
            if violations.max() > problem.spec.tol:
                worst = points[int(violations.argmax())]
                sentence = (
                    f"kkt_violation{' of the refit' * is_refit} reached {worst.violation:.1e} at "
                    f"lambda {worst.lam:.4g}, above tol={problem.spec.tol:g}. "
                    f"{_cause(trace, worst, is_refit)}"
                )
                self.misses.append(_Miss(worst.violation, sentence))

    def warn(self, category: type[Warning]) -> None:
        sentences = [self.opening] if self.opening else []
        sentences += [max(self.misses).sentence] if self.misses else []
        if self.separated:
            lam = max(self.separated)
            sentences.append(
                f"At lambda {lam:.4g}, columns without penalty (refitted, or with penalty_factor "
                f"0) separate some outcomes, so they have no finite optimum: "
                f"{self.separated[lam]}. "
                "Such fits stop early, and have unique=False."
            )
        if sentences:
            warn(" ".join(sentences), category)


def _cause(trace: Trace, point: Point, is_refit: bool) -> str:
    problem = trace.problem
    if problem.spec.max_rounds is not None and point.rounds >= problem.spec.max_rounds:
        return "The limit on iterations ended the fit. Raise max_iter."
    if point.violation <= _rounding_floor(problem, trace.null, point, is_refit):
        return "The smallest threshold, times tol, is below the rounding error of a gradient."
    if point.lam in trace.separated:
        return "The fit has no finite optimum to converge to."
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
