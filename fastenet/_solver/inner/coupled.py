"""Residual updates for classes, under their exact Hessian.

The cost of moving one coefficient does not depend on the number of classes.
"""

import numpy as np

from ..._jit.compiler import unsigned
from ..._jit.objects import Floats, Ints, Specialized, inlined_method, method
from ..._kernels.memory import aligned_zeros
from ..._kernels.vectors import extrapolate, fill
from ..._typing import Array
from .residual import ResidualModel


class CoupledModel(ResidualModel):
    """A row's Hessian is diag(roots * shares) - shares shares', so classes meet in just one sum.

    `change[k]` is minus `roots` times the change in class k's predictor, and `common` is the sum of
    shares[k] * change[k]. Class k's residual changes by shares[k] * (change[k] - common).

    The intercepts are coordinates too, and are updated before each sweep.
    """

    roots: Specialized[Array]
    shares: Specialized[Array]
    common: Specialized[Array]
    previous_common: Specialized[Array]
    zeros: Specialized[Array]
    spare: Specialized[Array]  # scratch
    #: Just under 1, which keeps the Hessian definite in spite of rounding.
    coupling: float
    # The change in each intercept, in the units of `change`.
    shifts: Floats
    previous_shifts: Floats

    def allocate(self, count: int, length: int, dtype: np.dtype) -> None:
        super().allocate(count, length, dtype)
        self.shares, self.coupling = aligned_zeros(count, length, dtype), 1 - self.precision
        self.roots, self.common, self.previous_common, self.zeros, self.spare = aligned_zeros(
            5, length, dtype
        )
        self.shifts, self.previous_shifts = np.zeros((2, count))

    @method
    def read_weights(self) -> None:
        """`weights` becomes the Hessian's diagonal, with the damping that `coupling` adds."""
        loss, heaviest, damping = self.loss, 1e-300, 1.0 - self.coupling
        for weight in loss.weights:
            heaviest = max(heaviest, weight)
        unit = 1.0 / np.sqrt(heaviest)
        for i in range(loss.weights.size):
            self.roots[i] = np.sqrt(loss.weights[i]) * unit
        for k in range(self.weight_sums.size):
            curvature, source, total = loss.held_curvature[k], loss.held_shares[k], 0.0
            weights, shares = self.weights[k], self.shares[k]
            for i in range(source.size):
                shares[i] = share = source[i] * unit
                weights[i] = weight = curvature[i] * unit * unit + damping * share * share
                total += weight
            self.weight_sums[k] = total
        self.heaviest = heaviest

    @method
    def clear_change(self) -> None:
        for k in range(self.shifts.size):
            fill(self.change[k], 0.0)
        fill(self.common, 0.0)
        fill(self.shifts, 0.0)

    @inlined_method
    def centre(self, s: int, mean: float) -> float:
        return self.columns.centre_if_cheap(s, mean, self.loss.weights.size)

    @inlined_method
    def gradient_of(self, s: int) -> float:
        k = unsigned(self.work.responses[s])
        gap = self.columns.dot_gap(s, self.shares[k], self.change[k], self.common, self.vector)
        return self.work.gradient[s] + self.to_gradient * gap

    @inlined_method
    def move(self, s: int, change: float) -> None:
        k, factor = unsigned(self.work.responses[s]), -change * self.to_change
        left_out = self.columns.add(s, factor, self.roots, self.change[k])
        self.columns.add(s, factor * self.coupling, self.shares[k], self.common)
        if left_out != 0.0:
            self.shift_class(k, left_out)

    @inlined_method
    def gradients_of(self, first: int, out: Array) -> None:
        self.gradients_one_by_one(first, out)

    @inlined_method
    def move_all(self, first: int, changes: Array) -> None:
        self.move_one_by_one(first, changes)

    @method
    def shift_class(self, k: int, amount: float) -> None:
        change, shares, roots, common = self.change[k], self.shares[k], self.roots, self.common
        own, shared = change.dtype.type(amount), change.dtype.type(amount * self.coupling)
        for i in range(change.size):
            change[i] += own * roots[i]
            common[i] += shared * shares[i]

    @method
    def extrapolate(self, momentum: float) -> None:
        common = self.common
        extrapolate(common, self.previous_common, momentum)
        extrapolate(self.shifts, self.previous_shifts, momentum)
        for k in range(self.shifts.size):
            change, shares = self.change[k], self.shares[k]
            extrapolate(change, self.previous[k], momentum)
            gap = common.dtype.type(0.0)
            for i in range(change.size if self.fits_intercept else 0):
                gap += shares[i] * (change[i] - common[i])
            if gap != 0.0:
                self.shifts[k] += gap / self.weight_sums[k]
                self.shift_class(k, -gap / self.weight_sums[k])

    @method
    def couple_responses(self, slots: Ints, out: Floats) -> None:
        responses, count = self.work.responses, slots.size
        for i, s in enumerate(slots):
            self.weigh(s, self.shares[responses[s]])
            for j, t in enumerate(slots[:i]):
                if responses[t] != responses[s]:
                    shares = self.shares[responses[t]]
                    gap = self.columns.dot_gap(t, shares, self.zeros, self.vector, self.spare)
                    out[i * count + j] = out[j * count + i] = self.heaviest * self.coupling * gap

    @method
    def intercept_step(self, step: Floats, out: Floats) -> None:
        self.centring_step(step, out)
        for k in range(out.size):
            out[k] += self.shifts[k] / self.to_change
