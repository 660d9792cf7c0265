"""Sums between rows and the runs of times that they cover, with no subtraction.

Running totals would lose a small risk set to the rounding error of a large risk that has left it.
Instead, each run is cut where its ends first differ in their binary digits. Its two parts then
reach the ends of aligned blocks, in which partial sums serve all runs at that level together.
"""

import numpy as np

from .._jit.lanes import flat
from .._jit.objects import Compiled, Floats2D, Ints, method
from .._typing import Array
from .vectors import fill


class Intervals(Compiled):
    """Row i covers the times from `first[i]` to `last[i]`, or none if the last is the lower.

    Tables have a row for each row or time, and a column for each of several sums.
    """

    first: Ints
    last: Ints
    by_level: Ints  # the rows that cover any
    level_starts: Ints

    def __init__(self, first: Array, last: Array) -> None:
        self.first, self.last, rows = first, last, np.flatnonzero(first <= last)
        levels = np.frexp((first ^ last)[rows])[1].astype(np.int8)
        self.by_level = rows[np.argsort(levels, kind="stable")]
        self.level_starts = np.append(0, np.cumsum(np.bincount(levels, minlength=1)))

    @method
    def spread(self, by_row: Floats2D, scratch: Floats2D, by_time: Floats2D) -> None:
        """For each time, the sum over the rows that cover it."""
        width, partial, total = by_row.shape[1], flat(scratch), flat(by_time)
        fill(total, 0.0)
        for level in range(self.level_starts.size - 1):
            rows = self.by_level[self.level_starts[level] : self.level_starts[level + 1]]
            if rows.size:
                fill(partial, 0.0)
                for i in rows:
                    left, right, own = scratch[self.first[i]], scratch[self.last[i]], by_row[i]
                    for v in range(width):
                        left[v] += own[v]
                    for v in range(width if level else 0):
                        right[v] += own[v]
                self.accumulate(scratch, level, True)
                for place in range(total.size):
                    total[place] += partial[place]

    @method
    def gather(self, by_time: Floats2D, scratch: Floats2D, by_row: Floats2D) -> None:
        """For each row, the sum over the times that it covers."""
        width, partial, given = by_row.shape[1], flat(scratch), flat(by_time)
        fill(flat(by_row), 0.0)
        for level in range(self.level_starts.size - 1):
            rows = self.by_level[self.level_starts[level] : self.level_starts[level + 1]]
            if rows.size:
                for place in range(given.size):
                    partial[place] = given[place]
                self.accumulate(scratch, level, False)
                for i in rows:
                    left, right, own = scratch[self.first[i]], scratch[self.last[i]], by_row[i]
                    for v in range(width):
                        own[v] = left[v] + right[v] if level else left[v]

    @method
    def accumulate(self, table: Floats2D, level: int, is_inward: bool) -> None:
        """Partial sums within each block, towards or away from the middle of its pair of blocks."""
        size, (count, width) = 1 << max(level - 1, 0), table.shape
        for start in range(0, count if size > 1 else 0, size):
            stop, is_rising = min(start + size, count), (start & size == 0) == is_inward
            for step in range(1, stop - start):
                t = start + step if is_rising else stop - 1 - step
                own, other = table[t], table[t - 1 if is_rising else t + 1]
                for v in range(width):
                    own[v] += other[v]
