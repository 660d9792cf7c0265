"""Covariance updates for many classes on a tall X: a Gram matrix for each class, not each pair."""

import numpy as np
from scipy import linalg

from ..._families.loss import Loss
from ..._jit.compiler import unsigned
from ..._jit.objects import Floats, Floats2D, Ints, in_python, inlined_method, method
from ..._kernels.memory import aligned_zeros, whole_lines
from ..._kernels.vectors import extrapolate, fill
from ..._runtime.heartbeat import Heartbeat
from ..problem import Problem
from .gram import Gram
from .quadratic_model import QuadraticModel
from .working_set import WorkingSet

_DAMPING = 1e-9  # of a diagonal entry
_LEAST_STEPS = 12.0  # between Hessians: a new one is still only a rough one


class ClassGramModel(QuadraticModel):
    """Its Hessian is the least, over a common step c, of the sum of (d_k - c)' A_k (d_k - c).

    Here d_k is class k's step, and A_k is the Gram matrix of all columns under that class's own
    curvature. This is exact for two classes and for equal chances. Like the true Hessian, it is
    flat where all classes move together, and elsewhere it is seldom off by more than half.

    With L L' the sum of the A_k, it is blockdiag(A_k) - Q Q'. Row k p + j of `grams` is A_k[j], and
    that of `links`, which is Q, is L^-1 A_k[j].
    """

    loss: Loss
    is_measured: bool
    grams: Floats2D
    links: Floats2D
    diagonal: Floats  # by variable
    # Since `begin`: a row for each class with -A_k d_k, and a last row with Q'd.
    change: Floats2D
    previous: Floats2D
    # For the intercepts: each class's column means, and the same times L^-T.
    means: Floats2D
    linked_means: Floats2D
    steps_per_hessian: float

    def __init__(
        self, work: WorkingSet, loss: Loss, problem: Problem, heartbeat: Heartbeat
    ) -> None:
        super().__init__(work, heartbeat.runtime, False)
        count, p, width = problem.n_responses, problem.p, whole_lines(problem.p, 8)
        self.loss, self.is_rough, self.wants_all_columns = loss, True, True
        self.admission_margin, self.admission_share = 0.3, 1.0
        self.grams, self.links = aligned_zeros(count * p, width), aligned_zeros(count * p, width)
        self.change = aligned_zeros(count + 1, width)
        self.previous = aligned_zeros(count + 1, width)
        self.means, self.linked_means = np.zeros((2, count, width))
        self.diagonal, columns = np.empty(count * p), WorkingSet(problem.without_penalty(), p, 1)
        columns.add(np.arange(p))
        problem.columns.fetch(np.arange(p))
        self.one_class = Gram(
            columns,
            Loss(problem.weights, 1),
            problem.columns,
            heartbeat,
            sharing=1,
            fits_intercept=problem.solves_intercept,
            expected_rows=p,
            most_rows=p,
        )
        self.one_class.loss.team = loss.team
        pass_cost = 2 * p * problem.columns.mean_entries() + 40 * problem.n
        self.steps_per_hessian = _LEAST_STEPS + problem.columns.gram_cost(p, 1) / pass_cost

    @in_python
    def measure(self) -> None:
        gram, count = self.one_class, len(self.means)
        p = gram.work.size
        grams = self.grams.reshape(count, p, -1)[:, :, :p]
        for k in range(count):
            gram.loss.curvature[0] = self.loss.held_curvature[k] * (count / (count - 1))
            gram.loss.hold_hessian()
            gram.forget_hessian()
            gram.extend()
            grams[k] = gram.values[:p, :p]
            if gram.fits_intercept:
                self.means[k, :p] = gram.coupling[:p, 0] / gram.intercepts.lower[0, 0]
        total = grams.sum(axis=0)
        total[np.diag_indices(p)] += _DAMPING * (total.diagonal().max() + 1e-290)
        inverse = linalg.lapack.dtrtri(linalg.cholesky(total, lower=True), lower=True)[0].T
        self.links[:, :p] = self.grams[:, :p] @ inverse
        self.linked_means[:, :p] = self.means[:, :p] @ inverse
        own = grams.diagonal(axis1=1, axis2=2).ravel()
        self.diagonal[:] = np.maximum(
            own - np.einsum("ij,ij->i", self.links, self.links), _DAMPING * own
        )

    @method
    def begin(self) -> None:
        if not self.is_measured:
            self.measure()
            self.is_measured = True
        for k in range(self.change.shape[0]):
            fill(self.change[k], 0.0)
        self.sweep_cost = 3.0 * self.work.size * self.grams.shape[1]

    @inlined_method
    def gradient_of(self, s: int) -> float:
        work, common, product = self.work, self.change[-1], 0.0
        link = self.links[unsigned(work.variables[s])]
        for j in range(link.size):
            product += link[j] * common[j]
        own = self.change[unsigned(work.responses[s]), unsigned(work.columns[s])]
        return work.gradient[s] + own + product

    @inlined_method
    def curvature_of(self, s: int) -> float:
        return self.diagonal[unsigned(self.work.variables[s])]

    @inlined_method
    def move(self, s: int, change: float) -> None:
        variable = unsigned(self.work.variables[s])
        own = self.change[unsigned(self.work.responses[s])]
        row, link, common = self.grams[variable], self.links[variable], self.change[-1]
        for j in range(row.size):
            own[j] -= change * row[j]
        for j in range(row.size):
            common[j] += change * link[j]

    @method
    def extrapolate(self, momentum: float) -> None:
        for k in range(self.change.shape[0]):
            extrapolate(self.change[k], self.previous[k], momentum)

    @method
    def submatrix(self, slots: Ints, out: Floats) -> None:
        work, count = self.work, slots.size
        for a in range(count):
            variable = work.variables[slots[a]]
            link = self.links[variable]
            for b in range(a + 1):
                is_same_class = work.responses[slots[a]] == work.responses[slots[b]]
                entry = self.grams[variable, work.columns[slots[b]]] if is_same_class else 0.0
                other = self.links[work.variables[slots[b]]]
                for j in range(link.size):
                    entry -= link[j] * other[j]
                out[a * count + b] = out[b * count + a] = entry

    @method
    def intercept_step(self, step: Floats, out: Floats) -> None:
        work, common = self.work, self.change[-1]
        for k in range(out.size):
            out[k] = 0.0
            for j in range(common.size):
                out[k] += self.linked_means[k, j] * common[j]
        for s in range(work.size):
            out[work.responses[s]] -= step[s] * self.means[work.responses[s], work.columns[s]]

    @method
    def forget_hessian(self) -> None:
        self.is_measured = False
        self.forget_spectra()

    @method
    def hessian_cost(self) -> float:
        return self.steps_per_hessian

    @method
    def renumber(self) -> None:
        """Its arrays are indexed by variable, so a change of slots does not touch them."""
