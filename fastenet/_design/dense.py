"""A float64, float32 or int8 array in either order, read in place."""

import functools
import threading
from collections.abc import Callable

import numpy as np

from .._kernels.columns import cross
from .._kernels.dense_columns import DenseColumns, standardize
from .._kernels.moments import dense_moments
from .._kernels.sketch import FromSketch, Sketch, quantize
from .._kernels.transpose import hold, transpose
from .._runtime.runtime import ALONE, Runtime
from .._typing import Array
from .packed import PackedColumns
from .protocol import Design, Moments, Scaling, aligned_zeros, merge_moments, padded

_TILE_BYTES = 2**21  # narrower tiles read too little of each row at a time
_GRAM_PARTS = 8  # fixed, so that the order of summation does not depend on the thread count
_GRAM_ROWS = 1024
_SECONDS_PER_ENTRY = 3e-10  # in one streamed product; only the order of magnitude matters


def compact_dtype(X: Array) -> type:
    """The narrowest of int8, float32 and float64 that holds X exactly."""
    if X.dtype.kind == "f":
        return np.float32 if X.itemsize <= 4 else np.float64
    if X.dtype.kind == "b" or X.dtype == np.int8:
        return np.int8
    size = max(int(X.max()), -1 - int(X.min()))
    return np.int8 if size < 128 else np.float32 if size < 2**24 else np.float64


def readable(X: Array) -> Array:
    """X itself if the kernels can read it, and otherwise its narrowest exact copy."""
    dtype = compact_dtype(X)
    if X.dtype == bool:
        X = X.view(np.int8)
    if X.dtype == dtype and X.flags.aligned and (X.flags.c_contiguous or X.flags.f_contiguous):
        return X
    return X.astype(dtype, order="K")


def _read_only(array: Array) -> Array:
    """Writable and read-only arrays would each compile their own kernels."""
    view = array.view()
    view.flags.writeable = False
    return view


