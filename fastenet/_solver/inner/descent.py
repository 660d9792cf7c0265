"""Coordinate descent: the one inner loop, for every family, penalty and storage type."""

import numpy as np

from ..._jit.objects import Compiled, Ints, Specialized, method, shared_method
from ..._penalties.protocol import Penalty
from ..._runtime.heartbeat import Heartbeat
from .quadratic_model import QuadraticModel
from .working_set import WorkingSet

#: A relative distance from the threshold that is rounding error.
TIE = 1e-10


class Acceleration(Compiled):
    """What happens between sweeps. It may move the coefficients, and it plans the next sweep.

    That sweep visits the first `visits` positions of `order`, and updates the groups whose
    violation passes `floor`. It moves the `unsettled` ones, violating or nonzero, to the front.
    """

    work: WorkingSet
    order: Ints
    visits: int
    floor: float
    unsettled: int
    newton_steps: int
    #: Whether the last sweep measures the violation. If not, that is only near the true one.
    measures_violation: bool

    def __init__(self, work: WorkingSet) -> None:
        self.work, self.order = work, np.empty(work.groups.size, np.int64)

    @shared_method
    def start(self) -> None:
        raise NotImplementedError

    @shared_method
    def before_sweep(self, lam: float, tol: float) -> None:
        raise NotImplementedError

    @shared_method
    def is_finished(self, lam: float, tol: float, worst: float) -> bool:
        """After a sweep that met this worst violation: whether `tol` is met, or out of reach."""
        raise NotImplementedError

    @shared_method
    def forget_hessian(self) -> None:
        """The model has a new Hessian."""

    @shared_method
    def renumber(self, old_size: int) -> None:
        """The working set has dropped some of its slots."""


class Descent(Compiled):
    work: WorkingSet
    penalty: Specialized[Penalty]
    model: Specialized[QuadraticModel]
    acceleration: Acceleration
    heartbeat: Heartbeat
    sweeps: int
    most_sweeps: int  # in one call of `minimize`, or 0 for no limit

    def __init__(
        self, model: QuadraticModel, acceleration: Acceleration, heartbeat: Heartbeat
    ) -> None:
        self.work, self.penalty, self.model = model.work, model.work.penalty, model
        self.acceleration, self.heartbeat = acceleration, heartbeat

    @shared_method
    def minimize(self, lam: float, tol: float) -> float:
        """Minimize the model plus the penalty over the candidates, from the current coefficients.

        Call `model.begin` first. Returns the worst violation that the last sweep met.
        """
        acceleration, last = self.acceleration, self.sweeps + self.most_sweeps
        acceleration.start()
        while True:
            acceleration.before_sweep(lam, tol)
            worst = self.sweep(lam)
            if acceleration.is_finished(lam, tol, worst) or self.sweeps == last:
                return worst

    @method
    def sweep(self, lam: float) -> float:
        """Minimize exactly over one group after another."""
        work, penalty, model, acceleration = self.work, self.penalty, self.model, self.acceleration
        order, visits, floor = acceleration.order, acceleration.visits, acceleration.floor
        worst, unsettled = 0.0, 0
        for turn in range(visits):
            model.prefetch(penalty.slots(work, order[min(turn + 2, visits - 1)])[0])
            position = order[turn]
            first, size = penalty.slots(work, position)
            violation = penalty.update(
                model, work.groups[position], lam, work.coef, first, size, floor
            )
            worst = max(worst, violation)
            order[turn], order[unsettled] = order[unsettled], position
            # A nonzero coefficient that is optimal just now will be disturbed by the next update.
            unsettled += (violation > 0.0) | (work.coef[first] != 0.0)
        acceleration.unsettled = unsettled
        self.sweeps += 1
        self.heartbeat.spend(2e3 + model.sweep_cost * visits / max(work.count, 1))
        return worst
