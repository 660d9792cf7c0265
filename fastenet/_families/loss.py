"""A family's loss on given responses and weights, in the form that the solver uses."""

import threading
from typing import NamedTuple

import numpy as np

from .._jit.compiler import job
from .._jit.objects import (
    Compiled,
    Floats,
    Floats2D,
    Ints,
    Replaceable,
    inlined_method,
    method,
    shared_method,
)
from .._jit.team import Team, in_parallel
from .._kernels.vectors import copy, fill, sum_of
from .._typing import Array

_ALONE = Team()
_BAND_ENTRIES, _LEAST_HEIGHT = 2048, 256
_TERM_COST = 6.0  # in multiplications of a dot product


class Evaluation(NamedTuple):
    value: float
    residual: Array
    curvature: Array


class Loss(Compiled):
    """The predictor `eta` has one row a response. Rows without weight are ignored, even if NaN.

    The defaults here are for a Hessian in eta in which rows do not interact.
    """

    #: Whether it calls a user's code, which may expect just these rows, on this thread.
    calls_python = False

    weights: Floats
    #: `evaluate` fills these: minus the gradient in eta, and the Hessian's diagonal or a bound.
    residual: Floats2D
    curvature: Floats2D
    #: The `curvature` at the last call of `hold_hessian`.
    held_curvature: Floats2D
    #: Empty unless responses interact as classes do. With these u = sqrt(weights) * chances, a
    #: row's held Hessian is diag(sqrt(weights) * u) - u u'.
    held_shares: Floats2D
    #: Whether rows interact, so that only `curve` knows the Hessian.
    couples_rows: bool
    #: Whether `evaluate` may leave anything in `curvature` and `terms`. Their sums stay right.
    is_brief: bool
    #: A change in the predictor over which the curvature may change by about its own size.
    smooth_scale: float
    team: Replaceable[Team]

    def __init__(self, weights: Array, n_responses: int) -> None:
        self.weights, self._lock = np.ascontiguousarray(weights, float), threading.Lock()
        self.team, self.held_shares, self.smooth_scale = _ALONE, np.empty((0, 0)), 1.0
        self.residual, self.curvature, self.held_curvature = np.zeros(
            (3, n_responses, weights.size)
        )

    def at(self, eta: Array) -> Evaluation:
        """`evaluate` for Python, with results of their own."""
        with self._lock:
            value = self.evaluate(np.ascontiguousarray(eta))
            return Evaluation(value, self.residual.copy(), self.curvature.copy())

    @inlined_method
    def floored(self, curvature: float, slope: float) -> float:
        """Where the loss is all but linear, a floor keeps Newton's step from being huge."""
        return max(curvature, 1e-8 * abs(slope) + 1e-200)

    @method
    def evaluate(self, eta: Floats2D) -> float:
        """Return the loss, and fill `residual` and `curvature`."""
        raise NotImplementedError

    @shared_method
    def hold_hessian(self) -> None:
        """Keep the Hessian of the last evaluation, for `curve`."""
        for k in range(self.curvature.shape[0]):
            copy(self.curvature[k], self.held_curvature[k])

    @shared_method
    def curve(self, vectors: Floats2D, responses: Ints, k: int, out: Floats2D) -> None:
        """out[v] = response k of the held Hessian times vectors[v], which lies in responses[v]."""
        curvature, shares = self.held_curvature[k], self.held_shares
        for v in range(vectors.shape[0]):
            vector, target = vectors[v], out[v]
            if responses[v] == k:
                for i in range(vector.size):
                    target[i] = curvature[i] * vector[i]
            elif shares.size:
                left, right = shares[k], shares[responses[v]]
                for i in range(vector.size):
                    target[i] = -left[i] * right[i] * vector[i]
            else:
                fill(target, 0.0)

    @shared_method
    def residual_sum(self, k: int) -> float:
        """Of response k, as `evaluate` left it."""
        return sum_of(self.residual[k])

    @shared_method
    def curvature_sum(self, k: int) -> float:
        return sum_of(self.curvature[k])

    @shared_method
    def intercept_hessian(self, out: Floats2D) -> None:
        """The (K, K) Hessian in the intercepts at the last evaluation, made positive definite."""
        for k in range(out.shape[0]):
            fill(out[k], 0.0)
            out[k, k] = self.curvature_sum(k)

    @method
    def shift_residual(self, step: Floats) -> None:
        """Follow a step in the intercepts that is too small to have a second-order effect."""
        n = self.weights.size
        in_parallel(self.team, _shift_residual, (self, step), n, 2.0 * step.size * n, True)

    @inlined_method
    def shift_rows(self, step: Array, rows: slice) -> None:
        for k in range(step.size):
            residual, curvature, shift = self.residual[k][rows], self.curvature[k][rows], step[k]
            for i in range(residual.size):
                residual[i] -= shift * curvature[i]


@job
def _shift_residual(loss: Loss, step: Array, start: int, stop: int) -> None:
    for first in range(start, stop, _BAND_ENTRIES):
        loss.shift_rows(step, slice(first, min(first + _BAND_ENTRIES, stop)))


class RowLoss(Loss):
    """A sum over rows and responses. `terms` has each one's loss, without its weight.

    Threads evaluate it in bands of `height` rows. Their sums have a row a response and an entry a
    band, so that rounding does not depend on the threads.
    """

    y: Floats2D
    terms: Floats2D
    constant: float  # added to the whole loss
    height: int
    loss_sums: Floats2D
    residual_sums: Floats2D
    curvature_sums: Floats2D

    def __init__(self, y: Array, weights: Array) -> None:
        super().__init__(weights, len(y))
        self.y, self.terms = np.ascontiguousarray(y, float), np.empty(y.shape)
        self.height = height = max(_BAND_ENTRIES // len(y) & -8, _LEAST_HEIGHT)
        sums = np.empty((3, len(y), -(-weights.size // height)))
        self.loss_sums, self.residual_sums, self.curvature_sums = sums

    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        """The loss of one row, and its first two derivatives in eta."""
        raise NotImplementedError

    @inlined_method
    def evaluate_band(self, eta: Array, band: int) -> None:
        rows = slice(band * self.height, (band + 1) * self.height)
        weights = self.weights[rows]
        for k in range(eta.shape[0]):
            y, predictor, terms = self.y[k][rows], eta[k][rows], self.terms[k][rows]
            residual, curvature, total = self.residual[k][rows], self.curvature[k][rows], 0.0
            for i in range(weights.size):
                weight, value = weights[i], predictor[i]
                term, slope, bend = self.term(y[i], value if weight > 0.0 else 0.0)
                terms[i], residual[i] = term, -weight * slope
                curvature[i] = weight * self.floored(bend, slope)
                total += weight * term
            self.loss_sums[k, band], self.residual_sums[k, band] = total, sum_of(residual)
            self.curvature_sums[k, band] = sum_of(curvature)

    @method
    def evaluate(self, eta: Floats2D) -> float:
        bands, total = self.loss_sums.shape[1], self.constant
        in_parallel(self.team, _evaluate_bands, (self, eta), bands, _TERM_COST * eta.size, False)
        for k in range(eta.shape[0]):
            total += sum_of(self.loss_sums[k])
        return total

    @shared_method
    def residual_sum(self, k: int) -> float:
        return sum_of(self.residual_sums[k])

    @shared_method
    def curvature_sum(self, k: int) -> float:
        return sum_of(self.curvature_sums[k])


@job
def _evaluate_bands(loss: RowLoss, eta: Array, start: int, stop: int) -> None:
    for band in range(start, stop):
        loss.evaluate_band(eta, band)
