"""X beyond memory, visited a block at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.runtime import Runtime
from ..._typing import Array
from ..dense import partial_moments
from ..protocol import Moments, merge_moments
from .block import ArrayBlock, Block

BLOCK_BYTES = 2**24


class Strip(NamedTuple):
    """One task on a run of columns: `read(block, rows, shared, own)` for each of its blocks,
    `merge` to combine those results two at a time, and last `finish(merged, own)`."""

    read: Callable[[Any, slice, Any, Any], Any]
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any, Any], Any] = lambda merged, own: merged


def runs(edges: Array) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(edges.tolist())))


class Blocks(ABC):
    """`passes` counts the visits. `row_edges` and `column_edges` bound the blocks."""

    row_edges: Array
    column_edges: Array
    #: For genotypes: what MISSING stands for, in each column that has been fetched.
    means: Array | None = None

    def __init__(self, X: Any, runtime: Runtime, dtype: np.dtype[Any] | None = None) -> None:
        """Fetched columns have this `dtype`, which is by default the narrowest that is exact."""
        self.X, self.runtime, self.shape, self.passes = X, runtime, X.shape, 0.0
        if dtype is None:
            exact = min(np.result_type(X.dtype, np.float32), np.dtype(float))
            dtype = np.dtype(np.int8) if X.dtype in (bool, np.int8) else exact
        self.dtype = dtype

    @abstractmethod
    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]: ...

    def visit(self, task: Strip, shared: Any, own: Callable[[slice], Any]) -> list[Any]:
        """Run `task` on each run of columns for which `own` gives something."""
        self.passes += 1
        owns = {
            j: each for j, each in enumerate(map(own, runs(self.column_edges))) if each is not None
        }
        return self._visit(task, shared, owns)

    def moments(self, weights: Array) -> Moments:
        parts = self.visit(Strip(_read_moments, merge_moments), weights, lambda _: ())
        return Moments(*(np.concatenate([part[i] for part in parts], axis=1) for i in (1, 2)))

    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        """out[places, :n] = X[:, indices].T, for ascending indices."""

        def own(run: slice) -> Array | None:
            start, stop = np.searchsorted(indices, (run.start, run.stop))
            return indices[start:stop] - run.start if stop > start else None

        start = 0
        for part in self.visit(Strip(_read_columns, _join_rows), None, own):
            out[places[start : start + len(part)], : self.shape[0]] = part
            start += len(part)

    def columns(self, indices: Array) -> Array:
        out = np.empty((indices.size, self.shape[0]), self.dtype)
        self.fetch(indices, out, np.arange(indices.size))
        return out.T


def _read_moments(block: Block, rows: slice, weights: Array, _: Any) -> tuple[Array, ...]:
    return partial_moments(block.moments, weights[:, rows])


def _read_columns(whole: ArrayBlock, rows: slice, _: Any, indices: Array) -> Array:
    block = whole.values
    if block.flags.f_contiguous:
        return block.T[indices]
    bands = range(0, len(block), 64)  # transposed within the cache
    return np.concatenate([block[i : i + 64].take(indices, axis=1).T.copy() for i in bands], axis=1)


def _join_rows(first: Array, second: Array) -> Array:
    return np.concatenate((first, second), axis=1)
