"""An HDF5 dataset or a Zarr array, read a block at a time."""

from typing import Any

import numpy as np

from ..._runtime.runtime import Runtime
from .mapped import LocalBlocks, block_entries


def is_large_chunked_array(X: Any, runtime: Runtime) -> bool:
    """A small one is cheaper to load."""
    is_chunked = type(X).__module__.partition(".")[0] in ("h5py", "zarr") and hasattr(X, "chunks")
    return is_chunked and X.nbytes > runtime.memory_budget / 16


class ChunkedBlocks(LocalBlocks):
    """Blocks are made of whole chunks, as reading any part of a chunk decompresses all of it."""

    def __init__(self, X: Any, runtime: Runtime) -> None:
        super().__init__(X, runtime)
        (n, p), entries = X.shape, block_entries(X, runtime)
        height, width = X.chunks or (1, min(p, 2048))  # HDF5 without chunks is row-major
        height = min(height * max(entries // (height * width), 1), n)
        width *= max(entries // (height * width), 1)
        self.row_edges = np.append(np.arange(0, n, height), n)
        self.column_edges = np.append(np.arange(0, p, width), p)
