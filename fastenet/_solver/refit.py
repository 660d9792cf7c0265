"""Unpenalized fits on chosen variables: the refit of an active set, and lambda 0."""

from functools import cached_property

import numpy as np

from .._typing import Array
from .gram_model import GramModel, gram_limit
from .least_squares import minimum_norm, pseudo_inverse
from .problem import Point, Problem
from .restricted import Restricted
from .tracer import fit_type

_ROUGH = 0.02


def refit_from_factor(fit: Restricted, point: Point) -> Point | None:
    """The Gaussian lasso's refit in one solve, from the factor that its Newton finish has left."""
    problem, model, work = fit.problem, fit.model, fit.work
    is_lasso = (
        problem.spec.family.is_quadratic
        and problem.spec.l1_ratio == 1
        and fit.penalty.is_elementwise
    )
    if not (is_lasso and isinstance(model, GramModel)) or fit.penalty.is_bounded:
        return None
    step = model.solve_on(work.coef, work.gradient)
    if step is None:
        return None
    size, step = point.coef.size, step[: point.coef.size]
    slope = work.gradient[:size] - model.gram[:size, :size] @ step
    violation = np.abs(slope[point.coef != 0]).max(initial=0.0) / fit.stand_in
    loss = point.loss - 0.5 * step.dot(work.gradient[:size] + slope)
    return point._replace(coef=point.coef + step, loss=loss, violation=violation)


class Refitter:
    """Fits one set of variables after another, each warm-started from the last.

    The lambdas whose fit has no finite optimum are added to `separated`.
    """

    def __init__(self, problem: Problem, separated: dict[float, str]) -> None:
        self.problem, self.separated = problem, separated
        self.has_closed_form = problem.spec.family.is_quadratic and not problem.penalty.is_bounded
        self._last: Point | None = None
        self._diverged = ""

    @cached_property
    def fit(self) -> Restricted:
        return fit_type(self.problem)(
            self.problem, self.problem.elementwise(np.zeros(self.problem.p))
        )

    def solve(self, start: Point, variables: Array) -> Point:
        """Fit `variables`, which include all that are nonzero in `start`."""
        variables = np.sort(variables[self.fit.penalty.eligible[variables]])
        if self.problem.spec.categories:
            start, variables = self._without_references(start, variables)
        if self._last is None or not np.array_equal(np.sort(self._last.variables), variables):
            self._last = self._solve(start, variables)
        if self._diverged:
            self.separated[start.lam] = self._diverged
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
        problem, fit = self.problem, self.fit
        indices = np.unique(problem.columns_of(variables))
        limit = min(problem.max_rank, gram_limit(problem.design.runtime.memory_budget))
        is_closed = self.has_closed_form and 0 < min(indices.size, problem.n) <= 4000
        is_deficient = indices.size > limit or not (self._last is None or self._last.unique)
        if is_closed and (start.lam == 0 or is_deficient or problem.n_responses > 1):
            return minimum_norm(problem, indices, fit.stand_in)
        self._restrict(start, variables)
        # Once one set separates the next ones mostly do, which a rough solve is enough to show.
        for tol in [_ROUGH] * bool(self._diverged) + [min(problem.spec.tol, 1e-8)]:
            point = fit.point(start.lam, fit.solve(0.0, tol))
            self._diverged = fit.diverges(tol)
            if self._diverged:
                break
        if self._diverged or indices.size > problem.max_rank:
            return point._replace(unique=False)
        if self._is_independent(indices):
            return point
        if is_closed:
            return minimum_norm(problem, indices, fit.stand_in)
        return point._replace(unique=False)

    def _restrict(self, start: Point, variables: Array) -> None:
        fit, work = self.fit, self.fit.work
        fit.keep(np.isin(work.variables, variables))
        fit.admit(np.setdiff1d(variables, work.variables))
        coef = np.zeros(self.problem.p * self.problem.n_responses)
        coef[start.variables] = start.coef
        fit.move_to(coef[work.variables], start.intercept)
        if self._diverged:
            fit.renew_hessian()

    def _is_independent(self, indices: Array) -> bool:
        problem, model = self.problem, self.fit.model
        if not indices.size:
            return True
        if isinstance(model, GramModel) and self.fit.work.coef.all():
            is_definite = model.solve_on(self.fit.work.coef, self.fit.work.gradient) is not None
            if is_definite:
                return True
        if indices.size > 4000:  # too large to factor; the count of rows was the only test
            return True
        gram = problem.design.gram(indices, problem.scaling, problem.weights, problem.y[:1])
        return pseudo_inverse(gram[: indices.size, : indices.size])[1] == indices.size
