"""Solve a problem on a grid of lambdas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from .._typing import Array
from .budget import spend_budget
from .knots import trace_knots
from .problem import Point, Problem, SeparationError
from .refit import Refitter, refit_from_factor
from .ridge import is_wide_ridge, wide_ridge
from .tracer import Tracer

_FEW_COLUMNS = 32  # which are solved sooner than a way down to their lambda is found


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
    lift: float = 1.0  # raises the whole automatic grid
    if_nothing_enters: float | None = None  # every lambda, where no column would ever enter
    guess: Array | None = None  # coefficients in the caller's units, to start from

    @classmethod
    def of(cls, lambdas: Array) -> "Grid":
        """A long grid is taken to go deep, and a short one not to."""
        return cls(lambdas, lambdas.size, 0.0 if lambdas.size >= 10 or not lambdas[-1] else 1.0)

    def resolve(self, first_lambda: float) -> Array:
        if self.lambdas is not None:
            return self.lambdas
        if not first_lambda and self.if_nothing_enters:
            return np.full(self.count, self.if_nothing_enters)
        return (first_lambda or 1.0) * self.lift * self.depth ** np.linspace(0, 1, self.count)


@dataclass
class Trace:
    """A problem's solutions in the solver's units."""

    problem: Problem
    null: Point  # the intercept alone
    points: list[Point] = field(default_factory=list)
    refits: list[Point] = field(default_factory=list)
    # The lambdas at which an unpenalized fit is not finite, and the columns at fault.
    separated: dict[float, str] = field(default_factory=dict)
    hit_max_active: bool = False
    # Beyond memory, `problem` holds only these of `width` columns.
    columns: Array | None = None
    width: int = 0


def solve_path(
    problem: Problem,
    grid: Grid,
    start: Point | None = None,
    is_last: Callable[[Point], bool] | None = None,
) -> Trace:
    """`start` is a solution at a larger lambda.

    `is_last` may end the path early. Its caller then counts the progress too.
    """
    is_given = grid.lambdas is not None and grid.lambdas[-1] > 0
    is_slight = problem.p <= min(_FEW_COLUMNS, problem.n) and problem.spec.family.is_quadratic
    tracer = Tracer(
        problem, grid.depth, walks=not (is_given and is_slight and problem.spec.groups is None)
    )
    if grid.guess is not None:
        start = _from_guess(tracer, grid.guess, grid.resolve(tracer.first_lambda)[0])
    if start is not None:
        tracer.resume(start)
    spec, trace = problem.spec, Trace(problem, tracer.fit.null)
    refitter = Refitter(problem, trace.separated)
    for point in _points(tracer, grid, refitter):
        if spec.max_active is not None and problem.count_active(point) > spec.max_active:
            trace.hit_max_active = True
            break
        if tracer.separates:
            point = point._replace(unique=False)
            trace.separated[point.lam] = tracer.separates
        trace.points.append(point)
        if spec.refit:
            refit = point if point.lam == 0 else refit_from_factor(tracer.fit, point)
            trace.refits.append(refit or refitter.solve(point, point.variables[point.coef != 0]))
        problem.design.runtime.advance(is_last is None)
        if (is_last is not None and is_last(point)) or (
            spec.enough_units and problem.has_enough(point)
        ):
            break
    return trace


def _from_guess(tracer: Tracer, guess: Array, lam: float) -> Point:
    problem, spec = tracer.problem, tracer.spec
    coef = np.clip(guess.reshape(-1, problem.p), spec.lower, spec.upper) * problem.usable
    point = tracer.fit.null._replace(lam=lam or tracer.lam, variables=np.arange(guess.size))
    return point._replace(coef=(coef * problem.scale).ravel())


def _points(tracer: Tracer, grid: Grid, refitter: Refitter) -> Iterator[Point]:
    problem = tracer.problem
    if grid.knots:
        yield from trace_knots(tracer)
        return
    if grid.budget is not None:
        yield spend_budget(tracer, grid.budget, lambda: _solve_at_zero(tracer, refitter))
        return
    lambdas = grid.resolve(tracer.first_lambda)
    positive = lambdas[lambdas > 0]
    if problem.spec.l1_ratio == 0:
        size = 40.0 * lambdas.size * problem.p * problem.n_responses
        problem.design.runtime.require(size, "A ridge path, having no zeros,", "use fewer lambdas")
    is_closed = is_wide_ridge(problem) and positive.size
    points = wide_ridge(problem, positive, tracer.fit.stand_in) if is_closed else []
    # The closed form fails on columns of very different weight, which its certificate shows.
    is_certified = points and all(point.violation <= problem.spec.tol for point in points)
    yield from points if is_certified else tracer.solve_each(positive)
    for _ in range(lambdas.size - positive.size):
        yield _solve_at_zero(tracer, refitter)


def _solve_at_zero(tracer: Tracer, refitter: Refitter) -> Point:
    problem = tracer.problem
    if refitter.has_closed_form:
        start = tracer.fit.point(0.0, 0.0)
    else:  # near the limit of the path, which is the answer where there are many
        near = min(tracer.lam, 1e-4 * tracer.first_lambda) or 1.0
        start = tracer.solve(near, near)._replace(lam=0.0)
    point = refitter.solve(start, np.arange(problem.p * problem.n_responses))
    if 0.0 in refitter.separated:
        raise SeparationError(
            "There is no finite optimum at lambda 0: columns separate the outcomes, so their "
            f"coefficients grow without bound ({refitter.separated.pop(0.0)}). "
            "Use a positive lambda."
        )
    return point
