"""X beyond memory: a memory map or a Dask array, visited a block at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._runtime.runtime import Runtime
from .._typing import Array
from .dense import partial_moments
from .protocol import Moments, merge_moments

BLOCK_BYTES = 2**24


class Strip(NamedTuple):
    """One task on a run of columns: `read(block, rows, shared, own)` for each of its blocks,
    `merge` to combine those results two at a time, and last `finish(merged, own)`."""

    read: Callable[[Array, slice, Any, Any], Any]
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any, Any], Any] = lambda merged, own: merged


def runs(edges: Array) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(edges.tolist())))


class Blocks(ABC):
    """`passes` counts the visits. `row_edges` and `column_edges` bound the blocks."""

    row_edges: Array
    column_edges: Array

    def __init__(self, X: Any, runtime: Runtime) -> None:
        self.X, self.runtime, self.shape, self.passes = X, runtime, X.shape, 0.0
        exact = np.result_type(X.dtype, np.float32)
        self.dtype = np.dtype(
            np.int8 if X.dtype in (bool, np.int8) else min(exact, np.dtype(float))
        )

    @abstractmethod
    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]: ...

    def visit(self, task: Strip, shared: Any, own: Callable[[slice], Any]) -> list[Any]:
        """Run `task` on each run of columns for which `own` gives something."""
        self.passes += 1
        owns = {
            j: each for j, each in enumerate(map(own, runs(self.column_edges))) if each is not None
        }
        return self._visit(task, shared, owns)

    def moments(self, weights: Array, will_scan: bool = False) -> Moments:
        parts = self.visit(Strip(_read_moments, merge_moments), weights, lambda _: ())
        return Moments(*(np.concatenate([part[i] for part in parts], axis=1) for i in (1, 2)))

    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        """out[places] = X[:, indices].T, for ascending indices."""

        def own(run: slice) -> Array | None:
            start, stop = np.searchsorted(indices, (run.start, run.stop))
            return indices[start:stop] - run.start if stop > start else None

        start = 0
        for part in self.visit(Strip(_read_columns, _join_rows), None, own):
            out[places[start : start + len(part)]] = part
            start += len(part)

    def columns(self, indices: Array) -> Array:
        out = np.empty((indices.size, self.shape[0]), self.dtype)
        self.fetch(indices, out, np.arange(indices.size))
        return out.T


def _read_moments(block: Array, rows: slice, weights: Array, _: Any) -> tuple[Array, Array, Array]:
    return partial_moments(block, weights[:, rows])


def _read_columns(block: Array, rows: slice, _: Any, indices: Array) -> Array:
    if block.flags.f_contiguous:
        return block.T[indices]
    bands = range(0, len(block), 64)  # transposed within the cache
    return np.concatenate([block[i : i + 64].take(indices, axis=1).T.copy() for i in bands], axis=1)


def _join_rows(first: Array, second: Array) -> Array:
    return np.concatenate((first, second), axis=1)
