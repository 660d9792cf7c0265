"""An int16 copy of the columns that sweeps visit, which are bound by memory."""

from typing import Any

import numpy as np

from .._jit.compiler import kernel, unsigned
from .._jit.lanes import SINGLES, load, prefetch, splat, store, total
from .._jit.objects import Ints, Specialized, inlined_method
from .._jit.team import Team
from .._kernels.elementary import from_bits, to_bits
from .._kernels.memory import aligned_empty
from .._typing import Array
from .columns import Columns, Scaling
from .dense_columns import ABSENT

#: A row is padded with zeros to a multiple of this, as the vectors that it meets must be.
PADDING = 4 * SINGLES
_ZERO = np.float32(0.0)


class PackedColumns(Columns):
    """Column j is `codes[row_of[j]]`, with its own `center` and `inverse_scale`.

    Its vectors are float32. The rounding error is about 3e-5 of a normal column.
    """

    has_all_methods = False  # only sweeps read it

    codes: Specialized[Array]
    row_of: Ints

    def __init__(self, codes: Array, row_of: Array, scaling: Scaling, team: Team) -> None:
        super().__init__(scaling, 0, team)
        self.codes, self.row_of = codes, row_of

    @inlined_method
    def dot(self, j: int, vector: Array, vector_sum: float) -> float:
        x, center = self.codes[unsigned(self.row_of[j])], self.center[j]
        a = b = c = d = splat(_ZERO)
        for i in range(0, x.size, PADDING):  # four sums, so that none waits for its last addition
            a += (load(x, i) - center) * load(vector, i)
            b += (load(x, i + SINGLES) - center) * load(vector, i + SINGLES)
            c += (load(x, i + 2 * SINGLES) - center) * load(vector, i + 2 * SINGLES)
            d += (load(x, i + 3 * SINGLES) - center) * load(vector, i + 3 * SINGLES)
        return total((a + b) + (c + d)) * self.inverse_scale[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Any, vector: Array) -> float:
        x, center = self.codes[unsigned(self.row_of[j])], self.center[j]
        scaled = np.float32(factor * self.inverse_scale[j])
        for i in range(0, x.size, SINGLES):
            store(vector, i, load(vector, i) + (load(x, i) - center) * load(weights, i) * scaled)
        return 0.0

    @inlined_method
    def square(self, j: int, weights: Array, weight_sum: float) -> float:
        x, center, squares = self.codes[self.row_of[j]], self.center[j], splat(_ZERO)
        for i in range(0, x.size, SINGLES):
            centred = load(x, i) - center
            squares += load(weights, i) * centred * centred
        return total(squares) * np.float64(self.inverse_scale[j]) ** 2

    @inlined_method
    def dot_gap(self, j: int, weights: Array, left: Array, right: Array, scratch: Array) -> float:
        x, center = self.codes[unsigned(self.row_of[j])], self.center[j]
        a = b = splat(_ZERO)
        for i in range(0, x.size, 2 * SINGLES):
            a += (load(x, i) - center) * load(weights, i) * (load(left, i) - load(right, i))
            t = i + SINGLES
            b += (load(x, t) - center) * load(weights, t) * (load(left, t) - load(right, t))
        return total(a + b) * self.inverse_scale[j]

    @inlined_method
    def five_from(self, first: int, last: int) -> Any:
        """The codes and the numbers of five columns. Past `last`, that one is repeated."""
        j = (
            first,
            min(first + 1, last),
            min(first + 2, last),
            min(first + 3, last),
            min(first + 4, last),
        )
        codes, rows = self.codes, self.row_of
        return (
            codes[rows[j[0]]],
            codes[rows[j[1]]],
            codes[rows[j[2]]],
            codes[rows[j[3]]],
            codes[rows[j[4]]],
        ), j

    @inlined_method
    def dot_adjacent(self, first: int, vector: Array, vector_sum: float, out: Array) -> None:
        """Several at a time share the loads of the vector, and its sum serves for their centres."""
        for start in range(0, out.size, 5):
            (v, w, x, y, z), j = self.five_from(first + start, first + out.size - 1)
            a = b = c = d = e = summed = splat(_ZERO)
            for i in range(0, x.size, SINGLES):
                r = load(vector, i)
                a, b, c = a + load(v, i) * r, b + load(w, i) * r, c + load(x, i) * r
                d, e, summed = d + load(y, i) * r, e + load(z, i) * r, summed + r
            sums, shift = (total(a), total(b), total(c), total(d), total(e)), total(summed)
            for t in range(min(5, out.size - start)):
                out[start + t] = (sums[t] - self.center[j[t]] * shift) * self.inverse_scale[j[t]]

    @inlined_method
    def add_adjacent(
        self, first: int, factors: Array, by: float, weights: Array, vector: Array
    ) -> float:
        scale, center = self.inverse_scale, self.center
        for start in range(0, factors.size, 5):
            (v, w, x, y, z), j = self.five_from(first + start, first + factors.size - 1)
            left = factors.size - start
            a = np.float32(by * factors[j[0] - first] * scale[j[0]])
            b = np.float32(by * factors[j[1] - first] * scale[j[1]] * (left > 1))
            c = np.float32(by * factors[j[2] - first] * scale[j[2]] * (left > 2))
            d = np.float32(by * factors[j[3] - first] * scale[j[3]] * (left > 3))
            e = np.float32(by * factors[j[4] - first] * scale[j[4]] * (left > 4))
            shift = (
                a * center[j[0]]
                + b * center[j[1]]
                + c * center[j[2]]
                + d * center[j[3]]
                + e * center[j[4]]
            )
            for i in range(0, x.size, SINGLES):
                change = (
                    a * load(v, i)
                    - shift
                    + b * load(w, i)
                    + c * load(x, i)
                    + d * load(y, i)
                    + e * load(z, i)
                )
                store(vector, i, load(vector, i) + change * load(weights, i))
        return 0.0

    @inlined_method
    def dot_each(self, j: int, vectors: Array, out: Array) -> None:
        x, center, last = self.codes[unsigned(self.row_of[j])], self.center[j], out.size - 1
        for k in range(0, out.size, 4):
            p, q = vectors[k], vectors[min(k + 1, last)]
            r, s = vectors[min(k + 2, last)], vectors[min(k + 3, last)]
            a = b = c = d = splat(_ZERO)
            for i in range(0, x.size, SINGLES):
                z = load(x, i) - center
                a, b = a + z * load(p, i), b + z * load(q, i)
                c, d = c + z * load(r, i), d + z * load(s, i)
            sums = total(a), total(b), total(c), total(d)
            for t in range(min(4, out.size - k)):
                out[k + t] = sums[t] * self.inverse_scale[j]

    @inlined_method
    def add_to_each(
        self, j: int, factors: Array, by: float, weights: Array, weight_sum: float, vectors: Array
    ) -> None:
        x = self.codes[unsigned(self.row_of[j])]
        center = self.center[j]
        scale = by * self.inverse_scale[j]
        for i in range(0, x.size, PADDING):
            f, g, h = i + SINGLES, i + 2 * SINGLES, i + 3 * SINGLES
            a = (load(x, i) - center) * load(weights, i)
            b = (load(x, f) - center) * load(weights, f)
            c = (load(x, g) - center) * load(weights, g)
            d = (load(x, h) - center) * load(weights, h)
            for k in range(unsigned(factors.size)):
                vector, factor = vectors[k], np.float32(factors[k] * scale)
                store(vector, i, load(vector, i) + a * factor)
                store(vector, f, load(vector, f) + b * factor)
                store(vector, g, load(vector, g) + c * factor)
                store(vector, h, load(vector, h) + d * factor)

    @inlined_method
    def prefetch(self, j: int) -> None:
        width = self.codes.shape[1]
        for offset in range(0, min(width, 512), 32):
            prefetch(self.codes, self.row_of[j] * width + offset)

    @inlined_method
    def entries(self) -> float:
        return float(self.codes.shape[1])


