"""The objective on standardized columns, with its KKT conditions and duality gap."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._results.path import Model
from .._typing import Array
from .losses import Loss

_ENTRIES_AT_ONCE = 2**21


class Columns:
    """The rows of X that have weight, centred and scaled to norm 1 whenever they are read."""

    def __init__(self, X: Any, weights: Array, centred: bool, resolution: Array | float) -> None:
        self.X, self.rows, self.weights = X, np.flatnonzero(weights), weights[weights > 0]
        self.shape = self.rows.size, X.shape[1]
        if sparse.issparse(X):
            self.X = X = X[self.rows]
            self.mean, stored = self.weights @ X, self.weights[X.indices]
            owner = np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))
            absent = (1 - np.bincount(owner, stored, X.shape[1])) * (np.diff(X.indptr) < X.shape[0])
            squares = np.bincount(owner, stored * (X.data - self.mean[owner]) ** 2, X.shape[1])
            varies = (X.max(axis=0) - X.min(axis=0)).toarray().ravel() > 0
            self.deviation = np.sqrt(squares + absent * self.mean**2) * varies
        else:
            self.mean, self.deviation = np.empty((2, X.shape[1]))
            for part, block in self._blocks():
                self.mean[part] = self.weights @ block
                spread = np.sqrt(self.weights @ (block - self.mean[part]) ** 2)
                self.deviation[part] = spread * (np.ptp(block, axis=0) > 0)
        self.deviation *= self.deviation > resolution * np.abs(self.mean)  # else rounding error
        self.center = self.mean * centred
        self.norm = self.deviation if centred else np.hypot(self.mean, self.deviation)
        self.inverse = np.divide(1, self.norm, np.zeros(X.shape[1]), where=self.norm > 0)

    def _read(self, columns: Any) -> Array:
        block = np.asarray(self.X[:, columns], float)
        return block if len(block) == self.rows.size else block[self.rows]

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        width = max(_ENTRIES_AT_ONCE // self.X.shape[0], 1)
        for start in range(0, self.shape[1], width):
            yield slice(start, start + width), self._read(slice(start, start + width))

    def subset(self, columns: Array) -> tuple[Any, Array]:
        """A matrix, and what is left to subtract from each of its columns."""
        inverse, center = self.inverse[columns], self.center[columns]
        if not sparse.issparse(self.X):
            return (self._read(columns) - center) * inverse, np.zeros(columns.size)
        block, is_far = self.X[:, columns], np.abs(center * inverse) > 100
        if is_far.any():
            block = block - sparse.csc_array(np.ones((self.shape[0], 1))) @ sparse.csc_array(
                (center * is_far)[None]
            )
        return block @ sparse.diags_array(inverse), center * inverse * ~is_far

    def correlate(self, vectors: Array) -> Array:
        if sparse.issparse(self.X):
            block, rest = self.subset(np.arange(self.shape[1]))
            return vectors @ block - np.outer(vectors.sum(axis=1), rest)
        parts = [vectors @ (block - self.center[part]) for part, block in self._blocks()]
        return np.concatenate(parts, axis=1) * self.inverse


def _reference_levels(model: Model, columns: Columns, is_free: Array) -> Array:
    """Marks each first level that is zero as a reference, and whose gradient the others imply."""
    assert model.setup.encoding is not None
    coef = np.atleast_2d(model.coef)
    is_reference = np.zeros(coef.shape, bool)
    for indicators in model.setup.encoding.indicators.values():
        present = indicators[(indicators >= 0) & (columns.mean[indicators] > 0)]
        if (present.size == 2 or is_free[present].all()) and abs(
            columns.mean[present].sum() - 1
        ) < 1e-12:
            is_reference[:, present[0]] = coef[:, present[0]] == 0
    return is_reference


def _concave(name: str, concavity: float, threshold: Array, size: Array) -> tuple[Array, Array]:
    """The value and the slope of MCP or SCAD."""
    t, x = threshold, np.minimum(size, concavity * threshold)
    if name == "mcp":
        return t * x - x**2 / (2 * concavity), np.maximum(t - x / concavity, 0.0)
    curved = (2 * concavity * t * x - x**2 - t**2) / (2 * (concavity - 1))
    return np.where(x <= t, t * x, curved), np.minimum(t, (concavity * t - x) / (concavity - 1))


class Objective:
    """Coefficients are (K, p), for the scaled columns. Each has a `unit`: itself, or its group."""

    def __init__(self, model: Model, columns: Columns, loss: Loss, offset: Array) -> None:
        setup, (count, _), p = model.setup, offset.shape, columns.shape[1]
        self.columns, self.loss, self.offset = columns, loss, offset
        self.has_intercept = setup.fit_intercept and not setup.family.ignores_shift
        groups = np.arange(p) if setup.groups is None else setup.groups
        factor, shape = setup.penalty_factor, (count, p)
        self.is_open = np.broadcast_to(np.isfinite(factor[groups]) & (columns.norm > 0), shape)
        lam = model.lam * setup.gamma
        if setup.gamma == 0:  # a refit
            self.is_open = self.is_open & (np.atleast_2d(model.coef) != 0)
        if setup.encoding is not None and setup.encoding.levels:
            is_free = (lam == 0) | (factor[groups] == 0)
            self.is_open = self.is_open & ~_reference_levels(model, columns, is_free)
        self.is_grouped = (
            lam > 0
            and (setup.groups is not None or setup.family.joins_responses)
            and setup.penalty == "l1"
        )
        copies = 1 if setup.family.joins_responses else count
        if not self.is_grouped:
            groups, factor, copies = np.arange(p), factor[groups], count
        self.unit = groups + factor.size * (np.arange(count) % copies)[:, None]
        strength = lam * np.tile(np.where(np.isfinite(factor), factor, 0.0), copies)
        self.l1, self.l2 = strength * setup.l1_ratio, strength * (1 - setup.l1_ratio)
        # What turns a coefficient into s_j b_j.
        scale = (columns.deviation if setup.standardize else 1.0) * columns.inverse
        self.l1, self.l2 = (
            np.where(self._sum(np.broadcast_to(scale, shape)) > 0, each, 0.0)
            for each in (self.l1, self.l2)
        )
        self.scale = np.where(scale > 0, scale, 1.0)
        norm = np.where(columns.norm > 0, columns.norm, 1.0)
        self.lower = np.broadcast_to(setup.lower_bounds * norm, shape)
        self.upper = np.broadcast_to(setup.upper_bounds * norm, shape)
        # `within` is each unit's weight on absolute values, beside `l1` on its norm.
        self.within = setup.within_groups * lam * setup.l1_ratio * (self.l1 > 0)
        self.l1 = self.l1 * (1 - setup.within_groups)
        self.threshold, self.constant = self.l1 + self.within, 0.0
        if setup.penalty != "l1":
            sizes = np.abs(np.atleast_2d(model.coef) * norm * self.scale).ravel()
            value, self.l1 = _concave(setup.penalty, setup.concavity, self.l1, sizes)
            self.constant = float(value.sum() - self.l1 @ sizes)

    def _sum(self, values: Array) -> Array:
        return np.bincount(self.unit.ravel(), values.ravel())

    def norms(self, values: Array) -> Array:
        return np.sqrt(self._sum(values**2))

    def penalty(self, coef: Array) -> float:
        norms = self.norms(coef * self.scale)
        kinks = self.l1 @ norms + self.within @ self._sum(np.abs(coef * self.scale))
        return float(kinks + (self.l2 * norms) @ norms / 2)

    def evaluate(self, coef: Array, intercept: Array) -> tuple[float, Array, Array]:
        """The objective, and minus the loss's gradient in the coefficients and in the intercept."""
        used = np.flatnonzero(coef.any(axis=0))
        block, rest = self.columns.subset(used)
        eta = self.offset + coef[:, used] @ block.T + (intercept - coef[:, used] @ rest)[:, None]
        value, gradient = self.loss(eta)
        slope = -self.columns.correlate(gradient) * self.is_open
        return (
            value + self.constant + self.penalty(coef),
            slope,
            -gradient.sum(axis=1) * self.has_intercept,
        )

    def violations(self, coef: Array, slope: Array, stand_in: float) -> Array:
        """Each unit's distance from its optimality condition, over its threshold."""
        l1, scaled = self.l1[self.unit], coef * self.scale
        pull, norms = slope / self.scale - self.l2[self.unit] * scaled, self.norms(scaled)
        if self.is_grouped:
            within = self.within[self.unit]
            pull = pull - np.where(
                coef != 0, within * np.sign(coef), np.clip(pull, -within, within)
            )
            distance = self.norms(pull - l1 * scaled / np.where(norms > 0, norms, 1.0)[self.unit])
            distance = np.where(norms > 0, distance, np.maximum(distance - self.l1, 0.0))
        else:
            rise = np.where(coef < self.upper, pull - np.where(coef < 0, -l1, l1), 0.0)
            fall = np.where(coef > self.lower, np.where(coef > 0, l1, -l1) - pull, 0.0)
            distance = np.maximum(np.maximum(rise, fall), 0.0).ravel()
        least_scale = np.full(self.l1.size, np.inf)
        np.minimum.at(least_scale, self.unit, np.where(self.is_open, self.scale, np.inf))
        is_open = np.isfinite(least_scale)
        threshold = np.where(
            self.threshold > 0, self.threshold, stand_in / np.where(is_open, least_scale, 1.0)
        )
        return distance * is_open / threshold

    def duality_gap(self, coef: Array, slope: Array, reach: Array) -> float:
        """P(b) + P*(g) - g'b, with the conjugate P* taken over coefficients within `reach`.

        If the optimum is within reach, this bounds the excess objective for any convex loss.
        """
        pull, limit = slope / self.scale, self.norms(reach * self.scale)
        low, high = -limit, limit
        if self.is_grouped:
            pull = self.norms(np.maximum(np.abs(pull) - self.within[self.unit], 0.0))
        else:
            pull = pull.ravel()
            low = np.maximum(low, (self.lower * self.scale).ravel())
            high = np.minimum(high, (self.upper * self.scale).ravel())
        excess = np.sign(pull) * np.maximum(np.abs(pull) - self.l1, 0.0)
        unbounded = np.divide(excess, self.l2, np.sign(excess) * limit, where=self.l2 > 0)
        best = np.clip(unbounded, low, high) * (self._sum(self.is_open * 1.0) > 0)
        conjugate = pull @ best - self.l1 @ np.abs(best) - (self.l2 * best) @ best / 2
        return max(float(self.penalty(coef * self.is_open) + conjugate - np.sum(slope * coef)), 0.0)
