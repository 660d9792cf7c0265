"""Sparse columns in the form that sweeps over many lambdas read fastest."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._jit.lanes import SINGLES
from .._typing import Array
from .columns import Scaling

INTERCEPT = -1


class EntryLists(NamedTuple):
    """List c is column `columns[c]` of X, or a column of ones for the INTERCEPT.

    It holds z + `means[c]`, times the roots of the row weights, in `values` from `starts[c]` on.
    `places` are their rows times SINGLES. Lengths are even. They ascend, as a processor runs
    loops of one length faster than loops of many.
    `peaks[c]` is its largest absolute entry, without the weights.
    """

    columns: Array
    means: Array
    peaks: Array
    starts: Array
    places: Array
    values: Array


def list_entries(
    X: sparse.csc_array, scaling: Scaling, weights: Array, has_ones: bool
) -> EntryLists:
    """Only a column whose mean outweighs its deviation is centred. It is nearly full anyway."""
    n, columns = X.shape[0], np.flatnonzero(scaling.inverse_scale)
    means, ones = scaling.center * scaling.inverse_scale, sparse.csc_array(np.ones((n, 1)))
    Z = sparse.csc_array(
        (X.data * scaling.inverse_scale.repeat(np.diff(X.indptr)), X.indices, X.indptr), X.shape
    )
    if (is_far := np.abs(means) > 1).any():
        Z, means = (Z - ones @ sparse.csc_array(means[None] * is_far)).tocsc(), means * ~is_far
    if has_ones:
        Z = sparse.hstack((Z, ones), "csc")
        columns = np.append(columns, INTERCEPT)
        means = np.append(means, 0.0)
    # Neighbours are swept together, and should not be alike, so equal lengths go in a random order.
    lengths = np.diff(Z.indptr)[columns] + np.random.default_rng(0).random(columns.size)
    columns = columns[np.argsort(lengths)]
    Z = Z[:, columns]
    Z.data *= np.sqrt(weights)[Z.indices]
    Z.eliminate_zeros()
    plain = np.abs(np.append(Z.data / np.sqrt(weights)[Z.indices], 0.0))
    peaks = np.maximum.reduceat(plain, Z.indptr[:-1]) + 1e-9
    is_odd = np.diff(Z.indptr) % 2
    ends = Z.indptr[1:][is_odd > 0]
    return EntryLists(
        columns,
        means[columns],
        peaks,
        (Z.indptr + np.append(0, np.cumsum(is_odd))).astype(np.uint64),
        np.insert(Z.indices, ends, Z.indices[ends - 1]).astype(np.uint32) * np.uint32(SINGLES),
        np.insert(Z.data.astype(np.float32), ends, 0.0),
    )
