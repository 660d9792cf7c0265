"""Passes over .bed files: in this process's threads, or on the workers of a Dask cluster."""

import uuid
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._runtime import blas
from ..._runtime.runtime import Runtime
from ..._typing import Array
from ..protocol import Moments
from .bed import BedBlock, Calls
from .block import Block, Products
from .blocks import Blocks, Strip, runs
from .dask import current_client, large_graphs

_BLOCK_ENTRIES = 2**27  # a block is never unpacked whole, so this only sets the length of a task
_MOST_VARIANTS = 2**13  # in a block, whose products are held


class GenotypeBlocks(Blocks):
    """A block is a run of variants in one file. Fetched columns are int8, with MISSING in them."""

    X: Calls
    means: Array

    def __init__(self, X: Calls, runtime: Runtime) -> None:
        super().__init__(X, runtime, np.dtype(np.int8))
        for file in X.files:
            file.check()
        (n, p), samples = X.shape, X.files[0].n_samples
        self.means = np.zeros(p)
        width = min(max(_BLOCK_ENTRIES // samples, 32), _MOST_VARIANTS)
        self.row_edges, self.column_edges = np.array([0, n]), np.append(np.arange(0, p, width), p)

    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]:
        columns, client = runs(self.column_edges), current_client()
        jobs: list[tuple[Block, Any]] = [
            (_Variants(self.X.blocks(np.arange(columns[j].start, columns[j].stop))), own)
            for j, own in owns.items()
        ]
        threads = (
            [] if client is None else [w for w, n in client.nthreads().items() for _ in range(n)]
        )
        if not threads:
            return self.runtime.map(lambda job: self._read(task, shared, job), jobs, 1.0)
        # Each worker gets the same variants in every pass, so that they stay in its page cache.
        edges = np.linspace(0, len(jobs), min(len(threads), len(jobs)) + 1).astype(int)
        self.runtime.advance(0)
        with large_graphs():
            futures = [
                client.submit(
                    _Errand(task, shared, jobs[part]),
                    key=f"fastenet-pass-{uuid.uuid4().hex}",
                    workers=[worker],
                    allow_other_workers=True,
                )
                for part, worker in zip(runs(edges), threads)
            ]
        return [result for part in client.gather(futures) for result in part]

    def _read(self, task: Strip, shared: Any, job: tuple[Block, Any]) -> Any:
        self.runtime.advance(0)
        return _run(task, shared, *job)

    def fetch(self, indices: Array, out: Array, places: Array) -> None:
        self.passes += indices.size / self.shape[1]

        def read(start: int, stop: int) -> None:
            for own, block in self.X.blocks(indices[start:stop]):
                block.unpack(out, places[start:stop][own])
                self.means[indices[start:stop][own]] = block.means()[0]

        self.runtime.split(read, indices.size, 3e-10 * indices.size * self.shape[0])

    def columns(self, indices: Array) -> Array:
        return self.X[:, indices]


class _Variants(Block):
    """A run of columns, which may come from several files."""

    def __init__(self, parts: list[tuple[Array, BedBlock]]) -> None:
        self.parts, self.order = parts, np.argsort(np.concatenate([own for own, _ in parts]))

    def _join(self, results: list[Any]) -> list[Array]:
        return [np.concatenate(each, axis=-1)[..., self.order] for each in zip(*results)]

    def moments(self, weights: Array) -> Moments:
        return Moments(*self._join([block.moments(weights) for _, block in self.parts]))

    def products(self, vectors: Array, center: Array) -> Products:
        return Products(
            *self._join([each.products(vectors, center[own]) for own, each in self.parts])
        )


def _run(task: Strip, shared: Any, block: Block, own: Any) -> Any:
    return task.finish(task.read(block, slice(None), shared, own), own)


@dataclass(frozen=True)
class _Errand:
    """One worker thread's share of a pass."""

    task: Strip
    shared: Any
    jobs: list[tuple[Block, Any]]

    def __call__(self) -> list[Any]:
        with blas.one_thread():
            return [_run(self.task, self.shared, *job) for job in self.jobs]
