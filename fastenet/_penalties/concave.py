"""MCP and SCAD, which act as the lasso near zero, and leave large coefficients alone."""

from typing import Any, ClassVar

import numpy as np

from .._jit.compiler import unsigned
from .._jit.objects import Floats, inlined_method
from .._typing import Array
from .elastic_net import ElasticNet
from .protocol import PenaltySettings, inverse_or_zero
from .selection import Face


class FoldedConcave(ElasticNet):
    """The slope in |b| is the lasso's threshold up to a knee, and then falls to zero at the rate
    `bend`. The ridge term and the bounds are the elastic net's."""

    is_convex = has_lanes = False
    #: The knee in s_j b_j, in thresholds. The concavity must be more than one beyond it.
    knee_place: ClassVar[float]
    usual_concavity: ClassVar[float]

    bend: Floats
    knee: Floats  # over the threshold

    def __init__(self, settings: PenaltySettings) -> None:
        super().__init__(settings)
        squares = np.tile(self.to_penalized.clip(1e-140, 1e140) ** 2, settings.n_responses)
        self.bend = squares / (settings.concavity - self.knee_place)
        self.divisor = 1.0
        self.knee = self.knee_place * inverse_or_zero(squares)

    @inlined_method
    def shape(self, group: int, threshold: float) -> tuple[float, float]:
        """The knee and the bend."""
        g = unsigned(group)
        return threshold * self.divisor * self.knee[g], self.bend[g] / self.divisor

    @inlined_method
    def slope(self, group: int, threshold: float, size: float) -> float:
        knee, bend = self.shape(group, threshold)
        return max(threshold - bend * max(size - knee, 0.0), 0.0)

    @inlined_method
    def value(self, group: int, lam: float, coef: Array, first: int, size: int) -> float:
        terms, b = self.terms[unsigned(group)], abs(coef[first])
        threshold = lam * terms.l1
        knee, bend = self.shape(group, threshold)
        flat = min(b, knee)
        curved = min(b - flat, threshold / bend)
        return threshold * (flat + curved) + 0.5 * (lam * terms.l2 * b * b - bend * curved**2)

    @inlined_method
    def distance(self, group: int, lam: float, b: float, gradient: float) -> float:
        """The lasso's, once the gradient has made up for the fall in the slope."""
        threshold = lam * self.terms[unsigned(group)].l1
        relief = np.copysign(threshold - self.slope(group, threshold, abs(b)), b)
        return self.lasso_distance(group, lam, b, gradient + relief)

    @inlined_method
    def update(
        self, model: Any, group: int, lam: float, coef: Array, first: int, size: int, floor: float
    ) -> float:
        """Go downhill to the nearest local minimum, or to zero."""
        terms, s = self.terms[unsigned(group)], unsigned(first)
        old, gradient = coef[s], model.gradient_of(s)
        violation = self.distance(group, lam, old, gradient)
        if violation <= floor and terms.lower <= old <= terms.upper:
            return violation
        sign, start = np.copysign(1.0, old if old else gradient), abs(old)
        threshold = lam * terms.l1
        target = sign * (gradient + model.curvature_of(s) * old)
        curvature = max(model.curvature_of(s) + lam * terms.l2, 1e-300)
        knee, bend = self.shape(group, threshold)
        end = knee + threshold / bend
        # The derivative is linear in each of three pieces, so its signs at their ends decide.
        at_knee, at_end = curvature * knee + threshold - target, curvature * end - target
        if curvature * start + self.slope(group, threshold, start) < target:
            piece = (
                0 if start < knee and at_knee >= 0.0 else 1 if start < end and at_end >= 0.0 else 2
            )
        else:
            piece = (
                2 if start > end and at_end <= 0.0 else 1 if start > knee and at_knee <= 0.0 else 0
            )
        if piece == 1:
            new = min(max(knee - at_knee / max(curvature - bend, 1e-300), knee), end)
        else:
            new = max(target - (threshold if piece == 0 else 0.0), 0.0) / curvature
        coef[s] = new = min(max(sign * new, terms.lower), terms.upper)
        model.move(s, new - old)
        return violation

    @inlined_method
    def describe(
        self, group: int, lam: float, coef: Array, first: int, size: int, face: Face
    ) -> None:
        """The penalty has a continuous slope away from zero, so its knees do not end a face."""
        self.describe_lasso(group, lam, coef, first, face)
        b, threshold = coef[first], lam * self.terms[unsigned(group)].l1
        slope = self.slope(group, threshold, abs(b))
        face.slope[first] -= np.copysign(threshold - slope, b)
        face.curvature[first] -= self.shape(group, threshold)[1] * (0.0 < slope < threshold)


class Mcp(FoldedConcave):
    knee_place, usual_concavity = 0.0, 3.0


class Scad(FoldedConcave):
    knee_place, usual_concavity = 1.0, 3.7
