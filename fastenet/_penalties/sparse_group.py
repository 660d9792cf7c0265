"""The sparse-group lasso, which also selects within its groups."""

from typing import Any

import numpy as np

from .._jit.compiler import helper, unsigned
from .._jit.objects import Floats, inlined_method
from .._typing import Array
from .group_lasso import GroupLasso
from .protocol import PenaltySettings, ScoreWeights, inverse_or_zero
from .selection import Face

_INNER_COST = 120  # steps within a group, times its size
_LEAST_GROUP_SHARE = 0.05  # in `score_weights`, which cannot be exact without a group term


@helper
def _soft(value: float, threshold: float) -> float:
    return np.copysign(max(abs(value) - threshold, 0.0), value)


class SparseGroupLasso(GroupLasso):
    """lam * (l1 ((1 - share) ||b|| + share |b|_1) + l2 ||b||^2 / 2) for each group.

    A group without penalty has neither term. `weight` is the sum of the two terms' own weights.
    """

    share: Floats  # by group
    point: Floats  # scratch

    def __init__(self, settings: PenaltySettings) -> None:
        super().__init__(settings)
        within = settings.within_groups * self.unit_weight * (self.weight > 0)
        self.weight = (1 - settings.within_groups) * self.weight + within
        self.l1, self.inverse_weight = settings.l1_ratio * self.weight, inverse_or_zero(self.weight)
        self.share = np.minimum(within * self.inverse_weight, 1.0)
        self.point = np.empty(self.pull.size)

    def score_weights(self) -> ScoreWeights:
        whole = np.maximum(1 - self.share, _LEAST_GROUP_SHARE)
        weights, offset = (
            (self.inverse_weight / whole)[self._group_of],
            (1 / whole - 1)[self._group_of],
        )
        return ScoreWeights(weights, weights, self._group_of, offset)

    @inlined_method
    def size_of(self, group: int, coef: Array, first: int, size: int) -> float:
        total, share = 0.0, self.share[group]
        for s in range(unsigned(first), unsigned(first + size)):
            total += abs(coef[s])
        return (1.0 - share) * self.norm(coef, first, size) + share * total

    @inlined_method
    def value(self, group: int, lam: float, coef: Array, first: int, size: int) -> float:
        ridge = 0.5 * self.l2[group] * self.norm(coef, first, size) ** 2
        return lam * (self.l1[group] * self.size_of(group, coef, first, size) + ridge)

    @inlined_method
    def score(
        self, group: int, gradient: Array, error: Array, first: int, size: int, side: float
    ) -> float:
        """The root t of ||soft(gradient, share t)|| = (1 - share) t, by Newton's method."""
        slots, share, root = range(unsigned(first), unsigned(first + size)), self.share[group], 0.0
        for s in slots:
            root = max(root, abs(gradient[s]) + side * error[s])
        for _ in range(50):
            total = squares = 0.0
            for s in slots:
                excess = max(abs(gradient[s]) + side * error[s] - share * root, 0.0)
                total, squares = total + excess, squares + excess * excess
            norm = np.sqrt(squares) + 1e-300
            step = (norm - (1.0 - share) * root) / (share * total / norm + 1.0 - share + 1e-300)
            if not step > 1e-14 * root or squares == 0.0:
                break
            root += step
        return root * self.inverse_weight[unsigned(group)]

    @inlined_method
    def distance(self, group: int, lam: float, coef: Array, gradient: Array) -> float:
        threshold, norm, squares = lam * self.l1[group], self.norm(coef, 0, coef.size), 0.0
        each = threshold * self.share[group]
        shrinkage = lam * self.l2[group] + (threshold - each) / norm if norm > 0.0 else 0.0
        for i in range(coef.size):
            pull = gradient[i] - shrinkage * coef[i]
            squares += (pull - np.copysign(each, coef[i]) if coef[i] else _soft(pull, each)) ** 2
        distance = np.sqrt(squares) if norm > 0.0 else max(np.sqrt(squares) - threshold + each, 0.0)
        return distance / (threshold if threshold > 0.0 else self.gradient_scale)

    @inlined_method
    def update(
        self, model: Any, group: int, lam: float, coef: Array, first: int, size: int, floor: float
    ) -> float:
        """The minimizer has no closed form, so take proximal steps on the group's Hessian."""
        old, pull, point = coef[first : first + size], self.pull[:size], self.point[:size]
        model.gradients_of(first, pull)
        violation = self.distance(group, lam, old, pull)
        if violation <= floor:
            return violation
        curvature = model.uniform_curvature(group, first, size)
        steps, target = 1 if curvature > 0.0 else max(_INNER_COST // size, 2), self.new[:size]
        eigenvalues, basis = model.eigensystem(group, first, size)
        curvature = curvature if curvature > 0.0 else eigenvalues[size - 1]
        each, ridge = lam * self.l1[group] * self.share[group], lam * self.l2[group]
        whole, first_move = lam * self.l1[group] - each, 0.0
        for i in range(size):
            point[i] = old[i]
        for step in range(steps):
            for i in range(size):
                target[i] = pull[i] + curvature * point[i]
            for k in range(size if step else 0):
                vector, along = basis[k * size :], 0.0
                for i in range(size):
                    along += vector[i] * (point[i] - old[i])
                for i in range(size):
                    target[i] -= eigenvalues[k] * along * vector[i]
            squares = move = 0.0
            for i in range(size):
                target[i] = _soft(target[i], each)
                squares += target[i] ** 2
            kept = max(1.0 - whole / np.sqrt(squares + 1e-300), 0.0) / max(
                curvature + ridge, 1e-300
            )
            for i in range(size):
                move += (kept * target[i] - point[i]) ** 2
                point[i] = kept * target[i]
            first_move = first_move if step else move
            if move <= 0.02 * first_move:
                break
        for i in range(size):
            pull[i], old[i] = point[i] - old[i], point[i]
        model.move_all(first, pull)
        return violation

    @inlined_method
    def describe(
        self, group: int, lam: float, coef: Array, first: int, size: int, face: Face
    ) -> None:
        norm, threshold = self.norm(coef, first, size), lam * self.l1[group]
        each = threshold * self.share[group]
        bend = (threshold - each) / norm if norm > 0.0 else 0.0
        for s in range(first, first + size):
            b, is_smooth = coef[s], each == 0.0 and norm > 0.0
            face.lower[s] = -np.inf if b < 0.0 or is_smooth else 0.0
            face.upper[s] = np.inf if b > 0.0 or is_smooth else 0.0
            face.is_free[s], face.curvature[s] = b != 0.0 or is_smooth, bend + lam * self.l2[group]
            face.slope[s] = face.curvature[s] * b + np.copysign(each, b)
            face.coupling[s] = np.sqrt(bend) * b / norm if norm > 0.0 else 0.0
