"""The groups that may be nonzero. The inner loop sees no others."""

import numpy as np

from ..._jit.objects import Flags, Floats, Ints, method
from ..._penalties.protocol import Penalty
from ..._penalties.selection import Selection
from ..._typing import Array


class WorkingSet(Selection):
    """Sweeps visit the first `n_candidates` positions of `candidates`. The others stay at rest."""

    penalty: Penalty
    p: int
    candidates: Ints
    n_candidates: int
    # By slot: the variable's column and response, and for `Trend` its coefficient and gradient at
    # the lambda before, with their rates of change.
    columns: Ints
    responses: Ints
    earlier_coef: Floats
    coef_rate: Floats
    earlier_gradient: Floats
    gradient_rate: Floats
    #: After `keep`, the slots that the remaining variables had.
    kept_slots: Ints

    def __init__(self, penalty: Penalty, p: int, n_responses: int) -> None:
        """Arrays have room for every variable, which costs nothing until it is used."""
        groups, slots = penalty.weight.size, p * n_responses
        super().__init__(groups, slots)
        self.penalty, self.p, self.candidates = penalty, p, np.empty(groups, np.int64)
        self.columns, self.responses, self.kept_slots = np.empty((3, slots), np.int64)
        self.earlier_coef, self.coef_rate, self.earlier_gradient, self.gradient_rate = np.empty(
            (4, slots)
        )

    def set_candidates(self, positions: Array) -> None:
        self.candidates[: positions.size], self.n_candidates = positions, positions.size

    @method
    def add(self, groups: Ints) -> None:
        first = self.size
        self.penalty.append(self, groups)
        for s in range(first, self.size):
            self.responses[s], self.columns[s] = divmod(self.variables[s], self.p)
            self.earlier_coef[s] = self.coef_rate[s] = 0.0
            self.earlier_gradient[s] = self.gradient_rate[s] = 0.0

    @method
    def keep(self, is_kept: Flags) -> None:
        """Drop the other positions. This leaves no candidates."""
        count = size = 0
        for position in range(self.count):
            first, stop = self.starts[position], self.starts[position + 1]
            if is_kept[position]:
                self.groups[count], self.starts[count] = self.groups[position], size
                count += 1
                for s in range(first, stop):
                    self.kept_slots[size] = s
                    size += 1
        for s in range(size):
            old = self.kept_slots[s]
            self.variables[s], self.columns[s] = self.variables[old], self.columns[old]
            self.responses[s], self.coef[s] = self.responses[old], self.coef[old]
            self.gradient[s], self.earlier_coef[s] = self.gradient[old], self.earlier_coef[old]
            self.coef_rate[s], self.gradient_rate[s] = self.coef_rate[old], self.gradient_rate[old]
            self.earlier_gradient[s] = self.earlier_gradient[old]
        self.starts[count], self.count, self.size, self.n_candidates = size, count, size, 0
