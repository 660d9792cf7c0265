"""Where the compiled loop keeps the solutions of a path."""

import numpy as np

from .._jit.objects import (
    Compiled,
    Floats,
    Floats2D,
    Ints,
    Replaceable,
    Specialized,
    in_python,
    method,
)
from .._kernels.vectors import copy
from .._typing import Array
from .inner.solver import WorkingSetSolver
from .points import SUMMARY, Points
from .problem import Problem
from .screening.column_count import ColumnCount

_GROWTH, _MOST_GROWTH = 2, 8  # of a point's size, and of the room
_FIRST_ROOM = 2**16  # coefficients; untouched room costs nothing


class Recorder(Compiled):
    """The arrays of `Points`, with room to spare. The `active_` counts are the last point's."""

    count: int
    summary: Specialized[Array]
    starts: Ints
    variables: Replaceable[Ints]
    coef: Replaceable[Floats]
    intercepts: Floats2D
    active_columns: int
    active_groups: int
    in_working_set: Specialized[ColumnCount]
    in_active_groups: Specialized[ColumnCount]
    original: Ints  # each column's in X itself
    last_active_at: Ints  # by column, the count when it was last active

    def __init__(self, problem: Problem, most_points: int) -> None:
        self.summary = np.zeros(most_points, SUMMARY)
        self.starts = np.zeros(most_points + 1, np.int64)
        self.most_variables = problem.p * problem.n_responses
        room = min(most_points * problem.n_responses * min(problem.p, problem.n), _FIRST_ROOM)
        self.variables, self.coef = np.empty(room, np.int64), np.empty(room)
        self.intercepts = np.empty((most_points, problem.n_responses))
        self.in_working_set, self.in_active_groups = ColumnCount(problem), ColumnCount(problem)
        self.original = problem.originals_of(np.arange(problem.p))
        self.last_active_at = np.zeros(problem.p, np.int64)

    def points(self) -> Points:
        count, size = self.count, self.starts[self.count]
        flat = self.variables[:size], self.coef[:size]
        return Points(
            self.summary[:count], self.starts[: count + 1], *flat, self.intercepts[:count]
        )

    @in_python
    def grow(self, needed: int) -> None:
        """The later points will probably be no smaller than this one."""
        used, left = self.starts[self.count], self.summary.size - self.count
        most = min(_GROWTH * (needed - used), self.most_variables)
        room = min(max(needed + left * most, 2 * needed), _MOST_GROWTH * needed)
        variables, coef = np.empty(room, np.int64), np.empty(room)
        variables[:used], coef[:used] = self.variables[:used], self.coef[:used]
        self.variables, self.coef = variables, coef

    @method
    def add(self, solver: WorkingSetSolver, lam: float, violation: float) -> None:
        work, end, summary = solver.work, self.starts[self.count], self.summary[self.count]
        if end + work.size > self.coef.size:
            self.grow(end + work.size)
        copy(solver.intercept, self.intercepts[self.count])
        self.count += 1
        self.in_working_set.clear()
        self.in_active_groups.clear()
        variables, coef, alignment, columns, groups = self.variables, self.coef, 0.0, 0, 0
        for position in range(work.count):
            before = end
            for s in range(work.starts[position], work.starts[position + 1]):
                if work.coef[s] != 0.0:
                    variables[end], coef[end] = work.variables[s], work.coef[s]
                    end += 1
                    alignment += work.coef[s] * work.gradient[s]
                    column = self.original[work.columns[s]]
                    columns += self.last_active_at[column] != self.count
                    self.last_active_at[column] = self.count
            self.in_working_set.add(work.groups[position])
            groups += end > before and self.in_active_groups.add(work.groups[position])
        self.starts[self.count], self.active_columns, self.active_groups = end, columns, groups
        summary.lam, summary.loss, summary.violation = lam, solver.current_value(), violation
        summary.unique = True
        summary.alignment = alignment
        summary.working_set = self.in_working_set.total
        summary.penalty = solver.penalty.total(work, lam, work.coef)
        summary.weighted_norm = solver.penalty.weighted_norm(work)

    @method
    def add_effort(
        self, rounds: int, strong_set: int, rescued: int, sweeps: int, newton_steps: int
    ) -> None:
        """For the last point."""
        summary = self.summary[self.count - 1]
        summary.rounds, summary.strong_set, summary.rescued = rounds, strong_set, rescued
        summary.sweeps, summary.newton_steps = sweeps, newton_steps
