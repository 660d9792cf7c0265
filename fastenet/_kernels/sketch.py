"""An int8 copy of X, from which gradients are estimated with a rigorous bound on the error."""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import kernel, signed, unsigned, with_methods
from .._jit.lanes import dot_32, from_bits, prefetch, to_bits
from .._typing import Array
from .sparse_columns import SparseColumns
from .vectors import sum_of


class Sketch(NamedTuple):
    """x_j = origin + step * codes[j] + e, where `table[j]` is (origin, step, ||e||, a bound on
    ||step * codes[j]||)."""

    codes: Array
    table: Array


@kernel
def quantize(tile: Array, first: int, origins: Array, sketch: Sketch) -> None:
    """Fill the sketch for columns first, first + 1, ..., which are the rows of `tile`."""
    for k in range(tile.shape[0]):
        x, codes, origin = tile[k], sketch.codes[first + k], origins[first + k]
        largest = 0
        for i in range(x.size):
            largest = max(largest, to_bits(x[i] - origin))
        step = max(from_bits(largest) / 127.0, 1e-300)
        inverse, error = 1.0 / step, np.float32(0.0)
        for i in range(x.size):
            exact = np.float32((x[i] - origin) * inverse)
            code = np.rint(exact)
            codes[i] = np.int8(np.int32(code))
            error += (exact - code) * (exact - code)
        for i in range(x.size, codes.size):
            codes[i] = 0
        norm = 127.0 * np.sqrt(x.size) * step
        margin = 1.0 + 2e-7 * (x.size + 8)  # this sum, and each entry, was rounded to float32
        row = sketch.table[first + k]
        row[0], row[1], row[2], row[3] = (
            origin,
            step,
            np.sqrt(error * margin) * step + 2e-7 * norm,
            norm,
        )


@with_methods
class FromSketch(NamedTuple):
    """Integer products with the residual, which is rounded to int16.

    `summary[k]` is its step, its sum, its norm, and the norm of its rounding error.
    """

    codes: Array
    table: Array
    center: Array
    inverse_scale: Array
    rounded: Array
    summary: Array

    def prepare(self, residual: Array) -> float:
        """Returns the work of one estimate."""
        for k in range(residual.shape[0]):
            r, rounded, summary = residual[k], self.rounded[k], self.summary[k]
            largest, size, norm, error = 0, 0.0, 0.0, 0.0
            for i in range(r.size):
                largest = max(largest, to_bits(r[i]))
                size += abs(r[i])
            # Rounding at most doubles an entry, so that no product with int8 overflows an int32.
            step = max(max(from_bits(largest) / 32767.0, size / 8e6), 1e-300)
            for i in range(r.size):
                exact = r[i] * (1.0 / step)
                code = np.rint(exact)
                rounded[i] = np.int16(np.int32(code))
                norm += exact * exact
                error += (exact - code) ** 2
            summary[0], summary[1] = step, sum_of(r)
            summary[2], summary[3] = np.sqrt(norm) * step, (np.sqrt(error) + 1e-6) * step
        return 20.0 + residual.shape[1] / 6

    def foresee(self, j: int) -> None:
        width = self.codes.shape[1]
        for offset in range(0, min(width, 1024), 64):
            prefetch(self.codes, j * width + offset)
        prefetch(self.table, 4 * j)

    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        x, r, row, summary = self.codes[j], self.rounded[k], self.table[j], self.summary[k]
        product = signed(dot_32(x, x.size & -32, r))
        for i in range(x.size & -32, x.size):  # an int8 X is its own sketch, and is not padded
            product += x[unsigned(i)] * r[unsigned(i)]
        gradient = product * summary[0] * row[1] + (row[0] - self.center[j]) * summary[1]
        error = row[2] * summary[2] + row[3] * summary[3]
        return gradient * self.inverse_scale[j], error * self.inverse_scale[j]


@with_methods
class Exactly(NamedTuple):
    """Sparse columns are as cheap as any sketch of them."""

    columns: SparseColumns
    totals: Array

    def prepare(self, residual: Array) -> float:
        for k in range(residual.shape[0]):
            self.totals[k] = sum_of(residual[k])
        return 20.0 + 4.0 * self.columns.values.size / self.columns.center.size

    def foresee(self, j: int) -> None:
        pass

    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        return self.columns.dot(j, residual[k], self.totals[k]), 0.0


Estimator = FromSketch | Exactly
