"""The Newton finish for groups on a Gram matrix, for when sweeps crawl."""

import numpy as np
from scipy.linalg import lapack

from .._kernels.penalty import Blocks
from .._typing import Array


def group_curvature(unit: Array, coef: Array, l1: Array, l2: Array) -> Array:
    """The penalty's Hessian on nonzero groups. All arguments have one entry a coefficient."""
    norm = np.sqrt(np.bincount(unit, coef * coef))[unit]
    bend, direction = l1 / norm, coef / norm
    return np.diag(bend + l2) - np.outer(bend * direction, direction) * (unit[:, None] == unit)


def newton_step(gram: Array, gradient: Array, penalty: Blocks, lam: float, coef: Array) -> bool:
    """Step on the nonzero groups, in place, as far as the first that reaches zero.

    Returns whether the step stopped at such a group.
    """
    unit = np.repeat(np.arange(penalty.l1.size), np.diff(penalty.starts))
    slots = np.flatnonzero(np.bincount(unit, coef * coef)[unit])
    if not slots.size:
        return False
    groups, unit = np.unique(unit[slots], return_inverse=True)
    l1, l2, start = lam * penalty.l1[groups], lam * penalty.l2[groups], coef[slots]
    norm, block = np.sqrt(np.bincount(unit, start * start)), gram[np.ix_(slots, slots)]
    hessian = block + group_curvature(unit, start, l1[unit], l2[unit])
    hessian[np.diag_indices(slots.size)] *= 1 + 1e-11
    _, step, failed = lapack.dposv(hessian, gradient[slots] - (l1 / norm + l2)[unit] * start)
    if failed:
        return False
    shrinking = -np.bincount(unit, start * step) / norm**2 * (l1 > 0)
    first = shrinking.argmax()
    size, is_stopped = 1 / max(shrinking[first], 1.0), shrinking[first] > 1
    for _ in range(20):
        change = np.where(is_stopped & (unit == first), -start, size * step)
        growth = np.bincount(unit, change * (2 * start + change))  # of the squared norms
        rise = l1 @ (growth / (np.sqrt(np.maximum(norm**2 + growth, 0)) + norm)) + l2 @ growth / 2
        if rise + change @ (block @ change / 2 - gradient[slots]) <= 0:
            coef[slots] += change
            gradient -= change @ gram[slots, : gradient.size]
            return bool(is_stopped)
        size, is_stopped = size / 2, False
    return False
