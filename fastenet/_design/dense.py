"""A float64, float32 or int8 array in either order, read in place."""

import threading
from collections.abc import Callable

import numpy as np

from .._kernels import moments as kernels
from .._kernels.columns import DenseColumns, cross
from .._kernels.compiler import Array
from .._kernels.moments import Sketch
from .._kernels.screening import Bounds, estimate_from_sketch, round_residual
from .._runtime import Runtime
from .protocol import SECONDS_PER_ENTRY, Design, Moments, Scaling

_TILE_BYTES = 2**19  # half of a typical L2 cache
_GRAM_PARTS = 8  # fixed, so that the order of summation does not depend on the thread count
_GRAM_ROWS = 512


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
            self._store = np.empty((0, n), X.dtype)
            self._values, self._row_of, self._held = _read_only(self._store), np.full(p, -1), 0

    def _hold_all(self, transposed: Array) -> None:
        self._values, self._held = _read_only(transposed), self.shape[1]
        self._row_of, self._is_in_order = np.arange(self._held), True

    def moments(self, weights: Array, will_scan: bool) -> Moments:
        n, p = self.shape
        moments = Moments(np.empty((len(weights), p)), np.empty((len(weights), p)))
        heaviest = weights.argmax(axis=1)
        will_scan = will_scan and self._sketch is None
        is_exact = self.X.dtype == np.int8
        if will_scan and is_exact:
            self._sketch = self._exact_sketch()
        sketch = None
        if will_scan and not is_exact:  # zero padding spares the products a scalar remainder
            sketch = Sketch(np.zeros((p, -(-n // 64) * 64), np.int8), *np.empty((4, p)))

        def visit(first: int, tile: Array) -> None:
            kernels.dense_moments(tile, first, weights, heaviest, *moments)
            if sketch is not None:
                kernels.quantize(tile, first, moments.mean[0], sketch)

        self._visit_tiles(visit, 3 + len(weights) / 2)
        if sketch is not None:
            self._sketch = sketch._replace(codes=_read_only(sketch.codes))
        return moments

    def products(self, vectors: Array, center: Array) -> Array:
        """vectors @ (X - center), in one pass that keeps nothing."""
        out = np.zeros((len(vectors), self.shape[1]))

        def visit(first: int, tile: Array) -> None:
            own, ones = np.arange(len(tile)), np.ones(len(tile))
            cross(DenseColumns(center[first:], ones, own, tile), own, vectors, first + own, out)

        self._visit_tiles(visit, 2 + len(vectors) / 6)
        return out

    def _visit_tiles(self, visit: Callable[[int, Array], None], cost: float) -> None:
        """Show each run of columns, as the rows of a tile that fits the cache, to `visit`."""
        n, p = self.shape
        width = max(_TILE_BYTES // (n * self.X.itemsize), 64 // self.X.itemsize)
        in_place = self._is_in_order

        def read(start: int, stop: int) -> None:
            buffer = np.empty((0 if in_place else min(width, stop - start), n), self.X.dtype)
            for first in range(start, stop, width):
                last = min(first + width, stop)
                if in_place:
                    visit(first, self._values[first:last])
                else:
                    kernels.gather(self.X, np.arange(first, last), buffer)
                    visit(first, _read_only(buffer[: last - first]))

        self.runtime.split(read, p, n * p * cost * SECONDS_PER_ENTRY)

    def _exact_sketch(self) -> Sketch:
        n, p = self.shape
        if not self.X.flags.f_contiguous:
            transposed = np.empty((p, n), np.int8)
            self._gather(np.arange(p), transposed)
            self._hold_all(transposed)
        largest = max(int(self.X.max()), -int(self.X.min()))
        norm = np.full(p, largest * np.sqrt(n))
        return Sketch(self._values, np.zeros(p), np.ones(p), np.zeros(p), norm)

    def _gather(self, indices: Array, out: Array) -> None:
        def read(start: int, stop: int) -> None:
            for first in range(start, stop, 256):  # few enough for their cache lines to stay put
                last = min(first + 256, stop)
                kernels.gather(self.X, indices[first:last], out[first:last])

        self.runtime.split(read, indices.size, indices.size * self.shape[0] * 4e-9)

    def columns(self, indices: Array, scaling: Scaling) -> DenseColumns:
        with self._lock:
            if self._held < self.shape[1]:
                missing = indices[self._row_of[indices] < 0]
                if missing.size:
                    self._hold(missing)
            return DenseColumns(scaling.center, scaling.inverse_scale, self._row_of, self._values)

    def _hold(self, missing: Array) -> None:
        n, p = self.shape
        if not (missing[1:] > missing[:-1]).all():
            missing = np.unique(missing)
        stop = self._held + missing.size
        if stop > len(self._store):
            # A wide lasso path comes close to about 6 n columns.
            capacity = min(p, max(2 * stop, min(8 * n, p // 12)))
            store = np.empty((capacity, n), self.X.dtype)
            store[: self._held] = self._store[: self._held]
            self._store, self._values = store, _read_only(store)
        self._gather(missing, self._store[self._held : stop])
        self._row_of[missing] = np.arange(self._held, stop)
        self._held = stop

    def band(self, indices: Array, scaling: Scaling) -> Array:
        adjacent = indices.size > 0 and (np.diff(indices) == 1).all()
        chosen = slice(indices[0], indices[-1] + 1) if adjacent else indices
        band = self.X[:, chosen] - scaling.center[indices]
        band *= scaling.inverse_scale[indices]
        return band.T

    def estimate(self, variables: Array, scaling: Scaling, residual: Array, bounds: Bounds) -> None:
        n = self.shape[0]
        with self._lock:
            if self._sketch is None:
                self.moments(np.full((1, n), 1 / n), will_scan=True)
        sketch = self._sketch
        assert sketch is not None
        codes = np.zeros((len(residual), sketch.codes.shape[1]), np.int16)
        summary = np.empty((len(residual), 4))
        round_residual(residual, codes, summary)
        self.runtime.split(
            lambda a, b: estimate_from_sketch(
                sketch, *scaling, variables[a:b], codes, summary, bounds
            ),
            variables.size,
            variables.size * n * SECONDS_PER_ENTRY / 8,
        )

    def gram(self, indices: Array, scaling: Scaling, weights: Array, y: Array) -> Array:
        n, size = self.shape[0], indices.size + len(y)
        center, inverse_scale = scaling.center[indices], scaling.inverse_scale[indices]
        chosen = slice(None) if indices.size == self.shape[1] else indices
        roots = np.sqrt(weights)
        rows = max(_GRAM_ROWS, _TILE_BYTES // (8 * size))

        def accumulate(starts: range) -> Array:
            buffer = np.empty((min(rows, n), size), order="F" if self.X.flags.f_contiguous else "C")
            total = None
            for start in starts:
                self.runtime.advance(0)
                band = slice(start, start + rows)
                block = buffer[: len(roots[band])]
                np.subtract(self.X[band, chosen], center, out=block[:, : indices.size])
                block[:, : indices.size] *= inverse_scale
                block[:, indices.size :] = y[:, band].T
                block *= roots[band, None]
                product = block.T @ block
                total = product if total is None else np.add(total, product, out=total)
            assert total is not None
            return total

        starts = range(0, n, rows)
        parts = min(len(starts), _GRAM_PARTS if size < 1500 else 2)
        shares = [starts[part::parts] for part in range(parts)]
        first, *others = self.runtime.map(accumulate, shares, n * size * size * 2e-11 / parts)
        for other in others:
            first += other
        return first