class Packer:
    """Packs standardized columns as they are asked for, up to `capacity` of them."""

    def __init__(self, source: Columns, weights: Array, budget: float) -> None:
        self.source, self.weights, p = source, weights, source.center.size
        self.row_of, self.steps, self.held = np.full(p, ABSENT), np.empty(p, np.float32), 0
        self.codes = np.empty((0, weights.size + -weights.size % PADDING), np.int16)
        self.capacity = int(min(budget / (2 * self.codes.shape[1]), p))

    def take(self, indices: Array) -> PackedColumns:
        missing = np.unique(indices[self.row_of[indices] == ABSENT])
        if self.held + missing.size > self.capacity:  # drop the columns that are no longer swept
            self.row_of[:], self.held, missing = ABSENT, 0, np.unique(indices)
        needed = self.held + missing.size
        if needed > len(self.codes):
            codes = aligned_empty(min(3 * needed, self.capacity), self.codes.shape[1], np.int16)
            codes[: self.held] = self.codes[: self.held]
            self.codes = codes
        scratch = np.empty((1, self.weights.size))
        _pack(
            self.source, missing, self.weights, scratch, self.codes[self.held : needed], self.steps
        )
        self.row_of[missing], self.held = np.arange(self.held, needed), needed
        scaling = Scaling(np.zeros(indices.size, np.float32), self.steps[indices])
        return PackedColumns(self.codes, self.row_of[indices], scaling, self.source.team)


@kernel
def _pack(
    source: Columns, indices: Array, weights: Array, scratch: Array, out: Array, steps: Array
) -> None:
    """A row without weight may lie anywhere, and becomes zero."""
    for k, j in enumerate(indices):
        source.expand(indices[k : k + 1], scratch)
        z, codes, largest = scratch[0], out[k], 0
        for i in range(weights.size):
            largest = max(largest, to_bits(z[i]) * (weights[i] > 0.0))
        steps[j] = step = max(from_bits(largest) / 32767.0, 1e-300)
        for i in range(weights.size):
            codes[i] = np.int32(np.rint(z[i] * (1.0 / step) if weights[i] > 0.0 else 0.0))
        for i in range(weights.size, codes.size):
            codes[i] = 0
