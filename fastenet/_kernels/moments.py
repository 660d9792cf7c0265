"""Weighted means and deviations of columns, at any scale and far from zero."""

import numpy as np

from .._jit.compiler import helper, inlined, kernel
from .._typing import Array
from .vectors import sum_of


@helper
def _shifted_moments(x: Array, weights: Array, anchor: float, unit: float) -> tuple[float, float]:
    first = second = 0.0
    for i in range(x.size):
        difference = (x[i] - anchor) * unit
        weighted = weights[i] * difference
        first += weighted
        second += weighted * difference
    return first, second


@inlined
def _moments(x: Array, weights: Array, anchor: float, absent: float) -> tuple[float, float]:
    """Mean and deviation of `x`, plus zeros of total weight `absent`.

    `anchor` is the value in the heaviest row. Sums about it lose little to cancellation, and
    are exactly zero for a column that is constant where the weights are positive.
    """
    size = 1.0
    first, second = _shifted_moments(x, weights, anchor, size)
    if not 1e-250 < second + absent * anchor * anchor < 1e250:  # the squares left the range
        size = abs(anchor) if absent > 0.0 else 0.0
        for i in range(x.size):
            if weights[i] > 0.0:
                size = max(size, abs(x[i] - anchor))
        if size < 1e-300:
            return anchor + 0.0 * first, 0.0  # the product carries a NaN or inf through
        first, second = _shifted_moments(x, weights, anchor, 1.0 / size)
    if absent > 0.0:
        first -= absent * (anchor / size)
        second += absent * (anchor / size) ** 2
    return anchor + first * size, np.sqrt(max(second - first * first, 0.0)) * size


@kernel
def dense_moments(
    tile: Array, first: int, weights: Array, heaviest: Array, mean: Array, deviation: Array
) -> None:
    """Moments of columns first, first + 1, ... (the rows of `tile`) under each row of `weights`."""
    for k in range(tile.shape[0]):
        x = tile[k][: weights.shape[1]]
        for f in range(weights.shape[0]):
            mean[f, first + k], deviation[f, first + k] = _moments(
                x,
                weights[f],
                np.float64(x[heaviest[f]]),  # type: ignore[arg-type]
                0.0,
            )


@kernel
def sparse_moments(
    starts: Array, rows: Array, values: Array, weights: Array, scratch: Array, out: Array
) -> None:
    """out[0], out[1] = the mean and deviation of each CSC column."""
    total, heaviest, weighted_rows = sum_of(weights), 0, 0
    for i in range(weights.size):
        weighted_rows += weights[i] > 0.0
        if weights[i] > weights[heaviest]:
            heaviest = i
    for j in range(starts.size - 1):
        x, where = values[starts[j] : starts[j + 1]], rows[starts[j] : starts[j + 1]]
        anchor, present = 0.0, 0
        for entry in range(x.size):
            scratch[entry] = weights[where[entry]]
            present += scratch[entry] > 0.0
            if where[entry] == heaviest:
                anchor = x[entry]
        absent = max(total - sum_of(scratch[: x.size]), 0.0) if present < weighted_rows else 0.0
        out[0, j], out[1, j] = _moments(x, scratch, anchor, absent)
