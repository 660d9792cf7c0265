"""X beyond memory: a memory map or a Dask array, visited a block at a time."""

import functools
import itertools
import mmap
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._kernels.compiler import Array
from .._runtime import Runtime
from .dense import partial_moments
from .protocol import Moments, merge_moments

_BLOCK_BYTES = 2**24
_RUN_BYTES = 2**14  # the least that is read from a file in one piece


class Strip(NamedTuple):
    """One task on a run of columns: `read(block, rows, shared, own)` for each of its blocks,
    `merge` to combine those results two at a time, and last `finish(merged, own)`."""

    read: Callable[[Array, slice, Any, Any], Any]
    merge: Callable[[Any, Any], Any]
    finish: Callable[[Any, Any], Any] = lambda merged, own: merged


def _dense(block: Any) -> Array:
    """Masked entries count as missing."""
    if sparse.issparse(block):
        return block.toarray()
    return (
        np.ma.filled(block.astype(float), np.nan) if np.ma.is_masked(block) else np.asarray(block)
    )


class Blocks(ABC):
    """`passes` counts the visits. `row_edges` and `column_edges` bound the blocks."""

    row_edges: Array
    column_edges: Array

    def __init__(self, X: Any, runtime: Runtime) -> None:
        self.X, self.runtime, self.shape, self.passes = X, runtime, X.shape, 0
        exact = np.result_type(X.dtype, np.float32)
        self.dtype = np.dtype(
            np.int8 if X.dtype in (bool, np.int8) else min(exact, np.dtype(float))
        )

    @staticmethod
    def accepts(X: Any, runtime: Runtime) -> bool:
        """A small memory map is cheaper to treat as an array."""
        if "dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array):
            return True
        owner = X
        while isinstance(owner, np.ndarray):
            owner = owner.base
        return isinstance(owner, mmap.mmap) and X.nbytes > runtime.memory_budget / 16

    @abstractmethod
    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]: ...

    def visit(self, task: Strip, shared: Any, own: Callable[[slice], Any]) -> list[Any]:
        """Run `task` on each run of columns for which `own` gives something."""
        self.passes += 1
        runs = itertools.starmap(slice, itertools.pairwise(self.column_edges))
        owns = {j: each for j, each in enumerate(map(own, runs)) if each is not None}
        return self._visit(task, shared, owns)

    def moments(self, weights: Array, will_scan: bool = False) -> Moments:
        parts = self.visit(Strip(_read_moments, merge_moments), weights, lambda _: ())
        return Moments(*(np.concatenate([part[i] for part in parts], axis=1) for i in (1, 2)))

    @abstractmethod
    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        """out[places] = X[:, indices].T, for ascending indices."""

    def columns(self, indices: Array) -> Array:
        out = np.empty((indices.size, self.shape[0]), self.dtype)
        self.fetch(indices, out, np.arange(indices.size))
        return out.T


def _read_moments(block: Array, rows: slice, weights: Array, _: Any) -> tuple[Array, Array, Array]:
    return partial_moments(block, weights[:, rows])


