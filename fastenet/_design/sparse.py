"""A sparse matrix, held as CSC and centred implicitly."""

import numpy as np
from scipy import sparse

from .._kernels.memory import padded
from .._kernels.moments import sparse_moments
from .._runtime.runtime import Runtime
from .._typing import Array
from .columns import Columns, Scaling
from .entry_lists import EntryLists, list_entries
from .protocol import Design, Moments, SweepReader
from .sparse_columns import SparseColumns

_FAR_FROM_ZERO = 100.0  # deviations; implicit centring loses the square of this to cancellation


class SparseDesign(Design):
    """Takes a canonical float64 CSC array. `centred` says whether the columns will be centred."""

    is_sparse = True

    def __init__(self, X: sparse.csc_array, centred: bool, runtime: Runtime) -> None:
        self.X, self.shape, self.runtime, self._centred = X, X.shape, runtime, centred
        self._shift: Array | None = None
        self._hold(X)

    def _hold(self, X: sparse.csc_array) -> None:
        self._shifted = X
        self._starts, self._rows = X.indptr.astype(np.uint64), X.indices.astype(np.uint32)
        self.entries_per_column = 3 * X.nnz / X.shape[1] + 10  # as their cost in dense entries

    def entries(self, indices: Array) -> float:
        return 3.0 * (self._starts[indices + 1] - self._starts[indices]).sum() + 10 * indices.size

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        out = np.empty((len(weights), 2, self.shape[1]))
        scratch = np.empty(self.shape[0])
        for row, target in zip(weights, out):
            sparse_moments(self._starts, self._rows, self._shifted.data, row, scratch, target)
        mean, deviation = out[:, 0].copy(), out[:, 1].copy()
        if self._shift is not None:
            return Moments(mean + self._shift, deviation)
        far = (np.abs(mean[0]) / _FAR_FROM_ZERO > deviation[0]) & (deviation[0] > 0)
        if self._centred and far.any():  # such columns are all but dense, so shifting is free
            self._shift = np.where(far, mean[0], 0.0)
            ones = sparse.csc_array(np.ones((self.shape[0], 1)))
            self._hold((self._shifted - ones @ sparse.csc_array(self._shift[None])).tocsc())
        return Moments(mean, deviation)

    def _center(self, scaling: Scaling) -> Array:
        return scaling.center if self._shift is None else scaling.center - self._shift

    def _view(self, chosen: Array | slice, scaling: Scaling, n_responses: int) -> SparseColumns:
        entries = (
            self._starts[:-1][chosen],
            self._starts[1:][chosen],
            self._rows,
            self._shifted.data,
        )
        own = Scaling(scaling.center[chosen], scaling.inverse_scale[chosen])
        return SparseColumns(*entries, own, n_responses, self.runtime.team, self.entries_per_column)

    def columns(self, scaling: Scaling, n_responses: int) -> SparseColumns:
        return self._view(slice(None), scaling._replace(center=self._center(scaling)), n_responses)

    def sweep_reader(self, columns: Columns, weights: Array, count: int | None) -> SweepReader:
        scaling = Scaling(columns.center, columns.inverse_scale)
        return SweepReader(lambda indices: self._view(indices, scaling, 0), self.shape[1])

    def entry_lists(self, columns: Columns, weights: Array, has_ones: bool) -> EntryLists:
        scaling = Scaling(columns.center, columns.inverse_scale)
        return list_entries(self._shifted, scaling, weights, has_ones)

    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        inverse_scale = scaling.inverse_scale[indices]
        scaled = self._shifted[:, indices] @ sparse.diags_array(inverse_scale)
        weighted = (sparse.diags_array(weights) @ scaled).T
        center = self._center(scaling)[indices] * inverse_scale  # the weighted mean, or zero
        side = weighted @ y.T - np.outer(center, y @ weights)
        corner = (weighted @ scaled).toarray() - np.outer(center, center)
        gram = np.block([[corner, side], [side.T, (y * weights) @ y.T]])
        return np.pad(np.ascontiguousarray(gram), (0, padded(len(gram)) - len(gram)))
