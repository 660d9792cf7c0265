"""Arrays laid out for vector instructions."""

from typing import Any

import numpy as np

from .._typing import Array


def padded(size: int) -> int:
    """A row length that holds whole vectors. An odd number of cache lines spreads rows evenly."""
    return size + (8 - size) % 16


def aligned_zeros(rows: int, length: int, dtype: Any = np.float64) -> Array:
    """Each row begins a cache line, if `length` fills whole ones."""
    return _align(np.zeros(rows * length + 64, dtype), rows, length)


def aligned_empty(rows: int, length: int, dtype: Any = np.float64) -> Array:
    return _align(np.empty(rows * length + 64, dtype), rows, length)


def whole_lines(length: int, itemsize: int) -> int:
    """The least row length that fills whole cache lines. A load across two costs double."""
    return length + -length % (64 // itemsize)


def _align(flat: Array, rows: int, length: int) -> Array:
    first = -flat.__array_interface__["data"][0] % 64 // flat.itemsize
    return flat[first : first + rows * length].reshape(rows, length)
