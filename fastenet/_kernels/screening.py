"""Rigorous bounds on the gradient outside the working set, and the choice of entrants.

Invariant: the true gradient of variable v lies within `error[v]` of `estimate[v]`.
A unit is what enters as a whole: one variable, or a group. Its score is its gradient's size over
its threshold at lambda * l1_ratio = 1, so it violates the KKT conditions when score > level.
"""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import inlined, job, kernel, signed, unsigned, with_methods
from .._jit.team import in_parallel
from .._typing import Array
from .columns import Columns, correlate
from .sketch import Estimator

TIE = 1e-10  # a relative distance from the threshold that is rounding error
UNITS_PER_PAGE = 512
_AHEAD = unsigned(6)


class Bounds(NamedTuple):
    estimate: Array
    error: Array


@with_methods
class Singles(NamedTuple):
    """Each variable is a unit. `up` and `down` invert its threshold, or are 0 at a bound."""

    up: Array
    down: Array

    def score(self, unit: int, bounds: Bounds, side: float) -> float:
        """The score's lower bound, estimate or upper bound, as `side` is -1, 0 or 1."""
        gradient, error = bounds.estimate[unit], side * bounds.error[unit]
        return max((error + gradient) * self.up[unit], (error - gradient) * self.down[unit])

    def span(self, unit: int) -> tuple[int, int]:
        return unit, unit + unsigned(1)

    def member(self, place: int) -> int:
        return place


@with_methods
class Groups(NamedTuple):
    """Unit g holds `members[starts[g]:starts[g + 1]]`."""

    inverse_threshold: Array
    starts: Array
    members: Array

    def score(self, unit: int, bounds: Bounds, side: float) -> float:
        squares = 0.0
        for place in range(*self.span(unit)):
            v = self.member(place)
            squares += max(abs(bounds.estimate[v]) + side * bounds.error[v], 0.0) ** 2
        return np.sqrt(squares) * self.inverse_threshold[unit]

    def span(self, unit: int) -> tuple[int, int]:
        return unsigned(self.starts[unit]), unsigned(self.starts[unit + unsigned(1)])

    def member(self, place: int) -> int:
        return unsigned(self.members[place])


Units = Singles | Groups


class Ledger(NamedTuple):
    """`residual` is the one that the bounds refer to. `lists` has three rows of units: those near
    their threshold, those in doubt, and scratch. `history` has, by unit, the score over the level
    and the level when it was last near; its third row is for priorities."""

    bounds: Bounds
    residual: Array
    inverse_weights: Array
    outside: Array
    flags: Array
    lists: Array
    counts: Array
    history: Array


@job
def _loosen(bounds: Bounds, first: int, c: float, moved: float, start: int, stop: int) -> None:
    estimate, error = bounds.estimate[first + start : first + stop], bounds.error[first + start :]
    for j in range(estimate.size):
        estimate[j] *= c
        error[j] = error[j] * abs(c) + moved


@inlined
def _drift(ledger: Ledger, residual: Array, mailbox: Array) -> None:
    """new = c * old + e, and |z . e| <= ||e|| in the norm of the inverse weights, as ||z|| <= 1."""
    p, inverse_weights = ledger.bounds.error.size // residual.shape[0], ledger.inverse_weights
    for k in range(residual.shape[0]):
        old, new = ledger.residual[k], residual[k]
        shared = length = moved = 0.0
        for i in range(new.size):
            shared += old[i] * new[i] * inverse_weights[i]
            length += old[i] * old[i] * inverse_weights[i]
        c = shared / length if length > 0.0 else 0.0
        for i in range(new.size):
            moved += (new[i] - c * old[i]) ** 2 * inverse_weights[i]
            old[i] = new[i]
        in_parallel(
            mailbox, _loosen, (ledger.bounds, k * p, c, np.sqrt(moved) * (1 + 1e-9)), p, p / 4
        )