class DenseDesign(Design):
    """Columns of a row-major X are transposed on first use, and kept in the dtype of X."""

    def __init__(self, X: Array, runtime: Runtime) -> None:
        self.X, self.runtime = _read_only(X), runtime
        self.shape = n, p = X.shape
        self.entries_per_column = n
        self._sketch: Sketch | None = None
        self._lock = threading.RLock()
        self._is_in_order = False
        if X.flags.f_contiguous:
            self._hold_all(self.X.T)
        else:
            self._store, self._scratch = np.empty((0, n), X.dtype), np.empty(p, np.int64)
            self._values, self._row_of, self._held = _read_only(self._store), np.full(p, -1), 0

    def _hold_all(self, transposed: Array) -> None:
        self._values, self._held = _read_only(transposed), self.shape[1]
        self._row_of, self._is_in_order = np.arange(self._held), True

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        n, p = self.shape
        will_scan = will_scan and self._sketch is None
        if not (will_scan or self._is_in_order) and n > 8 * _GRAM_ROWS:
            return self._moments_by_bands(weights)
        moments = Moments(np.empty((len(weights), p)), np.empty((len(weights), p)))
        heaviest, sketch = weights.argmax(axis=1), None
        if will_scan and self.X.dtype == np.int8:
            self._sketch = self._exact_sketch()
        elif will_scan:  # zero padding spares the products a scalar remainder
            sketch = Sketch(np.empty((p, -(-n // 32) * 32), np.int8), np.empty((p, 4)))

        def visit(first: int, tile: Array) -> None:
            dense_moments(tile, first, weights, heaviest, *moments)
            if sketch is not None:
                quantize(tile, first, moments.mean[0], sketch)

        self._visit_tiles(visit, 2 + len(weights) / 2)
        if sketch is not None:
            self._sketch = sketch._replace(codes=_read_only(sketch.codes))
        return moments

    def _moments_by_bands(self, weights: Array) -> Moments:
        """Whole columns of a tall row-major X would be read a cache line at a time."""

        def read(start: int) -> tuple[Array, Array, Array]:
            rows = slice(start, start + _GRAM_ROWS)
            return partial_moments(self.X[rows], weights[:, rows])

        seconds = _GRAM_ROWS * self.shape[1] * 3 * _SECONDS_PER_ENTRY
        parts = self.runtime.map(read, range(0, self.shape[0], _GRAM_ROWS), seconds)
        return Moments(*functools.reduce(merge_moments, parts)[1:])

    def products(self, vectors: Array, center: Array) -> Array:
        """vectors @ (X - center), in one pass that keeps nothing."""
        if self.X.dtype == np.float64 and not center.any():
            return vectors @ self.X
        out = np.zeros((len(vectors), self.shape[1]))

        def visit(first: int, tile: Array) -> None:
            own, ones = np.arange(len(tile)), np.ones(len(tile))
            cross(
                DenseColumns(center[first:], ones, own, tile), own, vectors, first + own, out, ALONE
            )

        self._visit_tiles(visit, 2 + len(vectors) / 6)
        return out

    def _visit_tiles(self, visit: Callable[[int, Array], None], cost: float) -> None:
        """Show each run of columns, as the rows of a tile that fits the cache, to `visit`."""
        n, p = self.shape
        width = max(_TILE_BYTES // (n * self.X.itemsize) & -8, 64 // self.X.itemsize)
        in_place = self._is_in_order

        def read(start: int, stop: int) -> None:
            buffer = np.empty((0 if in_place else min(width, stop - start), n), self.X.dtype)
            tiles = _read_only(buffer)
            for first in range(start, stop, width):
                count = min(width, stop - first)
                if not in_place:
                    transpose(self.X, first, buffer[:count])
                visit(first, self._values[first : first + count] if in_place else tiles[:count])

        self.runtime.split(read, p, n * p * cost * _SECONDS_PER_ENTRY)

    def _exact_sketch(self) -> Sketch:
        n, p = self.shape
        if not self._is_in_order:
            transposed = np.empty((p, n), np.int8)

            def visit(first: int, tile: Array) -> None:
                transposed[first : first + len(tile)] = tile

            self._visit_tiles(visit, 1)
            self._hold_all(transposed)
        largest = max(int(self._values.max()), -int(self._values.min()))
        return Sketch(self._values, np.tile([0.0, 1.0, 0.0, largest * np.sqrt(n)], (p, 1)))

    def columns(self, indices: Array, scaling: Scaling) -> DenseColumns:
        with self._lock:
            while indices.size and not self._is_in_order:
                held = hold(
                    self.X,
                    indices,
                    self._row_of,
                    self._store,
                    self._held,
                    self._scratch,
                    self.runtime.mailbox,
                )
                if held >= 0:
                    self._held = held
                    break
                self._grow(self._held + indices.size)
            return DenseColumns(scaling.center, scaling.inverse_scale, self._row_of, self._values)

    def _grow(self, needed: int) -> None:
        n, p = self.shape
        # A wide lasso path comes close to about 6 n columns.
        store = np.empty((min(p, max(2 * needed, min(7 * n, p // 4))), n), self.X.dtype)
        store[: self._held] = self._store[: self._held]
        self._store, self._values = store, _read_only(store)

    def sweep_reader(self, scaling: Scaling) -> Callable[[Array], DenseColumns]:
        return PackedColumns(self, scaling).take

    def band(self, indices: Array, scaling: Scaling) -> Array:
        adjacent = indices.size > 0 and (np.diff(indices) == 1).all()
        chosen = slice(indices[0], indices[-1] + 1) if adjacent else indices
        band = self.X[:, chosen] - scaling.center[indices]
        band *= scaling.inverse_scale[indices]
        return band.T

    def estimator(self, scaling: Scaling, responses: int) -> FromSketch:
        n = self.shape[0]
        with self._lock:
            if self._sketch is None:
                self.moments(np.full((1, n), 1 / n), will_scan=True)
        assert self._sketch is not None
        codes, table = self._sketch
        rounded = aligned_zeros(responses, -(-n // 32) * 32, np.int16)
        return FromSketch(codes, table, *scaling, rounded, np.empty((responses, 4)))

    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        rows, size = weights.nonzero()[0], padded(indices.size + len(y))
        height = max(_GRAM_ROWS, 2**16 // size)
        starts = range(0, rows.size, height)

        def accumulate(starts: range) -> Array:
            buffer, total = np.zeros((min(height, rows.size), size)), None
            for start in starts:
                self.runtime.advance(0)
                band = rows[start : start + height]
                standardize(self.X, band, indices, *scaling, weights, y, buffer)
                block = buffer[: band.size]
                total = (
                    block.T @ block if total is None else np.add(total, block.T @ block, out=total)
                )
            assert total is not None
            return total

        parts = min(len(starts), _GRAM_PARTS if size < 1500 else 2)
        shares = [starts[part::parts] for part in range(parts)]
        first, *others = self.runtime.map(
            accumulate, shares, rows.size * size * size * 2e-11 / parts
        )
        for other in others:
            first += other
        return first


def in_memory(block: Array) -> DenseDesign:
    """For one thread's own block of a larger X."""
    return DenseDesign(readable(block), Runtime(1, np.inf, False))


def partial_moments(block: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The total weight of a band of rows and its moments, for `merge_moments`."""
    total = weights.sum(axis=1, keepdims=True)
    return total, *in_memory(block).moments(weights / np.maximum(total, 1e-300), False)
