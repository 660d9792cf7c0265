"""The working-set solver for any other loss: descent on a quadratic model, and a line search."""

from collections.abc import Callable

import numpy as np

from ..._jit.objects import Floats, Floats2D, method
from ..._kernels.vectors import copy, fill, shift, sum_of
from ..._penalties.protocol import Penalty
from ..problem import Problem
from .descent import Descent
from .intercept import InterceptSystem
from .solver import WorkingSetSolver

_MOST_STEPS = 5000
_PATIENCE = 100  # steps without a gain, after which `tol` is taken to be out of reach
_MOST_HALVINGS = 200
_SLOW = 0.4  # a step that leaves this share of the violation calls for a new Hessian
_LINEAR_SHIFT = 1e-6  # an intercept step this small has no second-order effect that float64 shows
_SAFE_SHIFT = 1e-3  # and one this small needs no line search


class ProximalNewton(WorkingSetSolver):
    """The gradient is always exact, while the Hessian is kept until it slows the steps down.

    The intercept is always at its optimum, so that centring a column changes no gradient.
    """

    fits_intercept: bool
    intercepts: InterceptSystem
    is_hessian_stale: bool
    extra_steps: int  # beyond one a lambda, since the Hessian was taken
    # The step being tried: from where, its change in the intercepts and in eta, and where it leads.
    start: Floats
    intercept_step: Floats
    eta_step: Floats2D
    trial_eta: Floats2D
    previous: Floats  # the coefficients after the step before

    def __init__(
        self, problem: Problem, penalty: Penalty, equip: Callable[[WorkingSetSolver], Descent]
    ) -> None:
        count = problem.n_responses
        self.fits_intercept, self.intercepts = problem.has_intercept, InterceptSystem(count)
        self.start, self.previous = np.empty((2, problem.p * count))
        self.intercept_step = np.zeros(count)
        self.eta_step, self.trial_eta = np.empty((2, count, problem.n))
        super().__init__(problem, penalty, equip)

    def _residual_size(self) -> float:
        size = self.problem.residual_size(self.loss.residual)
        return 0.0 if size <= 1e-12 * self.loss.curvature.sum() else size

    def diverging_columns(self, tol: float) -> str:
        """Past a finite optimum Newton's steps vanish. Under separation they keep their length."""
        problem, work = self.problem, self.work
        eta, coef = self.eta.copy(), work.coef[: work.size].copy()
        self.renew_hessian()
        self.solve(0.0, 0.02 * tol)
        moved = problem.spec.family.identified((self.eta - eta)[:, problem.weights > 0])
        if not np.abs(moved).max() > 0.5:
            return ""
        change = np.abs(work.coef[: work.size] - coef)
        largest = np.argsort(-change)[: np.count_nonzero(change > 0.01 * change.max(initial=0.0))]
        return problem.name_columns(work.variables[largest])

    @method
    def renew_hessian(self) -> None:
        self.evaluate()
        self.loss.hold_hessian()
        self.model.forget_hessian()
        self.descent.acceleration.forget_hessian()
        self.is_hessian_stale, self.extra_steps = False, 0

    @method
    def solve(self, lam: float, tol: float) -> float:
        work, size = self.work, self.work.size
        best, last, idle, streak = np.inf, np.inf, 0, 0
        self.evaluate()
        if self.trend.guess(lam, self.step) and self.try_step(lam):
            self.renew_gradient()
        for steps in range(_MOST_STEPS):
            violation = self.violation(lam)
            best, idle = min(best, violation), 0 if violation < 0.99 * best else idle + 1
            if violation <= tol or idle > _PATIENCE:
                return violation
            self.extra_steps += steps > 0
            if (
                violation > _SLOW * last
                or self.is_hessian_stale
                or self.extra_steps > self.model.hessian_cost()
            ):
                self.renew_hessian()
            last = violation
            copy(work.coef[:size], self.start)
            self.model.begin()
            self.descent.minimize(lam, max(0.1 * violation, 0.3 * tol))
            self.search_line(lam)
            if self.model.is_rough:  # momentum makes up for a poor Hessian
                for s in range(size):
                    self.step[s] = (streak - 1) / (streak + 2) * (work.coef[s] - self.previous[s])
                    self.previous[s] = work.coef[s]
                if streak >= 2:
                    self.trend.keep_within_face(lam, self.step)
                streak = streak + 1 if streak < 2 or self.try_step(lam) else 0
            self.renew_gradient()
        return self.violation(lam)

    @method
    def project_step(self) -> None:
        """Find the changes in the intercepts and in eta that go with `step`."""
        work, size = self.work, self.work.size
        for k in range(self.eta_step.shape[0]):
            fill(self.eta_step[k], 0.0)
        self.columns.combine(
            work.columns[:size], work.responses[:size], self.step[:size], self.eta_step
        )
        self.model.intercept_step(self.step, self.eta_step, self.intercept_step)

    @method
    def value_along(self, length: float) -> float:
        """The loss at this multiple of the projected step."""
        for k in range(self.eta.shape[0]):
            eta, change, trial, common = (
                self.eta[k],
                self.eta_step[k],
                self.trial_eta[k],
                self.intercept_step[k],
            )
            for i in range(eta.size):
                trial[i] = eta[i] + length * (change[i] + common)
        return self.loss.evaluate(self.trial_eta)

    @method
    def accept(self, length: float, value: float) -> None:
        """Move to the last point that `value_along` tried."""
        for k in range(self.eta.shape[0]):
            copy(self.trial_eta[k], self.eta[k])
            self.intercept[k] += length * self.intercept_step[k]
        self.value = value

    @method
    def search_line(self, lam: float) -> None:
        """Halve the step from `start` to the model's minimizer until the objective is no higher."""
        work, size, length = self.work, self.work.size, 1.0
        for s in range(size):
            self.step[s] = work.coef[s] - self.start[s]
        self.project_step()
        ceiling = self.value + self.penalty.total(work, lam, self.start)
        ceiling += 1e-14 * (abs(ceiling) + abs(self.null_value))
        for halvings in range(_MOST_HALVINGS + 1):
            value = self.value_along(length) if length else self.loss.evaluate(self.eta)
            if length == 0.0:
                return
            if value + self.penalty.total(work, lam, work.coef) <= ceiling:
                self.accept(length, value)
                self.settle_intercept()
                return
            length, self.is_hessian_stale = (
                length / 2 if halvings < _MOST_HALVINGS - 1 else 0.0,
                True,
            )
            for s in range(size):
                work.coef[s] = self.start[s] + length * self.step[s]

    @method
    def try_step(self, lam: float) -> bool:
        """Take `step` if it lowers the objective."""
        work, guess = self.work, self.start[: self.work.size]
        for s in range(guess.size):
            guess[s] = work.coef[s] + self.step[s]
        self.project_step()
        value = self.value_along(1.0)
        gain = (
            self.value
            + self.penalty.total(work, lam, work.coef)
            - value
            - self.penalty.total(work, lam, guess)
        )
        if not gain >= 0.0:
            self.loss.evaluate(self.eta)
            return False
        copy(guess, work.coef)
        self.accept(1.0, value)
        self.settle_intercept()
        return True

    @method
    def settle_intercept(self) -> None:
        step, loss, moved = self.intercept_step, self.loss, np.inf
        for _ in range(_MOST_HALVINGS if self.fits_intercept else 0):
            # The last Hessian is wrong by the share that the intercept has moved since.
            size = self.find_intercept_step() if moved < _SAFE_SHIFT else np.inf
            if not size * moved < _LINEAR_SHIFT**2:
                self.intercepts.factorize(loss)
                size = self.find_intercept_step()
            moved = size
            if not size > _LINEAR_SHIFT:
                loss.shift_residual(step)
                self.shift_intercept(1.0)
                return
            ceiling, length = (
                self.value,
                min(1.0, 30.0 * self.predictor_size() / size) if size > 30.0 else 1.0,
            )
            self.shift_intercept(length)
            self.value = loss.evaluate(self.eta)
            while not self.value <= ceiling and length * size > _SAFE_SHIFT:
                length /= 2
                self.shift_intercept(-length)
                self.value = loss.evaluate(self.eta)

    @method
    def find_intercept_step(self) -> float:
        """Newton's step for the intercepts alone. Returns its largest entry."""
        step, size = self.intercept_step, 0.0
        for k in range(step.size):
            step[k] = sum_of(self.loss.residual[k])
        self.intercepts.forward(step)
        self.intercepts.backward(step)
        for k in range(step.size):
            size = max(size, abs(step[k]))
        return size

    @method
    def shift_intercept(self, length: float) -> None:
        for k in range(self.intercept.size):
            self.intercept[k] += length * self.intercept_step[k]
            shift(self.eta[k], length * self.intercept_step[k])

    @method
    def predictor_size(self) -> float:
        """One more than the largest predictor in a row that has weight."""
        largest = 0.0
        for k in range(self.eta.shape[0]):
            for i in range(self.eta.shape[1]):
                largest = max(largest, abs(self.eta[k, i]) if self.loss.weights[i] > 0.0 else 0.0)
        return 1.0 + largest
