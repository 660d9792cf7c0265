"""Fits without penalty on chosen variables: the refit of an active set, and lambda 0."""

from functools import cached_property

import numpy as np

from ..._typing import Array
from .. import plan
from ..inner.newton import NewtonSteps
from ..inner.solver import WorkingSetSolver
from ..path_solver import PathSolver
from ..points import Point, Points
from ..problem import Problem, SeparationError
from .minimum_norm import RowGram, minimum_norm, pseudo_inverse

_ROUGH_TOL = 0.02  # enough to show separation
_TIGHT_TOL = 1e-8
_SEPARATED = 1e-5  # of the null deviance: what a fit leaves that has separated all outcomes
_MOST_SCALING = 20.0
_UPDATE_COST = 300  # of a fit that updates the last, for each entry of its Gram matrix
_FIXED_COST = 4e7  # of any fit, in Python
_START_COST = 12  # of the second half's first fit, times the cube of its size
_WORTH_TWO_HALVES = 1e8  # multiplications
_NEAR_ZERO = 1e-4  # of the first lambda


class Refitter:
    """Fits one set of variables after another, each warm-started from the last.

    The lambdas whose fit has no finite optimum are added to `separated`.
    """

    def __init__(self, path: PathSolver, problem: Problem, separated: dict[float, str]) -> None:
        self.path, self.problem, self.separated = path, problem, separated
        self._last: Point | None = None
        self._variables, self._diverging = np.empty(0, np.int64), ""

    @cached_property
    def solver(self) -> WorkingSetSolver:
        return plan.make_solver(self.problem, self.problem.without_penalty())

    @cached_property
    def _row_gram(self) -> RowGram:
        return RowGram(self.problem)

    def refit(self, point: Point) -> Point:
        """Fit the variables that are active at the lambda that the path has just solved."""
        return (point.lam > 0 and self._one_newton_step(point)) or self.fit_active(point)

    def fit_active(self, point: Point) -> Point:
        return self._fit(point, point.variables[point.coef != 0]) if point.lam > 0 else point

    def solve_at_zero(self) -> Point:
        path, problem = self.path, self.problem
        if plan.has_least_squares_form(problem, problem.p):
            start = path.solver.point(0.0, 0.0)
        else:  # near the limit of the path, which is the answer where there are many
            start = path.solve_one(min(path.lam, _NEAR_ZERO * path.first_lambda) or 1.0)._replace(
                lam=0.0
            )
        point = self._fit(start, np.arange(problem.p * problem.n_responses))
        if 0.0 in self.separated:
            raise SeparationError(
                "There is no finite optimum at lambda 0: columns separate the outcomes, so their "
                f"coefficients grow without bound ({self.separated.pop(0.0)}). "
                "Use a positive lambda."
            )
        return point

    def _one_newton_step(self, point: Point) -> Point | None:
        """A piecewise linear path has the refit's factor already, and one step is exact."""
        solver, work = self.path.solver, self.path.work
        newton = self.path.solver.descent.acceleration
        if not (self.problem.spec.has_linear_path and isinstance(newton, NewtonSteps)):
            return None
        size = work.size
        is_active, gradient = work.coef[:size] != 0, work.gradient[:size]
        is_current = np.array_equal(work.coef[:size][is_active], point.coef)
        step = (
            newton.solve_on(is_active, gradient)
            if is_current and not solver.penalty.is_bounded
            else None
        )
        if step is None:
            return None
        left = gradient - newton.gram.values[:size, :size] @ step
        violation = np.abs(left[is_active]).max(initial=0.0) / solver.penalty.gradient_scale
        loss, coef = point.loss - 0.5 * step.dot(gradient + left), point.coef + step[is_active]
        return point._replace(coef=coef, loss=loss, violation=violation)

    def _fit(self, start: Point, variables: Array) -> Point:
        """Fit `variables`, which include all that are nonzero in `start`."""
        problem = self.problem
        variables = np.sort(variables[problem.usable[problem.columns_of(variables)]])
        if problem.spec.original is not None:
            start, variables = self._without_copies(start, variables)
        if problem.spec.categories:
            start, variables = self._without_references(start, variables)
        if self._last is None or not np.array_equal(self._variables, variables):
            self._last, self._variables = self._solve(start, variables), variables
        if self._diverging:
            self.separated[start.lam] = self._diverging
        return self._last._replace(lam=start.lam)

    def _without_copies(self, start: Point, variables: Array) -> tuple[Point, Array]:
        """Move the coefficients of a column's copies to the first that is usable."""
        problem, usable = self.problem, np.flatnonzero(self.problem.usable)
        first = np.full(problem.width, problem.p)
        np.minimum.at(first, problem.originals_of(usable), usable)

        def merged(variables: Array) -> Array:
            return variables - variables % problem.p + first[problem.originals_of(variables)]

        scale, own = problem.by_variable(problem.scale), start.variables[start.coef != 0]
        kept, coef = np.unique(merged(variables)), start.coef[start.coef != 0] / scale[own]
        coef = np.bincount(kept.searchsorted(merged(own)), coef, kept.size) * scale[kept]
        return start._replace(variables=kept, coef=coef), kept

    def _without_references(self, start: Point, variables: Array) -> tuple[Point, Array]:
        """Where all levels of a column are fitted, measure them from the first, and drop that."""
        problem, shape = self.problem, (self.problem.n_responses, self.problem.p)
        is_fitted, coef = np.zeros(shape, bool), np.zeros(shape)
        is_fitted.flat[variables], coef.flat[start.variables] = True, start.coef
        for k in range(problem.n_responses):
            for indicators in problem.sets_needing_a_reference(is_fitted[k]):
                scale = problem.scale[indicators]
                coef[k, indicators] -= coef[k, indicators[0]] * scale / scale[0]
                is_fitted[k, indicators[0]] = False
        variables = np.flatnonzero(is_fitted)
        return start._replace(variables=variables, coef=coef.flat[variables]), variables

    def _solve(self, start: Point, variables: Array) -> Point:
        """Descend from the last fit. Least squares with many solutions takes that of least norm."""
        problem, scale = self.problem, self.path.solver.penalty.gradient_scale
        indices = variables if problem.n_responses == 1 else np.unique(variables % problem.p)
        row_gram = self._row_gram if start.lam else None
        is_closed = plan.has_least_squares_form(problem, indices.size)
        is_too_wide = indices.size > min(problem.max_rank, plan.gram_limit(problem.design))
        was_deficient = self._last is not None and not self._last.unique
        if is_closed and (
            start.lam == 0 or is_too_wide or was_deficient or problem.n_responses > 1
        ):
            return minimum_norm(problem, indices, scale, row_gram)
        if self._diverging and (point := self._scale_up(start, variables)):
            return point
        point = self._descend(start, variables)
        if (
            not self._diverging
            and indices.size <= problem.max_rank
            and self._has_full_rank(indices)
        ):
            return point
        return (
            minimum_norm(problem, indices, scale, row_gram)
            if is_closed
            else point._replace(unique=False)
        )

    def _scale_up(self, start: Point, variables: Array) -> Point | None:
        """If `start` itself separates all outcomes, a multiple of it is as good a fit as any."""
        problem, scale = self.problem, self.path.solver.penalty.gradient_scale
        if problem.penalty.is_bounded:
            return None
        predictor, loss, factor = problem.eta(start) - problem.offset, np.inf, 1.0
        room = self.path.solver.null_value - problem.saturated
        while factor < _MOST_SCALING and loss - problem.saturated > _SEPARATED * room:
            factor *= 1.5
            before, (loss, residual, _) = loss, problem.loss.at(problem.offset + factor * predictor)
            if not loss < before:
                return None
        is_missed = np.abs(residual) > 0.1 * self.path.solver.null_size * problem.weights
        if loss - problem.saturated > _SEPARATED * room or is_missed.any():  # however light the row
            return None
        gradient, (responses, indices) = np.empty(variables.size), np.divmod(variables, problem.p)
        problem.columns.fetch(indices)
        problem.columns.correlate(indices, responses, residual, gradient)
        self._diverging = problem.name_columns(start.variables[np.argsort(-np.abs(start.coef))])
        return start._replace(
            coef=factor * start.coef,
            intercept=factor * start.intercept,
            loss=loss,
            violation=np.abs(gradient).max() / scale,
            unique=False,
            sweeps=0,
            newton_steps=0,
        )

    def _descend(self, start: Point, variables: Array) -> Point:
        solver, work = self.solver, self.solver.work
        is_wanted = np.zeros(work.coef.size, bool)
        is_wanted[variables] = True
        solver.keep(is_wanted[work.variables[: work.size]])
        is_wanted[work.variables[: work.size]] = False
        solver.admit(variables[is_wanted[variables]])
        coef = np.zeros(work.coef.size)
        coef[start.variables] = start.coef
        solver.move_to(coef[work.variables[: work.size]], start.intercept)
        work.set_candidates(np.arange(work.count))
        tolerances = [min(self.problem.spec.tol, _TIGHT_TOL)]
        if self._diverging:  # once one set separates, the next ones mostly do
            solver.renew_hessian()
            tolerances.insert(0, _ROUGH_TOL)
        sweeps, steps = solver.descent.sweeps, solver.descent.acceleration.newton_steps
        for tol in tolerances:
            point = solver.point(start.lam, solver.solve(0.0, tol))
            self._diverging = solver.diverging_columns(tol)
            if self._diverging:
                break
        count, descent = len(set(work.columns[: work.size].tolist())), solver.descent
        effort = descent.sweeps - sweeps, descent.acceleration.newton_steps - steps
        return point._replace(
            strong_set=count, working_set=count, sweeps=effort[0], newton_steps=effort[1]
        )

    def _has_full_rank(self, indices: Array) -> bool:
        problem, work, newton = self.problem, self.solver.work, self.solver.descent.acceleration
        everything = np.ones(work.size, bool)
        if (
            isinstance(newton, NewtonSteps)
            and newton.solve_on(everything, work.gradient[: work.size]) is not None
        ):
            return True
        if (
            not 0 < indices.size <= plan.LARGEST_FACTORIZATION
        ):  # the count of rows was the only test
            return True
        gram = problem.design.gram(indices, problem.scaling, problem.weights, problem.y[:1])
        return pseudo_inverse(gram[: indices.size, : indices.size])[1] == indices.size


