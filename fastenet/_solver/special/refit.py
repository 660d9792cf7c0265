"""Fits without penalty on chosen variables: the refit of an active set, and lambda 0."""

from functools import cached_property

import numpy as np

from ..._typing import Array
from .. import plan
from ..inner.newton import NewtonSteps
from ..inner.solver import WorkingSetSolver
from ..path_solver import PathSolver
from ..points import Point
from ..problem import SeparationError
from .minimum_norm import minimum_norm, pseudo_inverse

_ROUGH_TOL = 0.02  # enough to show separation
_TIGHT_TOL = 1e-8
_NEAR_ZERO = 1e-4  # of the first lambda


class Refitter:
    """Fits one set of variables after another, each warm-started from the last.

    The lambdas whose fit has no finite optimum are added to `separated`.
    """

    def __init__(self, path: PathSolver, separated: dict[float, str]) -> None:
        self.path, self.problem, self.separated = path, path.problem, separated
        self._last: Point | None = None
        self._variables, self._diverging = np.empty(0, np.int64), ""

    @cached_property
    def solver(self) -> WorkingSetSolver:
        return plan.make_solver(self.problem, self.problem.without_penalty())

    def refit(self, point: Point) -> Point:
        """Fit the variables that are active at the lambda that the path has just solved."""
        if point.lam == 0:
            return point
        return self._one_newton_step(point) or self._fit(point, point.variables[point.coef != 0])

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
        solver, work, newton = (
            self.path.solver,
            self.path.work,
            self.path.solver.descent.acceleration,
        )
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
        if problem.spec.categories:
            start, variables = self._without_references(start, variables)
        if self._last is None or not np.array_equal(self._variables, variables):
            self._last, self._variables = self._solve(start, variables), variables
        if self._diverging:
            self.separated[start.lam] = self._diverging
        return self._last._replace(lam=start.lam)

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
        indices = np.unique(problem.columns_of(variables))
        is_closed = plan.has_least_squares_form(problem, indices.size)
        is_too_wide = indices.size > min(problem.max_rank, plan.gram_limit(problem.design))
        was_deficient = self._last is not None and not self._last.unique
        if is_closed and (
            start.lam == 0 or is_too_wide or was_deficient or problem.n_responses > 1
        ):
            return minimum_norm(problem, indices, scale)
        point = self._descend(start, variables)
        if (
            not self._diverging
            and indices.size <= problem.max_rank
            and self._has_full_rank(indices)
        ):
            return point
        return minimum_norm(problem, indices, scale) if is_closed else point._replace(unique=False)

    def _descend(self, start: Point, variables: Array) -> Point:
        solver, work = self.solver, self.solver.work
        solver.keep(np.isin(work.variables[: work.size], variables))
        solver.admit(np.setdiff1d(variables, work.variables[: work.size]))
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
        count, descent = np.unique(work.columns[: work.size]).size, solver.descent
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
