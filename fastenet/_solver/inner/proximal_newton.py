"""The working-set solver for any other loss: descent on a quadratic model, and a line search."""

from collections.abc import Callable

import numpy as np

from ..._jit.compiler import job
from ..._jit.objects import Floats, Floats2D, in_python, method
from ..._jit.team import in_parallel
from ..._kernels.vectors import copy, shift
from ..._penalties.protocol import Penalty
from ..._typing import Array
from ..problem import Problem
from .descent import Descent
from .intercept import InterceptSystem
from .secants import Secants
from .solver import WorkingSetSolver

_MOST_STEPS = 5000
# A penalty that levels off lets separating columns run away, so that no step is ever the last.
_MOST_LOCAL_STEPS, _MOST_LOCAL_SWEEPS, _STEPS_AFTER_A_MISS = 300, 100, 8
_PATIENCE = 100  # steps without a gain, after which `tol` is taken to be out of reach
_REAL_GAIN = 1e-6  # a fall in the objective that counts as one, whatever the violation does
_MOST_HALVINGS = 200
_MOST_INTERCEPT_STEPS = 1000  # down an exponential, each step has a length of 1
_LONGEST_STEP = 1e3  # times one more than the size of the coefficients
_SLOW = 0.4  # a step that leaves this share of the violation calls for a new Hessian
_FAR = 10.0  # times `tol`: from here, one step is seldom enough
_NEAR_CURVATURE = 0.1  # a relative change, within which the intercepts' Hessian still serves
_LINEAR_SHIFT = 1e-6  # an intercept step this small has no second-order effect that float64 shows
_SAFE_SHIFT = 1e-3  # and one this small needs no line search


