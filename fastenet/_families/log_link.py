"""Counts and positive amounts: the Tweedie family, whose two ends are Poisson and gamma."""

from typing import Any

import numpy as np
import scipy

from .._jit.objects import inlined_method
from .._kernels.elementary import exp
from .._typing import Array
from .loss import RowLoss
from .protocol import CompiledFamily, NothingToFitError, require


class PoissonLoss(RowLoss):
    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        mean = exp(eta)
        return mean - y * eta, mean - y, mean


class GammaLoss(RowLoss):
    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        ratio = y * exp(-eta)
        return ratio + eta, 1.0 - ratio, ratio


class TweedieLoss(RowLoss):
    """For a power strictly between those two."""

    power: float

    def __init__(self, y: Array, weights: Array, power: float) -> None:
        super().__init__(y, weights)
        self.power = power

    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        up, down = 2.0 - self.power, 1.0 - self.power
        rising, falling = exp(up * eta), y * exp(down * eta)
        return rising / up - falling / down, rising - falling, up * rising - down * falling


class Tweedie(CompiledFamily):
    """For amounts that may be zero, with a variance in proportion to mean ** power.

    The link is the log, and the loss is
    exp((2 - power) eta) / (2 - power) - y exp((1 - power) eta) / (1 - power).

    Parameters
    ----------
    power : float, default 1.5
        From 1, the Poisson, to 2, the gamma.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="poisson")
    >>> fe.fit(X, 100 * y, 3.0, family=fe.families.Tweedie(1.5)).active
    array([0, 1, 2])
    """

    def __init__(self, power: float = 1.5) -> None:
        if not 1 <= power <= 2:
            raise ValueError(f"power must be in [1, 2], where the loss is convex; got {power!r}")
        self.power = float(power)
        self.has_known_dispersion, self.has_free_dispersion = power == 1, power > 1
        self.ratio_name = "rate_ratio" if power < 2 else "mean_ratio"

    def parameters(self) -> dict[str, Any]:
        return {"power": self.power} if type(self) is Tweedie else {}

    def compiled(self, y: Array, weights: Array) -> RowLoss:
        if self.power in (1, 2):
            return (PoissonLoss if self.power == 1 else GammaLoss)(y, weights)
        return TweedieLoss(y, weights, self.power)

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def saturated_loss(self, y: Array) -> Array:
        if self.power == 1:
            return y - scipy.special.xlogy(y, y)
        if self.power == 2:
            return 1 + np.log(y)
        return y ** (2 - self.power) / ((2 - self.power) * (self.power - 1))

    def check(self, y: Array, weights: Array) -> None:
        if self.power == 2:
            require(y > 0, y, self, "positive")
        require(y >= 0, y, self, "zero or positive")
        if not (y @ weights).all():
            raise NothingToFitError(
                f"y is zero in every row, so family {self.name!r} has no finite fit"
            )

    def strata(self, y: Array) -> Array | None:
        return None if y.all() else y[0] > 0


class Poisson(Tweedie):
    """For counts and rates. The loss is exp(eta) - y eta.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="poisson")
    >>> fe.fit(X, y, 0.4, family=fe.families.Poisson()).active
    array([0, 1, 2])
    """

    def __init__(self) -> None:
        super().__init__(1.0)


class Gamma(Tweedie):
    """For positive amounts, with a log link. The loss is y exp(-eta) + eta.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="gamma")
    >>> fe.fit(X, y, 0.3, family=fe.families.Gamma()).active
    array([0, 1, 2])
    """

    def __init__(self) -> None:
        super().__init__(2.0)
