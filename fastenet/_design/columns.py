"""What compiled code may ask of X: products with its standardized columns, and gradient estimates.

Column j is z_j = (x_j - center_j) * inverse_scale_j, which is never stored as such. A storage type
subclasses `Columns`, and defines `dot`, `add`, `square` and `entries`. The rest have defaults.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import job
from .._jit.objects import (
    Compiled,
    Floats,
    Floats2D,
    Ints,
    Replaceable,
    Specialized,
    inlined_method,
    method,
    shared_method,
)
from .._jit.team import Team, in_parallel
from .._kernels.vectors import fill, shift, sum_of
from .._typing import Array


class Scaling(NamedTuple):
    """Chosen so that each z_j has a weighted norm of at most 1."""

    center: Array
    inverse_scale: Array


class GramRows(Compiled):
    """A Gram matrix for `Columns.weighted_gram` to add to. Row r is column `indices[r]` in response
    `responses[r]`, and with z_r for that column,

        values[r, t] += w(responses[r], responses[t]) . (z_r z_t), for t <= r
        coupling[r, k] += w(responses[r], k) . z_r, if `coupling` has columns

    Here w(k, k) is curvature[k], and otherwise w(k, m) is -shares[k] * shares[m].
    """

    indices: Ints
    responses: Ints
    curvature: Floats2D
    shares: Floats2D
    values: Replaceable[Floats2D]
    coupling: Replaceable[Floats2D]


class Columns(Compiled):
    """One problem's view of X. Call `fetch` on a column before anything else reads it.

    Where there are several responses, `responses[s]` says which row of a table of vectors goes with
    the column `indices[s]`.
    """

    center: Specialized[Array]
    inverse_scale: Specialized[Array]
    team: Team
    totals: Floats  # scratch: the sum of each response's vector

    def __init__(self, scaling: Scaling, n_responses: int, team: Team) -> None:
        self.center, self.inverse_scale = scaling
        self.team, self.totals = team, np.empty(n_responses)

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        """z_j . vector, given the sum of the vector."""
        raise NotImplementedError

    @inlined_method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        """Add factor * weights * z_j, except for the multiple of `weights` that is returned."""
        raise NotImplementedError

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        """weights . z_j^2, given the sum of the weights."""
        raise NotImplementedError

    @inlined_method
    def entries(self) -> float:
        """The cost of one `dot`, in multiplications of dense entries."""
        raise NotImplementedError

    @inlined_method
    def prefetch(self, j: int) -> None:
        """Column j is about to be read."""

    @inlined_method
    def dot_adjacent(self, first: int, vector: Array, total: float, out: Array) -> None:
        """`dot` for the columns from `first` on."""
        for i in range(out.size):
            out[i] = self.dot(first + i, vector, total)

    @inlined_method
    def add_adjacent(
        self, first: int, factors: Array, by: float, weights: Array, vector: Array
    ) -> float:
        """`add` for the columns from `first` on, with `by` times their factors."""
        left_out = 0.0
        for i in range(factors.size):
            left_out += self.add(first + i, by * factors[i], weights, vector)
        return left_out

    @inlined_method
    def dot_each(self, j: int, vectors: Array, out: Array) -> None:
        """`dot` with the vector of each response. Each vector ends with its own sum."""
        for k in range(out.size):
            out[k] = self.dot(j, vectors[k], vectors[k, -1])

    @inlined_method
    def add_to_each(
        self, j: int, factors: Array, by: float, weights: Array, weight_sum: float, vectors: Array
    ) -> None:
        """`add` to each response's vector, with `by` times its factor, and update its sum."""
        for k in range(factors.size):
            left_out = self.add(j, by * factors[k], weights, vectors[k])
            vectors[k, -1] -= left_out * weight_sum

    @inlined_method
    def dot_gap(self, j: int, weights: Array, left: Array, right: Array, scratch: Array) -> float:
        """z_j . (weights * (left - right))"""
        total = 0.0
        for i in range(scratch.size):
            scratch[i] = weights[i] * (left[i] - right[i])
            total += scratch[i]
        return self.dot(j, scratch, total)

    @inlined_method
    def centre(self, j: int, amount: float) -> float:
        """Subtract this from z_j, and return it."""
        self.center[j] += amount / self.inverse_scale[j]
        return amount

    @inlined_method
    def centre_if_cheap(self, j: int, amount: float, n: int) -> float:
        """`centre`, or leave a sparse column with no centre. Returns what it subtracts."""
        return self.centre(j, amount)

    @inlined_method
    def cross_part(self, indices: Array, vectors: Array, places: Array, out: Array) -> None:
        for v in range(vectors.shape[0]):
            total = sum_of(vectors[v])
            for k in range(indices.size):
                out[v, places[k]] += self.dot(indices[k], vectors[v], total)

    @shared_method
    def fetch(self, indices: Ints) -> None:
        """Make these columns readable, for storage that cannot read them in place."""

    @shared_method
    def correlate(self, indices: Ints, responses: Ints, vectors: Floats2D, out: Floats) -> None:
        """out[s] = z_{indices[s]} . vectors[responses[s]]"""
        self.correlate_by_column(indices, responses, vectors, out)

    @method
    def correlate_by_column(
        self, indices: Ints, responses: Ints, vectors: Floats2D, out: Floats
    ) -> None:
        for k in range(vectors.shape[0]):
            self.totals[k] = sum_of(vectors[k])
        arguments, cost = (self, indices, responses, vectors, out), indices.size * self.entries()
        in_parallel(self.team, _correlate, arguments, indices.size, cost, False)

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        """out[responses[s]] += coef[s] * z_{indices[s]}"""
        fill(self.totals, 0.0)
        for s in range(indices.size):
            if coef[s] != 0.0:
                self.totals[responses[s]] += self.add(indices[s], coef[s], None, out[responses[s]])
        for k in range(out.shape[0]):
            shift(out[k], self.totals[k])

    @method
    def cross(self, indices: Ints, vectors: Floats2D, places: Ints, out: Floats2D) -> None:
        """out[v, places[k]] += z_{indices[k]} . vectors[v]"""
        arguments = self, indices, vectors, places, out
        cost = indices.size * self.entries() * vectors.shape[0] / 3
        in_parallel(self.team, _cross, arguments, (indices.size + 3) // 4, cost, False)

    @shared_method
    def weighted_gram(self, gram: GramRows, start: int, stop: int) -> bool:
        """Fill these rows of `gram`, if there is a faster way than `cross`. Returns whether."""
        return False

    @method
    def mean_entries(self) -> float:
        return self.entries()

    @method
    def gram_cost(self, size: float, responses: int) -> float:
        """The time for a Gram matrix of so many columns, in the multiplications of a `dot`."""
        return size * self.entries() * (size / 6 + 3 * responses)

    @method
    def expand(self, indices: Ints, out: Floats2D) -> None:
        """out[k] = z_{indices[k]}"""
        for k in range(indices.size):
            fill(out[k], 0.0)
            shift(out[k], self.add(indices[k], 1.0, None, out[k]))


@job
def _correlate(
    columns: Columns,
    indices: Array,
    responses: Array,
    vectors: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    for s in range(start, stop):
        out[s] = columns.dot(indices[s], vectors[responses[s]], columns.totals[responses[s]])


@job
def _cross(
    columns: Columns,
    indices: Array,
    vectors: Array,
    places: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    columns.cross_part(indices[4 * start : 4 * stop], vectors, places[4 * start : 4 * stop], out)


class Estimator(Compiled):
    """The cheapest source of gradients with a rigorous error bound that a storage type has."""

    @method
    def prepare(self, residual: Floats2D) -> float:
        """Take in a new residual, and return the cost of one estimate in multiplications."""
        raise NotImplementedError

    @inlined_method
    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        """z_j . residual[k], and a bound on the error of that."""
        raise NotImplementedError

    @inlined_method
    def prefetch(self, j: int) -> None:
        """Column j is about to be estimated."""


class ExactEstimator(Estimator):
    """For columns that need no `fetch`, and are as cheap to read as any sketch of them."""

    columns: Specialized[Columns]
    totals: Floats

    def __init__(self, columns: Columns) -> None:
        self.columns, self.totals = columns, np.empty(columns.totals.size)

    @method
    def prepare(self, residual: Floats2D) -> float:
        for k in range(residual.shape[0]):
            self.totals[k] = sum_of(residual[k])
        return 10.0 + self.columns.entries()

    @inlined_method
    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        return self.columns.dot(j, residual[k], self.totals[k]), 0.0
