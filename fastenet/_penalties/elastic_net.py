"""The elastic net, of which the lasso and ridge are the two ends, within bounds."""

from typing import Any

import numpy as np

from .._jit.compiler import unsigned
from .._jit.lanes import maximum, minimum
from .._jit.objects import Floats, Specialized, inlined_method
from .._typing import Array
from .protocol import Penalty, PenaltySettings, ScoreWeights, inverse_or_zero
from .selection import Face, Selection

_TERMS = np.dtype([(name, float) for name in ("l1", "l2", "lower", "upper")])
_LANE_TERMS = np.dtype([(name, np.float32) for name in _TERMS.names or ()])


class ElasticNet(Penalty):
    """lam * (l1 |b| + l2 b^2 / 2) on lower <= b <= upper, for each variable."""

    is_separable = takes_bounds = has_lanes = True

    terms: Specialized[Array]  # side by side, so that a sweep reads one cache line a variable
    # 1 / weight for a step up or down from zero, or 0 where a bound forbids that step.
    up: Floats
    down: Floats

    def __init__(self, settings: PenaltySettings) -> None:
        usable, mixing = settings.usable, settings.l1_ratio
        self.scale = np.where(usable, settings.norm, np.inf)
        self.to_penalized = settings.user_scale / self.scale
        terms: Array = np.empty(usable.size, _TERMS)
        weight = np.where(usable, settings.factor, 0.0) * self.to_penalized
        terms["l1"] = mixing * weight
        # Beyond 1e140 the square would overflow, to no effect.
        terms["l2"] = (1 - mixing) * weight * np.minimum(self.to_penalized, 1e140)
        self.is_bounded = bool(settings.lower.max() > -np.inf or settings.upper.min() < np.inf)
        scale = np.where(usable, settings.norm, 1.0) if self.is_bounded else 1.0
        terms["lower"], terms["upper"] = settings.lower * scale, settings.upper * scale
        if settings.n_responses > 1:
            copies = settings.n_responses
            terms = np.tile(terms, copies)
            weight = np.tile(weight, copies)
            usable = np.tile(usable, copies)
        self.terms, self.weight, self.eligible, self.ridge = terms, weight, usable, terms["l2"]
        self.forced = usable & (weight == 0)
        self.up = self.down = inverse_or_zero(weight)
        if self.is_bounded:
            self.forced |= usable & ((terms["lower"] > 0) | (terms["upper"] < 0))
            self.up, self.down = self.up * (terms["upper"] > 0), self.down * (terms["lower"] < 0)

    def group_of(self, variables: Array) -> Array:
        return variables

    def score_weights(self) -> ScoreWeights:
        return ScoreWeights(self.up, self.down, None)

    def lane_terms(self, variables: Array, is_free: Array) -> Array:
        terms = self.terms.view(float).reshape(-1, 4)[variables]
        terms[is_free] = 0.0, 0.0, -np.inf, np.inf
        return terms.clip(-1e30, 1e30).astype(np.float32).view(_LANE_TERMS)[:, 0].copy()

    def from_lanes(self, variables: Array, coef: Array) -> Array:
        """A line search cannot start from beyond a bound, however little."""
        if not self.is_bounded:
            return coef
        lower, upper = self.terms["lower"][variables], self.terms["upper"][variables]
        slack = 1e-7 * np.abs(coef)
        return np.where(coef <= lower + slack, lower, np.where(coef >= upper - slack, upper, coef))

    def nearest_to_zero(self, variables: Array) -> Array:
        return np.clip(0.0, self.terms["lower"][variables], self.terms["upper"][variables])

    def entry_level(self, selection: Selection, l1_ratio: float) -> float:
        """A coefficient that a bound holds off zero is also held back by its ridge term."""
        if not self.is_bounded:
            return super().entry_level(selection, l1_ratio)
        size = selection.size
        variables = selection.variables[:size]
        coef = selection.coef[:size]
        gradient = selection.gradient[:size]
        terms, weight = self.terms[variables], self.weight[variables]
        up = gradient * ((coef < terms["upper"]) & (coef >= 0))
        down = -gradient * ((coef > terms["lower"]) & (coef <= 0))
        hold = weight + terms["l2"] * np.abs(coef) / l1_ratio
        return float((np.maximum(up, down)[weight > 0] / hold[weight > 0]).max(initial=0.0))

    @inlined_method
    def span(self, group: int) -> tuple[int, int]:
        return group, 1

    @inlined_method
    def variable(self, place: int) -> int:
        return place

    @inlined_method
    def slots(self, selection: Selection, position: int) -> tuple[int, int]:
        return position, 1

    @inlined_method
    def norm(self, coef: Array, first: int, size: int) -> float:
        return abs(coef[first])

    @inlined_method
    def value(self, group: int, lam: float, coef: Array, first: int, size: int) -> float:
        terms, b = self.terms[unsigned(group)], coef[first]
        return lam * (terms.l1 * abs(b) + 0.5 * terms.l2 * b * b)

    @inlined_method
    def score(
        self, group: int, gradient: Array, error: Array, first: int, size: int, side: float
    ) -> float:
        pull, doubt, g = gradient[unsigned(first)], side * error[unsigned(first)], unsigned(group)
        return max((doubt + pull) * self.up[g], (doubt - pull) * self.down[g])

    @inlined_method
    def distance(self, group: int, lam: float, b: float, gradient: float) -> float:
        return self.lasso_distance(group, lam, b, gradient)

    @inlined_method
    def lasso_distance(self, group: int, lam: float, b: float, gradient: float) -> float:
        """On a bound, only the direction that leads inside counts. Past one, so does the excess."""
        terms = self.terms[unsigned(group)]
        threshold, pull = lam * terms.l1, gradient - lam * terms.l2 * b
        rise = pull - (threshold if b >= 0.0 else -threshold)
        fall = (threshold if b > 0.0 else -threshold) - pull
        worst = max(rise if b < terms.upper else 0.0, fall if b > terms.lower else 0.0)
        excess = max(b - terms.upper, terms.lower - b, 0.0)  # momentum may overshoot
        return max(worst, excess) / (threshold if threshold > 0.0 else self.gradient_scale)

    @inlined_method
    def violation(
        self, group: int, lam: float, coef: Array, gradient: Array, first: int, size: int
    ) -> float:
        return self.distance(group, lam, coef[unsigned(first)], gradient[unsigned(first)])

    @inlined_method
    def update(
        self, model: Any, group: int, lam: float, coef: Array, first: int, size: int, floor: float
    ) -> float:
        """Soft thresholding, clipped to the bounds."""
        terms, s = self.terms[unsigned(group)], unsigned(first)
        old, gradient = coef[s], model.gradient_of(s)
        violation = self.distance(group, lam, old, gradient)
        if violation > floor or not terms.lower <= old <= terms.upper:
            curvature, threshold = model.curvature_of(s), lam * terms.l1
            target = gradient + curvature * old
            shrunk = np.copysign(max(abs(target) - threshold, 0.0), target)
            curvature = max(curvature + lam * terms.l2, 1e-300)
            coef[s] = new = min(max(shrunk / curvature, terms.lower), terms.upper)
            model.move(s, new - old)
            # Momentum may leave a tiny value on the wrong side of zero. Count only the step back.
            if new * old <= 0.0 and threshold > 0.0:
                violation = min(violation, abs(new - old) * curvature / threshold)
        return violation

    @inlined_method
    def update_lanes(self, terms: Any, lam: Any, coef: Any, gradient: Any, curvature: Any) -> Any:
        target, threshold = gradient + curvature * coef, lam * terms.l1
        shrunk = target - minimum(threshold, maximum(0.0 - threshold, target))
        return minimum(terms.upper, maximum(terms.lower, shrunk / (curvature + lam * terms.l2)))

    @inlined_method
    def describe(
        self, group: int, lam: float, coef: Array, first: int, size: int, face: Face
    ) -> None:
        self.describe_lasso(group, lam, coef, first, face)

    @inlined_method
    def describe_lasso(self, group: int, lam: float, coef: Array, first: int, face: Face) -> None:
        terms, s = self.terms[unsigned(group)], unsigned(first)
        b, threshold, lower, upper = coef[s], lam * terms.l1, terms.lower, terms.upper
        lower = max(lower, 0.0) if (b == 0.0) | ((threshold > 0.0) & (b > 0.0)) else lower
        upper = min(upper, 0.0) if (b == 0.0) | ((threshold > 0.0) & (b < 0.0)) else upper
        face.lower[s], face.upper[s], face.is_free[s] = lower, upper, (lower < b) & (b < upper)
        face.slope[s] = np.copysign(threshold, b) + lam * terms.l2 * b
        face.curvature[s], face.coupling[s] = lam * terms.l2, 0.0
