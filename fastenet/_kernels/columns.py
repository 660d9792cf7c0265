"""Products with columns z_j = (x_j - center_j) * inverse_scale_j, which are never stored as such.

With K responses, variable v = k * p + j is column j in response k.
"""

from .._jit.compiler import job, kernel
from .._jit.team import in_parallel
from .._typing import Array
from .dense_columns import DenseColumns
from .sparse_columns import SparseColumns
from .vectors import shift, sum_of

Columns = DenseColumns | SparseColumns


@job
def _cross(
    columns: Columns,
    indices: Array,
    vectors: Array,
    places: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    columns.cross(indices[4 * start : 4 * stop], vectors, places[4 * start : 4 * stop], out)


@kernel
def cross(
    columns: Columns, indices: Array, vectors: Array, places: Array, out: Array, mailbox: Array
) -> None:
    """out[v, places[k]] += z_{indices[k]} . vectors[v]"""
    work = indices.size * columns.entries() * vectors.shape[0] / 3
    in_parallel(
        mailbox, _cross, (columns, indices, vectors, places, out), (indices.size + 3) // 4, work
    )


@job
def _correlate(
    columns: Columns,
    variables: Array,
    first: int,
    vector: Array,
    total: float,
    out: Array,
    start: int,
    stop: int,
) -> None:
    for s in range(start, stop):
        if 0 <= variables[s] - first < columns.center.size:
            out[s] = columns.dot(variables[s] - first, vector, total)


@kernel
def correlate(
    columns: Columns, variables: Array, residual: Array, out: Array, mailbox: Array
) -> None:
    """out[s] = the product of variable s with its response's row of `residual`."""
    work = variables.size * columns.entries() / residual.shape[0]
    for k in range(residual.shape[0]):
        arguments = (
            columns,
            variables,
            k * columns.center.size,
            residual[k],
            sum_of(residual[k]),
            out,
        )
        in_parallel(mailbox, _correlate, arguments, variables.size, work)


@kernel
def combine(columns: Columns, variables: Array, coef: Array, out: Array, mailbox: Array) -> None:
    """out += Z coef, with one row a response."""
    for k in range(out.shape[0]):
        columns.combine(variables, k * columns.center.size, coef, out[k], mailbox)


@kernel
def expand(columns: Columns, indices: Array, out: Array) -> None:
    """out[k] += z_{indices[k]}"""
    for k in range(indices.size):
        shift(out[k], columns.add(indices[k], 1.0, None, out[k]))


@kernel
def recentre(columns: Columns, response: Array, weights: Array, centred: bool, out: Array) -> None:
    """Centre each column under its response's weights, if asked, and put its square in `out`."""
    for k in range(weights.shape[0]):
        total = sum_of(weights[k])
        for j in range(response.size):
            if response[j] == k:
                scale = columns.inverse_scale[j]
                if centred and scale > 0.0:
                    columns.center[j] += columns.dot(j, weights[k], total) / total / scale
                out[j] = columns.square(j, weights[k], total)
