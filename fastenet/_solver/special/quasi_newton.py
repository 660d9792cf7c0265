"""Ridge by L-BFGS, for other losses than squared error. A step is two passes over X."""

from collections.abc import Iterator

import numpy as np
import scipy

from ..._typing import Array
from .. import plan
from ..inner.intercept import InterceptSystem
from ..path_solver import PathSolver
from ..points import Point
from .minimum_norm import FetchedSubspace

_MEMORY = 20  # past steps
_INTERCEPT_STEPS = 2


class _Objective:
    """The penalized loss. A row of `terms` has one response's coefficients, then its intercept."""

    def __init__(self, path: PathSolver) -> None:
        self.problem = problem = path.problem
        self.indices = np.flatnonzero(problem.usable)
        problem.design.expect(np.arange(problem.p))
        problem.columns.fetch(self.indices)
        self.space = FetchedSubspace(problem, self.indices, np.ones(self.indices.size))
        self.ridge = np.append(problem.penalty.ridge[self.indices], 0.0)
        self.terms = np.zeros((problem.n_responses, self.ridge.size))
        self.terms[:, -1] = path.solver.null.intercept
        self.eta = problem.offset + self.terms[:, -1:]
        self.loss, self.violation = 0.0, np.inf

    def gradient(self, lam: float) -> Array:
        """At `terms`, whose predictor is `eta`. It sets `loss` and `violation`."""
        problem = self.problem
        problem.design.runtime.advance(0)
        self.loss, residual, _ = problem.loss.at(self.eta)
        sums = residual.sum(axis=1) * problem.has_intercept
        gradient = lam * self.ridge * self.terms - np.column_stack(
            (self.space.correlate(residual), sums)
        )
        self.violation = np.abs(gradient).max() / problem.penalty.gradient_scale
        return gradient

    def minimize(self, lam: float, most_steps: int) -> None:
        problem = self.problem
        # One curvature for all responses keeps the classes' coefficients summing to zero.
        curvature = problem.loss.at(self.eta).curvature.sum() / problem.n_responses
        step = 1 / np.sqrt(curvature + lam * self.ridge)

        def value_and_gradient(x: Array) -> tuple[float, Array]:
            self.terms = x.reshape(self.terms.shape) * step
            self.eta = self.space.times(self.terms[:, :-1]) + self.terms[:, -1:] + problem.offset
            gradient = self.gradient(lam) * step
            return self.loss + lam / 2 * np.sum(self.ridge * self.terms**2), gradient.ravel()

        def stop_if_solved(_: Array) -> None:
            if self.violation <= problem.spec.tol / 2:  # which leaves room for `settle_intercept`
                raise StopIteration

        with np.errstate(over="ignore", invalid="ignore"):  # a trial step may overflow
            scipy.optimize.minimize(
                value_and_gradient,
                (self.terms / step).ravel(),
                jac=True,
                method="L-BFGS-B",
                callback=stop_if_solved,
                options={"maxcor": _MEMORY, "maxfun": most_steps, "ftol": 0, "gtol": 0},
            )

    def settle_intercept(self) -> None:
        """To rounding error, by Newton steps."""
        loss, system = self.problem.loss, InterceptSystem(len(self.terms))
        for _ in range(_INTERCEPT_STEPS):
            change = loss.at(self.eta).residual.sum(axis=1)
            system.factorize(loss)
            system.forward(change)
            system.backward(change)
            self.terms[:, -1] += change
            self.eta += change[:, None]


def ridge_by_quasi_newton(path: PathSolver, lambdas: Array) -> Iterator[Point]:
    """Certified points for the first of these lambdas. Where it is too slow, `path` takes over."""
    problem, objective = path.problem, _Objective(path)
    variables = (objective.indices + problem.p * np.arange(problem.n_responses)[:, None]).ravel()
    size, point = objective.indices.size, None
    for lam in lambdas:
        objective.minimize(lam, plan.most_quasi_newton_steps(problem))
        if objective.violation <= problem.spec.tol and problem.has_intercept:
            objective.settle_intercept()
            objective.gradient(lam)
        coef, intercept = objective.terms[:, :-1].ravel().copy(), objective.terms[:, -1].copy()
        solved = Point(lam, variables, coef, intercept, objective.loss, objective.violation)
        if not solved.violation <= problem.spec.tol:
            start = solved if solved.loss < path.solver.null.loss else point
            if start is not None:
                path.resume(start)
            return
        yield (point := solved._replace(strong_set=size, working_set=size))
