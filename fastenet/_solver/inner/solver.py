"""The problem restricted to the working set: what the solvers for all losses share."""

from collections.abc import Callable

import numpy as np

from ..._design.columns import Columns
from ..._families.loss import Loss
from ..._jit.objects import (
    Compiled,
    Flags,
    Floats,
    Floats2D,
    Ints,
    Replaceable,
    in_python,
    method,
    shared_method,
)
from ..._kernels.vectors import copy, shift
from ..._penalties.protocol import Penalty
from ..._penalties.selection import Face
from ..._runtime.heartbeat import Heartbeat
from ..._typing import Array
from ..points import Point
from ..problem import Problem, SeparationError
from .descent import Descent
from .quadratic_model import QuadraticModel
from .trend import Trend
from .working_set import WorkingSet

#: Where a threshold is zero, a violation is divided by this share of the null residual's size.
GRADIENT_SCALE = 0.01
_LARGEST_RESIDUAL = 1e153  # its square still fits float64


class WorkingSetSolver(Compiled):
    """Starts at the intercept alone, which is kept as `null`, with a residual of size `null_size`.

    `equip(solver)` gives the inner loop that suits the working set's size. It is asked again
    whenever that passes `model.capacity`.
    """

    work: WorkingSet
    penalty: Penalty
    loss: Loss
    columns: Columns
    face: Face
    trend: Trend
    heartbeat: Heartbeat
    descent: Replaceable[Descent]
    model: Replaceable[QuadraticModel]
    #: Whether a rough Hessian has proved too slow, as it does when classes are all but separated.
    needs_exact_hessian: bool
    most_rough_steps: int  # at one lambda, after which that is so
    null_size: float
    null_value: float
    offset: Floats2D
    intercept: Floats
    #: Whether `eta`, `value` and the loss's residual are those of the current coefficients.
    is_evaluated: bool
    eta: Floats2D
    value: float
    # Scratch, by slot.
    step: Floats
    violations: Floats

    def __init__(
        self, problem: Problem, penalty: Penalty, equip: "Callable[[WorkingSetSolver], Descent]"
    ) -> None:
        self.problem, self.penalty, self.equip = problem, penalty, equip
        self.work = work = WorkingSet(penalty, problem.p, problem.n_responses)
        self.loss, self.columns = problem.bind_loss(), problem.columns
        self.loss.is_brief = True
        self.face, self.heartbeat = Face(work.coef.size), Heartbeat(problem.design.runtime)
        self.trend = Trend(
            work, self.face, 0 if problem.spec.has_linear_path else problem.offset.size // 2
        )
        self.offset, self.eta = problem.offset, np.empty(problem.offset.shape)
        self.intercept = problem.first_intercept()
        self.step, self.violations = np.empty((2, work.coef.size))
        self._require_finite()
        self.null_size, self.null_value = self._residual_size(), self.value
        penalty.gradient_scale = GRADIENT_SCALE * self.null_size or 1.0
        self.null = Point(
            np.inf, work.variables[:0], work.coef[:0], self.intercept.copy(), self.value, 0.0
        )
        self.replace_model()

    def _residual_size(self) -> float:
        """Its root mean square, or 0 if it is only rounding error."""
        raise NotImplementedError

    def _require_finite(self) -> None:
        """Evaluate a starting point, and refuse one from which no step could be computed."""
        self.evaluate()
        if not np.abs(self.loss.residual).max() < _LARGEST_RESIDUAL:
            raise ValueError(
                "The loss overflows at the simplest model that the offset and the bounds allow. "
                "Check that the offset is on the scale of the link, such as log(exposure), and "
                "that no bound forces a large coefficient on a column of large values."
            )

    def diverging_columns(self, tol: float) -> str:
        """After a solve at lambda 0 to this `tol`: the names of those whose optimum is infinite."""
        return ""

    @in_python
    def replace_model(self) -> None:
        self.descent = self.equip(self)
        self.model = self.descent.model

    def move_to(self, coef: Array, intercept: Array | None = None) -> None:
        self.work.coef[: self.work.size] = coef
        if intercept is not None:
            self.intercept[:] = intercept
        self.is_evaluated, self.trend.known = False, 0
        self.renew_gradient()

    def solve_unpenalized(self, tol: float) -> str:
        """The limit of a large lambda, where penalized groups rest. Returns `diverging_columns`."""
        work = self.work
        self.move_to(self.penalty.nearest_to_zero(work.variables[: work.size]))
        work.set_candidates(np.flatnonzero(self.penalty.weight[work.groups[: work.count]] == 0))
        self._require_finite()
        self.solve(0.0, tol)
        columns, self.trend.known = self.diverging_columns(tol), 0
        if columns and np.abs(self.loss.residual).sum() < 1e-6 * self.null_size:
            raise SeparationError(
                "The columns with penalty_factor 0 separate the outcomes, so there is no finite "
                f"optimum at any lambda. Give them a penalty: {columns}."
            )
        return columns

    def point(self, lam: float, violation: float) -> Point:
        work, value = self.work, self.current_value()
        active = np.flatnonzero(work.coef[: work.size])
        return Point(
            lam, work.variables[active], work.coef[active], self.intercept.copy(), value, violation
        )

    @method
    def solve(self, lam: float, tol: float) -> float:
        """Minimize over the candidates, and return their worst KKT violation.

        Afterwards, `work.gradient` is right for the whole working set.
        """
        raise NotImplementedError

    @shared_method
    def settle_intercept(self) -> None:
        """After an evaluation, bring the intercept to its optimum."""

    @shared_method
    def renew_hessian(self) -> None:
        """Take the Hessian at the current point, if it depends on the point."""

    @shared_method
    def recall_trend(self, first: int) -> None:
        """Give the new slots, from `first` on, whatever history the `Trend` needs."""

    @shared_method
    def evaluate(self) -> None:
        if not self.is_evaluated:
            work, size = self.work, self.work.size
            for k in range(self.eta.shape[0]):
                copy(self.offset[k], self.eta[k])
                shift(self.eta[k], self.intercept[k])
            if size:
                # The route with a whole Gram matrix admits its columns without fetching them.
                self.columns.fetch(work.columns[:size])
                self.columns.combine(
                    work.columns[:size], work.responses[:size], work.coef[:size], self.eta
                )
            self.value, self.is_evaluated = self.loss.evaluate(self.eta), True
            self.settle_intercept()

    @shared_method
    def current_value(self) -> float:
        self.evaluate()
        return self.value

    @shared_method
    def measure_gradient(self, first: int) -> None:
        """From the residual, for the slots from `first` on."""
        work, stop = self.work, self.work.size
        self.evaluate()
        self.columns.correlate(
            work.columns[first:stop],
            work.responses[first:stop],
            self.loss.residual,
            work.gradient[first:stop],
        )
        self.heartbeat.spend(2.0 * (stop - first) * self.eta.shape[1])

    @shared_method
    def renew_gradient(self) -> None:
        """From the coefficients alone, free of the rounding error that updates gather."""
        self.measure_gradient(0)

    @shared_method
    def violation(self, lam: float) -> float:
        work = self.work
        return self.penalty.violations(
            work, work.candidates[: work.n_candidates], lam, self.violations
        )

    @shared_method
    def admit(self, groups: Ints) -> None:
        work, first = self.work, self.work.size
        self.evaluate()
        work.add(groups)
        self.columns.fetch(work.columns[first : work.size])
        self.measure_gradient(first)
        self.recall_trend(first)
        if work.size > self.model.capacity:
            self.replace_model()

    @shared_method
    def keep(self, is_kept: Flags) -> None:
        """Drop the other groups. If one is not zero, call `move_to` next."""
        old_size = self.work.size
        self.work.keep(is_kept)
        self.model.renumber()
        self.descent.acceleration.renumber(old_size)
