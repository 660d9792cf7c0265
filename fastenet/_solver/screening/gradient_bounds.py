"""Certify the groups outside the working set while reading few of their columns.

Each variable's true gradient lies within `error` of its `estimate`. A level is lam * l1_ratio,
and a group violates the KKT conditions if its score passes that.
"""

import numpy as np

from ..._design.columns import Columns, Estimator
from ..._jit.compiler import job, signed, unsigned
from ..._jit.objects import (
    Compiled,
    Flags,
    Floats,
    Floats2D,
    Ints,
    Specialized,
    inlined_method,
    method,
    shared_method,
)
from ..._jit.team import in_parallel
from ..._penalties.protocol import Penalty
from ..._typing import Array
from ..inner.descent import TIE
from ..problem import Problem

_GROUPS_PER_PAGE = 512  # threads scan whole pages, so that their lists do not depend on the threads
_PREFETCH_AHEAD = 6
# The usual error, as a share of its bound. Only a column parallel to the residual's change has 1.
_LIKELY_ERROR = 0.25


class OutsideGroups(Compiled):
    """What the strong rule reads: the `near_count` groups in `near`, with their `near_scores`.

    Those are all the groups outside whose score is likely to reach `scanned_level`. This base
    class has none, and serves a working set that holds everything.
    """

    is_outside: Flags
    near: Ints
    near_scores: Floats
    near_count: int
    scanned_level: float

    def __init__(self, is_outside: Array) -> None:
        self.is_outside = is_outside
        self.near, self.near_scores = np.empty(is_outside.size, np.int64), np.empty(is_outside.size)

    @method
    def scan(self, residual: Floats2D, level: float, near_level: float) -> float:
        """Carry the bounds to a new residual, and return a lower bound on the top score."""
        return 0.0

    @method
    def resolve(self, level: float) -> float:
        """After `scan`: the top score, which is exact if it passes `level`."""
        return 0.0

    @shared_method
    def violation(self, residual: Floats2D, level: float, near_level: float, slack: float) -> float:
        """The worst violation outside the working set. Past `slack`, a lower bound will do."""
        score = self.scan(residual, level, near_level)
        if score <= level * (1 + max(slack, TIE)):
            score = self.resolve(max(level, score * (1 - 1e-9)))
        return max(score / level - 1, 0.0)


