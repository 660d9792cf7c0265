"""Newton steps between sweeps, for a separable penalty: sweeps pick the signs, and a step solves
for them. One Cholesky factor follows the free slots along the whole path."""

import numpy as np

from ..._jit.compiler import job, signed, unsigned
from ..._jit.objects import Floats, Ints, method
from ..._jit.team import SHARED, in_parallel
from ..._kernels.cholesky import APPEND_BLOCK, HOLE, Factor, dot_four
from ..._kernels.memory import aligned_zeros
from ..._kernels.vectors import copy
from ..._penalties.selection import Face
from ..._runtime.heartbeat import Heartbeat
from ..._typing import Array
from .covariance import CovarianceModel
from .descent import TIE, Acceleration
from .gram import Gram

_RIDGE_DRIFT = 1.5  # how far the factor's ridge term may be from the true one
_SMALL = 64  # up to this many free slots, the elastic net too is taken to rounding error
_MOST_LEAVING = 0.25  # of the factor's rows: past this, building it anew beats removing them
_MOST_HOLES = 1 / 16  # of the factor's rows: past this, closing them repays the copy
_LEAST_GAIN = 0.8  # a step that leaves more than this share of the violation has stalled
_STALLS_TO_REBUILD = 2  # in a row, after which the factor is built anew
_PATIENCE = 100  # steps without a gain, after which `tol` is taken to be out of reach