class MappedBlocks(Blocks):
    """Read in place, with blocks that follow the order of the file."""

    def __init__(self, X: Array, runtime: Runtime) -> None:
        super().__init__(np.asarray(X), runtime)
        (n, p), size = X.shape, min(_BLOCK_BYTES, runtime.memory_budget / 64) // X.itemsize
        self.is_row_major = abs(X.strides[0]) > abs(X.strides[1])
        width = min(p, _RUN_BYTES // X.itemsize) if self.is_row_major else int(max(size // n, 1))
        self.row_edges = np.append(np.arange(0, n, int(max(size // width, 1))), n)
        self.column_edges = np.append(np.arange(0, p, width), p)

    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]:
        def read(j: int, rows: slice) -> Any:
            self.runtime.advance(0)
            block = self.X[rows, self.column_edges[j] : self.column_edges[j + 1]]
            return task.read(block, rows, shared, owns[j])

        def run(j: int) -> Any:
            bands = itertools.starmap(slice, itertools.pairwise(self.row_edges))
            return task.finish(functools.reduce(task.merge, (read(j, b) for b in bands)), owns[j])

        return self.runtime.map(run, list(owns), 1.0)

    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        self.passes += 1 if self.is_row_major else indices.size / self.shape[1]  # type: ignore[assignment]

        def read(start: int, stop: int) -> None:
            if self.is_row_major:
                for first in range(start, stop, 64):
                    rows = slice(first, min(first + 64, stop))
                    out[places, rows] = self.X[rows].take(indices, axis=1).T
            else:
                for k in range(start, stop):
                    out[places[k]] = self.X[:, indices[k]]

        count = self.shape[0] if self.is_row_major else indices.size
        self.runtime.split(read, count, 3e-9 * indices.size * self.shape[0])


class DaskBlocks(Blocks):
    """Each visit is one graph for the current scheduler, which recomputes what a worker loses."""

    def __init__(self, X: Any, runtime: Runtime) -> None:
        if X.npartitions > 256 and X.nbytes < X.npartitions * 2**20:  # the tasks would cost more
            X = X.rechunk("auto", block_size_limit=_BLOCK_BYTES)
        super().__init__(X, runtime)
        self.row_edges, self.column_edges = (np.cumsum([0, *sizes]) for sizes in X.chunks)
        self.blocks = X.to_delayed()

    def _compute(self, tasks: Sequence[Any]) -> list[Any]:
        import dask

        self.runtime.advance(0)
        with warnings.catch_warnings():  # residuals ride in the graph, to outlive any worker
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(
                dask.compute(*tasks, num_workers=self.runtime.n_threads, optimize_graph=False)
            )

    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]:
        from dask import delayed

        shared, tasks = delayed(_Parcel(shared), traverse=False), []
        bands = list(itertools.starmap(slice, itertools.pairwise(self.row_edges.tolist())))
        for j, own in owns.items():
            if self.column_edges[j] == self.column_edges[j + 1]:
                continue
            job = _Parcel((task, own))
            parts = [
                delayed(_read)(self.blocks[i, j], rows, shared, job, len(bands) == 1)
                for i, rows in enumerate(bands)
                if rows.start < rows.stop
            ]
            while len(parts) > 4:
                parts = [
                    delayed(functools.reduce)(task.merge, parts[i : i + 4])
                    for i in range(0, len(parts), 4)
                ]
            tasks.append(parts[0] if len(bands) == 1 else delayed(_finish)(parts, job))
        try:
            return self._compute(tasks)
        except Exception as error:
            self._name_unreadable_block(error)
            raise

    def _name_unreadable_block(self, error: Exception) -> None:
        """Dask does not say which input failed, so find it by halving."""
        from dask import delayed

        def fails(places: list[Any]) -> bool:
            try:
                self._compute([delayed(np.shape)(self.blocks[place]) for place in places])
            except Exception:
                return True
            return False

        suspects = list(np.ndindex(self.blocks.shape))
        while len(suspects) > 1:
            half = len(suspects) // 2
            suspects = suspects[:half] if fails(suspects[:half]) else suspects[half:]
        if fails(suspects):
            (i, j), rows, columns = suspects[0], self.row_edges, self.column_edges
            raise OSError(
                f"Cannot read block ({i}, {j}) of X, rows {rows[i]}:{rows[i + 1]} and columns "
                f"{columns[j]}:{columns[j + 1]}: {error}"
            ) from error

    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        def own(run: slice) -> Array | None:
            start, stop = np.searchsorted(indices, (run.start, run.stop))
            return indices[start:stop] - run.start if stop > start else None

        start = 0
        for part in self.visit(Strip(_read_columns, _join_rows), None, own):
            out[places[start : start + len(part)]] = part
            start += len(part)


class _Parcel:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _read(block: Any, rows: slice, shared: _Parcel, job: _Parcel, is_whole: bool) -> Any:
    task, own = job.value
    result = task.read(_dense(block), rows, shared.value, own)
    return task.finish(result, own) if is_whole else result


def _finish(parts: list[Any], job: _Parcel) -> Any:
    task, own = job.value
    return task.finish(functools.reduce(task.merge, parts), own)


def _read_columns(block: Array, rows: slice, _: Any, indices: Array) -> Array:
    return block.T[indices] if block.flags.f_contiguous else block.take(indices, axis=1).T


def _join_rows(first: Array, second: Array) -> Array:
    return np.concatenate((first, second), axis=1)


def open_blocks(X: Any, runtime: Runtime) -> Blocks:
    return MappedBlocks(X, runtime) if isinstance(X, np.ndarray) else DaskBlocks(X, runtime)
