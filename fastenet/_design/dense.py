"""A float64, float32 or int8 array in either order, read in place."""

import functools
import threading
from collections.abc import Callable

import numpy as np

from .._jit.team import Team
from .._kernels.integer_products import tile_products
from .._kernels.memory import aligned_empty, aligned_zeros, padded, whole_lines
from .._kernels.moments import dense_moments
from .._kernels.transpose import transpose, transpose_bytes
from .._runtime.runtime import Runtime
from .._typing import Array
from .byte_columns import ByteColumns
from .column_store import ColumnStore, read_only
from .columns import Columns, Scaling
from .dense_columns import ABSENT, DenseColumns, standardize
from .protocol import Design, Moments, merge_moments
from .sketch import CODING, Sketch, SketchEstimator, quantize

_TILE_BYTES = 2**21  # narrower tiles read too little of each row at a time
_GRAM_PARTS = 8  # fixed, so that the order of summation does not depend on the thread count
_GRAM_ROWS = 1024
_SMALL_BYTES = 2**21  # a row-major X up to this size is transposed whole, not column by column
# Up to this size, the columns of a float32 X are kept as float64, and share its compiled kernels.
_WIDENED_BYTES = 2**23
MISSING_DOSAGE = -127  # bed-reader's code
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


def missing_dosages(columns: Array) -> Array:
    """The rows of `columns` that hold MISSING_DOSAGE, if these int8 columns are mostly dosages."""
    if columns.min(initial=0) > MISSING_DOSAGE:
        return np.empty(0, np.int64)
    is_missing = columns == MISSING_DOSAGE
    is_dosage = (is_missing | (columns.view(np.uint8) <= 2)).all(axis=1)
    return np.flatnonzero(is_dosage & is_missing.any(axis=1) & (2 * is_dosage.sum() > len(columns)))


def with_nan_for_missing(X: Array) -> Array:
    """int8 dosages have a code for a missing value."""
    if X.dtype == np.int8 and missing_dosages(X.T).size:
        return np.where(X == MISSING_DOSAGE, np.float32(np.nan), X)
    return X


