"""The quadratic model on the working set, held as a Gram matrix with its Cholesky factor."""

import math
from functools import partial

import numpy as np

from .._design.protocol import aligned_zeros, padded
from .._kernels import cholesky, newton, quadratic
from .._kernels.cholesky import APPEND_BLOCK, LEAST_PIVOT, Factor
from .._kernels.newton import Workspace
from .._kernels.penalty import Blocks, Coordinates, Penalty
from .._kernels.quadratic import Covariance
from .._typing import Array
from .group_newton import newton_step
from .hessian import Hessian
from .sweeps import sweep_until
from .working_set import WorkingSet

_BYTES_PER_GRAM_ENTRY = 24  # the matrix, its factor, and the old ones while they grow
_ALWAYS_GRAM = 600  # slots
_NO_FACTOR = Factor(
    np.empty((0, 0)),
    np.empty(0, np.int64),
    np.empty(0),
    np.empty(0, np.int64),
    np.zeros(2, np.int64),
    np.array([0.0, LEAST_PIVOT]),
    np.empty((APPEND_BLOCK, 0)),
)


def gram_limit(budget: float) -> int:
    return math.isqrt(int(budget / _BYTES_PER_GRAM_ENTRY))


def gram_pays(work: WorkingSet) -> bool:
    """Newton's few steps justify a larger matrix than sweeps do."""
    size, family = len(work), work.problem.spec.family
    # Residual updates see only the diagonal of the curvature, which for these is far from all.
    is_coupled = family.ignores_shift or (family.is_multiple and not family.is_quadratic)
    with_newton = work.penalty.is_elementwise or is_coupled
    if size > gram_limit(work.design.runtime.memory_budget):
        return False
    if size <= _ALWAYS_GRAM:
        return True
    entries = work.design.entries(work.problem.columns_of(work.variables))
    return size * size <= (4 * work.problem.n_responses if with_newton else 1) * entries


