"""A family's loss on given responses and weights, in the form that the solver uses."""

import threading
from typing import NamedTuple

import numpy as np

from .._jit.objects import Compiled, Floats, Floats2D, Ints, inlined_method, method
from .._kernels.vectors import copy, fill, sum_of
from .._typing import Array


class Evaluation(NamedTuple):
    value: float
    residual: Array
    curvature: Array


class Loss(Compiled):
    """The predictor `eta` has one row a response. Rows without weight are ignored, even if NaN.

    The defaults here are for a Hessian in eta that is diagonal.
    """

    weights: Floats
    #: `evaluate` fills these: minus the gradient in eta, and the Hessian's diagonal or a bound.
    residual: Floats2D
    curvature: Floats2D
    #: The `curvature` at the last call of `hold_hessian`.
    held_curvature: Floats2D
    #: Whether the Hessian is far from diagonal.
    is_coupled: bool

    def __init__(self, weights: Array, n_responses: int) -> None:
        self.weights, self._lock = np.ascontiguousarray(weights, float), threading.Lock()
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

    @method
    def hold_hessian(self) -> None:
        """Keep the Hessian of the last evaluation, for `curve`."""
        for k in range(self.curvature.shape[0]):
            copy(self.curvature[k], self.held_curvature[k])

    @method
    def curve(self, vectors: Floats2D, responses: Ints, k: int, out: Floats2D) -> None:
        """out[v] = response k of the held Hessian times vectors[v], which lies in responses[v]."""
        curvature = self.held_curvature[k]
        for v in range(vectors.shape[0]):
            vector, target, is_own = vectors[v], out[v], 1.0 * (responses[v] == k)
            for i in range(vector.size):
                target[i] = is_own * curvature[i] * vector[i]

    @method
    def intercept_hessian(self, out: Floats2D) -> None:
        """The (K, K) Hessian in the intercepts at the last evaluation, made positive definite."""
        for k in range(out.shape[0]):
            fill(out[k], 0.0)
            out[k, k] = sum_of(self.curvature[k])

    @method
    def shift_residual(self, step: Floats) -> None:
        """Follow a step in the intercepts that is too small to have a second-order effect."""
        for k in range(step.size):
            residual, curvature, shift = self.residual[k], self.curvature[k], step[k]
            for i in range(residual.size):
                residual[i] -= shift * curvature[i]


class RowLoss(Loss):
    """A sum over rows and responses. `terms` has each one's loss, without its weight."""

    y: Floats2D
    terms: Floats2D

    def __init__(self, y: Array, weights: Array) -> None:
        super().__init__(weights, len(y))
        self.y, self.terms = np.ascontiguousarray(y, float), np.empty(y.shape)

    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        """The loss of one row, and its first two derivatives in eta."""
        raise NotImplementedError

    @method
    def evaluate(self, eta: Floats2D) -> float:
        weights, total = self.weights, 0.0
        for k in range(eta.shape[0]):
            y, predictor, terms = self.y[k], eta[k], self.terms[k]
            residual, curvature = self.residual[k], self.curvature[k]
            for i in range(weights.size):
                weight, value = weights[i], predictor[i]
                term, slope, bend = self.term(y[i], value if weight > 0.0 else 0.0)
                terms[i], residual[i] = term, -weight * slope
                curvature[i] = weight * self.floored(bend, slope)
                total += weight * term
        return total
