"""Squared error, for one response or several."""

import numpy as np

from .._kernels.compiler import Array
from .protocol import Family


class Gaussian(Family):
    """(y - eta)^2 / 2"""

    is_quadratic = True

    def loss(self, y: Array, eta: Array) -> Array:
        return 0.5 * (y - eta) ** 2

    def gradient(self, y: Array, eta: Array) -> Array:
        return eta - y

    def curvature(self, y: Array, eta: Array) -> Array:
        return np.ones(eta.shape)


class MultiGaussian(Gaussian):
    """||y - eta||^2 / 2, with each column selected for all responses or for none."""

    is_multiple = joins_responses = True
