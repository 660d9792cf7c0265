"""The columns of X that have been asked for, each copied to a row of its own."""

import threading
from typing import Any

import numpy as np

from .._jit.team import Team
from .._kernels.memory import aligned_empty, whole_lines
from .._kernels.transpose import gather
from .._typing import Array
from .dense_columns import ABSENT

_EXPECTED_PER_ROW = 7  # a wide lasso path comes close to about this many columns for each row of X


def read_only(array: Array) -> Array:
    """Writable and read-only arrays would each compile their own kernels."""
    view = array.view()
    view.flags.writeable = False
    return view


class ColumnStore:
    """Shared by the folds of a call. A row, once filled, keeps its place when `values` grows."""

    def __init__(self, X: Array, dtype: np.dtype[Any], team: Team) -> None:
        self.X, self.team, self.lock = X, team, threading.Lock()
        self.values, self.held = np.empty((0, whole_lines(len(X), dtype.itemsize)), dtype), 0
        self.row_of = np.full(X.shape[1], ABSENT)

    def hold(self, indices: Array) -> tuple[Array, Array]:
        """`values`, and the rows of these columns, which are distinct and ascend."""
        with self.lock:
            missing = indices[self.row_of[indices] == ABSENT]
            first, needed = self.held, self.held + missing.size
            if needed > len(self.values):
                n, p = self.X.shape
                capacity = min(
                    p, max((3 if first else 2) * needed, min(_EXPECTED_PER_ROW * n, p // 4))
                )
                values = aligned_empty(capacity, self.values.shape[1], self.values.dtype)
                values[:first] = self.values[:first]
                self.values = values
            if self.X.flags.f_contiguous:
                self.values[first:needed, : len(self.X)] = self.X.T[missing]
            else:
                gather(self.X, missing, self.values[first:needed], self.team)
            self.row_of[missing], self.held = np.arange(first, needed), needed
            return self.values, self.row_of[indices]
