"""The loss of a family that is written in Python. The compiled solver calls back for each value."""

from typing import Any

import numpy as np

from .._jit.objects import Floats2D, in_python, method
from .._kernels.vectors import copy
from .._typing import Array
from .loss import Loss


class PythonLoss(Loss):
    calls_python = True

    eta: Floats2D
    value: float

    def __init__(self, family: Any, y: Array, weights: Array) -> None:
        super().__init__(weights, len(y))
        self.family, self.y, self.eta = family, y, np.empty(y.shape)

    @method
    def evaluate(self, eta: Floats2D) -> float:
        for k in range(eta.shape[0]):
            copy(eta[k], self.eta[k])
        self.ask_family()
        for k in range(eta.shape[0]):
            for i in range(eta.shape[1]):
                slope = self.residual[k, i]
                self.residual[k, i] = -self.weights[i] * slope
                self.curvature[k, i] = self.weights[i] * self.floored(self.curvature[k, i], slope)
        return self.value

    @in_python
    def ask_family(self) -> None:
        """Leaves the plain derivatives in `residual` and `curvature`."""
        family, y, eta = self.family, self.y, np.where(self.weights > 0, self.eta, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):  # the line search rejects overflows
            self.value = np.sum(family.loss(y, eta) @ self.weights)
            self.residual[:] = family.gradient(y, eta)
            self.curvature[:] = family.curvature(y, eta)
