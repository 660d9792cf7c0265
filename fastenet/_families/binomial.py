"""Logistic regression."""

import numpy as np
from scipy.special import entr, expit, logit

from .._typing import Array
from .protocol import Family, require


class Binomial(Family):
    """log(1 + exp(eta)) - y eta, for y a class as 0 or 1, or a proportion."""

    is_classifier = has_known_dispersion = True

    def loss(self, y: Array, eta: Array) -> Array:
        return (np.maximum(eta, 0.0) - y * eta) + np.log1p(np.exp(-np.abs(eta)))

    def gradient(self, y: Array, eta: Array) -> Array:
        return (1 - y) * expit(eta) - y * expit(-eta)  # keeps its precision in both tails

    def curvature(self, y: Array, eta: Array) -> Array:
        tail = np.exp(-np.abs(eta))
        return tail / (1 + tail) ** 2

    def mean(self, eta: Array) -> Array:
        return expit(eta)

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def saturated_loss(self, y: Array) -> Array:
        return entr(y) + entr(1 - y)

    def check(self, y: Array, weights: Array) -> None:
        require((y >= 0) & (y <= 1), y, self, "two labels, or proportions from 0 to 1,")
        seen = y[0, weights > 0]
        if seen.max() == 0 or seen.min() == 1:
            raise ValueError("y has only one class, and family 'binomial' needs both")

    def strata(self, y: Array) -> Array:
        return np.sign(y[0]) + (y[0] == 1)