def refit_all(path: PathSolver, points: Points, separated: dict[float, str]) -> Points:
    """A long series is cut into two halves of about equal cost, which threads can share."""
    problem, sizes = path.problem, np.diff(points.starts).astype(float)
    # A fit of least norm needs a new factorization, where others update the last one.
    is_wide = (sizes > problem.max_rank) & problem.has_fixed_hessian
    cost = np.cumsum(
        np.minimum(sizes, problem.n) ** 2 * np.where(is_wide, 3 * problem.n, _UPDATE_COST)
        + _FIXED_COST
    )
    cut = 0
    if cost[-1] > sizes.size * _FIXED_COST + _WORTH_TWO_HALVES:
        fresh_start = min(_START_COST * min(sizes[-1], problem.n) ** 3, cost[-1] / 3)
        cut = int(cost.searchsorted((cost[-1] + fresh_start) / 2))

    def refit_half(indices: range) -> list[Point]:
        refitter, refits = Refitter(path, problem.for_another_thread(), separated), []
        for i in indices:
            problem.design.runtime.advance(0)
            refits.append(refitter.fit_active(points[i]))
        return refits

    halves = [each for each in (range(cut), range(cut, len(points))) if each]
    return Points.of(
        [each for refits in problem.design.runtime.map(refit_half, halves, 1.0) for each in refits]
    )
