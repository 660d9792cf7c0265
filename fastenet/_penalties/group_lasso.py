"""The group elastic net, for groups of columns, of responses, or of both."""

from typing import Any

import numpy as np

from .._jit.compiler import helper, unsigned
from .._jit.objects import Floats, Ints, inlined_method
from .._typing import Array
from .protocol import Penalty, PenaltySettings, ScoreWeights, inverse_or_zero
from .selection import Face


class GroupLasso(Penalty):
    """lam * (l1 ||b|| + l2 ||b||^2 / 2) for each group.

    Group g has the variables `members[starts[g]:starts[g + 1]]`, column by column.
    """

    is_separable = takes_bounds = False

    l1: Floats
    l2: Floats
    inverse_weight: Floats
    starts: Ints
    members: Ints
    # Scratch for `update`, each as long as the largest group.
    pull: Floats
    rotated: Floats
    new: Floats

    def __init__(self, settings: PenaltySettings) -> None:
        p, count = settings.usable.size, settings.factor.size
        labels = np.arange(p) if settings.labels is None else settings.labels
        shared = self._share_scales(settings, labels)
        weight = np.where(shared > 0, settings.factor, 0.0) * shared
        copies = 1 if settings.joins_responses else settings.n_responses
        self.weight, shared = np.tile(weight, copies), np.tile(shared, copies)
        self.unit_weight = shared  # that of a penalty factor of 1
        self.l1 = settings.l1_ratio * self.weight
        self.l2 = self.ridge = (1 - settings.l1_ratio) * self.weight * shared
        self.eligible = np.tile(np.bincount(labels, settings.usable, count) > 0, copies)
        self.forced = self.eligible & (self.weight == 0)
        self.inverse_weight = inverse_or_zero(self.weight)
        responses = np.arange(settings.n_responses)
        self._group_of = (labels + count * (responses % copies)[:, None]).ravel()
        by_column = (np.arange(p)[:, None] + p * responses).ravel()
        self.members = by_column[np.argsort(self._group_of[by_column], kind="stable")]
        sizes = np.bincount(self._group_of, minlength=self.weight.size)
        self.starts = np.concatenate(([0], np.cumsum(sizes)))
        self.pull, self.rotated, self.new = np.empty((3, sizes.max()))

    def _share_scales(self, settings: PenaltySettings, labels: Array) -> Array:
        """Give each group's columns one common scale, as a norm needs, and return it."""
        usable, user_scale = settings.usable, settings.user_scale
        self.scale = np.where(usable, settings.norm, np.inf)
        own, shared = user_scale / self.scale, np.full(settings.factor.size, np.inf)
        np.minimum.at(shared, labels[usable], own[usable])
        if (usable & (own > 0) & (shared[labels] == 0)).any():
            raise ValueError(
                "A constant column has no scale to share with its group. Give it a group of "
                "its own, or change fit_intercept or standardize."
            )
        np.divide(user_scale, shared[labels], out=self.scale, where=usable & (own > 0))
        self.to_penalized = user_scale / self.scale
        return np.where(np.isfinite(shared), shared, 0.0)

    def group_of(self, variables: Array) -> Array:
        return self._group_of[variables]

    def score_weights(self) -> ScoreWeights:
        weights = self.inverse_weight[self._group_of]
        return ScoreWeights(weights, weights, self._group_of)

    @inlined_method
    def span(self, group: int) -> tuple[int, int]:
        first = self.starts[unsigned(group)]
        return first, self.starts[unsigned(group + 1)] - first

    @inlined_method
    def variable(self, place: int) -> int:
        return self.members[unsigned(place)]

    @inlined_method
    def norm(self, coef: Array, first: int, size: int) -> float:
        squares = 0.0
        for s in range(unsigned(first), unsigned(first + size)):
            squares += coef[s] * coef[s]
        return np.sqrt(squares)

    @inlined_method
    def value(self, group: int, lam: float, coef: Array, first: int, size: int) -> float:
        norm = self.norm(coef, first, size)
        return lam * norm * (self.l1[group] + 0.5 * self.l2[group] * norm)

    @inlined_method
    def score(
        self, group: int, gradient: Array, error: Array, first: int, size: int, side: float
    ) -> float:
        squares = 0.0
        for s in range(unsigned(first), unsigned(first + size)):
            squares += max(abs(gradient[s]) + side * error[s], 0.0) ** 2
        return np.sqrt(squares) * self.inverse_weight[unsigned(group)]

    @inlined_method
    def distance(self, group: int, lam: float, coef: Array, gradient: Array) -> float:
        """Both arrays hold this group alone."""
        threshold, norm, squares = lam * self.l1[group], self.norm(coef, 0, coef.size), 0.0
        shrinkage = lam * self.l2[group] + threshold / norm if norm > 0.0 else 0.0
        for i in range(coef.size):
            squares += (gradient[i] - shrinkage * coef[i]) ** 2
        distance = np.sqrt(squares) if norm > 0.0 else max(np.sqrt(squares) - threshold, 0.0)
        return distance / (threshold if threshold > 0.0 else self.gradient_scale)

    @inlined_method
    def violation(
        self, group: int, lam: float, coef: Array, gradient: Array, first: int, size: int
    ) -> float:
        return self.distance(group, lam, coef[first : first + size], gradient[first : first + size])

    @inlined_method
    def update(
        self, model: Any, group: int, lam: float, coef: Array, first: int, size: int, floor: float
    ) -> float:
        old, pull, new = coef[first : first + size], self.pull[:size], self.new[:size]
        model.gradients_of(first, pull)
        violation = self.distance(group, lam, old, pull)
        if violation > floor:
            threshold, ridge = lam * self.l1[group], lam * self.l2[group]
            curvature = model.uniform_curvature(group, first, size)
            if curvature > 0.0:
                _shrink(curvature, threshold, ridge, old, pull, new)
            else:
                eigenvalues, basis = model.eigensystem(group, first, size)
                _solve_rotated(eigenvalues, basis, threshold, ridge, old, pull, self.rotated, new)
            for i in range(size):
                pull[i], old[i] = new[i] - old[i], new[i]
            model.move_all(first, pull)
        return violation

    @inlined_method
    def describe(
        self, group: int, lam: float, coef: Array, first: int, size: int, face: Face
    ) -> None:
        """Only a group of one has a kink that a straight line is likely to meet."""
        norm, threshold = self.norm(coef, first, size), lam * self.l1[group]
        bend, reach = (threshold / norm, np.inf) if norm > 0.0 else (0.0, 0.0)
        has_kink = size == 1 and threshold > 0.0
        for s in range(first, first + size):
            face.lower[s] = 0.0 if has_kink and coef[s] > 0.0 else -reach
            face.upper[s] = 0.0 if has_kink and coef[s] < 0.0 else reach
            face.is_free[s], face.curvature[s] = norm > 0.0, bend + lam * self.l2[group]
            face.slope[s] = face.curvature[s] * coef[s]
            face.coupling[s] = np.sqrt(bend) * coef[s] / norm if norm > 0.0 else 0.0