class GradientBounds(OutsideGroups):
    penalty: Specialized[Penalty]
    estimator: Specialized[Estimator]
    columns: Columns
    p: int
    # By place in the penalty's list of variables.
    estimate: Floats
    error: Floats
    residual: Floats2D  # the one that the bounds refer to
    inverse_weights: Floats
    # By response: the new residual is `factor` times the old one, plus a part of norm `drift`.
    factor: Floats
    drift: Floats
    # Scratch for `scan`, and for the variables that `resolve` reads.
    is_due: Flags
    due: Ints
    page_counts: Ints
    places: Ints
    indices: Ints
    responses: Ints
    exact: Floats

    def __init__(self, problem: Problem) -> None:
        self.penalty, self.columns, self.p = problem.penalty, problem.columns, problem.p
        super().__init__(self.penalty.eligible.copy())
        self.estimator, weights = problem.design.estimator(problem.columns), problem.weights
        groups, variables = self.is_outside.size, problem.p * problem.n_responses
        self.estimate, self.error = np.zeros((2, variables))  # exact, for a residual of zero
        self.residual = np.zeros((problem.n_responses, problem.n))
        self.inverse_weights = np.divide(1.0, weights, np.zeros(problem.n), where=weights > 0)
        self.factor, self.drift = np.empty((2, problem.n_responses))
        self.is_due, self.due = np.empty(groups, bool), np.empty(groups + 1, np.int64)
        self.page_counts = np.empty(-(-groups // _GROUPS_PER_PAGE), np.int64)
        self.places, self.indices, self.responses = np.empty((3, variables), np.int64)
        self.exact, self.scanned_level = np.empty(variables), np.inf

    @method
    def scan(self, residual: Floats2D, level: float, near_level: float) -> float:
        self.compare(residual)
        pages, cost = self.page_counts.size, self.estimator.prepare(residual) * self.error.size / 3
        in_parallel(self.columns.team, _scan_pages, (self, level, near_level), pages, cost, False)
        count, least_top = 0, 0.0
        for page in range(pages):
            for i in range(self.page_counts[page]):
                self.near[count] = group = self.near[page * _GROUPS_PER_PAGE + i]
                self.near_scores[count] = self.score(group, 0.0)
                least_top = max(least_top, self.score(group, -1.0))
                count += 1
        self.near_count, self.scanned_level = count, near_level
        return least_top

    @shared_method
    def compare(self, residual: Floats2D) -> None:
        """Write the new residual as c * old + e.

        As ||z|| <= 1, |z . e| is at most ||e|| in the norm of the inverse weights.
        """
        inverse_weights = self.inverse_weights
        for k in range(residual.shape[0]):
            old, new = self.residual[k], residual[k]
            shared = length = moved = 0.0
            for i in range(new.size):
                shared += old[i] * new[i] * inverse_weights[i]
                length += old[i] * old[i] * inverse_weights[i]
            c = shared / length if length > 0.0 else 0.0
            for i in range(new.size):
                moved += (new[i] - c * old[i]) ** 2 * inverse_weights[i]
                old[i] = new[i]
            self.factor[k], self.drift[k] = c, np.sqrt(moved) * (1 + 1e-9)

    @inlined_method
    def score(self, group: int, side: float) -> float:
        first, size = self.penalty.span(group)
        return self.penalty.score(group, self.estimate, self.error, first, size, side)

    @inlined_method
    def locate(self, place: int) -> tuple[int, int]:
        """The response and the column of the variable at this place."""
        variable = self.penalty.variable(place)
        response = 0 if variable < self.p else signed(np.uint32(variable) // np.uint32(self.p))
        return response, variable - response * self.p

    @method
    def resolve(self, level: float) -> float:
        count, top = 0, 0.0
        for group in self.near[: self.near_count]:
            if self.is_outside[group] and self.score(group, 1.0) > level:
                first, size = self.penalty.span(group)
                for place in range(first, first + size):
                    self.places[count] = place
                    self.responses[count], self.indices[count] = self.locate(place)
                    count += 1
        if count == 0:
            return top
        self.columns.fetch(self.indices[:count])
        self.columns.correlate(
            self.indices[:count], self.responses[:count], self.residual, self.exact
        )
        for i in range(count):
            self.estimate[self.places[i]], self.error[self.places[i]] = self.exact[i], 0.0
        for i in range(self.near_count):
            self.near_scores[i] = self.score(self.near[i], 0.0)
            top = max(top, self.score(self.near[i], 1.0))
        return top


@job
def _scan_pages(
    bounds: GradientBounds, level: float, near_level: float, start: int, stop: int
) -> None:
    """Loosen all bounds. Renew those that reach `level`, or are likely to reach `near_level`, and
    list those that then do, page by page."""
    penalty, estimate, error = bounds.penalty, bounds.estimate, bounds.error
    first, last = start * _GROUPS_PER_PAGE, min(stop * _GROUPS_PER_PAGE, bounds.is_outside.size)
    places = range(unsigned(penalty.span(first)[0]), unsigned(sum(penalty.span(last - 1))))
    if bounds.factor.size == 1:
        factor, drift = bounds.factor[0], bounds.drift[0]
        for place in places:
            estimate[place] = estimate[place] * factor
            error[place] = error[place] * abs(factor) + drift
    else:
        for place in places:
            k = bounds.locate(signed(place))[0]
            estimate[place] *= bounds.factor[k]
            error[place] = error[place] * abs(bounds.factor[k]) + bounds.drift[k]
    is_due = bounds.is_due[first:last]
    is_outside = bounds.is_outside[first:last]
    due = bounds.due[first:]
    for i in range(is_due.size):
        is_in_doubt = bounds.score(first + i, 1.0) >= level
        is_due[i] = is_outside[i] & (
            is_in_doubt | (bounds.score(first + i, _LIKELY_ERROR) >= near_level)
        )
    count = unsigned(0)
    for i in range(is_due.size):  # no branch, as it would be unpredictable
        due[count] = first + i
        count += unsigned(is_due[i])
    for i in range(signed(count)):
        later = due[min(i + _PREFETCH_AHEAD, signed(count) - 1)]
        bounds.estimator.prefetch(bounds.locate(penalty.span(later)[0])[1])
        head, size = penalty.span(due[i])
        for place in range(head, head + size):
            k, j = bounds.locate(place)
            estimate[unsigned(place)], error[unsigned(place)] = bounds.estimator.estimate(
                unsigned(j), unsigned(k), bounds.residual
            )
    for page in range(start, stop):
        bounds.page_counts[page] = 0
    for group in due[:count]:
        if bounds.score(group, 1.0) >= near_level:
            page = group // _GROUPS_PER_PAGE
            bounds.near[page * _GROUPS_PER_PAGE + bounds.page_counts[page]] = group
            bounds.page_counts[page] += 1
