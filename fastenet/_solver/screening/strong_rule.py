"""The sequential strong rule (Tibshirani and others, 2012), which names each lambda's candidates.

From level a down to level b, it discards a resting group whose score at a is under 2b - a. That is
nearly always right. A group that it discards by mistake is found by the KKT check, and rescued.
"""

import numpy as np

from ..._jit.compiler import helper, signed
from ..._jit.objects import Compiled, Floats, Ints, Specialized, inlined_method, method
from ..._typing import Array
from ..inner.descent import TIE
from ..inner.solver import WorkingSetSolver
from ..inner.working_set import WorkingSet
from .column_count import ColumnCount
from .gradient_bounds import OutsideGroups

_FINE_GRID = 0.11  # the relative step in lambda up to which a trend can be trusted further
_AHEAD = 2.5  # strides of lambda for which one admission provides, as a few large ones are cheaper
_LEAST_BATCH = 24  # groups
#: A group's score over the level when it was last near, that level, and how fast the ratio rose.
_HISTORY = np.dtype([(name, float) for name in ("ratio", "level", "trend")])


class StrongRule(Compiled):
    solver: WorkingSetSolver
    work: WorkingSet
    outside: OutsideGroups
    #: Whether one of several identical columns will do, as for the lasso.
    skips_copies: bool
    #: After a lambda with several mistakes, as near p = n, the next sweeps all the working set.
    is_trusted: bool
    step: int
    kept_at: Ints  # by group, the last step at which the rule kept it, or it was rescued
    kept: Specialized[ColumnCount]
    rescued: Specialized[ColumnCount]
    scores: Floats  # by position in the working set
    history: Specialized[Array]
    # Scratch: a heap of the groups worth admitting, and those chosen.
    heap: Ints
    priorities: Floats
    entrants: Ints

    def __init__(self, solver: WorkingSetSolver, outside: OutsideGroups) -> None:
        self.solver, self.work, self.outside = solver, solver.work, outside
        self.skips_copies, groups = solver.problem.spec.l1_ratio == 1, solver.work.groups.size
        self.kept, self.rescued = ColumnCount(solver.problem), ColumnCount(solver.problem)
        self.kept_at, self.history = np.zeros(groups, np.int64), np.zeros(groups, _HISTORY)
        self.scores, self.priorities = np.empty((2, groups))
        self.heap, self.entrants = np.empty((2, groups), np.int64)

    @method
    def apply(self, previous_level: float, level: float) -> None:
        """At the solution for `previous_level`, mark the groups that the rule keeps for `level`."""
        work, outside, threshold = self.work, self.outside, strong_level(previous_level, level)
        self.step += 1
        self.is_trusted = self.rescued.total <= 1 and not self.solver.model.wants_all_columns
        self.kept.clear()
        self.rescued.clear()
        if threshold < outside.scanned_level:
            self.solver.evaluate()
            outside.scan(self.solver.loss.residual, previous_level, threshold)
        for i in range(outside.near_count):
            if outside.near_scores[i] >= threshold:
                self.mark(outside.near[i], self.kept)
        work.penalty.scores(work, self.scores)
        for position in range(work.count):
            if self.scores[position] >= threshold:
                self.mark(work.groups[position], self.kept)

    @inlined_method
    def mark(self, group: int, count: ColumnCount) -> None:
        if self.kept_at[group] != self.step:
            self.kept_at[group] = self.step
            count.add(group)

    @method
    def take_back(self, group: int) -> None:
        """A group that leaves the working set is taken to have no trend."""
        self.outside.is_outside[group], self.history[group].level = True, np.inf

    @method
    def list_candidates(self) -> None:
        work, count = self.work, 0
        for position in range(work.count):
            work.candidates[count] = position
            count += (self.kept_at[work.groups[position]] == self.step) | (not self.is_trusted)
        work.n_candidates = count

    @method
    def rescue_inside(self, level: float, slack: float) -> float:
        """Rescue discarded groups in the working set that pass `slack`. Returns the worst."""
        work, top = self.work, 0.0
        if work.n_candidates < work.count or not self.is_trusted:
            work.penalty.scores(work, self.scores)
            for position in range(work.count):
                if self.kept_at[work.groups[position]] != self.step:
                    top = max(top, self.scores[position] if self.is_trusted else 0.0)
                    if self.scores[position] > level * (1 + slack):
                        self.mark(work.groups[position], self.rescued)
        return max(top / level - 1, 0.0) if top > 0.0 else 0.0

    @method
    def admit(self, level: float, next_level: float, has_violators: bool) -> int:
        """Admit the most urgent of the groups outside, after a scan at `level`. Returns how many.

        With `has_violators`, any above `level` that the rule discarded count as rescued.
        """
        count = self.choose_entrants(level, next_level)
        limit = max(_LEAST_BATCH, int(self.solver.model.admission_share * self.work.count))
        heap, priorities, chosen, last = self.heap, self.priorities, 0, np.inf
        for parent in range(count // 2 - 1, -1, -1):
            _sift_down(heap, priorities, parent, count)
        while count and chosen < limit:
            group, priority = heap[0], priorities[0]
            count -= 1
            heap[0], priorities[0] = heap[count], priorities[count]
            _sift_down(heap, priorities, signed(0), count)
            is_violator = self.history[group].ratio > 1.0 + TIE
            if is_violator or not (self.skips_copies and priority == last):
                self.entrants[chosen], self.outside.is_outside[group], last = group, False, priority
                chosen += 1
                if is_violator and has_violators:
                    self.mark(group, self.rescued)
        if chosen:
            self.solver.admit(self.entrants[:chosen])
        return chosen

    @method
    def choose_entrants(self, level: float, next_level: float) -> int:
        """Put the groups worth admitting in `heap`, and return their number.

        The rule keeps many that will not enter, and a slot is costly. So admission is due only once
        the trend of one that it keeps leads to within a margin of its threshold at `next_level`. It
        then takes in all that it keeps and that will be due within a few strides.
        """
        outside, margin = self.outside, self.solver.model.admission_margin
        threshold = strong_level(level, next_level)
        stride, count, is_due = level / next_level - 1.0, 0, False
        ahead = _AHEAD if stride < _FINE_GRID else 1.0
        for i in range(outside.near_count):
            group, score = outside.near[i], outside.near_scores[i]
            history, ratio = self.history[group], score / level
            if history.level > level:
                history.trend = (ratio - history.ratio) / (history.level / level - 1.0)
            elif history.level < level:
                history.trend = 0.5 * ratio  # halfway to that of a constant gradient
            history.ratio, history.level = ratio, level
            gain = (max(history.trend, 0.0) + margin) * stride
            # A copy of an active column stays on its threshold for good, and need never enter.
            is_copy = abs(ratio - 1.0) <= TIE and abs(history.trend) <= 1e-6
            if (
                outside.is_outside[group]
                and score >= threshold
                and ratio + ahead * gain >= 1.0
                and not is_copy
            ):
                self.heap[count], self.priorities[count] = group, ratio + gain + (ratio > 1.0 + TIE)
                is_due |= ratio + gain >= 1.0
                count += 1
        return count if is_due else 0


@helper
def strong_level(level: float, next_level: float) -> float:
    """The score at `level` that a group needs to be kept for `next_level`."""
    return 2.0 * next_level - level


@helper
def _sift_down(heap: Array, priorities: Array, parent: int, count: int) -> None:
    while 2 * parent + 1 < count:
        child = 2 * parent + 1
        child += child + 1 < count and priorities[child + 1] > priorities[child]
        if priorities[parent] >= priorities[child]:
            return
        heap[parent], heap[child] = heap[child], heap[parent]
        priorities[parent], priorities[child] = priorities[child], priorities[parent]
        parent = child
