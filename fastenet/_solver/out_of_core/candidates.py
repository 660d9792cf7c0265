"""Which columns of an X beyond memory are held in memory."""

from collections.abc import Sequence

import numpy as np

from ..._design.beyond_memory.held import HeldDesign
from ..._design.protocol import Design
from ..._typing import Array
from ..path import Grid
from ..problem import Sample, Specification

_LEAST = 256  # columns; an X with no more is held whole
_USUAL_SHARE = 1 / 20  # of the columns
_BUDGET_SHARE = 1 / 8
_SPARE_FOR_EACH_ACTIVE = 3  # columns, as far as the budget's share allows


class Candidates:
    """Arrays here cover all of the design's columns, with any covariates in front of `held`.

    `is_needed` marks those that stay: the unpenalized ones, and all that have been active.
    """

    def __init__(
        self, design: Design, jobs: Sequence[tuple[Specification, Sample]], grid: Grid
    ) -> None:
        self.held: HeldDesign = design.held
        self.design, self.groups, p = design, jobs[0][0].groups, self.held.shape[1]
        self.affordable = int(_BUDGET_SHARE * design.runtime.memory_budget / self.held.column_bytes)
        self.usual = min(self.affordable, max(int(_USUAL_SHARE * p), _LEAST))
        self.is_open = np.any([np.isfinite(spec.column_factor) for spec, _ in jobs], axis=0)
        self.is_needed = _needed_columns(jobs, grid) | (p <= self.usual)
        self._hold(self.is_needed)

    def _hold(self, is_wanted: Array) -> None:
        if self.groups is not None:
            is_wanted = np.isin(self.groups, self.groups[is_wanted])
        self.held.hold(is_wanted[-self.held.shape[1] :])

    def is_outside(self) -> Array:
        """Marks the columns that might enter, but whose group is not all in memory."""
        is_absent = np.zeros(self.is_open.size, bool)
        is_absent[self.design.absent_columns()] = True
        if self.groups is not None:
            is_absent = np.isin(self.groups, self.groups[is_absent])
        return is_absent & self.is_open

    def choose(self, priority: Array, working_sets: list[Array], most_active: int) -> None:
        """Hold the needed columns, those that solvers are using, and those of highest priority."""
        is_wanted, needed = self.is_needed.copy(), int(self.is_needed.sum())
        count = max(
            self.usual,
            min(needed + _SPARE_FOR_EACH_ACTIVE * most_active, self.affordable),
            needed + most_active // 2 + 8,
        )
        count = min(count, is_wanted.size)
        is_wanted[np.argpartition(np.where(is_wanted, np.inf, priority), -count)[-count:]] = True
        for columns in working_sets:
            is_wanted[columns] = True
        self._hold(is_wanted)

    def require_violators(self, scores: Array) -> None:
        violators = np.flatnonzero(self.is_outside() & (scores > 1))
        self.is_needed[violators[np.argsort(scores[violators])[-self.usual // 4 - 1 :]]] = True


def _needed_columns(jobs: Sequence[tuple[Specification, Sample]], grid: Grid) -> Array:
    """Marks the columns that no screening can leave out."""
    spec = jobs[0][0]
    is_needed = (spec.lower > 0) | (spec.upper < 0)
    needs_all = (
        grid.knots or spec.l1_ratio == 0 or (grid.lambdas is not None and not grid.lambdas[-1])
    )
    for each, sample in jobs:
        if each.standardize and not each.is_centred:  # a constant column then has no penalty
            is_needed |= (sample.deviation == 0) & (sample.mean != 0)
        is_needed |= np.isfinite(each.column_factor) if needs_all else each.column_factor == 0
    return is_needed
