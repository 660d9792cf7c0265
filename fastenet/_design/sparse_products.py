"""The loops of `SparseColumns` over many columns at once, in bands of rows for threads."""

from typing import Any

from .._jit.compiler import inlined, job, unsigned
from .._kernels.vectors import fill, shift, sum_of
from .._typing import Array


@inlined
def sparse_dot(values: Array, rows: Array, entry: int, stop: int, vector: Array) -> float:
    product = 0.0
    for k in range(entry, stop):
        product += values[k] * vector[rows[k]]
    return product


@job
def combine_bands(
    columns: Any,
    indices: Array,
    responses: Array,
    coef: Array,
    out: Array,
    bands: int,
    start: int,
    stop: int,
) -> None:
    rows, values = columns.rows, columns.values
    for band in range(start, stop):
        top, bottom = out.shape[1] * band // bands, out.shape[1] * (band + 1) // bands
        for s, j in enumerate(indices):
            if coef[s] != 0.0:
                target, factor = out[responses[s]], coef[s] * columns.inverse_scale[j]
                first, last = columns.entries_in_band(j, band, bands, out.shape[1])
                for entry in range(first, last):
                    target[rows[entry]] += values[entry] * factor
        for k in range(out.shape[0]):
            shift(out[k][top:bottom], columns.totals[k])


@job
def correlate_bands(
    columns: Any,
    indices: Array,
    responses: Array,
    vectors: Array,
    bands: int,
    start: int,
    stop: int,
) -> None:
    """A band's part has its products, and then its sum of each vector."""
    count, n = vectors.shape
    for band in range(start, stop):
        part = columns.parts[band * (indices.size + count) :]
        for k in range(count):
            part[indices.size + k] = sum_of(vectors[k][n * band // bands : n * (band + 1) // bands])
        for s, j in enumerate(indices):
            first, last = columns.entries_in_band(j, band, bands, n)
            part[s] = sparse_dot(columns.values, columns.rows, first, last, vectors[responses[s]])


@job
def gram_bands(
    columns: Any,
    weights: Array,
    first_new: int,
    size: int,
    bands: int,
    start: int,
    stop: int,
) -> None:
    ends, room = columns.row_ends, (size - first_new + 1) * size
    for band in range(start, stop):
        part = columns.parts[band * room : (band + 1) * room]
        fill(part, 0.0)
        for i in range(weights.size * band // bands, weights.size * (band + 1) // bands):
            own = columns.by_row[ends[i - 1] if i else 0 : ends[i]]
            for a in range(own.size):
                place, weighted = own[a].place, weights[i] * own[a].value
                part[unsigned(room - size + place)] += weighted
                b = unsigned(0 if place >= first_new else a + 1)
                while b <= unsigned(a):
                    part[unsigned((place - first_new) * size + own[b].place)] += (
                        weighted * own[b].value
                    )
                    b += unsigned(1)
