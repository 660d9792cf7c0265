"""The penalty in the solver's units, for all variables: elementwise, or by groups."""

from collections.abc import Callable

import numpy as np

from .._kernels.penalty import Blocks, Coordinates
from .._kernels.screening import Groups, Singles
from .._typing import Array

BlockHessians = Callable[[Array], Array]  # (blocks, size) slots -> (blocks, size, size)


def _inverse(weight: Array) -> Array:
    return np.divide(1.0, weight, out=np.zeros(weight.size), where=weight > 0)


def _runs(starts: Array, sizes: Array) -> Array:
    """The concatenation of range(start, start + size)."""
    ends = np.cumsum(sizes)
    return np.repeat(starts - ends + sizes, sizes) + np.arange(ends[-1] if ends.size else 0)


class ElementwisePenalty:
    """factor * (a |unit b| + (1 - a) / 2 (unit b)^2) on each variable, within its bounds.

    `unit` converts the solver's coefficient to the scale on which the user penalizes it.
    """

    is_elementwise = True

    def __init__(
        self, factor: Array, unit: Array, l1_ratio: float, lower: Array, upper: Array
    ) -> None:
        self.eligible = np.isfinite(factor)
        self.weight = np.where(self.eligible, factor, 0.0) * unit
        self.table = np.empty((factor.size, 4))
        self.table[:, 0], self.table[:, 1] = l1_ratio * self.weight, (1 - l1_ratio) * self.weight
        self.table[:, 1] *= np.minimum(unit, 1e140)  # beyond this it would overflow to no effect
        self.table[:, 2], self.table[:, 3] = lower, upper
        self.forced = self.eligible & ((self.weight == 0) | (lower > 0) | (upper < 0))
        up = down = _inverse(self.weight)
        self.is_bounded = bool((lower > -np.inf).any() or (upper < np.inf).any())
        if self.is_bounded:
            up, down = up * (upper > 0), down * (lower < 0)
        self.units = Singles(up, down)

    def variables_of(self, units: Array) -> Array:
        return units

    def per_slot(self, units: Array, values: Array) -> Array:
        return values

    def norms(self, units: Array, values: Array) -> Array:
        """The size of each unit's part of a vector over the slots."""
        return np.abs(values)

    def rest(self, units: Array) -> Array:
        """The feasible point nearest to zero."""
        if not self.is_bounded:
            return np.zeros(units.size)
        return np.clip(0.0, self.table[units, 2], self.table[units, 3])

    def restrict(self, units: Array, stand_in: float, _: BlockHessians) -> Coordinates:
        return Coordinates(*self.table.take(units, axis=0).T.copy(), stand_in)  # type: ignore[call-arg]

    def forget_hessians(self) -> None:
        pass


class GroupPenalty:
    """The same, with |b| read as the Euclidean norm over each group of variables."""

    is_elementwise = is_bounded = False

    def __init__(self, factor: Array, unit: Array, l1_ratio: float, group_of: Array) -> None:
        self.eligible = np.isfinite(factor)
        self.weight = np.where(self.eligible, factor, 0.0) * unit
        self.l1, self.l2 = l1_ratio * self.weight, (1 - l1_ratio) * self.weight * unit
        self.forced = self.eligible & (self.weight == 0)
        self.group_of = group_of
        self.sizes = np.bincount(group_of, minlength=factor.size)
        starts = np.concatenate(([0], np.cumsum(self.sizes)))
        self.units = Groups(_inverse(self.weight), starts, np.argsort(group_of, kind="stable"))
        self.forget_hessians()

    def variables_of(self, units: Array) -> Array:
        return self.units.members[_runs(self.units.starts[units], self.sizes[units])]

    def per_slot(self, units: Array, values: Array) -> Array:
        return np.repeat(values, self.sizes[units])

    def norms(self, units: Array, values: Array) -> Array:
        sizes = self.sizes[units]
        return np.sqrt(np.add.reduceat(values * values, np.cumsum(sizes) - sizes))

    def rest(self, units: Array) -> Array:
        return np.zeros(self.sizes[units].sum())

    def forget_hessians(self) -> None:
        self._basis_starts = np.full(self.sizes.size, -1)
        self._bases = np.empty(0)
        self._eigenvalues = np.empty(self.units.members.size)

    def restrict(self, units: Array, stand_in: float, hessians: BlockHessians) -> Blocks:
        """Each group's own Hessian is decomposed once, and kept until `forget_hessians`."""
        sizes = self.sizes[units]
        starts = np.concatenate(([0], np.cumsum(sizes)))
        is_new = self._basis_starts[units] < 0
        for size in np.unique(sizes[is_new]):
            chosen = np.flatnonzero(is_new & (sizes == size))
            values, vectors = np.linalg.eigh(hessians(starts[chosen, None] + np.arange(size)))
            # Raising the null eigenvalues of collinear columns only shortens a step.
            values = np.maximum(values, 1e-10 * values[:, -1:] + 1e-300)
            is_round = values[:, 0] > (1 - 1e-9) * values[:, -1]
            values[is_round] = values[is_round, -1:]
            self._eigenvalues[self.units.starts[units[chosen], None] + np.arange(size)] = values
            self._basis_starts[units[chosen]] = self._bases.size + size**2 * np.arange(chosen.size)
            self._bases = np.concatenate((self._bases, vectors.transpose(0, 2, 1).ravel()))
        return Blocks(
            self.l1[units],
            self.l2[units],
            starts,
            self._eigenvalues[_runs(self.units.starts[units], sizes)],
            self._bases,
            self._basis_starts[units],
            np.empty((3, sizes.max(initial=0))),
            stand_in,
        )


Penalty = ElementwisePenalty | GroupPenalty
