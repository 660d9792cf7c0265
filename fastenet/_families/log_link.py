"""Counts and positive amounts: the Tweedie family, whose two ends are Poisson and gamma."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from .._typing import Array
from .protocol import Family, require


def _antiderivative(rate: float, eta: Array) -> Array:
    """Of exp(rate * eta)."""
    return np.exp(rate * eta) / rate if rate else eta


class Tweedie(Family):
    """Variance proportional to mean ** power, for a power from 1 to 2, with a log link.

    The loss is exp((2 - power) eta) / (2 - power) - y exp((1 - power) eta) / (1 - power).
    """

    def __init__(self, power: float = 1.5) -> None:
        if not 1 <= power <= 2:
            raise ValueError(f"power must be in [1, 2], where the loss is convex; got {power!r}")
        self.power = float(power)
        self.has_known_dispersion, self.has_free_dispersion = power == 1, power > 1

    def parameters(self) -> dict[str, Any]:
        return {"power": self.power} if type(self) is Tweedie else {}

    def loss(self, y: Array, eta: Array) -> Array:
        return _antiderivative(2 - self.power, eta) - y * _antiderivative(1 - self.power, eta)

    def _terms(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return np.exp((2 - self.power) * eta), y * np.exp((1 - self.power) * eta)

    def gradient(self, y: Array, eta: Array) -> Array:
        return np.subtract(*self._terms(y, eta))

    def curvature(self, y: Array, eta: Array) -> Array:
        rising, falling = self._terms(y, eta)
        return (2 - self.power) * rising + (self.power - 1) * falling

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def saturated_loss(self, y: Array) -> Array:
        if self.power == 1:
            return y - xlogy(y, y)
        if self.power == 2:
            return 1 + np.log(y)
        return y ** (2 - self.power) / ((2 - self.power) * (self.power - 1))

    def check(self, y: Array, weights: Array) -> None:
        if self.power == 2:
            require(y > 0, y, self, "positive")
        require(y >= 0, y, self, "zero or positive")
        if not (y @ weights).all():
            raise ValueError(f"y is zero in every row, so family {self.name!r} has no finite fit")

    def strata(self, y: Array) -> Array | None:
        return None if y.all() else y[0] > 0


class Poisson(Tweedie):
    """exp(eta) - y eta"""

    def __init__(self) -> None:
        super().__init__(1.0)


class Gamma(Tweedie):
    """y exp(-eta) + eta"""

    def __init__(self) -> None:
        super().__init__(2.0)
