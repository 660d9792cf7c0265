"""Dot products in blocks, which share their loads."""

from typing import Any

from .._jit.compiler import inlined
from .._typing import Array

#: Entries of each vector that a block should cover, so that the vectors stay in cache.
BLOCK_LENGTH = 1024


@inlined
def four_by_three(left: tuple[Array, ...], centers: Any, right: tuple[Array, ...]) -> Any:
    """Entry 4 v + k is (left[k] - centers[k]) . right[v]. Twelve sums fill AVX2's registers."""
    (xa, xb, xc, xd), (ma, mb, mc, md), (r, s, t) = left, centers, right
    ar = br = cr = dr = as_ = bs = cs = ds = at = bt = ct = dt = 0.0
    for i in range(xa.size):
        a, b, c, d = xa[i] - ma, xb[i] - mb, xc[i] - mc, xd[i] - md
        ri, si, ti = r[i], s[i], t[i]
        ar, br, cr, dr = ar + a * ri, br + b * ri, cr + c * ri, dr + d * ri
        as_, bs, cs, ds = as_ + a * si, bs + b * si, cs + c * si, ds + d * si
        at, bt, ct, dt = at + a * ti, bt + b * ti, ct + c * ti, dt + d * ti
    return ar, br, cr, dr, as_, bs, cs, ds, at, bt, ct, dt


@inlined
def four_places(order: Array, first: int) -> tuple[int, int, int, int]:
    """The four entries from `first` on. Past the end, the last is repeated."""
    last = order.size - 1
    return (
        order[first],
        order[min(first + 1, last)],
        order[min(first + 2, last)],
        order[min(first + 3, last)],
    )
