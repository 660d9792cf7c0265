"""Softmax regression, with one linear predictor a class."""

from typing import Any

import numpy as np
from scipy.special import entr

from .._typing import Array
from .protocol import Curvature, Family, Loss, RowLoss


class Multinomial(Family):
    """logsumexp(eta) - eta[y]. With `grouped`, a column enters for all classes or for none."""

    is_classifier = is_multiple = has_known_dispersion = True

    def __init__(self, grouped: bool = False) -> None:
        self.joins_responses = bool(grouped)

    def parameters(self) -> dict[str, Any]:
        return {"grouped": self.joins_responses}

    def loss(self, y: Array, eta: Array) -> Array:
        eta = eta - eta.max(axis=0)
        return y * (np.log(np.exp(eta).sum(axis=0)) - eta)

    def gradient(self, y: Array, eta: Array) -> Array:
        return self.mean(eta) - y

    def curvature(self, y: Array, eta: Array) -> Array:
        mean = self.mean(eta)
        return mean * (1 - mean)

    def mean(self, eta: Array) -> Array:
        odds = np.exp(eta - eta.max(axis=0))
        return odds / odds.sum(axis=0)

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def saturated_loss(self, y: Array) -> Array:
        return entr(y)

    def check(self, y: Array, weights: Array) -> None:
        if len(y) < 2:
            raise ValueError("y has only one class, and family 'multinomial' needs two or more")
        absent = np.flatnonzero(y @ weights == 0)
        if absent.size:
            raise ValueError(f"y has no share in column {absent[0]} of its proportions")

    def strata(self, y: Array) -> Array:
        return y.argmax(axis=0)

    def present_responses(self, y: Array, weights: Array) -> Array | None:
        is_present = y @ weights > 0
        return None if is_present.all() else is_present

    def bind(self, y: Array, weights: Array) -> Loss:
        return _SoftmaxLoss(self, y, weights)


class _SoftmaxLoss(RowLoss):
    def curvature(self, eta: Array) -> Curvature:
        mean = np.maximum(self.family.mean(eta), 1e-12)
        return _SoftmaxCurvature(mean / mean.sum(axis=0), self.weights)


class _SoftmaxCurvature(Curvature):
    """weight * (diag(mean) - mean mean') in each row."""

    def __init__(self, mean: Array, weights: Array) -> None:
        self.mean, self.weighted = mean, mean * weights
        super().__init__(self.weighted * ((1 - np.eye(len(mean))) @ mean))  # 1 - mean would cancel

    def curve(self, vectors: Array, responses: Array, k: int) -> Array:
        row = -self.weighted[k] * self.mean
        row[k] = self.diagonal[k]
        return vectors * row[responses]
