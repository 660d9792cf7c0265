"""Arrays laid out for vector instructions."""

from typing import Any

import numpy as np

from .._typing import Array


def padded(size: int) -> int:
    """A row length that holds whole vectors. An odd number of cache lines spreads rows evenly."""
    return size + (8 - size) % 16


def aligned_zeros(rows: int, length: int, dtype: Any = np.float64) -> Array:
    """Each row begins a cache line, if `length` fills whole ones."""
    flat = np.zeros(rows * length + 32, dtype)
    first = -flat.__array_interface__["data"][0] % 64 // flat.itemsize
    return flat[first : first + rows * length].reshape(rows, length)
