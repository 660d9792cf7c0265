"""The restricted problem for any other loss: proximal Newton steps with a line search."""

import numpy as np

from .._families.protocol import Curvature
from .._typing import Array
from .gram_model import GramModel
from .hessian import Hessian
from .restricted import Restricted

_MAX_STEPS = 5000
_PATIENCE = 100  # steps without a gain, after which the tolerance is taken to be out of reach


class ProximalNewton(Restricted):
    """The gradient is always exact, while the Hessian is kept until it slows the steps down."""

    def _fit_null(self) -> float:
        problem = self.problem
        self._has_weight, self._is_stale = problem.weights > 0, False
        if problem.has_intercept:
            start = problem.spec.family.link(problem.y @ problem.weights)
            self.intercept = start - problem.offset @ problem.weights
            self._settle_intercept()
        squares = self.residual[:, self._has_weight] ** 2 / problem.weights[self._has_weight]
        scale = float(np.sqrt(squares.sum()))
        is_rounding_error = scale <= 1e-12 * self.loss.curvature(self.eta).diagonal.sum()
        return 0.0 if is_rounding_error else scale

    def _predictor(self) -> Array:
        """Rows without weight are free to overflow, so they are blanked."""
        eta = self.work.combine(self.work.coef) + self.problem.offset + self.intercept[:, None]
        return eta * self._has_weight

    def _hessian(self, for_gram: bool) -> Hessian:
        curvature = self.loss.curvature(self.eta)
        if for_gram:
            return Hessian(curvature, self.problem.has_intercept)
        return Hessian(Curvature(curvature.diagonal), self.problem.is_centred)

    def renew_hessian(self) -> None:
        self.model.renew(self._hessian(for_gram=isinstance(self.model, GramModel)))
        self._is_stale = False
        if not self.penalty.is_elementwise:
            self.penalty.forget_hessians()
            self._slot_penalty = None

    @np.errstate(over="ignore", invalid="ignore")  # the line search rejects overflows
    def solve(self, lam: float, tol: float) -> float:
        work, has_intercept = self.work, self.problem.has_intercept
        if (trend := self._trend(lam)) is not None:
            self._try(lam, trend[0] * trend[1])
        has_gram, is_settled = isinstance(self.model, GramModel), not has_intercept
        best, last, idle, previous, streak = np.inf, np.inf, 0, work.coef, 0
        for _ in range(_MAX_STEPS):
            self.problem.design.runtime.advance(0)
            violation = self._measure(lam, is_settled)
            best, idle = min(best, violation), 0 if violation < 0.99 * best else idle + 1
            if violation <= tol or idle > _PATIENCE:
                if is_settled:
                    return violation
                self._settle_intercept()
                is_settled = True
                continue
            if violation > 0.4 * last or self._is_stale:
                self.renew_hessian()
                self._measure(lam, is_settled)
            start, last, is_settled = work.coef.copy(), violation, not has_intercept
            self.model.minimize(self.slot_penalty, lam, max(0.1 * violation, 0.3 * tol))
            self._search(lam, start)
            if not has_gram:  # a diagonal can be a poor Hessian, which momentum makes up for
                step, previous = work.coef - previous, work.coef.copy()
                is_better = streak < 2 or self._try(lam, (streak - 1) / (streak + 2) * step)
                streak = streak + 1 if is_better else 0
        return self._measure(lam, is_settled=True)

    def diverges(self, tol: float) -> str:
        """Past a finite optimum Newton's steps vanish. Under separation they keep their length."""
        before, start, family = self.eta, self.work.coef.copy(), self.problem.spec.family
        self.renew_hessian()
        self.solve(0.0, 0.02 * tol)
        moved = (self.eta - before)[:, self._has_weight]
        if family.is_multiple or family.ignores_shift:
            moved = moved - moved.mean(axis=0 if len(moved) > 1 else 1, keepdims=True)
        if not np.abs(moved).max() > 0.5:
            return ""
        change = np.abs(self.work.coef - start)
        largest = np.argsort(-change)[: np.count_nonzero(change > 0.01 * change.max(initial=0.0))]
        return self.problem.name_columns(self.work.variables[largest])

    def _measure(self, lam: float, is_settled: bool) -> float:
        """Until the intercept is settled, measure as if it were."""
        residual = self.residual if is_settled else self.model.hessian.centre(self.residual)
        self.work.gradient = self.work.correlate(residual)
        return self._violation(lam)

    def _with_intercept(self, step: Array) -> tuple[Array, Array]:
        """The intercept's Newton step that goes with this one, and the change in eta from both."""
        eta_step = self.work.combine(step)
        shift = self.model.hessian.intercept_step(self.residual, eta_step)
        return shift, (eta_step + shift[:, None]) * self._has_weight

    def _search(self, lam: float, start: Array) -> None:
        """Halve the step from `start` to the model's minimizer until the objective is no higher."""
        work, eta, step = self.work, self.eta, self.work.coef - start
        shift, eta_step = self._with_intercept(step)
        ceiling = self._objective(lam, eta, start)
        ceiling += 1e-14 * (abs(ceiling) + abs(self.null.loss))
        size = 1.0
        for _ in range(200):
            if self._objective(lam, eta + size * eta_step, work.coef) <= ceiling:
                self._eta, self._residual = eta + size * eta_step, None
                self.intercept = self.intercept + size * shift
                return
            size, self._is_stale = size / 2, True
            work.coef = start + size * step
        work.coef = start

    def _try(self, lam: float, step: Array) -> bool:
        guess = self._short_of_kinks(self.work.coef + step)
        shift, eta_step = self._with_intercept(guess - self.work.coef)
        is_better = self._move_if_better(lam, guess, self.eta + eta_step)
        if is_better:
            self.intercept = self.intercept + shift
        return is_better

    @np.errstate(over="ignore", invalid="ignore")
    def _settle_intercept(self) -> None:
        """Take the intercept to rounding error, so that centring a column changes no gradient."""
        for _ in range(200):
            step = Hessian(self.loss.curvature(self.eta), True).intercept_step(self.residual)
            size = np.abs(step).max()
            if size > 1e-3:
                ceiling = self.loss.value(self.eta)
                step = step * min(1.0, 30.0 * (1 + np.abs(self.eta).max()) / size)
                while not self.loss.value(self.eta + step[:, None]) <= ceiling and step.any():
                    step = step / 2
            self._eta, self._residual = self.eta + step[:, None] * self._has_weight, None
            self.intercept = self.intercept + step
            if not np.abs(step).max() > 1e-7:
                return
