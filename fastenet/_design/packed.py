"""A float32 copy of the columns that sweeps visit: half the bytes, and twice the lanes."""

import numpy as np

from .._kernels.dense_columns import DenseColumns
from .._typing import Array
from .protocol import Design, Scaling, aligned_zeros


class PackedColumns:
    """Standardized, and padded with zeros to whole vectors. Past the budget, X itself serves."""

    def __init__(self, design: Design, scaling: Scaling) -> None:
        self.design, self.scaling = design, scaling
        self.row_of, self.held = np.full(design.shape[1], -1), 0
        self.values = np.empty((0, -(-design.shape[0] // 16) * 16), np.float32)

    def take(self, indices: Array) -> DenseColumns:
        (n, p), width = self.design.shape, self.values.shape[1]
        missing = np.unique(indices[self.row_of[indices] < 0])
        needed = self.held + missing.size
        if needed > len(self.values):
            capacity = min(3 * needed, p)
            if 4 * capacity * width > self.design.runtime.memory_budget / 4:
                return self.design.columns(indices, self.scaling).take(indices)  # type: ignore[return-value]
            values = aligned_zeros(capacity, width, np.float32)
            values[: self.held] = self.values[: self.held]
            self.values = values
        for part in np.array_split(missing, 1 + missing.size * n // 2**17) if missing.size else ():
            columns = self.design.columns(part, self.scaling)
            rows = slice(self.held, self.held + part.size)
            # Only a row without weight can be this far out, and there the value does not matter.
            self.values[rows, :n] = self.design.expand(columns, part).clip(-1e12, 1e12)
            self.row_of[part], self.held = np.arange(rows.start, rows.stop), rows.stop
        zeros = np.zeros(indices.size, np.float32)
        return DenseColumns(zeros, zeros + 1, self.row_of[indices], self.values)
