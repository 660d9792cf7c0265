"""Solve one problem on a grid of lambdas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from .._typing import Array
from . import plan
from .forecast.window import Window
from .path_solver import PathSolver
from .points import Point, Points
from .problem import Problem
from .recorder import Recorder
from .special.budget import spend_budget
from .special.knots import trace_knots
from .special.quasi_newton import ridge_by_quasi_newton
from .special.refit import Refitter, refit_all
from .special.ridge import wide_ridge

_RIDGE_BYTES = 40  # a coefficient, in the solver's units and the caller's


@dataclass(frozen=True)
class Grid:
    """The given `lambdas`, or `count` of them down to `depth` times the first.

    Or else the one lambda that spends a `budget`, or all `knots`.
    """

    lambdas: Array | None = None
    count: int = 1
    depth: float = 1.0
    budget: float | None = None
    knots: bool = False

    @staticmethod
    def of(lambdas: Array) -> "Grid":
        return Grid(lambdas, lambdas.size, plan.assumed_depth(lambdas.size, lambdas[-1]))

    def resolve(self, first_lambda: float) -> Array:
        if self.lambdas is not None:
            return self.lambdas
        return (first_lambda or 1.0) * self.depth ** (
            np.arange(self.count) / max(self.count - 1, 1)
        )


@dataclass
class Trace:
    """A problem's solutions in the solver's units."""

    problem: Problem
    null: Point  # the intercept alone
    baseline: Point  # with the unpenalized columns too
    points: Points
    route: str
    refits: Points | None = None
    # The lambdas at which an unpenalized fit is not finite, and the columns at fault.
    separated: dict[float, str] = field(default_factory=dict)
    hit_max_active: bool = False


def solve_path(
    problem: Problem,
    grid: Grid,
    start: Point | Array | None = None,
    is_last: Callable[[Point], bool] | None = None,
    path: PathSolver | None = None,
) -> Trace:
    """`start` is a solution at a larger lambda, or first coefficients in the caller's units.

    `is_last` may end the path early. Its caller then counts the progress too. A given `path`
    goes on from where it is.
    """
    spec, path = problem.spec, path or PathSolver(problem, plan.choose_route(problem, grid.depth))
    lambdas, null = grid.resolve(path.first_lambda), path.solver.null
    if isinstance(start, Point):
        path.resume(start)
    elif start is not None:
        path.resume(problem.point_at(start, null._replace(lam=lambdas[0] or path.lam)))
    if spec.l1_ratio == 0:
        size = _RIDGE_BYTES * lambdas.size * problem.p * problem.n_responses
        problem.design.runtime.require(size, "A ridge path, having no zeros,", "use fewer lambdas")
    trace = Trace(problem, null, path.baseline, Points.of([]), "")
    # A linear path is refitted as it goes, from its own factor.
    ends_in_python = is_last or spec.noise_share or grid.knots or grid.budget is not None
    is_plain = not (ends_in_python or (spec.refit and spec.has_linear_path))
    has_own_method = plan.is_wide_ridge(problem) or plan.suits_quasi_newton(problem, lambdas)
    if is_plain and lambdas[-1] > 0 and not has_own_method:
        _solve_all(path, np.ascontiguousarray(lambdas), trace)
        if spec.refit and trace.points:
            trace.refits = refit_all(path, trace.points, trace.separated)
    else:
        _solve_one_by_one(path, grid, lambdas, trace, is_last)
    trace.route = trace.route or plan.describe(path.solver)
    if path.separating:
        trace.points.summary["unique"] = False
        trace.separated |= dict.fromkeys(trace.points.lambdas.tolist(), path.separating)
    return trace


def _solve_all(path: PathSolver, lambdas: Array, trace: Trace) -> None:
    """The compiled loop, up to any limit on the model's size."""
    recorder, goes_on = Recorder(path.problem, lambdas.size), True
    while plan.may_forecast(path.problem) and goes_on and recorder.count < lambdas.size:
        goes_on = path.run(lambdas, min(recorder.count + 2, lambdas.size), recorder, True)
        if goes_on and plan.wants_forecast(
            path.solver, recorder.points()[-1], lambdas[recorder.count :]
        ):
            goes_on = _follow_forecast(path, lambdas, recorder)
            trace.route = f"{plan.describe(path.solver)}; started by sweeps at 16 lambdas at once"
            break
    if goes_on:
        path.run(lambdas, lambdas.size, recorder, True)
    path.solver.heartbeat.beat()
    trace.points, trace.hit_max_active = recorder.points(), path.hit_max_active


def _follow_forecast(path: PathSolver, lambdas: Array, recorder: Recorder) -> bool:
    """Certify each guess as it comes. False means that the path has ended."""
    points = recorder.points()
    window = Window(path.problem, [points[-2], points[-1]], lambdas[recorder.count :])
    with path.problem.design.runtime.ahead(window.points()) as rounds:
        return all(
            path.solve_from(guess, lambdas, recorder) for guesses in rounds for guess in guesses
        )


def _solve_one_by_one(
    path: PathSolver,
    grid: Grid,
    lambdas: Array,
    trace: Trace,
    is_last: Callable[[Point], bool] | None,
) -> None:
    """Loop in Python, for refits, knots, budgets, lambda 0 and stopping rules."""
    problem, spec = path.problem, path.problem.spec
    refitter, points, refits = Refitter(path, problem, trace.separated), [], []
    for point in _points(path, grid, lambdas, refitter, trace):
        if spec.max_active is not None and problem.count_active(point) > spec.max_active:
            trace.hit_max_active = True
            break
        points.append(point)
        if spec.refit:
            refits.append(refitter.refit(point))
        problem.design.runtime.advance(is_last is None)
        if (is_last is not None and is_last(point)) or problem.has_enough(point):
            break
    trace.points, trace.refits = Points.of(points), Points.of(refits) if refits else None
    trace.hit_max_active |= path.hit_max_active


def _points(
    path: PathSolver, grid: Grid, lambdas: Array, refitter: Refitter, trace: Trace
) -> Iterator[Point]:
    if grid.knots:
        trace.route = "the lasso's breakpoints, each solved exactly from a Cholesky factor"
        yield from trace_knots(path)
        return
    if grid.budget is not None:
        yield spend_budget(path, grid.budget, refitter.solve_at_zero)
        return
    positive = lambdas[lambdas > 0]
    solved = _ridge_points(path, positive, trace) if positive.size else []
    yield from solved
    rest = positive[len(solved) :]
    recorder = Recorder(path.problem, rest.size)
    for k in range(rest.size):
        path.run(rest, k + 1, recorder, False)
        if path.hit_max_active:
            return
        yield recorder.points()[k]
    if not positive.size and plan.has_least_squares_form(path.problem, path.problem.p):
        trace.route = "least squares, from one pivoted Cholesky factorization"
    for _ in range(lambdas.size - positive.size):
        yield refitter.solve_at_zero()


def _ridge_points(path: PathSolver, lambdas: Array, trace: Trace) -> list[Point]:
    """Those of the first lambdas that a method for ridge alone has solved."""
    points: list[Point] = []
    if plan.is_wide_ridge(path.problem):
        points = wide_ridge(path, lambdas) or []
        route = "ridge on the principal components, from one eigendecomposition"
    elif plan.suits_quasi_newton(path.problem, lambdas):
        points, route = list(ridge_by_quasi_newton(path, lambdas)), "ridge by L-BFGS"
    if len(points) == lambdas.size:
        trace.route = route
    return points
