"""Softmax regression, with one linear predictor a class."""

from typing import Any

import numpy as np
import scipy

from .._jit.compiler import inlined, job
from .._jit.objects import Floats, Floats2D, inlined_method, method
from .._jit.team import in_parallel
from .._kernels.elementary import exp, log1p
from .._kernels.products import BLOCK_LENGTH, four_by_three
from .._kernels.vectors import copy, fill, shift, sum_of
from .._typing import Array
from .loss import RowLoss
from .protocol import LEAST_HELD_OUT_CHANCE, CompiledFamily, NothingToFitError

_LEAST_CHANCE = 1e-12  # added in the Hessian, which would otherwise vanish under separation


class Multinomial(CompiledFamily):
    """For several classes. The loss is logsumexp(eta) - eta[y].

    Parameters
    ----------
    grouped : bool, default False
        Whether a column is selected for all classes or for none.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="multinomial")
    >>> fe.fit(X, y, 0.15, family=fe.families.Multinomial(grouped=True)).active
    array([0, 1, 2])
    """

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
        return scipy.special.entr(y)

    def check(self, y: Array, weights: Array) -> None:
        if len(y) < 2:
            raise ValueError("y has only one class, and family 'multinomial' needs two or more")
        absent = np.flatnonzero(y @ weights == 0)
        if absent.size:
            raise NothingToFitError(f"y has no share in column {absent[0]} of its proportions")

    def strata(self, y: Array) -> Array:
        return y.argmax(axis=0)

    def present_responses(self, y: Array, weights: Array) -> Array | None:
        is_present = y @ weights > 0
        return None if is_present.all() else is_present