@job
def _scan_pages(
    units: Units,
    source: Estimator,
    ledger: Ledger,
    level: float,
    near: float,
    start: int,
    stop: int,
) -> None:
    """Renew the bounds that reach `level`. List, page by page, the units then above `near`."""
    bounds, p = ledger.bounds, unsigned(ledger.bounds.error.size // ledger.residual.shape[0])
    first = unsigned(start * UNITS_PER_PAGE)
    flags, listed = ledger.flags[first : stop * UNITS_PER_PAGE], ledger.lists[2][first:]
    for i in range(flags.size):
        unit = first + unsigned(i)
        flags[i] = ledger.outside[unit] & (units.score(unit, bounds, 1.0) >= level)
    count = unsigned(0)
    for i in range(flags.size):  # no branch, as it would be unpredictable
        listed[count] = signed(first) + i
        count += flags[i]
    for page in range(start, stop):
        ledger.counts[2 + page] = 0
    for i in range(count):
        later = units.member(units.span(unsigned(listed[min(i + _AHEAD, count - unsigned(1))]))[0])
        source.foresee(signed(later if later < p else later % p))
        unit = unsigned(listed[i])
        for place in range(*units.span(unit)):
            v = units.member(place)
            k = unsigned(0) if v < p else v // p
            bounds.estimate[v], bounds.error[v] = source.estimate(v - k * p, k, ledger.residual)
    for i in range(count):
        unit = unsigned(listed[i])
        if units.score(unit, bounds, 1.0) >= near:
            page = listed[i] // UNITS_PER_PAGE
            ledger.lists[0, page * UNITS_PER_PAGE + ledger.counts[2 + page]] = listed[i]
            ledger.counts[2 + page] += 1


@kernel
def scan(
    units: Units,
    source: Estimator,
    ledger: Ledger,
    residual: Array,
    level: float,
    near: float,
    mailbox: Array,
) -> float:
    """Carry the bounds to a new residual, and return a lower bound on the top score outside.

    Lists the units that may pass `near`, and among them the variables of those that may pass both
    `level` and that bound. `counts` begins with the two lengths.
    """
    _drift(ledger, residual, mailbox)
    pages, work = ledger.counts.size - 2, source.prepare(residual) * ledger.bounds.error.size / 3
    in_parallel(mailbox, _scan_pages, (units, source, ledger, level, near), pages, work)
    listed, count, doubts, surely = ledger.lists[0], 0, 0, 0.0
    for page in range(pages):
        for i in range(ledger.counts[2 + page]):
            listed[count] = listed[page * UNITS_PER_PAGE + i]
            surely = max(surely, units.score(unsigned(listed[count]), ledger.bounds, -1.0))
            count += 1
    for i in range(count):
        unit = unsigned(listed[i])
        if units.score(unit, ledger.bounds, 1.0) > max(level, surely * (1 - 1e-9)):
            for place in range(*units.span(unit)):
                ledger.lists[1, doubts] = units.member(place)
                doubts += 1
    ledger.counts[0], ledger.counts[1] = count, doubts
    return surely


@kernel
def resolve(units: Units, columns: Columns, ledger: Ledger, mailbox: Array) -> float:
    """Read the variables in doubt from X itself, and return the top score outside."""
    doubtful, exact, bounds = ledger.lists[1][: ledger.counts[1]], ledger.history[2], ledger.bounds
    correlate(columns, doubtful, ledger.residual, exact, mailbox)
    for i in range(doubtful.size):
        bounds.estimate[doubtful[i]], bounds.error[doubtful[i]] = exact[i], 0.0
    top = 0.0
    for i in range(ledger.counts[0]):
        top = max(top, units.score(unsigned(ledger.lists[0, i]), bounds, 1.0))
    return top


@kernel
def choose_entrants(
    units: Units, ledger: Ledger, level: float, next_level: float, margin: float, ahead: float
) -> int:
    """Move the units worth admitting to the front of the near list, each with its priority.

    Admission is due if there is a violator, or a candidate of the strong rule for `next_level`
    whose own trend takes it to within `margin` strides of its threshold there. It then takes in
    those that will be due within `ahead` strides too.
    """
    listed, ratios, logs, priority = (
        ledger.lists[0],
        ledger.history[0],
        ledger.history[1],
        ledger.history[2],
    )
    count, strong, log, is_due = 0, 2.0 * next_level - level, np.log(level), False
    stride = log - np.log(next_level)
    for i in range(ledger.counts[0]):
        unit = unsigned(listed[i])
        score = units.score(unit, ledger.bounds, 0.0)
        ratio = score / level
        trend = 0.5 * ratio  # halfway to the strong rule's own guess of a constant gradient
        if logs[unit] > log:
            trend = (ratio - ratios[unit]) / (logs[unit] - log)
        ratios[unit], logs[unit] = ratio, log
        gain = max(trend, 0.0) * stride + margin * stride
        # A copy of an active column rides its threshold for good, and need never enter.
        rides = abs(ratio - 1.0) <= TIE and abs(trend) <= 1e-6
        if ratio + ahead * gain >= 1.0 and not rides:
            listed[count], priority[count] = listed[i], ratio + gain + (ratio > 1.0 + TIE)
            is_due |= ratio + gain >= 1.0 and score >= strong
            count += 1
    return count if is_due else 0
