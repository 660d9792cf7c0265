"""The working-set solvers for squared error, whose quadratic model is the loss itself."""

from collections.abc import Callable

import numpy as np

from ..._jit.objects import Floats, method, shared_method
from ..._kernels.memory import aligned_zeros, padded
from ..._kernels.vectors import copy
from ..._penalties.protocol import Penalty
from ..problem import Problem
from .covariance import GramModel
from .descent import Descent
from .solver import WorkingSetSolver

_ROUNDING = 1e-15  # of an updated gradient, as a share of the size of the residual and coefficients
_ROUNDING_SHARE = 1e-5  # of `tol`: if that error may be larger, the gradient is measured afresh
_VISIBLE_SHARE = 0.05  # and if larger still, from X even where a Gram matrix has all columns
_SWEEP_SLACK = 1.2  # sweeps overrate the violation, as each update lessens it
_MOST_ROUNDS = 12


class LeastSquares(WorkingSetSolver):
    """`y` and the columns are centred already, so the intercept stays at zero."""

    least_threshold: float  # at lambda 1

    def __init__(
        self, problem: Problem, penalty: Penalty, equip: Callable[[WorkingSetSolver], Descent]
    ) -> None:
        super().__init__(problem, penalty, equip)
        least_weight = penalty.weight.min(where=penalty.weight > 0, initial=np.inf)
        self.least_threshold = (
            problem.spec.l1_ratio * least_weight if problem.spec.l1_ratio else np.inf
        )

    def _residual_size(self) -> float:
        return float(np.sqrt(2 * self.value))

    @shared_method
    def solve(self, lam: float, tol: float) -> float:
        work, descent, size = self.work, self.descent, self.work.size
        if self.trend.known == 0 and not descent.acceleration.measures_violation:
            violation = self.violation(lam)  # a start from elsewhere may be good enough
            if violation <= tol:
                return violation
        self.model.begin()
        if descent.acceleration.measures_violation:
            self.is_evaluated = False
            violation = descent.minimize(lam, tol * (1 - _ROUNDING_SHARE))
            allowance = self.rounding_allowance(lam)
            if allowance <= _ROUNDING_SHARE * tol:
                return violation + allowance
            aim, rounds = tol, 3
        else:
            if self.trend.advance(lam) and self.trend.follow(
                work.coef[:size], work.earlier_coef, work.coef_rate, self.step
            ):
                self.trend.keep_within_face(lam, self.step)
                self.model.displace(self.step[:size])
                for s in range(size):
                    work.coef[s] += self.step[s]
            aim, rounds = (0.95 if self.model.keeps_gradients else _SWEEP_SLACK) * tol, _MOST_ROUNDS
            descent.minimize(lam, self.reachable(lam, aim, 1.0))
        while True:
            self.is_evaluated, rounds = False, rounds - 1
            if self.rounding_allowance(lam) > _VISIBLE_SHARE * tol:
                self.measure_gradient(0)
            else:
                self.renew_gradient()
            violation = self.violation(lam)
            if violation <= tol or rounds == 0:
                return violation
            aim *= max(0.6 * tol / violation, 0.1)
            self.model.begin()
            descent.minimize(lam, self.reachable(lam, aim, violation))

    @shared_method
    def reachable(self, lam: float, aim: float, violation: float) -> float:
        """The aim, or else what rounding lets sweeps reach from this violation.

        In a futile run, momentum would carry the updated gradients far from the true ones.
        """
        return max(max(aim, self.model.precision * violation), 0.2 * self.rounding_allowance(lam))

    @shared_method
    def rounding_allowance(self, lam: float) -> float:
        """For the error in updated gradients, which the updates themselves cannot see."""
        size, scale = self.null_size, self.penalty.gradient_scale
        for s in range(self.work.size):
            size += abs(self.work.coef[s])
        return _ROUNDING * size / (min(lam * self.least_threshold, scale) if lam > 0.0 else scale)


class WholeGramLeastSquares(LeastSquares):
    """Every column is in the working set, from one BLAS product. After that X is left alone."""

    null_gradient: Floats

    def __init__(
        self, problem: Problem, penalty: Penalty, equip: Callable[[WorkingSetSolver], Descent]
    ) -> None:
        super().__init__(problem, penalty, equip)
        work, model = self.work, self.model
        assert isinstance(model, GramModel)
        work.add(np.flatnonzero(penalty.eligible))
        columns = work.columns[: work.size : model.gram.sharing]
        is_ascending = bool((columns[1:] > columns[:-1]).all())
        ascending, count = columns.copy() if is_ascending else np.sort(columns), columns.size
        values = problem.design.gram(ascending, problem.scaling, problem.weights, problem.y)
        order = slice(count) if is_ascending else ascending.searchsorted(columns)
        self.null_gradient = values[order, count : count + problem.n_responses].flatten()
        if not is_ascending:
            values, by_column = aligned_zeros(padded(count), padded(count)), values
            values[:count, :count] = by_column[np.ix_(order, order)]  # type: ignore[arg-type]
        model.gram.adopt(values)
        work.gradient[: work.size] = self.null_gradient

    @method
    def renew_gradient(self) -> None:
        copy(self.null_gradient, self.work.gradient)
        self.model.begin()
        self.model.displace(self.work.coef[: self.work.size])
        self.model.publish_gradient()

    @method
    def current_value(self) -> float:
        work, explained = self.work, 0.0
        for s in range(work.size):
            explained += work.coef[s] * (self.null_gradient[s] + work.gradient[s])
        return self.null_value - explained / 2
