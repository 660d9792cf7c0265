"""A few int16 vectors from which a batch of residuals can be rebuilt, with a known error.

Residuals change smoothly along a path, so a pass need only multiply X by some of them.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._typing import Array


class Basis(NamedTuple):
    """residuals = mixing @ vectors + e.

    `errors` has each e's norm under the inverse weights, which bounds its product with a
    standardized column. `norms` has the Euclidean norm of each row of mixing @ vectors.
    """

    vectors: Array
    mixing: Array
    errors: Array
    norms: Array


def exact_basis(residuals: Array) -> Basis:
    count = len(residuals)
    return Basis(residuals, np.eye(count), np.zeros(count), np.linalg.norm(residuals, axis=1))


def rounded_basis(residuals: Array, weights: Array, allowed: Array) -> Basis:
    """Round as few residuals as leave each of the others within its `allowed` error."""
    roots = np.sqrt(np.divide(1.0, weights, np.zeros(weights.size), where=weights > 0))
    size = np.abs(residuals).max() + 1e-300
    whitened = residuals * (roots / size)
    relative = whitened * np.minimum(size / allowed, 1e100)[:, None]
    _, order, rank, _ = linalg.lapack.dpstrf(relative @ relative.T, tol=1.0)
    chosen = residuals[order[: max(rank, 1)] - 1]
    vectors = np.rint(chosen / (np.abs(chosen).max(axis=1, keepdims=True) + 1e-300) * 32767)
    spanning = vectors * roots
    mixing = linalg.lstsq(spanning @ spanning.T, spanning @ whitened.T, cond=1e-13)[0].T
    errors = np.linalg.norm(whitened - mixing @ spanning, axis=1)
    errors += 1e-14 * np.abs(mixing) @ np.linalg.norm(spanning, axis=1)  # for these sums' rounding
    norms = np.linalg.norm(mixing @ vectors, axis=1)
    return Basis(vectors.astype(np.int16), size * mixing, size * errors, size * norms)
