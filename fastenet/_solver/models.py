"""The quadratic model on the working set: held as a Gram matrix or, past that, as a residual."""

import math

import numpy as np

from .._kernels import cholesky, newton, quadratic
from .._kernels.cholesky import Factor
from .._kernels.columns import recentre
from .._kernels.compiler import Array
from .._kernels.descent import descend
from .._kernels.penalty import Coordinates, Penalty
from .._kernels.quadratic import Covariance, Quadratic, Residual
from .hessian import Hessian
from .working_set import WorkingSet

_BYTES_PER_GRAM_ENTRY = 24  # the matrix, its factor, and the old ones while they grow
_ALWAYS_GRAM = 600  # slots
_ENTRIES_PER_CALL = 3e8  # bounds the wait for Ctrl-C
_PATIENCE = 12  # calls without a gain, after which the tolerance is taken to be out of reach


def gram_limit(budget: float) -> int:
    return math.isqrt(int(budget / _BYTES_PER_GRAM_ENTRY))


def gram_pays(work: WorkingSet) -> bool:
    """Newton's few steps justify a larger matrix than sweeps do."""
    size, with_newton = len(work), work.penalty.is_elementwise
    if size > gram_limit(work.design.runtime.memory_budget):
        return False
    if size <= (_ALWAYS_GRAM if with_newton else _ALWAYS_GRAM // 4):
        return True
    entries = work.design.entries(work.problem.columns_of(work.variables))
    return size * size <= (4 * work.problem.n_responses if with_newton else 1) * entries


def _aligned_square(size: int) -> Array:
    """Zeros whose rows each begin a cache line, given a size that is a multiple of 8."""
    flat = np.zeros(size * size + 8)
    first = -flat.ctypes.data // 8 % 8
    return flat[first : first + size * size].reshape(size, size)


def _descend(
    work: WorkingSet, model: Quadratic, penalty: Penalty, lam: float, tol: float, entries: float
) -> float:
    sweeps = int(np.clip(_ENTRIES_PER_CALL / (4 * entries + 1), 3, 2000))
    scratch = np.zeros((2, len(work))), np.zeros(model.state.size)
    accelerate, best, idle = work.problem.spec.accelerate, np.inf, 0
    while True:
        violation = descend(model, penalty, lam, work.coef, tol, sweeps, accelerate, *scratch)
        idle = 0 if violation < 0.99 * best else idle + 1
        best = min(best, violation)
        if violation <= tol or idle > _PATIENCE:
            return violation
        work.design.runtime.advance(0)


class GramModel:
    """Covariance updates, with the Newton finish where the penalty is elementwise."""

    margin = 0.15  # a slot costs a row of the Gram matrix, so admit few beyond the likely entrants

    def __init__(self, work: WorkingSet, hessian: Hessian) -> None:
        self.work, self.hessian, self.size = work, hessian, 0
        self.gram, self.factor = np.empty((8, 8)), self._new_factor(8)

    @staticmethod
    def _new_factor(capacity: int) -> Factor:
        slots, positions = np.full((2, capacity), -1)
        counts, scratch = np.zeros(2, np.int64), np.empty((6, capacity))
        upper = _aligned_square(capacity)
        return Factor(upper, slots, positions, np.empty(capacity), counts, np.zeros(1), scratch)

    def _reserve(self, size: int) -> None:
        if size <= len(self.gram):
            return
        problem = self.work.problem
        likely = min(problem.n * 5 // 4, 1500)  # where the lasso's working set ends up
        limit = min(
            problem.p * problem.n_responses, gram_limit(problem.design.runtime.memory_budget)
        )
        capacity = max(min(max(size * 3 // 2, likely), limit), size)
        capacity += (8 - capacity) % 16  # an odd number of cache lines spreads rows over the cache
        old_gram, old, used = self.gram, self.factor, self.factor.counts[0]
        self.gram = _aligned_square(capacity)
        self.gram[: self.size, : self.size] = old_gram[: self.size, : self.size]
        del old_gram
        self.factor = self._new_factor(capacity)
        self.factor.upper[:used, :used] = old.upper[:used, :used]
        for new, kept in zip(self.factor[1:6], old[1:6]):
            new[: kept.size] = kept

    def adopt(self, gram: Array) -> None:
        """Take the whole working set's Gram matrix ready-made."""
        self._reserve(len(gram))
        self.size = len(gram)
        self.gram[: self.size, : self.size] = gram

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
        self.factor.counts[:], self.factor.positions[:] = 0, -1

    def keep(self, slots: Array) -> None:
        """Follow the working set, which has kept only these slots."""
        slots = slots[slots < self.size]
        quadratic.compact(self.gram, slots)
        cholesky.renumber(self.factor, slots)
        self.size = slots.size

    def minimize(self, penalty: Penalty, lam: float, tol: float, residual: Array | None) -> float:
        work = self.work
        if self.size < work.coef.size:
            self.extend()
        model = Covariance(work.gradient, self.gram)
        if not (isinstance(penalty, Coordinates) and work.problem.spec.accelerate):
            return _descend(work, model, penalty, lam, tol, self.size**2)
        for _ in range(50 + self.size):
            violation = newton.solve(model, penalty, self.factor, lam, work.coef, tol)
            if violation != newton.UNFINISHED:
                return violation
            work.design.runtime.advance(0)
        return np.inf

    def solve_on(self, coef: Array, pull: Array) -> Array | None:
        """gram^-1 pull on the nonzero slots, if the factor holds just those and is well defined."""
        factor = self.factor
        slots = factor.slots[: factor.counts[0]]
        live = np.flatnonzero(slots >= 0)
        slots = slots[live]
        if slots.size != np.count_nonzero(coef) or not coef[slots].all():
            return None
        if (factor.upper.diagonal()[live] ** 2 < 1e-9 * self.gram.diagonal()[slots]).any():
            return None
        vector, step = np.zeros(factor.counts[0]), np.zeros(coef.size)
        vector[live] = pull[slots]
        if live.size:
            cholesky.solve(factor, vector)
        step[slots] = vector[live]
        return step


class ResidualModel:
    """Residual updates under the diagonal of the curvature."""

    margin = 1.0  # slots are cheap, so admit the whole strong set

    def __init__(self, work: WorkingSet, hessian: Hessian) -> None:
        self.work, self.hessian = work, hessian

    def renew(self, hessian: Hessian) -> None:
        self.hessian = hessian

    def keep(self, slots: Array) -> None:
        pass

    def minimize(self, penalty: Penalty, lam: float, tol: float, residual: Array | None) -> float:
        work, weights = self.work, self.hessian.curvature.diagonal
        indices, response = work.problem.columns_of(work.variables), work.responses(slice(None))
        columns, diagonal = work.columns.take(indices), np.empty(len(work))
        recentre(columns, response, weights, self.hessian.profile, diagonal)
        assert residual is not None
        state = np.column_stack((residual, residual.sum(axis=1)))
        model = Residual(
            state.reshape(-1), state, columns, response, diagonal, weights, weights.sum(axis=1)
        )
        return _descend(work, model, penalty, lam, tol, work.design.entries(indices))