class ProximalNewton(WorkingSetSolver):
    """The gradient is always exact, while the Hessian is kept until it slows the steps down.

    Each step brings the intercept to its optimum, so that centring a column changes no gradient.
    Between steps it may only be nudged, which is right to first order. `solve` never ends on that.
    """

    fits_intercept: bool
    # Under a penalty that is not convex, no share of a step need lead downhill. So a step that
    # fails multiplies the next Hessian, which shortens the step and turns it.
    is_convex: bool
    damping: float
    may_run_away: bool
    has_missed: bool  # `tol`, at the last lambda
    intercepts: InterceptSystem
    factored_curvature: float  # the `total_curvature` that `intercepts` was factorized at
    is_settled: bool  # whether the intercept is there to rounding error, or only nearly
    is_hessian_stale: bool
    extra_steps: int  # beyond one a lambda, since the Hessian was taken
    held_curvature: float  # its `total_curvature`
    surprise: float  # the violation that the last lambda's first step left
    gain: float  # the share by which the last step lowered the objective
    expects_more: bool  # whether the step in hand is unlikely to be the last at this lambda
    # The step being tried: from where, and its change in the intercepts.
    start: Floats
    start_eta: Floats2D
    intercept_step: Floats
    # See `step_from_guess`.
    guess: Floats
    gradient_guess: Floats
    intercept_guess: Floats
    secants: Secants
    # For the `Trend`. A new slot's gradient gets its history from the residual's.
    earlier_intercept: Floats
    intercept_rate: Floats
    earlier_residual: Floats2D
    residual_rate: Floats2D

    def __init__(
        self, problem: Problem, penalty: Penalty, equip: Callable[[WorkingSetSolver], Descent]
    ) -> None:
        count, self.is_convex, self.damping = problem.n_responses, penalty.is_convex, 1.0
        self.may_run_away = problem.spec.may_run_away
        self.fits_intercept, self.intercepts = problem.has_intercept, InterceptSystem(count)
        self.start, self.guess, self.gradient_guess = np.empty((3, problem.p * count))
        self.intercept_step, self.intercept_guess, self.earlier_intercept, self.intercept_rate = (
            np.zeros((4, count))
        )
        self.start_eta, self.earlier_residual, self.residual_rate = np.zeros((3, count, problem.n))
        super().__init__(problem, penalty, equip)
        self.trend.always_bends, self.secants = True, Secants(self.work, self.face, count)

    @in_python
    def replace_model(self) -> None:
        super().replace_model()
        self.descent.most_sweeps = 0 if self.is_convex else _MOST_LOCAL_SWEEPS
        self.held_curvature = self.loss.held_curvature.sum() + 1e-300

    def _residual_size(self) -> float:
        size = self.problem.residual_size(self.loss.residual)
        return 0.0 if size <= 1e-12 * self.total_curvature() else size

    def diverging_columns(self, tol: float) -> str:
        """Past a finite optimum Newton's steps vanish. Under separation they keep their length."""
        problem, work = self.problem, self.work
        if not problem.spec.family.can_separate:
            return ""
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
        self.held_curvature = self.total_curvature()

    @method
    def solve(self, lam: float, tol: float) -> float:
        best, last, idle, secants = np.inf, np.inf, 0, self.secants
        secants.forget()
        self.evaluate()
        if self.trend.advance(lam):
            self.follow_trend(lam, tol)
        most_steps = _STEPS_AFTER_A_MISS if self.has_missed else _MOST_LOCAL_STEPS
        most_steps = most_steps if self.may_run_away else _MOST_STEPS
        for steps in range(most_steps + 1):
            violation = self.violation(lam)
            if not self.is_settled and (violation <= tol or idle > 0 or steps == most_steps):
                # After a nudge the gradient is not exact, so it can neither certify nor give up.
                self.value = self.loss.evaluate(self.eta)
                self.settle_intercept()
                self.renew_gradient()
                violation = self.violation(lam)
            has_gained = violation < 0.99 * best or (steps > 0 and self.gain > _REAL_GAIN)
            best, idle = min(best, violation), 0 if has_gained else idle + 1
            if violation <= tol or idle > _PATIENCE or steps == most_steps:
                break
            self.extra_steps += 1
            if (
                steps == self.most_rough_steps
                and self.model.is_rough
                and not self.needs_exact_hessian
            ):
                self.needs_exact_hessian = True
                self.replace_model()
            is_slow = violation > _SLOW * last and not self.model.is_rough
            if is_slow or self.needs_hessian():
                self.renew_hessian()
            last, aim = violation, max(0.1 * violation, 0.3 * tol)
            self.expects_more = violation > _FAR * tol
            has_guess = secants.guess(lam, self.step, self.gradient_guess, self.intercept_guess)
            is_rough = self.model.is_rough
            if is_rough:
                secants.begin_step(self.intercept)
            if self.step_from_guess(lam, aim, has_guess) and is_rough:
                secants.end_step(self.intercept)
            else:
                secants.forget()
        self.has_missed = violation > tol
        return violation

    @method
    def needs_hessian(self) -> bool:
        return self.is_hessian_stale or self.extra_steps > self.model.hessian_cost()

    @method
    def total_curvature(self) -> float:
        total = 1e-300
        for k in range(self.intercept.size):
            total += self.loss.curvature_sum(k)
        return total

    @method
    def begin_model(self) -> float:
        """Return how much curvature is left of the held Hessian's, which lambda must be divided by.

        Most of a Hessian's change is in its scale. Dividing the gradient and lambda by that factor
        has the effect of multiplying the Hessian by it.
        """
        flattening = min(max(self.total_curvature() / self.held_curvature, 0.25), 4.0)
        flattening *= self.damping
        for s in range(self.work.size):
            self.work.gradient[s] /= flattening
        self.model.begin()
        return flattening

    @method
    def recall_trend(self, first: int) -> None:
        work, new = self.work, slice(first, self.work.size)
        indices, responses = work.columns[new], work.responses[new]
        self.columns.correlate(
            indices, responses, self.earlier_residual, work.earlier_gradient[new]
        )
        self.columns.correlate(indices, responses, self.residual_rate, work.gradient_rate[new])

    @method
    def follow_trend(self, lam: float, tol: float) -> None:
        """Take the first step at a new lambda, from where the last few lead."""
        work, trend, size = self.work, self.trend, self.work.size
        coef, step, gradient = work.coef[:size], self.step[:size], self.gradient_guess[:size]
        trend.follow(work.gradient[:size], work.earlier_gradient, work.gradient_rate, gradient)
        trend.follow(
            self.intercept, self.earlier_intercept, self.intercept_rate, self.intercept_guess
        )
        for k in range(self.intercept.size if work.count < work.groups.size else 0):
            trend.follow(
                self.loss.residual[k],
                self.earlier_residual[k],
                self.residual_rate[k],
                self.start_eta[k],
            )
        if not trend.follow(coef, work.earlier_coef, work.coef_rate, step):
            return
        if self.violation(lam) <= tol:
            return
        if self.needs_hessian():
            self.renew_hessian()
        self.expects_more = self.surprise > 3.0 * tol
        self.step_from_guess(lam, max(0.2 * min(self.surprise, 0.01), 0.3 * tol), True)
        self.surprise = self.violation(lam)

    @method
    def step_from_guess(self, lam: float, aim: float, has_guess: bool) -> bool:
        """Minimize the quadratic model, and move there if the objective falls. Returns if it did.

        The model starts a `step` away, where the gradient has changed by `gradient_guess`. The two
        are extrapolated alike, so they agree to second order, and X need not be read there. With
        no guess they are zero, and a step that is too long is halved.
        """
        work, model, size = self.work, self.model, self.work.size
        coef, step, guess = work.coef[:size], self.step[:size], self.guess
        for s in range(size):
            work.gradient[s] += self.gradient_guess[s]
            self.start[s], guess[s] = coef[s], coef[s] + step[s]
        flattening = self.begin_model()
        if has_guess:
            self.trend.keep_within_face(lam, step)
            for s in range(size):
                coef[s] += step[s]
                step[s] = coef[s] - guess[s]
            model.displace(step)
        self.penalty.divisor = flattening
        self.descent.minimize(lam / flattening, aim)
        self.penalty.divisor = 1.0
        for s in range(size):
            step[s] = coef[s] - guess[s]
        model.intercept_step(step, self.intercept_step)
        for k in range(self.intercept.size):
            self.intercept_step[k] += self.intercept_guess[k]
        for s in range(size):
            step[s] = coef[s] - self.start[s]
        has_moved = self.take_step(lam, _MOST_HALVINGS if self.is_convex and not has_guess else 0)
        if not self.is_convex:
            self.damping = max(self.damping / 2, 1.0) if has_moved else min(4 * self.damping, 1e30)
            self.is_hessian_stale |= not has_moved
        self.renew_gradient()
        return has_moved

    @method
    def take_step(self, lam: float, most_halvings: int) -> bool:
        """The coefficients have gone by `step` from `start`. Halve that while the objective rises.

        Returns whether any of the step is left.
        """
        work, size, eta, length = self.work, self.work.size, self.eta, 1.0
        before = self.value + self.penalty.total(work, lam, self.start)
        scale, self.gain = abs(before) + abs(self.null_value) + 1e-300, 0.0
        # From a huge loss, even a wild step is downhill, and can end too far away to come back.
        step_size, longest = 0.0, _LONGEST_STEP
        for s in range(size):
            step_size += abs(self.step[s])
            longest += _LONGEST_STEP * abs(self.start[s])
        self.shift_eta(1.0, self.start_eta)
        self.columns.combine(work.columns[:size], work.responses[:size], self.step[:size], eta)
        for halvings in range(most_halvings + 1):
            if halvings:
                length, self.is_hessian_stale = length / 2, True
                for s in range(size):
                    work.coef[s] = self.start[s] + length * self.step[s]
                for k in range(eta.shape[0]):
                    row, kept = eta[k], self.start_eta[k]
                    for i in range(row.size):
                        row[i] = (row[i] + kept[i]) / 2
            value = self.loss.evaluate(eta) if length * step_size <= longest else np.inf
            gain = (before - value - self.penalty.total(work, lam, work.coef)) / scale
            if gain >= -1e-14:
                for k in range(eta.shape[0]):
                    self.intercept[k] += length * self.intercept_step[k]
                for s in range(size):
                    self.step[s] *= length
                self.value, self.gain = value, gain
                if halvings or not (self.expects_more and self.nudge_intercept()):
                    self.settle_intercept()
                return True
        copy(self.start[:size], work.coef)
        for k in range(eta.shape[0]):
            copy(self.start_eta[k], eta[k])
        self.value = self.loss.evaluate(eta)
        self.settle_intercept()
        return False

    @method
    def nudge_intercept(self) -> bool:
        """Follow a small step to first order, under an earlier Hessian. Returns if it was small.

        That spares an evaluation, and a Hessian whose cost grows with the square of the classes.
        """
        is_near = abs(self.total_curvature() / self.factored_curvature - 1.0) < _NEAR_CURVATURE
        if not (self.fits_intercept and is_near and self.find_intercept_step() < _SAFE_SHIFT):
            return False
        self.loss.shift_residual(self.intercept_step)
        self.shift_intercept(1.0)
        self.is_settled = False
        return True

    @method
    def settle_intercept(self) -> None:
        step, loss, moved = self.intercept_step, self.loss, np.inf
        self.is_settled = True
        for _ in range(_MOST_INTERCEPT_STEPS if self.fits_intercept else 0):
            # The last Hessian is wrong by the share that the intercept has moved since.
            size = self.find_intercept_step() if moved < _SAFE_SHIFT else np.inf
            if not size * moved < _LINEAR_SHIFT**2:
                self.intercepts.factorize(loss)
                self.factored_curvature = self.total_curvature()
                size = self.find_intercept_step()
            moved = size
            if not size > _LINEAR_SHIFT:
                loss.shift_residual(step)
                self.shift_intercept(1.0)
                return
            ceiling = self.value
            length = min(1.0, 30.0 * self.predictor_size() / size) if size > 30.0 else 1.0
            self.shift_intercept(length)
            self.value = loss.evaluate(self.eta)
            while not self.value <= ceiling and length * size > _SAFE_SHIFT:
                length /= 2
                self.shift_intercept(-length)
                self.value = loss.evaluate(self.eta)

    @method
    def find_intercept_step(self) -> float:
        """Newton's step for the intercepts alone. Returns its largest entry, in `smooth_scale`s."""
        step, size = self.intercept_step, 0.0
        for k in range(step.size):
            step[k] = self.loss.residual_sum(k)
        self.intercepts.forward(step)
        self.intercepts.backward(step)
        for k in range(step.size):
            size = max(size, abs(step[k]))
        return size / self.loss.smooth_scale

    @method
    def shift_intercept(self, length: float) -> None:
        for k in range(self.intercept.size):
            self.intercept[k] += length * self.intercept_step[k]
        self.shift_eta(length, self.start_eta[:0])

    @method
    def shift_eta(self, length: float, kept: Floats2D) -> None:
        """Follow this multiple of `intercept_step`. `kept` gets the old values, if it has rows."""
        eta = self.eta
        arguments = eta, self.intercept_step, length, kept
        in_parallel(self.columns.team, _shift_rows, arguments, eta.shape[1], 2.0 * eta.size, True)

    @method
    def predictor_size(self) -> float:
        """One more than the largest predictor in a row that has weight, in `smooth_scale`s."""
        largest = 0.0
        for k in range(self.eta.shape[0]):
            for i in range(self.eta.shape[1]):
                largest = max(largest, abs(self.eta[k, i]) if self.loss.weights[i] > 0.0 else 0.0)
        return 1.0 + largest / self.loss.smooth_scale


@job
def _shift_rows(eta: Array, step: Array, length: float, kept: Array, start: int, stop: int) -> None:
    for k in range(eta.shape[0]):
        if kept.shape[0]:
            copy(eta[k][start:stop], kept[k][start:stop])
        shift(eta[k][start:stop], length * step[k])