@helper
def _shrink(
    curvature: float, threshold: float, ridge: float, old: Array, pull: Array, new: Array
) -> None:
    """The minimizer where the group's Hessian is a multiple of the identity."""
    squares = 0.0
    for i in range(old.size):
        new[i] = pull[i] + curvature * old[i]
        squares += new[i] * new[i]
    kept = max(1.0 - threshold / np.sqrt(squares + 1e-300), 0.0) / max(curvature + ridge, 1e-300)
    for i in range(old.size):
        new[i] *= kept


@helper
def _solve_rotated(
    eigenvalues: Array,
    basis: Array,
    threshold: float,
    ridge: float,
    old: Array,
    pull: Array,
    target: Array,
    new: Array,
) -> None:
    """In the eigenbasis, b_i = target_i h / (d_i h + threshold), where h = ||b|| is a root."""
    size, squares, h = old.size, 0.0, 0.0
    for i in range(size):
        vector, total = basis[i * size :], 0.0
        for j in range(size):
            total += vector[j] * (pull[j] + eigenvalues[i] * old[j])
        target[i], new[i] = total, 0.0
        squares += total * total
        h += old[i] * old[i]
    if np.sqrt(squares) <= threshold:
        return
    h = np.sqrt(h) if threshold > 0.0 else 1.0
    for _ in range(100 if threshold > 0.0 else 0):  # Newton on a concave, nearly linear function
        value = derivative = 0.0
        for i in range(size):
            inverse = 1.0 / ((eigenvalues[i] + ridge) * h + threshold)
            term = (target[i] * inverse) ** 2
            value += term
            derivative += term * inverse * (eigenvalues[i] + ridge)
        step = value * (np.sqrt(value) - 1.0) / derivative
        h = max(h + step, 0.0)
        if abs(step) <= 1e-3 * h:  # the error is then about its square
            break
    for i in range(size):
        vector = basis[i * size :]
        along = target[i] * h / ((eigenvalues[i] + ridge) * h + threshold)
        for j in range(size):
            new[j] += along * vector[j]
