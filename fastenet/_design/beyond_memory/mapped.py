"""A memory map, read in place."""

import functools
import mmap
from typing import Any

import numpy as np

from ..._runtime.runtime import Runtime
from ..._typing import Array
from .block import ArrayBlock
from .blocks import BLOCK_BYTES, Blocks, Strip, runs

_RUN_BYTES = 2**14  # the least that is read from a file in one piece


def is_large_map(X: Any, runtime: Runtime) -> bool:
    """A small one is cheaper to treat as an array."""
    owner = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap) and X.nbytes > runtime.memory_budget / 16


def block_entries(X: Any, runtime: Runtime) -> int:
    return int(min(BLOCK_BYTES, runtime.memory_budget / 64) // X.dtype.itemsize)


class LocalBlocks(Blocks):
    """Blocks that this process reads by slicing X, with one thread for each run of columns."""

    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]:
        def read(j: int, rows: slice) -> Any:
            self.runtime.advance(0)
            block = self.X[rows, self.column_edges[j] : self.column_edges[j + 1]]
            return task.read(ArrayBlock(block), rows, shared, owns[j])

        def run(j: int) -> Any:
            bands = runs(self.row_edges)
            return task.finish(functools.reduce(task.merge, (read(j, b) for b in bands)), owns[j])

        return self.runtime.map(run, list(owns), 1.0)


class MappedBlocks(LocalBlocks):
    """Read in place, with blocks that follow the order of the file."""

    def __init__(self, X: Array, runtime: Runtime) -> None:
        super().__init__(np.asarray(X), runtime)
        (n, p), size = X.shape, block_entries(X, runtime)
        self.is_row_major = abs(X.strides[0]) > abs(X.strides[1])
        width = min(p, _RUN_BYTES // X.itemsize) if self.is_row_major else max(size // n, 1)
        self.row_edges = np.append(np.arange(0, n, max(size // width, 1)), n)
        self.column_edges = np.append(np.arange(0, p, width), p)

    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        self.passes += 1 if self.is_row_major else indices.size / self.shape[1]

        def read(start: int, stop: int) -> None:
            if self.is_row_major:
                for first in range(start, stop, 64):
                    rows = slice(first, min(first + 64, stop))
                    out[places, rows] = self.X[rows].take(indices, axis=1).T
            else:
                for k in range(start, stop):
                    out[places[k], : self.shape[0]] = self.X[:, indices[k]]

        count = self.shape[0] if self.is_row_major else indices.size
        self.runtime.split(read, count, 3e-9 * indices.size * self.shape[0])
