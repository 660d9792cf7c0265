"""Dot products in blocks, which share their loads."""

from typing import Any

from .._jit.compiler import by_coding, inlined
from .._typing import Array

#: Entries of each vector that a block should cover, so that the vectors stay in cache.
BLOCK_LENGTH = 1024
MISSING = 3  # an int8 dosage that stands for a missing call

#: centred(value, coding) subtracts a column's centre. The coding of dosages is a pair: the centre,
#: and the result for a missing call.
centred = by_coding(
    lambda value, coding: value - coding,
    lambda value, coding: coding[1] if value == MISSING else value - coding[0],
)


@inlined
def four_by_three(left: tuple[Array, ...], codings: Any, right: tuple[Array, ...]) -> Any:
    """Entry 4 v + k is centred(left[k], codings[k]) . right[v]. Twelve sums suit AVX2."""
    (xa, xb, xc, xd), (ma, mb, mc, md), (r, s, t) = left, codings, right
    ar = br = cr = dr = as_ = bs = cs = ds = at = bt = ct = dt = 0.0
    for i in range(xa.size):
        a, b, c, d = centred(xa[i], ma), centred(xb[i], mb), centred(xc[i], mc), centred(xd[i], md)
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
