"""Rigorous bounds on the gradient outside the working set, and the choice of entrants.

Invariant: the true gradient of variable v lies within `error[v]` of `estimate[v]`.
A unit is what enters as a whole: one variable, or a group. Its score is its gradient's size over
its threshold at lambda * l1_ratio = 1, so it violates the KKT conditions when score > level.
"""

from typing import NamedTuple

import numpy as np

from .columns import sum_of
from .compiler import Array, kernel, method
from .moments import Sketch
from .native import prefetch

TIE = 1e-10  # a relative distance from the threshold that is rounding error


class Bounds(NamedTuple):
    estimate: Array
    error: Array


class Singles(NamedTuple):
    """Each variable is a unit. `up` and `down` invert its threshold, or are 0 at a bound."""

    up: Array
    down: Array

    @method
    def score(self, unit: int, bounds: Bounds, side: float) -> float:
        """The score's lower bound, estimate or upper bound, as `side` is -1, 0 or 1."""
        gradient, error = bounds.estimate[unit], side * bounds.error[unit]
        return max((error + gradient) * self.up[unit], (error - gradient) * self.down[unit])


class Groups(NamedTuple):
    """Unit g holds `members[starts[g]:starts[g + 1]]`."""

    inverse_threshold: Array
    starts: Array
    members: Array

    @method
    def score(self, unit: int, bounds: Bounds, side: float) -> float:
        squares = 0.0
        for place in range(self.starts[unit], self.starts[unit + 1]):
            v = self.members[place]
            squares += max(abs(bounds.estimate[v]) + side * bounds.error[v], 0.0) ** 2
        return np.sqrt(squares) * self.inverse_threshold[unit]


Units = Singles | Groups


@kernel
def drift(bounds: Bounds, old: Array, new: Array, inverse_weights: Array) -> None:
    """Carry the bounds from one residual to the next, and remember the new one in `old`.

    new = c * old + e, and |z . e| <= ||e|| in the norm of the inverse weights, as ||z|| <= 1.
    """
    p = bounds.error.size // new.shape[0]
    for k in range(new.shape[0]):
        before, after = old[k], new[k]
        shared = length = moved = 0.0
        for i in range(after.size):
            shared += before[i] * after[i] * inverse_weights[i]
            length += before[i] * before[i] * inverse_weights[i]
        c = shared / length if length > 0.0 else 0.0
        for i in range(after.size):
            moved += (after[i] - c * before[i]) ** 2 * inverse_weights[i]
            before[i] = after[i]
        moved = np.sqrt(moved) * (1.0 + 1e-9)
        estimate, error = bounds.estimate[k * p :], bounds.error[k * p :]
        for j in range(p):
            estimate[j] *= c
            error[j] = error[j] * abs(c) + moved


@kernel
def list_reachable(
    units: Units, bounds: Bounds, outside: Array, level: float, flags: Array, out: Array
) -> int:
    """List the units outside the working set whose upper bound reaches `level`."""
    for unit in range(outside.size):
        flags[unit] = outside[unit] & (units.score(unit, bounds, 1.0) >= level)
    count = 0
    for unit in range(outside.size):  # no branch, as it would be unpredictable
        out[np.uint64(count)] = unit
        count += flags[unit]
    return count


@kernel
def round_residual(residual: Array, codes: Array, summary: Array) -> None:
    """Round each row to int16, small enough that no product with int8 overflows an int32.

    summary[k] = the step, the row's sum, its norm, and the norm of the rounding error.
    """
    for k in range(residual.shape[0]):
        r, rounded = residual[k], codes[k]
        largest = size = norm = error = 0.0
        for i in range(r.size):
            largest = max(largest, abs(r[i]))
            size += abs(r[i])
        step = max(largest / 32767.0, size / 8e6, 1e-300)  # rounding at most doubles an entry
        for i in range(r.size):
            exact = r[i] / step
            code = np.rint(exact)
            rounded[i] = np.int16(code)
            norm += exact * exact
            error += (exact - code) ** 2
        summary[k, 0], summary[k, 1] = step, sum_of(r)
        summary[k, 2], summary[k, 3] = np.sqrt(norm) * step, (np.sqrt(error) + 1e-6) * step


@kernel
def estimate_from_sketch(
    sketch: Sketch,
    center: Array,
    inverse_scale: Array,
    variables: Array,
    codes: Array,
    summary: Array,
    bounds: Bounds,
) -> None:
    """Renew the bounds of `variables` by integer products with the rounded residual."""
    p, width = sketch.codes.shape
    for s in range(variables.size):
        v = np.uint64(variables[s])
        k = np.uint64(0) if v < p else v // np.uint64(p)
        j = v - k * np.uint64(p)
        ahead = variables[min(s + 4, variables.size - 1)] - np.int64(k) * p
        for offset in range(0, min(width, 1024), 64):
            prefetch(sketch.codes, ahead * width + offset)
        x, r = sketch.codes[j], codes[k]
        product = np.int32(0)
        for i in range(width):
            product = np.int32(product + np.int32(x[i]) * np.int32(r[i]))
        gradient = product * summary[k, 0] * sketch.step[j]
        gradient += (sketch.origin[j] - center[j]) * summary[k, 1]
        error = sketch.error[j] * summary[k, 2] + sketch.norm[j] * summary[k, 3]
        bounds.estimate[v], bounds.error[v] = gradient * inverse_scale[j], error * inverse_scale[j]


@kernel
def keep_above(
    units: Units, bounds: Bounds, listed: Array, side: float, level: float, out: Array
) -> int:
    """Copy to `out` the listed units whose score, on that side of its bounds, passes `level`."""
    count = 0
    for unit in listed:
        out[np.uint64(count)] = unit
        count += units.score(np.uint64(unit), bounds, side) > level
    return count


@kernel
def top_score(units: Units, bounds: Bounds, listed: Array, side: float) -> float:
    top = 0.0
    for unit in listed:
        top = max(top, units.score(np.uint64(unit), bounds, side))
    return top


class History(NamedTuple):
    """Each unit's score over the level, and the level, when it was last a candidate."""

    ratio: Array
    level: Array


@kernel
def choose_entrants(
    units: Units,
    bounds: Bounds,
    history: History,
    listed: Array,
    level: float,
    next_level: float,
    margin: float,
    priority: Array,
) -> int:
    """Move the units worth admitting to the front of `listed`, each with its priority.

    Those are the violators, and the strong rule's candidates for `next_level` whose own trend
    takes them to within `margin` of their threshold there.
    """
    count = 0
    strong = 2.0 * next_level - level
    stride = np.log(level / next_level) if next_level > 0.0 else 0.0
    for unit in listed:
        score = units.score(unit, bounds, 0.0)
        if score < strong:
            continue
        ratio = score / level
        trend = 0.5 * ratio  # halfway to the strong rule's own guess of a constant gradient
        if history.level[unit] > level:
            trend = (ratio - history.ratio[unit]) / np.log(history.level[unit] / level)
        history.ratio[unit], history.level[unit] = ratio, level
        expected = ratio + max(trend * stride, 0.0)
        # A copy of an active column rides its threshold for good, and need never enter.
        rides = abs(ratio - 1.0) <= TIE and abs(trend) <= 1e-6
        if expected >= 1.0 - margin * stride and not rides:
            listed[count] = unit
            priority[count] = expected + (ratio > 1.0 + TIE)
            count += 1
    return count
