"""Residual updates, where a Gram matrix does not pay."""

import numpy as np

from ..._design.columns import Columns
from ..._design.packed import PADDING
from ..._design.protocol import SweepReader
from ..._families.loss import Loss
from ..._jit.compiler import unsigned
from ..._jit.objects import (
    Floats,
    Ints,
    Replaceable,
    Specialized,
    in_python,
    inlined_method,
    method,
    shared_method,
)
from ..._kernels.memory import aligned_zeros
from ..._kernels.vectors import extrapolate, fill
from ..._typing import Array
from ..problem import Problem
from .quadratic_model import QuadraticModel
from .working_set import WorkingSet


class ResidualModel(QuadraticModel):
    """Only the change in the residual is held, on top of the exact `work.gradient`.

    So the columns may be rounded: that error is relative to the step, and the next step corrects
    it. `weights` and `change` are scaled to about 1, far from the limits of float32.

    Only the Hessian's diagonal is used. Each row of `change` ends with its own sum. Each column is
    centred under `weights`, so the multiple of those that a sparse move leaves out has no effect.
    """

    loss: Loss
    columns: Replaceable[Specialized[Columns]]  # numbered by slot
    fits_intercept: bool
    centres_columns: bool  # under each Hessian
    has_unit_curvature: bool
    ready: int  # slots that `columns` has; 0 after a change of Hessian
    curvatures: Floats
    means: Floats  # what has been taken off each column
    weights: Specialized[Array]
    weight_sums: Floats
    heaviest: float
    change: Specialized[Array]
    previous: Specialized[Array]
    to_change: float  # from a coefficient's units to those of `change`
    to_gradient: float  # and from those to a gradient's
    vector: Specialized[Array]  # scratch

    def __init__(self, work: WorkingSet, loss: Loss, reader: SweepReader, problem: Problem) -> None:
        super().__init__(work, problem.design.runtime, problem.has_fixed_hessian)
        self.loss, self.take, self.is_rough = loss, reader.take, loss.couples_rows
        self.fits_intercept = problem.solves_intercept
        self.centres_columns = problem.is_centred and not problem.has_fixed_hessian
        self.has_unit_curvature = problem.has_fixed_hessian and work.penalty.is_separable
        # Slots are cheaper than with a Gram matrix, and a missed column costs more.
        self.admission_margin, self.admission_share = 0.3, 1.0
        self.columns, (count, n) = reader.take(work.columns[:0]), loss.residual.shape
        dtype = self.columns.center.dtype
        self.precision = 100 * float(np.finfo(dtype).eps)
        self.allocate(count, n + -n % PADDING + 16, dtype)
        self.read_weights()

    def allocate(self, count: int, length: int, dtype: np.dtype) -> None:
        self.weights, self.change, self.previous = (
            aligned_zeros(count, length, dtype) for _ in range(3)
        )
        self.vector, self.weight_sums = aligned_zeros(1, length, dtype)[0], np.empty(count)
        self.curvatures, self.means = np.empty((2, self.work.coef.size))

    @in_python
    def take_columns(self) -> None:
        self.columns = self.take(self.work.columns[: self.work.size])

    @method
    def read_weights(self) -> None:
        curvature, heaviest = self.loss.held_curvature, 1e-300
        for k in range(curvature.shape[0]):
            for value in curvature[k]:
                heaviest = max(heaviest, value)
        for k in range(curvature.shape[0]):
            source, weights, total = curvature[k], self.weights[k], 0.0
            for i in range(source.size):
                weights[i] = source[i] / heaviest if source[i] > 1e-15 * heaviest else 0.0
                total += weights[i]
            self.weight_sums[k] = total
        self.heaviest = heaviest

    @method
    def forget_hessian(self) -> None:
        self.read_weights()
        self.forget_spectra()
        self.ready = 0

    @shared_method
    def hessian_cost(self) -> float:
        return 1.0

    @shared_method
    def renumber(self) -> None:
        self.ready = 0

    @method
    def begin(self) -> None:
        work, largest, total = self.work, 1e-250, 1e-300
        if self.ready != work.size:
            self.take_columns()
            self.measure_columns()
            self.ready = work.size
        for s in range(work.size):
            largest = max(largest, abs(work.gradient[s]))
        for k in range(self.weight_sums.size):
            total = max(total, self.weight_sums[k])
        self.clear_change()
        typical_step = largest / (total * self.heaviest)
        self.to_change, self.to_gradient = 1.0 / typical_step, typical_step * self.heaviest
        self.sweep_cost = 2.0 * work.size * self.columns.entries()

    @method
    def clear_change(self) -> None:
        for k in range(self.weight_sums.size):
            fill(self.change[k], 0.0)

    @inlined_method
    def centre(self, s: int, mean: float) -> float:
        return self.columns.centre(s, mean)

    @method
    def measure_columns(self) -> None:
        """Centre each column under its response's weights, and find its curvature."""
        columns, responses = self.columns, self.work.responses
        for s in range(self.work.size):
            if self.has_unit_curvature:
                self.curvatures[s] = 1.0
                continue
            weights = self.weights[responses[s]]
            total = self.weight_sums[responses[s]]
            scale = columns.inverse_scale[s]
            self.means[s] = 0.0
            if self.centres_columns and scale > 0.0 and total > 0.0:
                self.means[s] = self.centre(s, columns.dot(s, weights, total) / total)
            self.curvatures[s] = self.heaviest * columns.square(s, weights, total)

    @inlined_method
    def gradient_of(self, s: int) -> float:
        change = self.change[unsigned(self.work.responses[s])]
        return self.work.gradient[s] + self.to_gradient * self.columns.dot(s, change, change[-1])

    @inlined_method
    def curvature_of(self, s: int) -> float:
        return self.curvatures[s]

    @inlined_method
    def move(self, s: int, change: float) -> None:
        k = unsigned(self.work.responses[s])
        vector = self.change[k]
        left_out = self.columns.add(s, -change * self.to_change, self.weights[k], vector)
        vector[-1] -= left_out * self.weight_sums[k]

    @inlined_method
    def spans_responses(self, first: int, size: int) -> bool:
        """Whether a group's slots are columns in all responses, and not in just one."""
        return size > 1 and self.work.responses[first] != self.work.responses[first + 1]

    @inlined_method
    def gradients_of(self, first: int, out: Array) -> None:
        if self.spans_responses(first, out.size):
            count = self.weight_sums.size
            for i in range(0, out.size, count):
                self.columns.dot_each(first + i, self.change, out[i : i + count])
        else:
            change = self.change[self.work.responses[first]]
            self.columns.dot_adjacent(first, change, change[-1], out)
        for i in range(out.size):
            out[i] = self.work.gradient[first + i] + self.to_gradient * out[i]

    @inlined_method
    def move_all(self, first: int, changes: Array) -> None:
        """Responses that share a group here also share their Hessian, as under squared error."""
        k, by = self.work.responses[first], -self.to_change
        weights, total, count = self.weights[k], self.weight_sums[k], self.weight_sums.size
        if changes.size == 1:
            self.move(first, changes[0])
        elif self.spans_responses(first, changes.size):
            for i in range(0, changes.size, count):
                self.columns.add_to_each(
                    first + i, changes[i : i + count], by, weights, total, self.change
                )
        else:
            vector = self.change[k]
            vector[-1] -= total * self.columns.add_adjacent(first, changes, by, weights, vector)

    @method
    def displace(self, step: Floats) -> None:
        starts = self.work.starts
        for position in range(self.work.count):
            own, size = step[starts[position] : starts[position + 1]], 0.0
            for value in own:
                size += abs(value)
            if size != 0.0:
                self.move_all(starts[position], own)

    @inlined_method
    def prefetch(self, s: int) -> None:
        self.columns.prefetch(s)

    @method
    def extrapolate(self, momentum: float) -> None:
        for k in range(self.change.shape[0]):
            extrapolate(self.change[k], self.previous[k], momentum)

    @inlined_method
    def weigh(self, s: int, weights: Array) -> float:
        """Put weights * z_s in `vector`, and return its sum."""
        vector, total = self.vector, 0.0
        fill(vector, 0.0)
        left_out = self.columns.add(s, 1.0, weights, vector)
        for i in range(vector.size):
            vector[i] += left_out * weights[i]
            total += vector[i]
        return total

    @method
    def submatrix(self, slots: Ints, out: Floats) -> None:
        columns, vector, responses = self.columns, self.vector, self.work.responses
        count = slots.size
        for i in range(count):
            k = responses[slots[i]]
            total = self.weigh(slots[i], self.weights[k])
            for j in range(i + 1):
                product = columns.dot(slots[j], vector, total) if responses[slots[j]] == k else 0.0
                out[i * count + j] = out[j * count + i] = self.heaviest * product
        self.couple_responses(slots, out)

    @shared_method
    def couple_responses(self, slots: Ints, out: Floats) -> None:
        """Fill the entries of `submatrix` between responses, where those are not zero."""

    @method
    def intercept_step(self, step: Floats, out: Floats) -> None:
        self.centring_step(step, out)

    @inlined_method
    def centring_step(self, step: Array, out: Array) -> None:
        fill(out, 0.0)
        for s in range(self.work.size if self.fits_intercept else 0):
            out[self.work.responses[s]] -= step[s] * self.means[s]
