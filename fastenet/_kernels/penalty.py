"""The penalties on the working set: one unit's exact update, and its KKT violation.

A violation is relative to the unit's threshold lam * l1, or to `stand_in` where that is zero.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import helper, kernel, signed, unsigned, with_methods
from .._typing import Array
from .quadratic import Quadratic


@with_methods
class Coordinates(NamedTuple):
    """lam * (l1 |b| + l2 b^2 / 2) on lower <= b <= upper, for each slot."""

    l1: Array
    l2: Array
    lower: Array
    upper: Array
    stand_in: float

    def first_slot(self, s: int) -> int:
        return s

    def violation(self, quadratic: Quadratic, s: int, lam: float, coef: Array) -> float:
        return distance(self, s, lam, coef[s], quadratic.slope(s))

    def update(self, quadratic: Quadratic, s: int, lam: float, coef: Array, floor: float) -> float:
        """Minimize over slot s if its violation, which is returned, exceeds `floor`.

        Momentum may leave a speck on the wrong side of zero. That counts only as far as it moves.
        """
        old, slope = coef[s], quadratic.slope(s)
        violation = distance(self, s, lam, old, slope)
        if violation > floor or not self.lower[s] <= old <= self.upper[s]:  # momentum overshoots
            curvature = quadratic.curvature(s)
            target = slope + curvature * old
            shrunk = np.copysign(max(abs(target) - lam * self.l1[s], 0.0), target)
            new = shrunk / max(curvature + lam * self.l2[s], 1e-300)
            coef[s] = min(max(new, self.lower[s]), self.upper[s])
            quadratic.move(s, coef[s] - old)
            if coef[s] * old <= 0.0 and lam * self.l1[s] > 0.0:
                violation = min(
                    violation, abs(coef[s] - old) * (curvature / lam + self.l2[s]) / self.l1[s]
                )
        return violation


@helper
def distance(penalty: Coordinates, s: int, lam: float, coef: float, slope: float) -> float:
    threshold, lower, upper = lam * penalty.l1[s], penalty.lower[s], penalty.upper[s]
    pull = slope - lam * penalty.l2[s] * coef
    rise = pull - (threshold if coef >= 0.0 else -threshold)
    fall = (threshold if coef > 0.0 else -threshold) - pull
    worst = max(rise if coef < upper else 0.0, fall if coef > lower else 0.0)
    return max(worst, 0.0) / (threshold if threshold > 0.0 else penalty.stand_in)


@with_methods
class Blocks(NamedTuple):
    """lam * (l1 ||b|| + l2 ||b||^2 / 2) for each run of slots starts[g]..starts[g + 1].

    A block's own Hessian has these `eigenvalues`, and the eigenvectors as the rows of a square
    that begins at `bases[basis_starts[g]]`.
    """

    l1: Array
    l2: Array
    starts: Array
    eigenvalues: Array
    bases: Array
    basis_starts: Array
    scratch: Array
    stand_in: float

    def first_slot(self, g: int) -> int:
        return self.starts[g]

    def violation(self, quadratic: Quadratic, g: int, lam: float, coef: Array) -> float:
        """Also leaves the block's slopes in scratch[0]."""
        first, size = self.starts[g], self.starts[signed(g) + 1] - self.starts[g]
        slopes, block = self.scratch[0], coef[first:]
        norm = distance = 0.0
        quadratic.slopes(first, slopes[:size])
        for i in range(size):
            norm += block[i] * block[i]
        threshold = lam * self.l1[g]
        shrink = lam * self.l2[g] + threshold / np.sqrt(norm) if norm > 0.0 else 0.0
        for i in range(size):
            distance += (slopes[i] - shrink * block[i]) ** 2
        distance = np.sqrt(distance) if norm > 0.0 else max(np.sqrt(distance) - threshold, 0.0)
        return distance / (threshold if threshold > 0.0 else self.stand_in)

    def update(self, quadratic: Quadratic, g: int, lam: float, coef: Array, floor: float) -> float:
        violation = self.violation(quadratic, g, lam, coef)
        if violation > floor:
            first, size = self.starts[g], self.starts[signed(g) + 1] - self.starts[g]
            _minimize_block(self, g, lam, coef[first : first + size])
            changes = self.scratch[2][:size]
            for i in range(size):
                changes[i], coef[first + i] = changes[i] - coef[first + i], changes[i]
            quadratic.moves(first, changes)
        return violation


@helper
def _minimize_block(penalty: Blocks, g: int, lam: float, old: Array) -> None:
    """In the eigenbasis, b_i = target_i h / (d_i h + threshold), where h = ||b|| is a root.

    Takes the slopes from scratch[0], and leaves b in scratch[2].
    """
    size, threshold, ridge = old.size, lam * penalty.l1[g], lam * penalty.l2[g]
    slopes, target, new = penalty.scratch[0], penalty.scratch[1], penalty.scratch[2]
    eigenvalues = penalty.eigenvalues[penalty.starts[g] :]
    basis = penalty.bases[penalty.basis_starts[g] :]
    length = h = 0.0
    if eigenvalues[0] == eigenvalues[size - 1]:  # as for one column in several responses
        for i in range(size):
            new[i] = slopes[i] + eigenvalues[0] * old[i]
            length += new[i] * new[i]
        kept = max(1.0 - threshold / np.sqrt(length + 1e-300), 0.0) / (eigenvalues[0] + ridge)
        for i in range(size):
            new[i] *= kept
        return
    for i in range(size):
        vector, total = basis[i * size :], 0.0
        for j in range(size):
            total += vector[j] * (slopes[j] + eigenvalues[i] * old[j])
        target[i], new[i] = total, 0.0
        length += total * total
        h += old[i] * old[i]
    if np.sqrt(length) <= threshold:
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
        if abs(step) <= 1e-6 * h:
            break
    for i in range(size):
        vector = basis[i * size :]
        along = target[i] * h / ((eigenvalues[i] + ridge) * h + threshold)
        for j in range(size):
            new[j] += along * vector[j]


Penalty = Coordinates | Blocks


@kernel
def worst_violation(quadratic: Quadratic, penalty: Penalty, lam: float, coef: Array) -> float:
    worst = total = 0.0
    for unit in range(penalty.l1.size):
        violation = penalty.violation(quadratic, unsigned(unit), lam, coef)
        worst = max(worst, violation)
        total += violation
    return worst if total < np.inf else np.inf  # max alone would drop a NaN
