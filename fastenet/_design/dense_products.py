"""The loops of `DenseColumns` over many columns at once, each cut into pieces for threads."""

from typing import Any

from .._jit.compiler import inlined, job
from .._kernels.products import BLOCK_LENGTH, centred, four_by_three, four_places
from .._kernels.vectors import fill, sum_of
from .._typing import Array
from .columns import GramRows

BAND_ROWS = 64  # threads divide the rows in such bands, so that rounding does not depend on them
#: A Gram matrix weights this many new columns at once, on `SHORT_BLOCK` rows: 36 KB.
PANEL = 9
SHORT_BLOCK = BLOCK_LENGTH // 2


@inlined
def _read_four(columns: Any, indices: Array, places: Any, rows: slice) -> tuple[Any, Any]:
    """These rows of four columns, and the columns' codings."""
    values, row_of = columns.values, columns.row_of
    a, b, c, d = indices[places[0]], indices[places[1]], indices[places[2]], indices[places[3]]
    w, x = values[row_of[a]][rows], values[row_of[b]][rows]
    y, z = values[row_of[c]][rows], values[row_of[d]][rows]
    return (w, x, y, z), (
        columns.coding(a),
        columns.coding(b),
        columns.coding(c),
        columns.coding(d),
    )


@job
def combine_bands(
    columns: Any,
    order: Array,
    indices: Array,
    responses: Array,
    coef: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Four columns of one response at a time, which saves stores."""
    scale, height = columns.inverse_scale, 4 * BLOCK_LENGTH if out.shape[0] == 1 else SHORT_BLOCK
    for top in range(BAND_ROWS * start, BAND_ROWS * stop, height):
        rows, first = slice(top, min(top + height, BAND_ROWS * stop)), 0
        while first < order.size:
            q, r, s, t = places = four_places(order, first)
            target, count = out[responses[q]][rows], 0
            for place in order[first : first + 4]:
                count += responses[place] == responses[q]
            (w, x, y, z), (e, f, g, h) = _read_four(columns, indices, places, rows)
            a, b = coef[q] * scale[indices[q]], coef[r] * scale[indices[r]] * (count > 1)
            c = coef[s] * scale[indices[s]] * (count > 2)
            d = coef[t] * scale[indices[t]] * (count > 3)
            for i in range(target.size):
                target[i] += (
                    a * centred(w[i], e)
                    + b * centred(x[i], f)
                    + c * centred(y[i], g)
                    + d * centred(z[i], h)
                )
            first += count


@job
def correlate_fours(
    columns: Any,
    order: Array,
    indices: Array,
    responses: Array,
    vectors: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Four columns at a time stream faster. Bands keep them in cache for other responses."""
    for place in order[4 * start : 4 * stop]:
        out[place] = 0.0
    height = vectors.shape[1] if vectors.shape[0] == 1 else SHORT_BLOCK
    for top in range(0, vectors.shape[1], height):
        rows = slice(top, min(top + height, columns.n))
        for first in range(4 * start, 4 * stop, 4):
            places = four_places(order, first)
            (w, x, y, z), (e, f, g, h) = _read_four(columns, indices, places, rows)
            p, q = vectors[responses[places[0]]][rows], vectors[responses[places[1]]][rows]
            r, s = vectors[responses[places[2]]][rows], vectors[responses[places[3]]][rows]
            a = b = c = d = 0.0
            for i in range(w.size):
                a, b = a + centred(w[i], e) * p[i], b + centred(x[i], f) * q[i]
                c, d = c + centred(y[i], g) * r[i], d + centred(z[i], h) * s[i]
            for m in range(min(4, order.size - first)):
                out[places[m]] += (a, b, c, d)[m] * columns.inverse_scale[indices[places[m]]]


@job
def cross_four(
    columns: Any,
    indices: Array,
    chosen: Any,
    targets: Array,
    rows: slice,
    vectors: Array,
    top: int,
    out: Array,
) -> None:
    """out[v, targets[k]] += z_{indices[chosen[k]]}[rows] . vectors[v, top:], for up to four k."""
    left, codings = _read_four(columns, indices, chosen, rows)
    last = out.shape[0] - 1
    for v in range(0, last + 1, 3):
        right = vectors[v][top:], vectors[min(v + 1, last)][top:], vectors[min(v + 2, last)][top:]
        sums = four_by_three(left, codings, right)
        for k in range(targets.size):
            scale = columns.inverse_scale[indices[chosen[k]]]
            for w in range(min(3, last + 1 - v)):
                out[v + w, targets[k]] += sums[4 * w + k] * scale


@job
def gram_tiles(
    columns: Any, gram: GramRows, first_new: int, size: int, workers: int, start: int, stop: int
) -> None:
    """Workers take turns: at panels of new columns, or else at responses, or at earlier columns."""
    order, ends, (responses, n) = columns.order, columns.response_ends, gram.curvature.shape
    shares_panels = size - first_new >= 4 * PANEL * workers
    is_alone = shares_panels or responses > 1  # on one panel in one response
    for worker in range(start, stop):
        panel = columns.panels[worker * PANEL :]
        first_place, stride = (0, 4) if is_alone else (4 * worker, 4 * workers)
        for top in range(0, n, SHORT_BLOCK):
            rows, turn = slice(top, min(top + SHORT_BLOCK, n)), 0
            for new in range(first_new, size, PANEL):
                turn, count = turn + 1, min(PANEL, size - new)
                out = gram.values[new : new + count]
                for k in range(responses):
                    if is_alone and (turn if shares_panels else k) % workers != worker:
                        continue
                    for v in range(count):
                        total = _weigh(columns, gram, new + v, k, rows, panel[v])
                        if gram.coupling.shape[1] and (is_alone or worker == 0):
                            gram.coupling[new + v, k] += total
                    own = order[ends[k - 1] if k else 0 : ends[k]]
                    for first in range(first_place, own.size, stride):
                        if own[first] >= new + count:
                            break
                        chosen, targets = four_places(own, first), own[first : first + 4]
                        cross_four(columns, gram.indices, chosen, targets, rows, panel, 0, out)


@job
def _weigh(columns: Any, gram: GramRows, r: int, k: int, rows: slice, out: Array) -> float:
    """out = row r's column, times the Hessian's entry for its response and k. Returns the sum."""
    j, own = gram.indices[r], gram.responses[r]
    x, coding = columns.values[columns.row_of[j]][rows], columns.coding(j)
    scale = columns.inverse_scale[j]
    if own == k:
        weights = gram.curvature[k][rows]
        for i in range(x.size):
            out[i] = centred(x[i], coding) * scale * weights[i]
    elif gram.shares.size == 0:
        fill(out, 0.0)
    else:
        left, right = gram.shares[own][rows], gram.shares[k][rows]
        for i in range(x.size):
            out[i] = -centred(x[i], coding) * scale * left[i] * right[i]
    return sum_of(out[: x.size])
