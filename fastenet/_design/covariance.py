"""A given covariance matrix C, in the place of X.

The predictor is C b and the response is c, each with an entry a column. So the residual c - C b is
the gradient itself, and a column's product with it is just its own entry. With `weights` of one
over C's diagonal, the residual's norm bounds each standardized gradient, as it does for rows.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._jit.objects import Floats, Floats2D, Ints, Specialized, inlined_method, method
from .._kernels.memory import aligned_zeros, padded
from .._runtime.runtime import Runtime
from .._typing import Array
from .columns import Columns, Scaling
from .dense import DenseDesign
from .protocol import Design, Moments, SweepReader
from .renumbered import RenumberedColumns
from .sparse import SparseDesign


class CovarianceDesign(Design):
    """C is symmetric: a row-major array that the kernels can read, or a canonical CSC array."""

    has_rows = False

    def __init__(self, C: Any, runtime: Runtime) -> None:
        self.X, self.shape, self.runtime = C, C.shape, runtime
        self.source = (
            SparseDesign(C, False, runtime) if sparse.issparse(C) else DenseDesign(C.T, runtime)
        )
        self.entries_per_column, self.variances = (
            self.source.entries_per_column,
            C.diagonal().astype(float),
        )
        self.weights = 1 / np.where(self.variances > 0, self.variances, 1.0)

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        return Moments(np.zeros((1, self.shape[1])), np.sqrt(self.variances)[None])

    def columns(self, scaling: Scaling, n_responses: int) -> Columns:
        return CovarianceColumns(
            self.source.columns(scaling, 1), scaling.inverse_scale / self.weights
        )

    def entries(self, indices: Array) -> float:
        return self.source.entries(indices)

    def sweep_reader(self, columns: Columns, weights: Array, count: int | None) -> SweepReader:
        return SweepReader(lambda indices: RenumberedColumns(columns, indices), self.shape[1])

    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        count, inverse_scale, block = (
            indices.size,
            scaling.inverse_scale[indices],
            self.X[np.ix_(indices, indices)],
        )
        gram = aligned_zeros(padded(count + 1), padded(count + 1))
        gram[:count, :count] = block.toarray() if sparse.issparse(block) else block
        gram[:count, :count] *= np.outer(inverse_scale, inverse_scale)
        gram[:count, count] = gram[count, :count] = y[0, indices] * inverse_scale
        return gram


class CovarianceColumns(Columns):
    source: Specialized[Columns]
    to_gradient: Floats  # from a column's own entry of a weighted vector

    def __init__(self, source: Columns, to_gradient: Array) -> None:
        super().__init__(Scaling(source.center, source.inverse_scale), 1, source.team)
        self.source, self.to_gradient = source, to_gradient

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        return vector[j] * self.to_gradient[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Any, vector: Array) -> float:
        return self.source.add(j, factor, weights, vector)

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        return weights[j] * self.to_gradient[j] ** 2

    @inlined_method
    def entries(self) -> float:
        return 4.0

    @method
    def combine(self, indices: Ints, responses: Ints, coef: Floats, out: Floats2D) -> None:
        self.source.combine(indices, responses, coef, out)
