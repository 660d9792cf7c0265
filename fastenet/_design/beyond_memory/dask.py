"""A Dask array. Dask itself is imported only once there is one."""

import contextlib
import functools
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._runtime import blas
from ..._runtime.runtime import Runtime
from ..._typing import Array
from .block import ArrayBlock
from .blocks import BLOCK_BYTES, Blocks, Strip, runs


def is_dask_array(X: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array)


def current_client() -> Any:
    """The `distributed.Client` that Dask would use, or None."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler

    scheduler = getattr(get_scheduler(), "__self__", None)
    return scheduler if isinstance(scheduler, sys.modules["distributed"].Client) else None


@contextlib.contextmanager
def large_graphs() -> Iterator[None]:
    """Data is sent in the graph on purpose, so that it outlives a worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _with_data_sent(X: Any, client: Any) -> Any:
    """X, with futures for the arrays that its graph holds, as `from_array` leaves them."""
    from dask.highlevelgraph import HighLevelGraph

    graph = X.__dask_graph__()
    layers = dict(graph.layers)
    for name, layer in graph.layers.items():
        nodes = dict(layer) if layer.is_materialized() else {}
        data = {k: v for k, v in nodes.items() if isinstance(getattr(v, "value", v), np.ndarray)}
        if data:
            with large_graphs():
                layers[name] = nodes | dict(zip(data, client.get(data, list(data), sync=False)))
    return type(X)(HighLevelGraph(layers, graph.dependencies), X.name, X.chunks, meta=X._meta)


class DaskBlocks(Blocks):
    """Each visit is one graph for the current scheduler, which recomputes what a worker loses."""

    def __init__(self, X: Any, runtime: Runtime) -> None:
        if (client := current_client()) is not None:  # or each pass would send them again
            X = _with_data_sent(X, client)
        if X.npartitions > 256 and X.nbytes < X.npartitions * 2**20:  # the tasks would cost more
            X = X.rechunk("auto", block_size_limit=BLOCK_BYTES)
        super().__init__(X, runtime)
        self.row_edges, self.column_edges = (np.cumsum([0, *sizes]) for sizes in X.chunks)
        self.blocks = X.to_delayed()

    def _compute(self, tasks: Sequence[Any]) -> list[Any]:
        import dask

        self.runtime.advance(0)
        with large_graphs():
            return list(dask.compute(*tasks, num_workers=self.runtime.n_threads))

    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]:
        from dask import delayed

        shared, tasks = delayed(_Parcel(shared, self.dtype), traverse=False), []
        bands = runs(self.row_edges)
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


class _Parcel:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any, dtype: Any = None) -> None:
        self.value, self.dtype = value, dtype


def _read(block: Any, rows: slice, shared: _Parcel, job: _Parcel, is_whole: bool) -> Any:
    task, own = job.value
    if shared.dtype != float and not np.can_cast(block.dtype, shared.dtype):
        raise TypeError(
            f"X is declared as {shared.dtype}, but a block at row {rows.start} is {block.dtype}"
        )
    with blas.one_thread():
        result = task.read(ArrayBlock(_dense(block)), rows, shared.value, own)
    return task.finish(result, own) if is_whole else result


def _finish(parts: list[Any], job: _Parcel) -> Any:
    task, own = job.value
    return task.finish(functools.reduce(task.merge, parts), own)


def _dense(block: Any) -> Array:
    """Masked entries count as missing."""
    if sparse.issparse(block):
        return block.toarray()
    return (
        np.ma.filled(block.astype(float), np.nan) if np.ma.is_masked(block) else np.asarray(block)
    )
