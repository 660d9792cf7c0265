"""The restricted problem for squared error, whose quadratic model is the loss itself."""

from functools import cached_property

import numpy as np

from .._kernels.compiler import Array
from .._kernels.penalty import Coordinates
from .gram_model import GramModel
from .hessian import Hessian
from .problem import Point
from .restricted import Restricted


class QuadraticFit(Restricted):
    """`y` and the columns are centred already, so the intercept stays at zero."""

    has_whole_gram = False

    def _fit_null(self) -> float:
        self._eta = self._earlier_eta = np.zeros(self.problem.y.shape)
        return float(np.sqrt(2 * self.loss.value(self._eta)))

    def _predictor(self) -> Array:
        return self.work.combine(self.work.coef)

    def _hessian(self, for_gram: bool) -> Hessian:
        return Hessian(self.loss.curvature(self.problem.y), profile=False)

    @property
    def has_newton(self) -> bool:
        is_wanted = self.penalty.is_elementwise and self.problem.spec.accelerate
        return is_wanted and isinstance(self.model, GramModel)

    @cached_property
    def rounding_level(self) -> float:
        """Above this lambda * tol, the error in an updated gradient cannot matter."""
        weight, spec = self.penalty.weight, self.problem.spec
        if spec.l1_ratio == 0:  # the stand-in for a threshold does not shrink with lambda
            return 0.0 if spec.tol > 1e-8 else np.inf
        return 1e-10 * self.scale / spec.l1_ratio / weight.min(where=weight > 0, initial=np.inf)

    def solve(self, lam: float, tol: float) -> float:
        has_newton = self.has_newton
        if has_newton and lam * tol > self.rounding_level:
            self._eta = self._residual = None
            return self.model.minimize(self.slot_penalty, lam, tol)
        if not (has_newton or self.has_whole_gram):
            self._extrapolate(lam)
        aim, violation = tol if has_newton else 2.0 * tol, np.inf  # sweeps overrate the violation
        for _ in range(3 if has_newton else 12):
            self.model.minimize(self.slot_penalty, lam, aim)
            self._eta = self._residual = None
            self._renew_gradient()
            violation = self._violation(lam)
            if violation <= tol:
                break
            aim *= max(0.6 * tol / violation, 0.1)
        return violation

    def _extrapolate(self, lam: float) -> None:
        """Along the path, where that is better. eta follows without a product with all of Z."""
        if self._solved[-1:] == [lam]:
            return
        eta, residual = self.eta, self.residual
        eta_change, self._earlier_eta = eta - self._earlier_eta, eta
        if (trend := self._trend(lam)) is not None:
            reach, change = trend
            line = self.work.coef + reach * change
            guess = self._short_of_kinks(line)
            step = reach * eta_change + self.work.combine(guess - line)
            if self._move_if_better(lam, guess, eta + step):
                self.model.account_for(self.residual - residual)


class WholeGramFit(QuadraticFit):
    """With every column in the working set from one BLAS product, after which X is left alone."""

    has_whole_gram = True
    model: GramModel

    def admit(self, units: Array) -> None:
        problem, work = self.problem, self.work
        work.add(units, None)
        gram = problem.design.gram(work.variables, problem.scaling, problem.weights, problem.y)
        self.model.adopt(gram)
        self._linear = gram[len(work), : len(work)].copy()
        work.gradient[:] = self._linear

    def _renew_gradient(self) -> None:
        size = len(self.work)
        self.work.gradient = self._linear - self.model.gram[:size, :size] @ self.work.coef

    def _loss_at(self, alignment: float) -> float:
        return self.null.loss - 0.5 * (self.work.coef.dot(self._linear) + alignment)

    def solve_run(self, lambdas: Array, tol: float) -> list[Point]:
        """`solve` and `point` for as many of these as one call of the kernel can finish."""
        penalty, variables = self.slot_penalty, self.work.variables
        if not self.has_newton:
            return []
        assert isinstance(penalty, Coordinates)
        rows = self.model.minimize_run(penalty, lambdas[lambdas * tol > self.rounding_level], tol)
        coefs, alignments = rows[:, :-2], rows[:, -1]
        losses = self.null.loss - 0.5 * (coefs @ self._linear + alignments)
        numbers = zip(lambdas.tolist(), coefs, losses.tolist(), *rows[:, -2:].T.tolist())
        return [
            Point(lam, variables, coef, self.intercept, loss, violation, True, alignment)
            for lam, coef, loss, violation, alignment in numbers
        ]
