"""An int8 copy of X, from which gradients are estimated with a rigorous bound on the error."""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import kernel, signed
from .._jit.integer_lanes import SHORTS, add_products, load_shorts, no_products, sum_products
from .._jit.lanes import prefetch
from .._jit.objects import Floats, Floats2D, Specialized, inlined_method, method
from .._kernels.elementary import from_bits, to_bits
from .._kernels.memory import aligned_zeros
from .._kernels.vectors import sum_of
from .._typing import Array
from .columns import Estimator, Scaling

#: x_j = origin + step * codes[j] + e. `error` bounds ||e||, and `norm` bounds ||step * codes[j]||.
CODING = np.dtype([(name, float) for name in ("origin", "step", "error", "norm")])
#: A residual is r = step * rounded + e. It has this `total` and `norm`, and `error` bounds ||e||.
_ROUNDING = np.dtype([(name, float) for name in ("step", "total", "norm", "error")])


class Sketch(NamedTuple):
    codes: Array  # (p, n) int8
    codings: Array  # (p,) CODING


@kernel
def quantize(
    tile: Array, n: int, first: int, origins: Array, all_codes: Array, codings: Array
) -> None:
    """Fill the sketch for columns first, first + 1, ..., which are the rows of `tile`."""
    for k in range(tile.shape[0]):
        x, codes, origin = tile[k][:n], all_codes[first + k], origins[first + k]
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
        coding = codings[first + k]
        coding.origin, coding.step, coding.norm = origin, step, norm
        coding.error = np.sqrt(error * margin) * step + 2e-7 * norm


class SketchEstimator(Estimator):
    """Integer products of the sketch with the residual, which is rounded to int16."""

    codes: Specialized[Array]
    codings: Specialized[Array]
    center: Floats
    inverse_scale: Floats
    rounded: Specialized[Array]
    roundings: Specialized[Array]

    def __init__(self, sketch: Sketch, scaling: Scaling, n_responses: int) -> None:
        (self.codes, self.codings), (self.center, self.inverse_scale) = sketch, scaling
        self.rounded = aligned_zeros(
            n_responses, -(-sketch.codes.shape[1] // SHORTS) * SHORTS, np.int16
        )
        self.roundings = np.empty(n_responses, _ROUNDING)

    @method
    def prepare(self, residual: Floats2D) -> float:
        for k in range(residual.shape[0]):
            r, rounded, rounding = residual[k], self.rounded[k], self.roundings[k]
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
            rounding.step, rounding.total = step, sum_of(r)
            rounding.norm, rounding.error = np.sqrt(norm) * step, (np.sqrt(error) + 1e-6) * step
        return 20.0 + residual.shape[1] / 6

    @inlined_method
    def prefetch(self, j: int) -> None:
        width = self.codes.shape[1]
        for offset in range(0, min(width, 1024), 64):
            prefetch(self.codes, j * width + offset)
        prefetch(self.codings, j)

    @inlined_method
    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        x, r, coding, rounding = self.codes[j], self.rounded[k], self.codings[j], self.roundings[k]
        sums, whole = no_products(), x.size // SHORTS * SHORTS
        for i in range(0, whole, SHORTS):
            sums = add_products(sums, load_shorts(x, i), load_shorts(r, i))
        product = signed(sum_products(sums))
        for i in range(whole, x.size):  # the rest, if an int8 X is its own sketch
            product += x[i] * r[i]
        gradient = product * rounding.step * coding.step
        gradient += (coding.origin - self.center[j]) * rounding.total
        error = coding.error * rounding.norm + coding.norm * rounding.error
        return gradient * self.inverse_scale[j], error * self.inverse_scale[j]
