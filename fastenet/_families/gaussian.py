"""Squared error, for one response or several."""

import numpy as np

from .._typing import Array
from .protocol import Curvature, Family, Loss, RowLoss


class Gaussian(Family):
    """(y - eta)^2 / 2"""

    is_quadratic = has_free_dispersion = True

    def loss(self, y: Array, eta: Array) -> Array:
        return 0.5 * (y - eta) ** 2

    def gradient(self, y: Array, eta: Array) -> Array:
        return eta - y

    def curvature(self, y: Array, eta: Array) -> Array:
        return np.ones(eta.shape)

    def bind(self, y: Array, weights: Array) -> Loss:
        return _SquaredError(self, y, weights)


class _SquaredError(RowLoss):
    """The same in fewer NumPy calls, which count on small problems."""

    def value(self, eta: Array) -> float:
        error = self.y - eta
        return 0.5 * np.vdot(error, error * self.weights)

    def residual(self, eta: Array) -> Array:
        return (self.y - eta) * self.weights

    def curvature(self, eta: Array) -> Curvature:
        return Curvature(self.weights[None].repeat(len(eta), axis=0))

    def saturated(self) -> float:
        return 0.0


class MultiGaussian(Gaussian):
    """||y - eta||^2 / 2, with each column selected for all responses or for none."""

    is_multiple = joins_responses = True