class NewtonSteps(Acceleration):
    """With `is_exact`, steps go on past `tol` to rounding error wherever that is cheap."""

    model: CovarianceModel
    gram: Gram
    factor: Factor
    face: Face
    heartbeat: Heartbeat
    is_exact: bool
    built_at: float  # the lambda whose ridge term the factor holds
    # By position in the factor. `curved` is the Hessian times `direction`.
    pull: Floats
    point: Floats
    direction: Floats
    curved: Floats
    limit: Floats
    # By slot.
    new: Floats
    change: Floats
    violations: Floats
    listed: Ints
    # Progress at this lambda.
    best: float
    last_among_free: float
    idle: int
    stalled: int
    has_moved: bool
    is_last: bool

    def __init__(
        self,
        model: CovarianceModel,
        factor: Factor,
        face: Face,
        heartbeat: Heartbeat,
        is_exact: bool,
    ) -> None:
        super().__init__(model.work)
        self.model, self.gram, self.factor, self.face = model, model.gram, factor, face
        self.heartbeat, self.is_exact, self.measures_violation = heartbeat, is_exact, True
        vectors = aligned_zeros(8, factor.length)
        self.pull, self.point, self.direction, self.curved, self.limit = vectors[:5]
        self.new, self.change, self.violations = vectors[5:]
        self.listed = np.empty(factor.length, np.int64)

    @method
    def forget_hessian(self) -> None:
        self.factor.reset()

    @method
    def renumber(self, old_size: int) -> None:
        self.factor.renumber(self.work.kept_slots[: self.work.size], old_size)

    @method
    def start(self) -> None:
        self.best = self.last_among_free = np.inf
        self.idle = self.stalled = 0
        self.has_moved = False

    @method
    def before_sweep(self, lam: float, tol: float) -> None:
        if self.stalled == _STALLS_TO_REBUILD and self.best > tol:
            # The damping of a dependent column stays in the factor after the others have left it.
            self.factor.clear()
        self.work.penalty.describe_face(self.work, lam, self.face)
        self.follow_face(lam)
        if self.factor.size > self.factor.holes:
            self.step()
        self.plan_sweep(lam, tol)

    @method
    def is_finished(self, lam: float, tol: float, worst: float) -> bool:
        return self.is_last

    @method
    def follow_face(self, lam: float) -> None:
        """Bring the factor to the slots that `face` marks as free."""
        factor, is_free, curvature = self.factor, self.face.is_free, self.face.curvature
        leaving, has_drifted = 0, False
        for i in range(factor.size):
            s = factor.slots[i]
            if s != HOLE:
                leaving += not is_free[s]
                has_drifted |= (
                    not curvature[s] / _RIDGE_DRIFT
                    <= factor.ridge[i]
                    <= curvature[s] * _RIDGE_DRIFT
                )
        if has_drifted or leaving > _MOST_LEAVING * factor.size:
            factor.clear()
        if factor.size == 0:
            self.built_at = lam / (0.99 * _RIDGE_DRIFT)  # ahead, as lambda will go on falling
        for i in range(factor.size - 1 if leaving else -1, -1, -1):
            if factor.slots[i] != HOLE and not is_free[factor.slots[i]]:
                factor.remove(i)
        if factor.holes > _MOST_HOLES * factor.size:
            factor.close_holes()
        count, ridge_scale = 0, self.built_at / lam if lam > 0.0 else 1.0
        for s in range(self.work.size):
            self.listed[count] = s
            count += is_free[s] & (factor.positions[s] == HOLE)
        for first in range(0, count, APPEND_BLOCK):
            entering = self.listed[first : min(first + APPEND_BLOCK, count)]
            factor.append(self.gram.values, entering, curvature, ridge_scale)
            self.heartbeat.spend(entering.size * float(factor.size) ** 2)

    @method
    def step(self) -> None:
        """Minimize over the free slots, each within its face."""
        work, factor, face, is_definite = self.work, self.factor, self.face, True
        size, slots, pull, point, new = factor.size, factor.slots, self.pull, self.point, self.new
        copy(work.coef[: work.size], new)
        for i in range(size):
            s = slots[i]
            point[i] = pull[i] = 0.0
            if s != HOLE:
                point[i], pull[i] = work.coef[s], work.gradient[s] - face.slope[s]
                if factor.extra[i] > factor.ridge[i]:  # it depended on others when it entered
                    is_definite &= factor.upper[i, i] ** 2 > 1e3 * factor.extra[i]
        while self.search():
            pass
        for i in range(size):
            s = slots[i]
            if s != HOLE:
                new[s] = min(max(point[i], face.lower[s]), face.upper[s])
        change = self.change
        for s in range(work.size):
            change[s] = new[s] - work.coef[s]
        if is_definite and 2 * size > work.size:
            self.move_tracked()
        else:
            self.move_checked()

    @method
    def search(self) -> bool:
        """Minimize along the Newton direction, bending it wherever a slot meets the face's edge.

        Such a slot leaves the factor, with its value in `new`. Returns whether any did.
        """
        factor, face, pull, point = self.factor, self.face, self.pull, self.point
        size, slots, direction = factor.size, factor.slots, self.direction
        curved, limit = self.curved, self.limit
        copy(pull[:size], curved)
        factor.solve(curved, direction, 1e-11 * self.work.penalty.gradient_scale)
        self.newton_steps += 1
        self.heartbeat.spend(4.0 * size * size)
        for i in range(size):
            s = unsigned(max(slots[i], 0))  # a hole has no pull and no direction
            curved[i] = pull[i] + (face.curvature[s] - factor.extra[i]) * direction[i]
            limit[i] = face.upper[s] if direction[i] > 0.0 else face.lower[s]
        remaining, is_bent = 2.0, False
        while True:
            descent = curvature = 0.0
            for i in range(size):
                descent += pull[i] * direction[i]
                curvature += curved[i] * direction[i]
            if not descent > 0.0:
                return is_bent
            length = min(descent / curvature, remaining) if curvature > 0.0 else remaining
            stopped = -1
            for i in range(size):
                if abs(limit[i] - point[i]) < length * abs(direction[i]):
                    length, stopped = abs((limit[i] - point[i]) / direction[i]), i
            for i in range(size):
                point[i] += length * direction[i]
                pull[i] -= length * curved[i]
            if stopped < 0:
                return is_bent
            row, lost = self.gram.values[slots[stopped]], direction[stopped]
            self.new[slots[stopped]] = limit[stopped]
            factor.remove(stopped)
            for i in range(size):
                curved[i] -= lost * row[unsigned(max(slots[i], 0))] * (slots[i] != HOLE)
            direction[stopped] = pull[stopped] = curved[stopped] = 0.0
            remaining, is_bent = remaining - length, True

    @method
    def move_tracked(self) -> None:
        """The search knows the free slots' new gradients, so only the rest need the Gram matrix."""
        work, face, positions = self.work, self.face, self.factor.positions
        change = self.change
        count = 0
        size = work.size
        for s in range(size):
            if positions[s] == HOLE:
                self.listed[count] = s
                count += 1
            else:
                work.gradient[s] = (
                    self.pull[positions[s]] + face.slope[s] + face.curvature[s] * change[s]
                )
            work.coef[s] = self.new[s]
        for s in range(size, (size + 7) & -8):
            change[s] = 0.0
        arguments = self.gram.values, self.listed[:count], change, work.gradient[:size]
        in_parallel(
            self.factor.team,
            _subtract_products,
            arguments,
            (count + 3) // 4,
            count * size / SHARED,
            False,
        )

    @method
    def move_checked(self) -> None:
        """Move through the Gram matrix itself, unless that would raise the objective."""
        work, face, size, before = self.work, self.face, self.work.size, self.violations
        change, gradient, rise = self.change[:size], work.gradient[:size], 0.0
        copy(gradient, before)
        self.model.displace(change)
        for s in range(size):
            mean_pull = (before[s] + gradient[s] - face.curvature[s] * change[s]) / 2 - face.slope[
                s
            ]
            rise -= change[s] * mean_pull
        if rise <= 1e-9 * work.penalty.gradient_scale**2:
            copy(self.new[:size], work.coef)
        else:  # rounding has spoiled the factor, so build it again with more damping
            copy(before[:size], gradient)
            self.factor.clear()
            self.factor.least_pivot = min(100 * self.factor.least_pivot, 1.0)

    @method
    def plan_sweep(self, lam: float, tol: float) -> None:
        """Visit the resting candidates that violate more than the free ones, or at last all."""
        work, factor, face, violations = self.work, self.factor, self.face, self.violations
        candidates = work.candidates[: work.n_candidates]
        among_free, among_rest, has_ridge = 0.0, 0.0, False
        worst = work.penalty.violations(work, candidates, lam, violations)
        for i in range(candidates.size):
            is_free = factor.positions[candidates[i]] != HOLE
            among_free = max(among_free, violations[i] if is_free else 0.0)
            among_rest = max(among_rest, 0.0 if is_free else violations[i])
            has_ridge |= face.curvature[candidates[i]] != 0.0
        # With a ridge term the factor is only near the Hessian, so each further digit costs a step.
        is_cheap = (
            not has_ridge or factor.size <= _SMALL or candidates.size == factor.size - factor.holes
        )
        target = min(tol, TIE) if self.is_exact and is_cheap else tol
        # Only rounding error is left once the free slots stop improving and the resting ones are no
        # worse, unless a new entrant has just renewed the error of an inexact factor.
        is_stuck = (
            among_free > _LEAST_GAIN * self.last_among_free and among_rest <= 4.0 * among_free
        )
        self.stalled = self.stalled + 1 if is_stuck and not (self.has_moved and has_ridge) else 0
        self.idle = self.idle + 1 if worst >= self.best else 0
        self.best, self.last_among_free = min(self.best, worst), among_free
        self.is_last = (
            worst <= target or self.stalled >= (2 if worst <= tol else 8) or self.idle > _PATIENCE
        )
        self.floor, self.visits = max(target, 1.001 * (worst if self.is_last else among_free)), 0
        for i in range(candidates.size):
            if self.is_last or (violations[i] > self.floor and not self.waits(candidates[i])):
                self.order[self.visits] = candidates[i]
                self.visits += 1
        self.has_moved = self.visits > 0

    @method
    def waits(self, s: int) -> bool:
        """Whether slot s copies one that is about to enter. The next step will settle both."""
        gram, is_copy = self.gram.values, False
        for t in self.order[: self.visits if self.face.curvature[s] == 0.0 else 0]:
            is_copy |= gram[s, t] ** 2 > (1 - 1e-12) * gram[s, s] * gram[t, t]
        return is_copy

    def solve_on(self, is_wanted: Array, pull: Array) -> Array | None:
        """gram^-1 pull on the wanted slots, if the factor holds just those and is definite."""
        positions = self.factor.positions[: is_wanted.size]
        if not np.array_equal(positions != HOLE, is_wanted):
            return None
        held, pivots = positions[is_wanted], self.factor.upper.diagonal()
        if (
            pivots[held] ** 2 < 1e-9 * self.gram.values.diagonal()[: is_wanted.size][is_wanted]
        ).any():
            return None
        self.curved[held], step = pull[is_wanted], np.zeros(is_wanted.size)
        self.factor.solve(self.curved, self.direction, 0.0)
        step[is_wanted] = self.direction[held]
        return step


@job
def _subtract_products(
    gram: Array, slots: Array, change: Array, gradient: Array, first: int, last: int
) -> None:
    for k in range(4 * first, 4 * last, 4):
        rows = slots[k : k + 4]
        p = gram[rows[0]]
        q = gram[rows[min(1, rows.size - 1)]]
        r = gram[rows[min(2, rows.size - 1)]]
        sums = dot_four(p, q, r, gram[rows[-1]], change, signed(0), gradient.size)
        for t in range(rows.size):
            gradient[rows[t]] -= sums[t]
