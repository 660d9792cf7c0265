"""Newton's equations for the intercepts, of which there is one a response."""

import numpy as np

from ..._families.loss import Loss
from ..._jit.objects import Compiled, Floats, Floats2D, method


class InterceptSystem(Compiled):
    """The Cholesky factor L of the loss's Hessian in the intercepts."""

    lower: Floats2D

    def __init__(self, n_responses: int) -> None:
        self.lower = np.empty((n_responses, n_responses))

    @method
    def factorize(self, loss: Loss) -> None:
        lower = self.lower
        loss.intercept_hessian(lower)
        for i in range(lower.shape[0]):
            row = lower[i]
            for j in range(i + 1):
                other, rest = lower[j], row[j]
                for k in range(j):
                    rest -= row[k] * other[k]
                row[j] = rest / other[j] if j < i else np.sqrt(max(rest, 1e-15 * row[j] + 1e-300))

    @method
    def forward(self, x: Floats) -> None:
        """x = L^-1 x"""
        for i in range(x.size):
            row, rest = self.lower[i], x[i]
            for k in range(i):
                rest -= row[k] * x[k]
            x[i] = rest / row[i]

    @method
    def backward(self, x: Floats) -> None:
        """x = L'^-1 x"""
        for i in range(x.size - 1, -1, -1):
            row = self.lower[i]
            x[i] = value = x[i] / row[i]
            for k in range(i):
                x[k] -= row[k] * value
