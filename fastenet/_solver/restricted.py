"""The problem restricted to the working set: the state that both ways of solving it share."""

from abc import ABC, abstractmethod

import numpy as np

from .._kernels.penalty import Coordinates, worst_violation
from .._kernels.penalty import Penalty as SlotPenalty
from .._kernels.quadratic import Covariance
from .._typing import Array
from .gram_model import GramModel, gram_pays
from .hessian import Hessian
from .penalty import Penalty
from .problem import Point, Problem, SeparationError
from .residual_model import ResidualModel
from .working_set import WorkingSet

STAND_IN = 0.01  # of the null residual's size: what a violation is divided by at threshold zero
_NO_GRAM = np.empty((0, 0))


class Restricted(ABC):
    """Starts at the intercept alone, which is kept as `null`. `scale` is its residual's size."""

    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, self.penalty, self.loss = problem, penalty, problem.loss
        self.work = work = WorkingSet(problem, penalty)
        self.intercept = np.zeros(problem.n_responses)
        self._eta: Array | None = None
        self._residual: Array | None = None
        self._slot_penalty: SlotPenalty | None = None
        self._solved: list[float] = []  # the last two lambdas
        self.scale = self._fit_null()
        self.stand_in = STAND_IN * self.scale or 1.0
        self.null = Point(
            np.inf, work.variables, work.coef, self.intercept, self.loss.value(self.eta), 0.0
        )
        self.model: GramModel | ResidualModel = GramModel(work, self._hessian(for_gram=True))

    @abstractmethod
    def _fit_null(self) -> float:
        """Set the intercept, and return the root mean square of the residual."""

    @abstractmethod
    def _predictor(self) -> Array: ...

    @abstractmethod
    def _hessian(self, for_gram: bool) -> Hessian: ...

    @abstractmethod
    def solve(self, lam: float, tol: float) -> float:
        """Minimize over the working set, and return the worst KKT violation in it."""

    @property
    def eta(self) -> Array:
        if self._eta is None:
            self._eta = self._predictor()
        return self._eta

    @property
    def residual(self) -> Array:
        if self._residual is None:
            self._residual = self.loss.residual(self.eta)
        return self._residual

    @property
    def slot_penalty(self) -> SlotPenalty:
        if self._slot_penalty is None:
            self._slot_penalty = self.penalty.restrict(
                self.work.units, self.stand_in, self._block_hessians
            )
        return self._slot_penalty

    def _block_hessians(self, slots: Array) -> Array:
        return self.work.block_hessians(self.model.hessian, slots)

    def point(self, lam: float, violation: float, rounds: int = 1) -> Point:
        coef = self.work.coef.copy()
        alignment = coef.dot(self.work.gradient)
        loss = self._loss_at(alignment)
        return Point(
            lam, self.work.variables, coef, self.intercept, loss, violation, True, alignment, rounds
        )

    def _loss_at(self, alignment: float) -> float:
        return self.loss.value(self.eta)

    def admit(self, units: Array) -> None:
        self.work.add(units, self.residual)
        self._slot_penalty = None
        if isinstance(self.model, GramModel) and not gram_pays(self.work):
            self.model = ResidualModel(self.work, self._hessian(for_gram=False))
            self.penalty.forget_hessians()

    def keep(self, is_kept: Array) -> None:
        """Drop the other units, whose coefficients must be zero."""
        self.model.keep(self.work.keep(is_kept))
        self._slot_penalty = None

    def move_to(self, coef: Array, intercept: Array | None = None) -> None:
        self.work.coef, self._eta, self._residual, self._solved = coef, None, None, []
        if intercept is not None:
            self.intercept = intercept
        self._renew_gradient()

    def renew_hessian(self) -> None:  # noqa: B027
        """Take the Hessian at the current point, if it depends on the point."""

    def diverges(self, tol: float) -> str:
        """After a solve at lambda 0 to this `tol`: the columns whose optimum is infinite."""
        return ""

    def solve_unpenalized(self, tol: float) -> str:
        """The limit of a large lambda, where penalized slots stay put. Returns `diverges`."""
        penalty = self.slot_penalty
        if isinstance(penalty, Coordinates):
            is_held = self.penalty.weight[self.work.units] > 0
            lower = np.where(is_held, self.work.coef, penalty.lower)
            upper = np.where(is_held, self.work.coef, penalty.upper)
            self._slot_penalty = penalty._replace(lower=lower, upper=upper)
        self.solve(0.0, tol)
        diverges = self.diverges(tol)
        self._slot_penalty, self._solved = None, []
        if diverges and np.abs(self.residual).sum() < 1e-6 * self.scale:
            raise SeparationError(
                "The columns with penalty_factor 0 separate the outcomes, so there is no finite "
                f"optimum at any lambda. Give them a penalty: {diverges}."
            )
        return diverges

    def _renew_gradient(self) -> None:
        """From the coefficients alone, free of the rounding error that updates gather."""
        self.work.gradient = self.work.correlate(self.residual)

    def _violation(self, lam: float) -> float:
        slopes = Covariance(self.work.gradient, _NO_GRAM)
        return worst_violation(slopes, self.slot_penalty, lam, self.work.coef)

    def _objective(self, lam: float, eta: Array, coef: Array) -> float:
        penalty, norms = self.slot_penalty, self.penalty.norms(self.work.units, coef)
        return self.loss.value(eta) + lam * norms.dot(penalty.l1 + 0.5 * penalty.l2 * norms)

    def _trend(self, lam: float) -> tuple[float, Array] | None:
        """The last change in the coefficients, and the multiple of it that would reach `lam`."""
        work, solved = self.work, self._solved
        if solved and solved[-1] == lam:
            return None
        change, work.earlier = work.coef - work.earlier, work.coef.copy()
        self._solved = [*solved[-1:], lam]
        if len(solved) < 2 or not len(work):
            return None
        return min((solved[1] - lam) / (solved[0] - solved[1]), 1.0), change

    def _short_of_kinks(self, target: Array) -> Array:
        """`target`, without any change of sign, departure from zero or breach of a bound."""
        coef, penalty = self.work.coef, self.slot_penalty
        if isinstance(penalty, Coordinates):
            return np.clip(target * (target * coef > 0), penalty.lower, penalty.upper)
        return target * (coef != 0)

    def _move_if_better(self, lam: float, coef: Array, eta: Array) -> bool:
        if not self._objective(lam, eta, coef) <= self._objective(lam, self.eta, self.work.coef):
            return False
        self.work.coef, self._eta, self._residual = coef, eta, None
        return True
