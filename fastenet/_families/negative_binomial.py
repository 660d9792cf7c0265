"""Overdispersed counts."""

from typing import Any

import numpy as np
import scipy

from .._jit.objects import inlined_method
from .._kernels.elementary import exp, log1p
from .._typing import Array
from .log_link import Poisson
from .loss import RowLoss
from .protocol import Family, positive_or_none

_THETAS = 1e-3, 1e6  # the range of an estimate; the largest is as good as the Poisson


class NegativeBinomialLoss(RowLoss):
    theta: float
    log_theta: float

    def __init__(self, y: Array, weights: Array, theta: float) -> None:
        super().__init__(y, weights)
        self.theta, self.log_theta = theta, np.log(theta)

    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        """A logistic loss, with y successes and theta failures."""
        logit = eta - self.log_theta
        odds = exp(-abs(logit))
        larger = 1.0 / (1.0 + odds)
        smaller, trials = odds * larger, y + self.theta
        chance, other = (larger, smaller) if logit > 0.0 else (smaller, larger)
        linear = (self.theta if logit > 0.0 else -y) * logit
        return (
            linear + trials * log1p(odds),
            self.theta * chance - y * other,
            trials * smaller * larger,
        )


class NegativeBinomial(Poisson):
    """For counts with variance mu + mu^2 / theta. The link is the log.

    Parameters
    ----------
    theta : float, optional
        By default, each fit estimates it from its out-of-fold predictions.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="poisson")
    >>> fe.fit(X, y, 0.3, family=fe.families.NegativeBinomial(5)).family.theta
    5.0
    """

    has_constant = True

    def __init__(self, theta: float | None = None) -> None:
        super().__init__()
        self.theta = positive_or_none(theta, "theta")
        self.needs_estimate = theta is None

    @property
    def title(self) -> str:
        return f"negative binomial (theta {self.theta})"

    def parameters(self) -> dict[str, Any]:
        return {"theta": self.theta}

    def _known_theta(self) -> float:
        if self.theta is None:
            raise ValueError("theta is not known before a fit; use model.family")
        return self.theta

    def compiled(self, y: Array, weights: Array) -> RowLoss:
        return NegativeBinomialLoss(y, weights, self._known_theta())

    def constant(self, y: Array) -> Array:
        theta = self._known_theta()
        return scipy.special.betaln(y + 1, theta) + np.log(y + theta)

    def saturated_loss(self, y: Array) -> Array:
        theta = self._known_theta()
        return (
            theta * np.log1p(y / theta) - scipy.special.xlogy(y, y / (y + theta)) + self.constant(y)
        )

    def estimated(self, y: Array, eta: Array, weights: Array) -> Family:
        def loss(log_theta: float) -> float:
            return float(NegativeBinomial(np.exp(log_theta)).loss(y, eta)[0] @ weights)

        best = scipy.optimize.minimize_scalar(loss, bounds=np.log(_THETAS), options={"xatol": 1e-4})
        return NegativeBinomial(float(f"{np.exp(best.x):.3g}"))
