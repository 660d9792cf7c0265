"""Checks of a square matrix that should be a covariance."""

import numpy as np

from .._jit.compiler import kernel, unsigned
from .._jit.lapack import spotrf
from .._typing import Array

_BAND = 8  # rows, so that their mirror images fill a cache line


@kernel
def is_symmetric(matrix: Array, tolerance: float) -> bool:
    """False also for a missing or infinite value."""
    size, faults = len(matrix), 0
    for first in range(0, size, _BAND):
        for i in range(first, min(first + _BAND, size)):
            for j in range(unsigned(first), unsigned(size)):
                faults += not abs(matrix[i, j] - matrix[j, i]) <= tolerance
    return faults == 0


@kernel
def is_well_conditioned(matrix: Array, inverse_scale: Array, least: float, scratch: Array) -> bool:
    """Whether the correlations' eigenvalues exceed `least`, by a factorization in float32."""
    size = len(matrix)
    for i in range(size):
        for j in range(unsigned(i), unsigned(size)):
            value = matrix[i, j] * inverse_scale[i] * inverse_scale[j]
            # Products of tiny entries would be subnormal, which is very slow.
            scratch[i, j] = value if abs(value) > 1e-9 else np.copysign(1e-9, value)
        scratch[i, i] -= least
    return spotrf((size, scratch, size)) == 0
