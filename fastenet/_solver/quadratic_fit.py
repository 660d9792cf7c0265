"""The restricted problem for squared error, whose quadratic model is the loss itself."""

from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from .._design.protocol import aligned_zeros, padded
from .._kernels.penalty import Coordinates
from .._typing import Array
from .gram_model import GramModel
from .hessian import Hessian
from .problem import Point
from .restricted import Restricted

_SPARE = 1 - 1e-5  # leaves room under `tol` for the allowance for rounding


class QuadraticFit(Restricted):
    """`y` and the columns are centred already, so the intercept stays at zero."""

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

    @property
    def rounding_level(self) -> float:
        """Above this lambda * tol, the error in an updated gradient cannot matter."""
        spec = self.problem.spec
        if spec.l1_ratio == 0:  # the stand-in for a threshold does not shrink with lambda
            return 0.0 if spec.tol > 1e-8 else np.inf
        size = self.scale + np.abs(self.work.coef).sum()  # large coefficients may cancel
        return 1e-10 * size / spec.l1_ratio / self._least_weight

    @cached_property
    def _least_weight(self) -> float:
        return self.penalty.weight.min(where=self.penalty.weight > 0, initial=np.inf)

    def _rounding(self, lam: Any) -> Any:
        """An allowance for that error, as the updates themselves cannot see it."""
        return 1e-5 * self.rounding_level / lam

    def solve(self, lam: float, tol: float) -> float:
        has_newton = self.has_newton
        if has_newton and lam * tol > self.rounding_level:
            self._eta = self._residual = None
            return self.model.minimize(self.slot_penalty, lam, tol * _SPARE) + self._rounding(lam)
        if not has_newton:
            self._extrapolate(lam)
        aim, violation = tol if has_newton else 1.2 * tol, np.inf  # sweeps overrate the violation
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

    model: GramModel

    def admit(self, units: Array) -> None:
        problem, work = self.problem, self.work
        work.add(units, None)
        indices, count = problem.columns_of(work.variables), len(work)
        gram = problem.design.gram(
            indices if self.penalty.is_elementwise else np.arange(problem.p),
            problem.scaling,
            problem.weights,
            problem.y,
        )
        if self.penalty.is_elementwise:
            self._linear = gram[count, :count].copy()
        else:  # slots go group by group, and repeat a column for each response
            responses, by_column = work.responses(slice(None)), gram
            self._linear = by_column[problem.p + responses, indices]
            gram = aligned_zeros(padded(count), padded(count))
            gram[:count, :count] = by_column[np.ix_(indices, indices)] * (
                responses[:, None] == responses
            )
        self.model.adopt(gram)
        work.gradient[:] = self._linear

    def _extrapolate(self, lam: float) -> None:
        """Judging a guess would read X."""

    def _block_hessians(self, slots: Array) -> Array:
        return self.model.gram[slots[:, :, None], slots[:, None, :]]

    def _renew_gradient(self) -> None:
        size = len(self.work)
        self.work.gradient = self._linear - self.model.gram[:size, :size] @ self.work.coef

    def _loss_at(self, alignment: float) -> float:
        return self.null.loss - 0.5 * (self.work.coef.dot(self._linear) + alignment)

    def solve_run(self, lambdas: Array, tol: float) -> list[Point]:
        """`solve` and `point` for as many of these as one call of the kernel can finish."""
        penalty = self.slot_penalty
        if not self.has_newton:
            return []
        assert isinstance(penalty, Coordinates)
        rows = self.model.minimize_run(
            penalty, lambdas[lambdas * tol > self.rounding_level], tol * _SPARE
        )
        used = np.flatnonzero(rows[:, :-2].any(axis=0))
        lambdas, coefs, alignments = lambdas[: len(rows)], rows[:, used], rows[:, -1]
        losses = self.null.loss - 0.5 * (coefs @ self._linear[used] + alignments)
        violations, variables = rows[:, -2] + self._rounding(lambdas), self.work.variables[used]
        fields = lambdas.tolist(), repeat(variables), coefs, repeat(self.intercept), losses.tolist()
        rest = violations.tolist(), repeat(True), alignments.tolist(), repeat(1)
        return list(map(Point._make, zip(*fields, *rest)))
