"""Softmax regression, with one linear predictor a class."""

from typing import Any

import numpy as np
from scipy.special import entr

from .._jit.objects import Floats, Floats2D, Ints, method
from .._kernels.elementary import exp, log1p
from .._kernels.vectors import copy, fill, shift, sum_of
from .._typing import Array
from .loss import RowLoss
from .protocol import LEAST_HELD_OUT_CHANCE, CompiledFamily

_LEAST_CHANCE = 1e-12  # added in the Hessian, which would otherwise vanish under separation


class Multinomial(CompiledFamily):
    """logsumexp(eta) - eta[y]. With `grouped`, a column enters for all classes or for none."""

    is_classifier = is_multiple = has_known_dispersion = True

    def __init__(self, grouped: bool = False) -> None:
        self.joins_responses = bool(grouped)

    def parameters(self) -> dict[str, Any]:
        return {"grouped": self.joins_responses}

    def compiled(self, y: Array, weights: Array) -> RowLoss:
        return SoftmaxLoss(y, weights)

    def held_out_loss(self, y: Array, eta: Array) -> Array:
        return np.minimum(self.loss(y, eta), -y * np.log(LEAST_HELD_OUT_CHANCE))

    def identified(self, eta: Array) -> Array:
        return eta - eta.mean(axis=0)

    def free_predictors(self, n_responses: int) -> int:
        return n_responses - 1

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


class SoftmaxLoss(RowLoss):
    """Each row's Hessian is weight * (diag(chances) - chances chances')."""

    chances: Floats2D
    held_chances: Floats2D
    # Scratch, by row. Odds are against the top class, and `rest` sums those of the other classes.
    top: Floats
    rest: Floats
    ties: Floats
    log_total: Floats
    inverse_total: Floats

    def __init__(self, y: Array, weights: Array) -> None:
        super().__init__(y, weights)
        self.chances, self.held_chances = np.empty((2, *y.shape))
        self.top, self.rest, self.ties, self.log_total, self.inverse_total = np.empty(
            (5, weights.size)
        )
        self.is_coupled = True

    @method
    def evaluate(self, eta: Floats2D) -> float:
        """Keeping `rest` apart from the top class's 1 keeps 1 - chance precise near 0."""
        weights, top, rest, log_total = self.weights, self.top, self.rest, self.log_total
        ties, inverse_total = self.ties, self.inverse_total
        (count, n), total = eta.shape, 0.0
        copy(eta[0], top)
        for k in range(1, count):
            predictor = eta[k]
            for i in range(n):
                top[i] = max(top[i], predictor[i])
        fill(rest, 0.0)
        fill(ties, -1.0)
        for k in range(count):
            predictor, odds, gaps = eta[k], self.chances[k], self.terms[k]
            for i in range(n):
                gap = top[i] - predictor[i]
                gaps[i] = gap = gap if weights[i] > 0.0 else 0.0
                odds[i] = value = exp(-gap)
                rest[i] += value if gap > 0.0 else 0.0
                ties[i] += 0.0 if gap > 0.0 else 1.0
        for i in range(n):
            rest[i] += ties[i]
            log_total[i], inverse_total[i] = log1p(rest[i]), 1.0 / (1.0 + rest[i])
        for k in range(count):
            y, chances, terms = self.y[k], self.chances[k], self.terms[k]
            residual, curvature = self.residual[k], self.curvature[k]
            for i in range(n):
                chance, others = chances[i] * inverse_total[i], rest[i] * inverse_total[i]
                others = 1.0 - chance if terms[i] > 0.0 else others
                terms[i], chances[i] = y[i] * (terms[i] + log_total[i]), chance + _LEAST_CHANCE
                residual[i] = weights[i] * (y[i] * others - (1.0 - y[i]) * chance)
                curvature[i] = weights[i] * chances[i] * (others + (count - 1) * _LEAST_CHANCE)
                total += weights[i] * terms[i]
        return total

    @method
    def hold_hessian(self) -> None:
        for k in range(self.chances.shape[0]):
            copy(self.curvature[k], self.held_curvature[k])
            copy(self.chances[k], self.held_chances[k])

    @method
    def curve(self, vectors: Floats2D, responses: Ints, k: int, out: Floats2D) -> None:
        weights, chances, curvature = self.weights, self.held_chances[k], self.held_curvature[k]
        for v in range(vectors.shape[0]):
            vector, target, own = vectors[v], out[v], self.held_chances[responses[v]]
            if responses[v] == k:
                for i in range(vector.size):
                    target[i] = curvature[i] * vector[i]
            else:
                for i in range(vector.size):
                    target[i] = -weights[i] * chances[i] * own[i] * vector[i]

    @method
    def intercept_hessian(self, out: Floats2D) -> None:
        """All classes can shift together, so that direction is given a typical curvature."""
        weights, count, trace = self.weights, out.shape[0], 0.0
        for k in range(count):
            out[k, k] = sum_of(self.curvature[k])
            trace += out[k, k]
            own, last = self.chances[k], max(k - 1, 0)
            for m in range(0, k, 4):  # four at a time, to share the loads
                p, q = self.chances[m], self.chances[min(m + 1, last)]
                r, s = self.chances[min(m + 2, last)], self.chances[min(m + 3, last)]
                a = b = c = d = 0.0
                for i in range(weights.size):
                    weighted = weights[i] * own[i]
                    a, b, c, d = (
                        a + weighted * p[i],
                        b + weighted * q[i],
                        c + weighted * r[i],
                        d + weighted * s[i],
                    )
                for t in range(min(4, k - m)):
                    out[k, m + t] = out[m + t, k] = -(a, b, c, d)[t]
        for k in range(count):
            shift(out[k], trace / count**2)

    @method
    def shift_residual(self, step: Floats) -> None:
        weights, mean_step = self.weights, self.rest
        fill(mean_step, 0.0)
        for k in range(step.size):
            chances, own = self.chances[k], step[k]
            for i in range(weights.size):
                mean_step[i] += chances[i] * own
        for k in range(step.size):
            chances, residual, own = self.chances[k], self.residual[k], step[k]
            for i in range(weights.size):
                residual[i] -= weights[i] * chances[i] * (own - mean_step[i])
