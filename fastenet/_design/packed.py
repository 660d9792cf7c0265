"""A float32 copy of the columns that sweeps visit: half the bytes, and twice the lanes."""

import numpy as np

from .._kernels.memory import aligned_zeros
from .._typing import Array
from .columns import Scaling
from .dense_columns import ABSENT, DenseColumns

_ENTRIES_AT_ONCE = 2**17


class PackedColumns:
    """Standardized, and padded with zeros to whole vectors."""

    def __init__(self, source: DenseColumns, shape: tuple[int, int], budget: float) -> None:
        self.source, (self.n, p) = source, shape
        self.row_of, self.held = np.full(p, ABSENT), 0
        self.values = np.empty((0, -(-self.n // 16) * 16), np.float32)
        self.capacity = int(min(budget / (4 * self.values.shape[1]), p))

    def take(self, indices: Array) -> DenseColumns:
        missing = np.unique(indices[self.row_of[indices] == ABSENT])
        if self.held + missing.size > self.capacity:  # drop the columns that are no longer swept
            self.row_of[:], self.held, missing = ABSENT, 0, np.unique(indices)
        needed = self.held + missing.size
        if needed > len(self.values):
            values = aligned_zeros(min(3 * needed, self.capacity), self.values.shape[1], np.float32)
            values[: self.held] = self.values[: self.held]
            self.values = values
        step = max(_ENTRIES_AT_ONCE // self.n, 1)
        for start in range(0, missing.size, step):
            part = missing[start : start + step]
            band, rows = np.empty((part.size, self.n)), slice(self.held, self.held + part.size)
            self.source.expand(part, band)
            # Only a row without weight can be this far out, and there the value does not matter.
            self.values[rows, : self.n] = band.clip(-1e12, 1e12, out=band)
            self.row_of[part], self.held = np.arange(rows.start, rows.stop), rows.stop
        zeros = np.zeros(indices.size, np.float32)
        scaling = Scaling(zeros, zeros + 1)
        return DenseColumns(self.values, self.row_of[indices], scaling, 0, self.source.team)
