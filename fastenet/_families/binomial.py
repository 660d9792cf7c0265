"""Logistic regression."""

import numpy as np
import scipy

from .._jit.objects import inlined_method
from .._kernels.elementary import exp, log1p
from .._typing import Array
from .loss import RowLoss
from .protocol import LEAST_HELD_OUT_CHANCE, CompiledFamily, NothingToFitError, require


class LogisticLoss(RowLoss):
    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        """Works with the smaller of the two chances, which keeps its precision in both tails."""
        odds = exp(-abs(eta))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        chance, other = (larger, smaller) if eta > 0.0 else (smaller, larger)
        linear = (1.0 - y if eta > 0.0 else -y) * eta
        return linear + log1p(odds), (1.0 - y) * chance - y * other, smaller * larger


class Binomial(CompiledFamily):
    """For two classes, or proportions. The loss is log(1 + exp(eta)) - y eta.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="binomial")
    >>> fe.fit(X, y, 0.1, family=fe.families.Binomial()).classes
    array([0, 1])
    """

    is_classifier = has_known_dispersion = True
    ratio_name = "odds_ratio"

    def compiled(self, y: Array, weights: Array) -> RowLoss:
        return LogisticLoss(y, weights)

    def held_out_loss(self, y: Array, eta: Array) -> Array:
        limit = -scipy.special.logit(LEAST_HELD_OUT_CHANCE)
        return self.loss(y, np.clip(eta, -limit, limit))

    def mean(self, eta: Array) -> Array:
        return scipy.special.expit(eta)

    def link(self, mean: Array) -> Array:
        return scipy.special.logit(mean)

    def saturated_loss(self, y: Array) -> Array:
        return scipy.special.entr(y) + scipy.special.entr(1 - y)

    def check(self, y: Array, weights: Array) -> None:
        require((y >= 0) & (y <= 1), y, self, "two labels, or proportions from 0 to 1,")
        seen = y[0, weights > 0]
        if seen.max() == 0 or seen.min() == 1:
            raise NothingToFitError("y has only one class, and family 'binomial' needs both")

    def strata(self, y: Array) -> Array:
        return np.sign(y[0]) + (y[0] == 1)