class DenseDesign(Design):
    """Columns of a row-major X are transposed on first use, and kept in the dtype of X."""

    def __init__(self, X: Array, runtime: Runtime) -> None:
        self.X, self.runtime = read_only(X), runtime
        self.shape, self.entries_per_column = X.shape, X.shape[0]  # type: ignore[assignment]
        self._sketch: Sketch | None = None
        self._lock = threading.RLock()
        self._transpose_tile = transpose_bytes if X.itemsize == 1 else transpose
        self._transposed = self.X.T if X.flags.f_contiguous else None
        self._is_widened = X.dtype == np.float32 and X.nbytes <= _WIDENED_BYTES

    @functools.cached_property
    def _store(self) -> ColumnStore:
        dtype = np.dtype(float) if self._is_widened else self.X.dtype
        return ColumnStore(self.X, dtype, self.runtime.team)

    def _transpose(self) -> Array:
        """Keep all of X with one column a row."""
        with self._lock:
            if self._transposed is None:
                whole = self._empty_rows(self.shape[1])
                whole[:, self.shape[0] :] = 0  # so that int8 can serve as its own sketch

                def read(start: int, stop: int) -> None:
                    for first in range(start, stop, self._tile_width):
                        self._transpose_tile(
                            self.X, first, whole[first : min(first + self._tile_width, stop)]
                        )

                self.runtime.split(read, self.shape[1], whole.size * _SECONDS_PER_ENTRY)
                self._transposed = read_only(whole)
            return self._transposed

    def _empty_rows(self, count: int) -> Array:
        """Room for so many columns, each on cache lines of its own."""
        return aligned_empty(count, whole_lines(self.shape[0], self.X.itemsize), self.X.dtype)

    @property
    def _tile_width(self) -> int:
        return max(_TILE_BYTES // (self.shape[0] * self.X.itemsize) & -8, 64 // self.X.itemsize)

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        n, p = self.shape
        will_scan = will_scan and self._sketch is None
        if not will_scan and self._transposed is None and n > 8 * _GRAM_ROWS:
            return self._moments_by_bands(weights)
        moments = Moments(np.empty((len(weights), p)), np.empty((len(weights), p)))
        heaviest, sketch = weights.argmax(axis=1), None
        if will_scan and self.X.dtype == np.int8:
            self._sketch = self._exact_sketch()
        elif will_scan:  # zero padding spares the products a scalar remainder
            sketch = Sketch(aligned_empty(p, -(-n // 32) * 32, np.int8), np.empty(p, CODING))

        def visit(first: int, tile: Array) -> None:
            dense_moments(tile, first, weights, heaviest, *moments)
            if tile.dtype == np.int8:
                moments.mean[:, first + missing_dosages(tile[:, :n])] = np.nan
            if sketch is not None:
                quantize(tile, n, first, moments.mean[0], *sketch)

        self._visit_tiles(visit, 2 + len(weights) / 2)
        if sketch is not None:
            self._sketch = sketch
        return moments

    def _moments_by_bands(self, weights: Array) -> Moments:
        """Whole columns of a tall row-major X would be read a cache line at a time."""

        def read(start: int) -> tuple[Array, ...]:
            rows = slice(start, start + _GRAM_ROWS)
            band = in_memory(self.X[rows])
            return partial_moments(lambda own: band.moments(own, False), weights[:, rows])

        seconds = _GRAM_ROWS * self.shape[1] * 3 * _SECONDS_PER_ENTRY
        parts = self.runtime.map(read, range(0, self.shape[0], _GRAM_ROWS), seconds)
        return Moments(*functools.reduce(merge_moments, parts)[1:])

    def products(self, vectors: Array, center: Array) -> Array:
        """vectors @ (X - center), in one pass that keeps nothing."""
        out = np.zeros((len(vectors), self.shape[1]))
        if vectors.dtype == np.int16 and self.X.dtype == np.int8:
            padded_vectors = aligned_zeros(len(vectors), whole_lines(self.shape[0], 1), np.int16)
            padded_vectors[:, : self.shape[0]] = vectors
            self._visit_tiles(
                lambda first, tile: tile_products(tile, padded_vectors, out, first), 1
            )
            return out - np.outer(vectors.sum(axis=1), center)
        vectors = np.ascontiguousarray(vectors, float)
        if self.X.dtype == np.float64 and not center.any():
            return vectors @ self.X

        def visit(first: int, tile: Array) -> None:
            own = np.arange(len(tile))
            columns = DenseColumns(
                tile, own, self.shape[0], Scaling(center[first:], np.ones(own.size)), 0, Team()
            )
            columns.cross(own, vectors, first + own, out)

        self._visit_tiles(visit, 2 + len(vectors) / 6)
        return out

    def _visit_tiles(self, visit: Callable[[int, Array], None], cost: float) -> None:
        """Show each run of columns, as the rows of a tile that fits the cache, to `visit`."""
        n, p = self.shape
        width, whole = self._tile_width, self._transposed

        def read(start: int, stop: int) -> None:
            buffer = self._empty_rows(min(width, stop - start) if whole is None else 0)
            tiles = read_only(buffer)
            for first in range(start, stop, width):
                count = min(width, stop - first)
                if whole is None:
                    self._transpose_tile(self.X, first, buffer[:count])
                visit(first, tiles[:count] if whole is None else whole[first : first + count])

        self.runtime.split(read, p, n * p * cost * _SECONDS_PER_ENTRY)

    def _exact_sketch(self) -> Sketch:
        values, codings = self._transpose(), np.zeros(self.shape[1], CODING)
        codings["step"] = 1.0
        codings["norm"] = max(int(values.max()), -int(values.min())) * np.sqrt(self.shape[0])
        return Sketch(values, codings)

    def columns(self, scaling: Scaling, n_responses: int) -> DenseColumns:
        (n, p), team = self.shape, self.runtime.team
        kind = ByteColumns if self.X.dtype == np.int8 else DenseColumns
        is_whole = self._transposed is not None or self.X.nbytes <= _SMALL_BYTES
        if is_whole and not self._is_widened:
            return kind(self._transpose(), np.arange(p), n, scaling, n_responses, team)
        store = self._store
        return kind(store.values, np.full(p, ABSENT), n, scaling, n_responses, team, store.hold)

    def expect(self, indices: Array) -> None:
        if self._is_widened:
            self._store.hold(np.sort(indices))
        elif indices.size == self.shape[1]:
            self._transpose()
        elif self._transposed is None and self.X.nbytes > _SMALL_BYTES:
            self._store.hold(np.sort(indices))

    def band(self, indices: Array, scaling: Scaling) -> Array:
        adjacent = indices.size > 0 and (np.diff(indices) == 1).all()
        chosen = slice(indices[0], indices[-1] + 1) if adjacent else indices
        band = self.X[:, chosen] - scaling.center[indices]
        band *= scaling.inverse_scale[indices]
        return band.T

    def estimator(self, columns: Columns) -> SketchEstimator:
        n = self.shape[0]
        with self._lock:
            if self._sketch is None:
                self.moments(np.full((1, n), 1 / n), will_scan=True)
        assert self._sketch is not None
        scaling = Scaling(columns.center, columns.inverse_scale)
        return SketchEstimator(self._sketch, scaling, columns.totals.size)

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


def partial_moments(moments: Callable[[Array], Moments], weights: Array) -> tuple[Array, ...]:
    """The total weight of a band of rows and its moments, for `merge_moments`."""
    total = weights.sum(axis=1, keepdims=True)
    return total, *moments(weights / np.maximum(total, 1e-300))
