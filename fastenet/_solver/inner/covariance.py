"""Covariance updates: all gradients are kept up to date, at one row of the Gram matrix a move."""

import numpy as np

from ..._jit.compiler import job, unsigned
from ..._jit.objects import Floats, Floats2D, Ints, inlined_method, method, shared_method
from ..._jit.team import in_parallel
from ..._kernels.products import four_places
from ..._kernels.vectors import extrapolate
from ..._typing import Array
from .gram import Gram
from .quadratic_model import QuadraticModel


class GramModel(QuadraticModel):
    """The base of both forms below. `gram.sharing` responses use each row, and do not interact."""

    gram: Gram

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram.work, gram.heartbeat.runtime, gram.sharing > 1)
        self.gram, self.keeps_gradients = gram, True
        # A slot costs a row of the Gram matrix, so admit few beyond the likely entrants.
        self.admission_margin, self.admission_share = 0.11, 0.5

    @shared_method
    def submatrix(self, slots: Ints, out: Floats) -> None:
        sharing, responses = self.gram.sharing, self.work.responses
        for i in range(slots.size):
            row = self.gram.values[slots[i] // sharing]
            target = out[i * slots.size :]
            own = responses[slots[i]]
            for j in range(slots.size):
                s = slots[j]
                target[j] = row[s] if sharing == 1 else row[s // sharing] * (responses[s] == own)

    @shared_method
    def rise(self, step: Floats) -> float:
        sharing, total = self.gram.sharing, 0.0
        for s in range(step.size):
            if step[s] != 0.0:
                row = self.gram.values[s // sharing]
                others = step[s % sharing :: sharing]
                product = 0.0
                for r in range(others.size):
                    product += row[r] * others[r]
                total += step[s] * (product / 2 - self.work.gradient[s])
        return total

    @shared_method
    def intercept_step(self, step: Floats, out: Floats) -> None:
        self.gram.intercept_step(step, out)

    @method
    def forget_hessian(self) -> None:
        self.gram.forget_hessian()
        self.forget_spectra()

    @shared_method
    def hessian_cost(self) -> float:
        """A new Hessian needs a new Gram matrix, and a new factor."""
        size, (responses, n) = float(self.work.size), self.gram.loss.residual.shape
        step = 2 * size * (self.gram.columns.mean_entries() + 2 * size) + 40 * n * responses
        return (self.gram.columns.gram_cost(size, responses) + size**3 / 6) / step

    @shared_method
    def renumber(self) -> None:
        self.gram.renumber()


class CovarianceModel(GramModel):
    """With a row for each slot. It updates `work.gradient` in place."""

    previous: Floats
    moving: Ints  # scratch

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram)
        self.previous = np.empty(gram.most_rows)
        self.moving = np.empty(gram.most_rows + 1, np.int64)

    @method
    def begin(self) -> None:
        self.gram.extend()
        self.sweep_cost = float(self.work.size) ** 2

    @inlined_method
    def gradient_of(self, s: int) -> float:
        return self.work.gradient[unsigned(s)]

    @inlined_method
    def curvature_of(self, s: int) -> float:
        return self.gram.values[unsigned(s), unsigned(s)]

    @inlined_method
    def move(self, s: int, change: float) -> None:
        row, gradient = self.gram.values[unsigned(s)], self.work.gradient
        for t in range(self.work.size):
            gradient[t] -= change * row[t]

    @method
    def displace(self, step: Floats) -> None:
        count = 0
        for s in range(step.size):
            self.moving[count] = s
            count += step[s] != 0.0
        arguments = self.gram.values, self.moving[:count], step, self.work.gradient[: step.size]
        pieces, cost = (step.size + 7) // 8, count * step.size / 4
        in_parallel(self.gram.columns.team, _subtract_rows, arguments, pieces, cost, True)

    @method
    def extrapolate(self, momentum: float) -> None:
        extrapolate(self.work.gradient[: self.work.size], self.previous, momentum)


@job
def _subtract_rows(
    gram: Array, slots: Array, step: Array, gradient: Array, start: int, stop: int
) -> None:
    part = slice(8 * start, 8 * stop)
    target = gradient[part]
    for first in range(0, slots.size, 4):
        (q, r, s, t), left = four_places(slots, first), slots.size - first
        w, x, y, z = gram[q][part], gram[r][part], gram[s][part], gram[t][part]
        a, b, c, d = step[q], step[r] * (left > 1), step[s] * (left > 2), step[t] * (left > 3)
        for i in range(target.size):
            target[i] -= a * w[i] + b * x[i] + c * y[i] + d * z[i]


class SharedCovarianceModel(GramModel):
    """Several responses under squared error share one Gram matrix of the columns.

    `gradients` has a row a response and an entry a column, so that a move runs along a row.
    """

    gradients: Floats2D
    previous: Floats2D
    row_of: Ints  # by slot

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram)
        self.gradients, self.previous = np.empty((2, gram.sharing, gram.most_rows))
        self.row_of = np.arange(gram.most_rows).repeat(gram.sharing)

    @method
    def begin(self) -> None:
        self.gram.extend()
        self.sweep_cost = float(self.work.size) * self.gram.size
        for s in range(self.work.size):
            self.gradients[self.work.responses[s], self.row_of[s]] = self.work.gradient[s]

    @method
    def publish_gradient(self) -> None:
        self.gradients_of(0, self.work.gradient[: self.work.size])

    @inlined_method
    def gradient_of(self, s: int) -> float:
        return self.gradients[unsigned(self.work.responses[s]), unsigned(self.row_of[s])]

    @inlined_method
    def curvature_of(self, s: int) -> float:
        return self.gram.values[self.row_of[s], self.row_of[s]]

    @inlined_method
    def move(self, s: int, change: float) -> None:
        row = self.gram.values[unsigned(self.row_of[s])]
        gradient = self.gradients[unsigned(self.work.responses[s])]
        for t in range(self.gram.size):
            gradient[t] -= change * row[t]

    @method
    def extrapolate(self, momentum: float) -> None:
        for k in range(self.gram.sharing):
            extrapolate(self.gradients[k][: self.gram.size], self.previous[k], momentum)
