"""Covariates in front of X. Each part keeps its own storage and dtype."""

from typing import Any

import numpy as np
from scipy import sparse

from .._jit.compiler import unsigned
from .._jit.objects import Floats2D, Specialized, inlined_method, method
from .._typing import Array
from .columns import Columns, Estimator, Scaling
from .protocol import Design, Moments
from .stacked_columns import StackedColumns, split_scaling


class StackedDesign(Design):
    def __init__(self, front: Design, back: Design) -> None:
        self.front, self.back, self.count = front, back, front.shape[1]
        self.shape, self.runtime = (back.shape[0], self.count + back.shape[1]), back.runtime
        self.entries_per_column = back.entries_per_column

    @property
    def held(self) -> Any:
        return self.back.held

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        parts = self.front.moments(weights, False), self.back.moments(weights, will_scan)
        return Moments(*np.concatenate(parts, axis=2))

    def columns(self, scaling: Scaling, n_responses: int) -> StackedColumns:
        front, back = split_scaling(scaling, self.count)
        self.front.expect(np.arange(self.count))
        parts = self.front.columns(front, n_responses), self.back.columns(back, n_responses)
        return StackedColumns(*parts, scaling, self.shape[0])

    def estimator(self, columns: Columns) -> Estimator:
        assert isinstance(columns, StackedColumns)
        return ShiftedEstimator(self.back.estimator(columns.back), self.count)

    def absent_columns(self) -> Array:
        return self.count + self.back.absent_columns()

    def expect(self, indices: Array) -> None:
        self.back.expect(indices[indices >= self.count] - self.count)

    def multiply(self, coef: sparse.csr_array, rows: Array | None) -> Array:
        front, back = coef[:, : self.count], coef[:, self.count :]
        return self.front.multiply(front, rows) + self.back.multiply(back, rows)


class ShiftedEstimator(Estimator):
    """Covariates have no penalty, so only the columns of X are ever screened."""

    back: Specialized[Estimator]
    count: int

    def __init__(self, back: Estimator, count: int) -> None:
        self.back, self.count = back, count

    @method
    def prepare(self, residual: Floats2D) -> float:
        return self.back.prepare(residual)

    @inlined_method
    def estimate(self, j: int, k: int, residual: Array) -> tuple[float, float]:
        return self.back.estimate(j - unsigned(self.count), k, residual)

    @inlined_method
    def prefetch(self, j: int) -> None:
        self.back.prefetch(j - self.count)
