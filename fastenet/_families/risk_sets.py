"""The Cox model's partial likelihood, as sums over risk sets.

Rows are ordered by stratum and falling time. A tie is a run of rows with one time, in which events
come last. Every sum is relative to its own risk set's total, so that no predictor is too large.
"""

import numpy as np

from .._jit.objects import (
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
from .._kernels.elementary import exp, log1p
from .._kernels.vectors import copy, fill
from .._typing import Array
from .loss import Loss

# For each tie. Its risk set has the `total` of weight * exp(eta - reference), and `decay` is the
# previous risk set's share of that. The others are sums over its
# events. With c running over Efron's fractions and q = 1 - c * (the events' share of the risk set),
# they sum the events' weight times: 1 / q, c / q, 1 / q^2, c / q^2 and c^2 / q^2.
_TIE = np.dtype(
    [
        (name, float)
        for name in ("reference", "total", "decay", "hazard", "spared", "plain", "mixed", "squared")
    ]
)
_VECTORS_AT_ONCE = 16
_HEADROOM = 30.0  # by which a predictor may pass the reference before that is raised


class RiskOrder(Compiled):
    """Tie t holds the rows `order[starts[t]:starts[t + 1]]`. Rows without weight are left out."""

    order: Ints
    starts: Ints
    opens_stratum: Flags
    event: Flags
    weights: Floats
    # With start times: the rows by falling start, and how many have left the risk set by each tie.
    leaving: Ints
    left_by: Ints

    def __init__(self, y: Array, weights: Array) -> None:
        time, event, stratum = y[:3]
        order = np.lexsort((event, -time, stratum))
        self.order = order = order[weights[order] > 0]
        opens = np.diff(stratum[order], prepend=-1) != 0
        starts = np.flatnonzero(opens | (np.diff(time[order], prepend=-1) != 0))
        self.starts, self.opens_stratum = np.append(starts, order.size), opens[starts]
        self.event, self.weights = event > 0, np.ascontiguousarray(weights, float)
        self.leaving = self.left_by = self.order[:0]

    def follow_starts(self, y: Array) -> None:
        """Have `concordance` compare a failure only with the rows that have entered by then."""
        time, _, stratum, start = y[:, self.order]
        keys = stratum - 1j * start  # complex numbers sort by their real part first
        by_start = np.argsort(keys)
        self.leaving = self.order[by_start]
        self.left_by = keys[by_start].searchsorted((stratum - 1j * time)[self.starts[:-1]], "right")

    @method
    def concordance(self, ranks: Ints, tree: Floats) -> float:
        """The concordant share of the comparable pairs' weight, by a Fenwick tree; NaN without any.

        A pair is comparable if one fails while the other is known to go on. `ranks` order the
        predictions and count from 1; equal ranks count half.
        """
        order, weights, agreeing, comparable, later = self.order, self.weights, 0.0, 0.0, 0.0
        entered = first = left = 0
        for t in range(self.starts.size - 1):
            if self.opens_stratum[t]:
                for place in range(first, entered):
                    node = ranks[order[place]]
                    while node < tree.size:
                        tree[node], node = 0.0, node + (node & -node)
                later, entered = 0.0, self.starts[t]
                first = left = entered
            while self.left_by.size and left < self.left_by[t]:
                i, left = self.leaving[left], left + 1
                later, node = later - weights[i], ranks[i]
                while node < tree.size:
                    tree[node], node = tree[node] - weights[i], node + (node & -node)
            split, stop = self.starts[t], self.starts[t + 1]
            while split < stop and not self.event[order[split]]:
                split += 1
            for i in order[entered:split]:
                later, node = later + weights[i], ranks[i]
                while node < tree.size:
                    tree[node], node = tree[node] + weights[i], node + (node & -node)
            entered = split
            for i in order[split : stop if entered > left else split]:
                comparable += weights[i] * later
                for node in (ranks[i] - 1, ranks[i]):
                    while node > 0:
                        agreeing += 0.5 * weights[i] * tree[node]
                        node -= node & -node
        return agreeing / comparable


class PartialLikelihood(Loss):
    """Its `curvature` is each row's expected events, which bound the whole Hessian from above."""

    rows: RiskOrder
    efron: bool
    share: Floats  # each row's share of its tie's risk set
    ties: Specialized[Array]
    held_share: Floats
    held_ties: Specialized[Array]
    # Scratch for `curve`, with one column a vector: by row, and means by tie.
    by_row: Floats2D
    at_risk: Floats2D
    failing: Floats2D

    def __init__(self, y: Array, weights: Array, efron: bool) -> None:
        super().__init__(weights, 1)
        self.rows, self.efron, self.couples_rows = RiskOrder(y, weights), efron, True
        count = self.rows.starts.size - 1
        self.share, self.held_share = np.zeros((2, weights.size))
        self.ties, self.held_ties = np.zeros((2, count), _TIE)
        self.by_row = np.empty((weights.size, _VECTORS_AT_ONCE))
        self.at_risk, self.failing = np.empty((2, count + 1, _VECTORS_AT_ONCE))

    @method
    def evaluate(self, eta: Floats2D) -> float:
        order, starts, event = self.rows.order, self.rows.starts, self.rows.event
        predictor, weights, share = eta[0], self.weights, self.share
        self.find_risks(predictor)
        loss = total = reference = 0.0
        for t in range(starts.size - 1):
            rows, tie = order[starts[t] : starts[t + 1]], self.ties[t]
            total = 0.0 if self.rows.opens_stratum[t] else total
            if total > 0.0 and tie.reference != reference:
                total *= np.exp(reference - tie.reference)
            carried, reference, events, weight, failing = total, tie.reference, 0, 0.0, 0.0
            for i in rows:
                total += share[i]
                events, weight = events + event[i], weight + event[i] * weights[i]
                failing += event[i] * share[i]
                loss += event[i] * weights[i] * (reference - predictor[i])
            inverse_total = 1.0 / total
            for i in rows:
                share[i] *= inverse_total
            tie.total, tie.decay = total, carried * inverse_total
            loss += weight * np.log(total) if events else 0.0
            loss += self.sum_over_events(
                t, events if self.efron else min(events, 1), weight, failing * inverse_total
            )
        expected, residual, hazard = self.curvature[0], self.residual[0], 0.0
        for t in range(starts.size - 2, -1, -1):
            tie = self.ties[t]
            hazard += tie.hazard
            for i in order[starts[t] : starts[t + 1]]:
                expected[i] = share[i] * (hazard - event[i] * tie.spared)
                residual[i] = event[i] * weights[i] - expected[i]
            hazard *= tie.decay
        return loss

    @method
    def find_risks(self, predictor: Floats) -> None:
        """Put weight * exp(eta - reference) in `share`. A reference seldom has to change."""
        order, starts, share, reference = self.rows.order, self.rows.starts, self.share, 0.0
        for t in range(starts.size - 1):
            rows, top = order[starts[t] : starts[t + 1]], -np.inf
            for i in rows:
                top = max(top, predictor[i])
            if self.rows.opens_stratum[t] or top > reference + _HEADROOM:
                reference = top
            self.ties[t].reference = reference
            for i in rows:
                share[i] = predictor[i] - reference
        weights = self.weights
        for i in range(share.size):
            share[i] = weights[i] * exp(share[i])

    @inlined_method
    def sum_over_events(self, t: int, fractions: int, weight: float, events_share: float) -> float:
        """Fill the tie's sums, and return what Efron's fractions add to the loss."""
        tie, each = self.ties[t], weight / max(fractions, 1)
        hazard = plain = 1.0 * min(fractions, 1)
        loss = spared = mixed = squared = 0.0
        for k in range(1, fractions):
            c = k / fractions
            inverse = 1.0 / (1.0 - c * events_share)
            loss -= log1p(c * events_share * inverse)
            hazard, spared = hazard + inverse, spared + c * inverse
            plain = plain + inverse**2
            mixed = mixed + c * inverse**2
            squared = squared + (c * inverse) ** 2
        tie.hazard, tie.spared, tie.plain = each * hazard, each * spared, each * plain
        tie.mixed, tie.squared = each * mixed, each * squared
        return each * loss

    @method
    def hold_hessian(self) -> None:
        copy(self.curvature[0], self.held_curvature[0])
        copy(self.share, self.held_share)
        copy(self.ties, self.held_ties)

    @shared_method
    def curve(self, vectors: Floats2D, responses: Ints, k: int, out: Floats2D) -> None:
        """Vectors go side by side in `by_row`, so that one walk along the times serves all."""
        by_row = self.by_row
        for first in range(0, vectors.shape[0], _VECTORS_AT_ONCE):
            count = min(_VECTORS_AT_ONCE, vectors.shape[0] - first)
            for i in range(vectors.shape[1]):
                for v in range(_VECTORS_AT_ONCE):
                    by_row[i, v] = vectors[first + min(v, count - 1), i]
            self.curve_by_row()
            for i in range(vectors.shape[1]):
                for v in range(count):
                    out[first + v, i] = by_row[i, v] if self.weights[i] > 0.0 else 0.0

    @method
    def curve_by_row(self) -> None:
        order, starts, event = self.rows.order, self.rows.starts, self.rows.event
        count, width, share = starts.size - 1, self.by_row.shape[1], self.held_share
        carried = self.at_risk[count]
        fill(carried, 0.0)
        for t in range(count):
            mean, failed, decay = self.at_risk[t], self.failing[t], self.held_ties[t].decay
            before = self.at_risk[t - 1]
            for v in range(width):
                mean[v], failed[v] = decay * before[v], 0.0
            for i in order[starts[t] : starts[t + 1]]:
                row, own, failed_share = self.by_row[i], share[i], event[i] * share[i]
                for v in range(width):
                    mean[v] += own * row[v]
                    failed[v] += failed_share * row[v]
        for t in range(count - 1, -1, -1):
            mean, failed, tie = self.at_risk[t], self.failing[t], self.held_ties[t]
            plain, mixed, squared, decay = tie.plain, tie.mixed, tie.squared, tie.decay
            for v in range(width):
                carried[v] += plain * mean[v] - mixed * failed[v]
                failed[v] = mixed * mean[v] - squared * failed[v]
            for i in order[starts[t] : starts[t + 1]]:
                # A trace more keeps a column that no risk set tells apart from a negative pivot.
                expected = (1.0 + 1e-12) * self.held_curvature[0, i]
                row, own, is_event = self.by_row[i], share[i], 1.0 * event[i]
                for v in range(width):
                    row[v] = expected * row[v] - own * (carried[v] - is_event * failed[v])
            for v in range(width):
                carried[v] *= decay
