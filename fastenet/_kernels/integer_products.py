"""Exact products of int8 or int16 columns with int16 vectors."""

from .._jit.compiler import inlined, job, kernel
from .._jit.integer_lanes import SHORTS, add_products, load_shorts, no_products, sum_products_widely
from .._typing import Array

#: Rows in one run of sums. With entries up to 256 in the columns, no lane overflows its int32.
HEIGHT = 4096


@inlined
def _four_by_two(left: tuple[Array, ...], r: Array, s: Array) -> tuple[int, ...]:
    """Entry 4 v + k is left[k] . (r, s)[v], over whole vectors only."""
    w, x, y, z = left
    a = b = c = d = e = f = g = h = no_products()
    for i in range(0, w.size - SHORTS + 1, SHORTS):
        p, q, t, u = load_shorts(r, i), load_shorts(s, i), load_shorts(w, i), load_shorts(x, i)
        a, b = add_products(a, t, p), add_products(b, u, p)
        e, f = add_products(e, t, q), add_products(f, u, q)
        t, u = load_shorts(y, i), load_shorts(z, i)
        c, d = add_products(c, t, p), add_products(d, u, p)
        g, h = add_products(g, t, q), add_products(h, u, q)
    return (
        sum_products_widely(a),
        sum_products_widely(b),
        sum_products_widely(c),
        sum_products_widely(d),
        sum_products_widely(e),
        sum_products_widely(f),
        sum_products_widely(g),
        sum_products_widely(h),
    )


@job
def add_four(
    left: tuple[Array, ...], vectors: Array, top: int, out: Array, first: int, count: int
) -> None:
    """out[v, first + k] += left[k] . vectors[v, top:], for k up to `count`.

    `left` has up to HEIGHT rows of four columns.
    """
    last, size = out.shape[0] - 1, left[0].size
    for v in range(0, last + 1, 2):
        sums = _four_by_two(left, vectors[v][top:], vectors[min(v + 1, last)][top:])
        for k in range(count):
            for w in range(min(2, last + 1 - v)):
                out[v + w, first + k] += sums[4 * w + k]
    for i in range(size // SHORTS * SHORTS, size):  # the rest, if the columns are not padded
        for k in range(count):
            for v in range(last + 1):
                out[v, first + k] += left[k][i] * vectors[v, top + i]


@kernel
def tile_products(tile: Array, vectors: Array, out: Array, first: int) -> None:
    """out[v, first + k] += tile[k] . vectors[v]"""
    last = len(tile) - 1
    for top in range(0, tile.shape[1], HEIGHT):
        rows = slice(top, top + HEIGHT)
        for k in range(0, last + 1, 4):
            b, c, d = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            left = tile[k][rows], tile[b][rows], tile[c][rows], tile[d][rows]
            add_four(left, vectors, top, out, first + k, min(4, last + 1 - k))