class SoftmaxLoss(RowLoss):
    """Each row's Hessian is weight * (diag(chances) - chances chances')."""

    chances: Floats2D
    roots: Floats  # of the weights
    # By row, from the last evaluation. Odds are against the top class, and `rest` sums those of the
    # other classes.
    rest: Floats
    inverse_total: Floats
    # Scratch, by row.
    top: Floats
    ties: Floats
    log_total: Floats
    weighted: Floats2D  # scratch: a block of the chances, times the weights

    def __init__(self, y: Array, weights: Array) -> None:
        super().__init__(y, weights)
        self.chances, self.held_shares = np.empty((2, *y.shape))
        self.top, self.rest, self.ties, self.log_total, self.inverse_total = np.empty(
            (5, weights.size)
        )
        self.weighted = np.empty((len(y), min(weights.size, BLOCK_LENGTH)))
        self.roots = np.sqrt(self.weights)

    @inlined_method
    def evaluate_band(self, eta: Array, band: int) -> None:
        rows, count = slice(band * self.height, (band + 1) * self.height), eta.shape[0]
        weights = self.weights[rows]
        top = self.top[rows]
        rest = self.rest[rows]
        ties = self.ties[rows]
        log_total, inverse_total, n = self.log_total[rows], self.inverse_total[rows], weights.size
        copy(eta[0][rows], top)
        for k in range(1, count):
            predictor = eta[k][rows]
            for i in range(n):
                top[i] = max(top[i], predictor[i])
        fill(rest, 0.0)
        fill(ties, -1.0)
        for k in range(count):
            predictor, odds = eta[k][rows], self.chances[k][rows]
            for i in range(n):
                gap = top[i] - predictor[i]
                gap = gap if weights[i] > 0.0 else 0.0
                odds[i] = value = exp(-gap)
                rest[i] += value if gap > 0.0 else 0.0
                ties[i] += 0.0 if gap > 0.0 else 1.0
        for i in range(n):
            rest[i] += ties[i]
            log_total[i], inverse_total[i] = log1p(rest[i]), 1.0 / (1.0 + rest[i])
        for k in range(count):
            kept = 0 if self.is_brief else k  # one row that is written over stays in cache
            y, predictor, chances = self.y[k][rows], eta[k][rows], self.chances[k][rows]
            terms, curvature = self.terms[kept][rows], self.curvature[kept][rows]
            residual, total = self.residual[k][rows], 0.0
            for i in range(n):
                chance, gap = chances[i] * inverse_total[i], top[i] - predictor[i]
                others = _others(chance, rest[i], inverse_total[i])
                terms[i] = y[i] * ((gap if weights[i] > 0.0 else 0.0) + log_total[i])
                chances[i] = chance + _LEAST_CHANCE
                residual[i] = weights[i] * (y[i] * others - (1.0 - y[i]) * chance)
                total += weights[i] * terms[i]
            self.fill_curvature(k, rows, curvature)
            self.loss_sums[k, band], self.residual_sums[k, band] = total, sum_of(residual)
            self.curvature_sums[k, band] = sum_of(curvature)

    @inlined_method
    def fill_curvature(self, k: int, rows: slice, out: Array) -> None:
        weights, chances = self.weights[rows], self.chances[k][rows]
        rest, inverse_total = self.rest[rows], self.inverse_total[rows]
        added = (self.chances.shape[0] - 1) * _LEAST_CHANCE
        for i in range(out.size):
            others = _others(chances[i] - _LEAST_CHANCE, rest[i], inverse_total[i])
            out[i] = weights[i] * chances[i] * (others + added)

    @method
    def hold_hessian(self) -> None:
        for k in range(self.chances.shape[0]):
            self.fill_curvature(k, slice(0, self.roots.size), self.held_curvature[k])
            chances, shares = self.chances[k], self.held_shares[k]
            for i in range(chances.size):
                shares[i] = self.roots[i] * chances[i]

    @method
    def intercept_hessian(self, out: Floats2D) -> None:
        """All classes can shift together, so that direction is given a typical curvature."""
        count, trace = out.shape[0], 0.0
        cost = count * self.chances.size / 6
        in_parallel(self.team, _cross_classes, (self, out), (count + 2) // 3, cost, False)
        for k in range(count):
            out[k, k] = self.curvature_sum(k)
            trace += out[k, k]
            for m in range(k):
                out[m, k] = out[k, m]
        for k in range(count):
            shift(out[k], trace / count**2)

    @inlined_method
    def shift_rows(self, step: Array, rows: slice) -> None:
        weights, mean_step = self.weights[rows], self.top[rows]
        fill(mean_step, 0.0)
        for k in range(step.size):
            chances, own = self.chances[k][rows], step[k]
            for i in range(weights.size):
                mean_step[i] += chances[i] * own
        for k in range(step.size):
            chances, residual, own = self.chances[k][rows], self.residual[k][rows], step[k]
            for i in range(weights.size):
                residual[i] -= weights[i] * chances[i] * (own - mean_step[i])


@inlined
def _others(chance: float, rest: float, inverse_total: float) -> float:
    """1 - chance, which for the top class is precise only as the sum of the other chances."""
    return rest * inverse_total if chance > 0.6 else 1.0 - chance


@job
def _cross_classes(loss: SoftmaxLoss, out: Array, start: int, stop: int) -> None:
    """The intercepts' Hessian below the diagonal, three rows at a time."""
    chances, last = loss.chances, out.shape[0] - 1
    for k in range(3 * start, min(3 * stop, last + 1)):
        fill(out[k], 0.0)
    for first in range(0, chances.shape[1], BLOCK_LENGTH):
        rows = slice(first, first + BLOCK_LENGTH)
        weights = loss.weights[rows]
        for k in range(3 * start, 3 * stop, 3):
            count, scratch = min(3, last + 1 - k), loss.weighted
            for v in range(count):
                own, target = chances[k + v][rows], scratch[k + v]
                for i in range(own.size):
                    target[i] = weights[i] * own[i]
            right = scratch[k], scratch[min(k + 1, last)], scratch[min(k + 2, last)]
            for m in range(0, k + count - 1, 4):
                left = (
                    chances[m][rows],
                    chances[min(m + 1, last)][rows],
                    chances[min(m + 2, last)][rows],
                    chances[min(m + 3, last)][rows],
                )
                sums = four_by_three(left, (0.0, 0.0, 0.0, 0.0), right)
                for v in range(count):
                    for t in range(min(4, k + v - m)):
                        out[k + v, m + t] -= sums[4 * v + t]
