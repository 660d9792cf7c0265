"""Momentum, with Newton steps on the active groups whenever sweeps have cost as much as one."""

import numpy as np

from ..._jit.lapack import dposv
from ..._jit.objects import Floats, Ints, Replaceable, in_python, method
from ..._kernels.vectors import copy, fill
from ..._penalties.selection import Face
from ..._runtime.heartbeat import Heartbeat
from .momentum import Momentum
from .quadratic_model import QuadraticModel

_LEAST_SWEEPS = 12  # between two rounds of Newton steps
_FACTOR_SHARE = 0.05  # a factorization costs about size^3 times this, in a sweep's multiplications
_FIRST_STEPS = 5  # the most in one round, each of which drops a group
_DAMPING = 1e-11


class MomentumWithNewton(Momentum):
    """The penalty's Hessian changes with every step, so each step has a new factorization."""

    face: Face
    heartbeat: Heartbeat
    most_slots: int
    spent: int  # sweeps since the last round
    cut_rounds: int  # in a row, that ran out of steps
    free: Ints  # slots
    hessian: Replaceable[Floats]
    # By place in `free`.
    pull: Floats
    direction: Floats
    # By slot.
    step: Floats
    trial: Floats

    def __init__(
        self, model: QuadraticModel, face: Face, heartbeat: Heartbeat, most_slots: int
    ) -> None:
        super().__init__(model)
        self.heartbeat = heartbeat
        slots = model.work.coef.size
        self.face, self.most_slots, self.hessian = face, most_slots, np.empty(0)
        self.free = np.empty(slots, np.int64)
        self.pull, self.direction, self.step, self.trial = np.empty((4, slots))

    @in_python
    def grow(self, size: int) -> None:
        self.hessian = np.empty(min(size * 3 // 2, self.most_slots) ** 2)

    @method
    def after_unfinished_sweep(self, lam: float) -> None:
        size = float(self.work.size)
        self.spent = self.spent + 1 if self.sweeps > 1 else 1
        worth = _LEAST_SWEEPS + _FACTOR_SHARE * size**3 / (
            self.model.sweep_cost + 200.0 * self.work.count
        )
        if self.spent >= worth and size <= self.most_slots:
            # Sweeps bring back the groups that a short round drops, so such rounds grow.
            self.cut_rounds += 1
            for _ in range(_FIRST_STEPS * self.cut_rounds):
                self.newton_steps += 1
                self.heartbeat.spend(size**3 / 6)
                if not self.search(lam, self.find_direction(lam)):
                    self.cut_rounds = 0
                    break
            self.spent = self.sweeps = self.age = 0  # next, a full sweep without momentum

    @method
    def find_direction(self, lam: float) -> int:
        """Returns the number of free slots, or 0 if their Hessian is not definite."""
        work, face, is_concave = self.work, self.face, False
        self.model.publish_gradient()
        work.penalty.describe_face(work, lam, face)
        count = self.solve_on_face()
        if count > 0:
            return count
        for s in range(work.size):  # a concave penalty lies under its tangent, so step on that
            is_concave |= face.is_free[s] and face.curvature[s] < 0.0
            face.curvature[s] = max(face.curvature[s], 0.0)
        return self.solve_on_face() if is_concave else 0

    @method
    def solve_on_face(self) -> int:
        work, face, count = self.work, self.face, 0
        for s in range(work.size):
            if face.is_free[s]:
                self.free[count] = s
                self.pull[count] = self.direction[count] = work.gradient[s] - face.slope[s]
                count += 1
        if count * count > self.hessian.size:
            self.grow(count)
        hessian, i = self.hessian, 0
        self.model.submatrix(self.free[:count], hessian)
        for position in range(work.count):
            first = i
            while i < count and self.free[i] < work.starts[position + 1]:
                i += 1
            for a in range(first, i):
                row, coupling = hessian[a * count :], face.coupling[self.free[a]]
                row[a] = (row[a] + face.curvature[self.free[a]]) * (1 + _DAMPING)
                for b in range(first, i):
                    row[b] -= coupling * face.coupling[self.free[b]]
        return (
            count if count and dposv((count, 1, hessian, count, self.direction, count)) == 0 else 0
        )

    @method
    def search(self, lam: float, count: int) -> bool:
        """Step as far as the first group that reaches zero, and return whether the face changed.

        Slots stop at the edge of their face. If that fails, the step ends at the first edge.
        """
        work, face, step, size = self.work, self.face, self.step[: self.work.size], self.work.size
        coef, fastest, stopped = work.coef, 1.0, -1
        fill(step, 0.0)
        to_edge = np.inf
        for i in range(count):
            s, speed = self.free[i], self.direction[i]
            step[s], edge = speed, face.upper[s] if speed > 0.0 else face.lower[s]
            to_edge = min(to_edge, (edge - coef[s]) / speed * (1 + 1e-12) if speed else np.inf)
        for position in range(work.count):
            shrinking = squares = kink = 0.0
            for s in range(work.starts[position], work.starts[position + 1]):
                shrinking, squares = shrinking - coef[s] * step[s], squares + coef[s] ** 2
                kink += abs(face.coupling[s])
            if kink > 0.0 and shrinking > fastest * squares:
                fastest, stopped = shrinking / squares, position
        length, before = 1.0 / fastest, work.penalty.total(work, lam, coef)
        for _ in range(20 if count else 0):
            for i in range(count):
                s = self.free[i]
                moved = min(max(coef[s] + length * self.direction[i], face.lower[s]), face.upper[s])
                step[s] = moved - coef[s]
            if stopped >= 0:
                for s in range(work.starts[stopped], work.starts[stopped + 1]):
                    step[s] = -coef[s]
            for s in range(size):
                self.trial[s] = coef[s] + step[s]
            rise = work.penalty.total(work, lam, self.trial) - before
            if rise + self.model.rise(step) <= 1e-15 * before:
                self.model.displace(step)
                copy(self.trial[:size], coef)
                return stopped >= 0 or length >= to_edge
            length, stopped = max(length / 8, to_edge) if length > to_edge else length / 2, -1
        return False