class GramModel:
    """Covariance updates, with the Newton finish where the penalty is elementwise."""

    margin = 0.11  # a slot costs a row of the Gram matrix, so admit few beyond the likely entrants

    def __init__(self, work: WorkingSet, hessian: Hessian) -> None:
        self.work, self.hessian, self.size = work, hessian, 0
        self.gram, self.factor = np.empty((0, 0)), _NO_FACTOR

    def _install(self, gram: Array, factor_size: int) -> None:
        """Move to a new Gram matrix, or to a factor with more room."""
        old, used = self.factor, self.factor.counts[0]
        upper, slots, extra, scratch = old.upper, old.slots, old.extra, old.scratch
        if factor_size > slots.size:
            size = padded(factor_size)
            upper, scratch = aligned_zeros(size, size), aligned_zeros(APPEND_BLOCK, size)
            slots, extra = np.empty(size, np.int64), np.zeros(size)
            upper[:used, :used] = old.upper[:used, :used]
            slots[:used], extra[:used] = old.slots[:used], old.extra[:used]
        positions = np.full(len(gram), -1)
        positions[: old.positions.size] = old.positions
        self.gram = gram
        self.factor = Factor(
            upper, slots, extra, positions, old.counts.copy(), old.lam.copy(), scratch
        )
        self._scratch = aligned_zeros(3, len(gram)), np.empty(len(gram) + 1, np.int64)

    def _reserve(self, size: int) -> None:
        if size <= len(self.gram):
            return
        problem = self.work.problem
        # About where the working set ends up. Growing costs a copy, and untouched room nothing.
        likely = min(problem.n * (5 if problem.spec.l1_ratio == 1 else 8) // 4, 2500)
        limit = min(
            problem.p * problem.n_responses, gram_limit(problem.design.runtime.memory_budget)
        )
        capacity = padded(max(min(max(size * 3 // 2, likely), limit), size, len(self.gram)))
        gram = aligned_zeros(capacity, capacity)
        gram[: self.size, : self.size] = self.gram[: self.size, : self.size]
        self._install(gram, min(capacity, likely + APPEND_BLOCK))

    def adopt(self, gram: Array) -> None:
        """Take the whole working set's Gram matrix ready-made, from `Design.gram`."""
        self.size = len(self.work)
        self._install(gram, min(self.size, self.work.problem.n) + APPEND_BLOCK)

    def _make_room(self) -> None:
        """Between calls of a kernel that was unfinished."""
        self.work.design.runtime.advance(0)
        needed = self.factor.counts[0] + APPEND_BLOCK
        if needed > self.factor.slots.size:
            self._install(self.gram, max(min(needed * 3 // 2, len(self.gram) * 11 // 10), needed))

    @property
    def _space(self) -> Workspace:
        return Workspace(self.factor, *self._scratch, self.work.design.runtime.mailbox)

    def follow(self, penalty: Coordinates, signs: Array) -> None:
        """Factor the slots with nonzero `signs`."""
        while not newton.follow(self._space, self.gram, penalty, signs):
            self._make_room()

    def extend(self) -> None:
        work, total = self.work, len(self.work)
        self._reserve(total)
        for start in range(self.size, total, min(work.batch, 96)):
            stop = min(start + min(work.batch, 96), total)
            self.gram[start:stop, :stop] = 0.0
            work.add_gram_rows(self.hessian, start, stop, self.gram[start:stop])
            quadratic.mirror(self.gram, start, stop)
        self.size = total

    def renew(self, hessian: Hessian) -> None:
        self.hessian, self.size = hessian, 0
        if self.factor.counts[0]:
            np.fill_diagonal(self.factor.upper, 0.0)
            self.factor.counts[:], self.factor.positions[:] = 0, -1
            self.factor.lam[1] = LEAST_PIVOT

    def keep(self, slots: Array) -> None:
        """Follow the working set, which has kept only these slots."""
        slots = slots[slots < self.size]
        quadratic.compact(self.gram, slots)
        cholesky.renumber(self.factor, slots)
        self.size = slots.size

    def account_for(self, change: Array) -> None:
        """The residual has changed by this much since the gradient was taken."""
        self.work.gradient += self.work.correlate(change)

    def minimize(self, penalty: Penalty, lam: float, tol: float) -> float:
        """Only the Newton finish returns a measured violation. Sweeps just aim for `tol`."""
        work = self.work
        if not work.coef.size:
            return 0.0
        if self.size < work.coef.size:
            self.extend()
        model = Covariance(work.gradient, self.gram)
        if not (isinstance(penalty, Coordinates) and work.problem.spec.accelerate):
            finish = (
                partial(self._finish_groups, penalty, lam) if isinstance(penalty, Blocks) else None
            )
            sweep_until(work, model, penalty, lam, tol, self.size**2, finish)
            return tol
        for _ in range(50 + self.size):
            violation = newton.solve(model, penalty, self._space, lam, work.coef, tol)
            if violation != newton.UNFINISHED:
                return violation
            self._make_room()
        return np.inf

    def _finish_groups(self, penalty: Blocks, lam: float) -> None:
        for _ in range(5):
            if not newton_step(self.gram, self.work.gradient, penalty, lam, self.work.coef):
                return

    def minimize_run(self, penalty: Coordinates, lambdas: Array, tol: float) -> Array:
        """The rows of `newton.solve_run`."""
        work, out = self.work, np.empty((lambdas.size, self.size + 2))
        model = Covariance(work.gradient, self.gram)
        return out[: newton.solve_run(model, penalty, self._space, lambdas, work.coef, tol, out)]

    def solve_on(self, coef: Array, pull: Array) -> Array | None:
        """gram^-1 pull on the nonzero slots, if the factor holds just those and is well defined."""
        step = np.zeros(coef.size)
        is_solved = cholesky.solve_on(self.factor, self.gram, coef[: self.size], pull, step)
        return step if is_solved else None
