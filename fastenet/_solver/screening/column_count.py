"""How many columns of X some groups have, where a column may be in a group of each response."""

import numpy as np

from ..._jit.objects import Compiled, Ints, inlined_method
from ..problem import Problem


class ColumnCount(Compiled):
    total: int
    widths: Ints  # the columns in each group of one response
    round: int
    counted_in: Ints  # for each of those groups, the last round that counted it

    def __init__(self, problem: Problem) -> None:
        self.widths, self.round = problem.group_widths, 1
        self.counted_in = np.zeros(self.widths.size, np.int64)

    @inlined_method
    def clear(self) -> None:
        self.total = 0
        self.round += 1

    @inlined_method
    def add(self, group: int) -> bool:
        """Returns whether its columns are new."""
        group = group if group < self.widths.size else group % self.widths.size
        is_new = self.counted_in[group] != self.round
        self.counted_in[group] = self.round
        self.total += self.widths[group] * is_new
        return is_new
