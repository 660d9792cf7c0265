"""The partial likelihood where each row is at risk only on (start, stop]."""

import numpy as np

from .._jit.lanes import flat
from .._jit.objects import Floats, Floats2D, Ints, method
from .._kernels.elementary import exp
from .._kernels.intervals import Intervals
from .._kernels.vectors import fill
from .._typing import Array
from .risk_sets import PartialLikelihood

_TOP = 300.0  # the log of a stratum's top risk, which leaves the most room below it
_LEAST_TOTAL = 1e-280  # of a risk set: below this, risks underflow


class StartStopLikelihood(PartialLikelihood):
    """Only the ties that have events count as times here. `share` is a row's whole risk."""

    intervals: Intervals
    event_ties: Ints
    time_of: Ints  # by row, for one that fails
    # Scratch, with one column and with a column a vector: by row, and two by time.
    single: Floats2D
    totals: Floats2D
    partial_totals: Floats2D
    product: Floats2D
    partial_means: Floats2D

    def __init__(self, y: Array, weights: Array, efron: bool) -> None:
        super().__init__(y, weights, efron)
        rows, (stop, event, stratum, start) = self.rows, y
        last_rows = rows.order[rows.starts[1:] - 1]
        self.event_ties = np.flatnonzero(event[last_rows])
        # Complex numbers sort by their real part, and then by the imaginary one.
        times = (stratum - 1j * stop)[last_rows[self.event_ties]]
        self.time_of, count = times.searchsorted(stratum - 1j * stop), times.size
        last = np.where(weights > 0, times.searchsorted(stratum - 1j * start) - 1, -1)
        self.intervals, width = Intervals(self.time_of, last), self.by_row.shape[1]
        self.single, self.product = np.empty((weights.size, 1)), np.empty((weights.size, width))
        self.totals, self.partial_totals = np.empty((2, count, 1))
        self.at_risk, self.failing, self.partial_means = np.empty((3, count, width))

    @method
    def find_risks(self, predictor: Floats) -> None:
        """Each stratum's reference follows the top predictor of the rows that are ever at risk."""
        order, starts, share, opened = self.rows.order, self.rows.starts, self.share, 0
        first, last, count = self.intervals.first, self.intervals.last, starts.size - 1
        for t in range(1, count + 1):
            if t == count or self.rows.opens_stratum[t]:
                rows, top = order[starts[opened] : starts[t]], -1e300
                for i in rows:
                    top = max(top, predictor[i] if first[i] <= last[i] else top)
                for i in rows:
                    share[i] = min(predictor[i] - top, 0.0) + _TOP
                for own in range(opened, t):
                    self.ties[own].reference = top - _TOP
                opened = t
        weights, single = self.weights, self.single
        for i in range(share.size):
            share[i] = single[i, 0] = weights[i] * exp(share[i]) if weights[i] > 0.0 else 0.0

    @method
    def evaluate(self, eta: Floats2D) -> float:
        order, starts, event = self.rows.order, self.rows.starts, self.rows.event
        predictor, weights, risk, loss = eta[0], self.weights, self.share, 0.0
        self.find_risks(predictor)
        self.intervals.spread(self.single, self.partial_totals, self.totals)
        for time, t in enumerate(self.event_ties):
            tie, total, events, weight, failing = self.ties[t], self.totals[time, 0], 0, 0.0, 0.0
            for i in order[starts[t] : starts[t + 1]]:
                events, weight = events + event[i], weight + event[i] * weights[i]
                failing += event[i] * risk[i]
                loss += event[i] * weights[i] * (tie.reference + _TOP - predictor[i])
            if not total > _LEAST_TOTAL:
                fill(self.residual[0], np.inf)
                return np.inf
            loss += weight * (np.log(total) - _TOP)
            loss += self.sum_over_events(t, events if self.efron else 1, weight, failing / total)
            tie.total, self.totals[time, 0] = total, tie.hazard / total
        self.intervals.gather(self.totals, self.partial_totals, self.single)
        expected, residual = self.curvature[0], self.residual[0]
        for i in order:
            hazard = self.single[i, 0]
            if event[i]:
                tie = self.ties[self.event_ties[self.time_of[i]]]
                hazard -= tie.spared / tie.total
            expected[i] = risk[i] * hazard
            residual[i] = event[i] * weights[i] - expected[i]
        return loss

    @method
    def curve_by_row(self) -> None:
        order, event, risk = self.rows.order, self.rows.event, self.held_share
        by_row, product, width = self.by_row, self.product, self.by_row.shape[1]
        fill(flat(self.failing), 0.0)
        for i in order:
            row, weighted, own = by_row[i], product[i], risk[i]
            for v in range(width):
                weighted[v] = own * row[v]
            if event[i]:
                failed = self.failing[self.time_of[i]]
                for v in range(width):
                    failed[v] += weighted[v]
        self.intervals.spread(product, self.partial_means, self.at_risk)
        for time, t in enumerate(self.event_ties):
            mean, failed, tie = self.at_risk[time], self.failing[time], self.held_ties[t]
            plain, mixed, squared, inverse = tie.plain, tie.mixed, tie.squared, 1.0 / tie.total
            for v in range(width):  # in a loop of its own, as the square of `inverse` may overflow
                mean[v], failed[v] = mean[v] * inverse, failed[v] * inverse
            for v in range(width):
                everyone, failures = mean[v], failed[v]
                mean[v] = (plain * everyone - mixed * failures) * inverse
                failed[v] = (mixed * everyone - squared * failures) * inverse
        self.intervals.gather(self.at_risk, self.partial_means, product)
        for i in order:
            row, carried, own = by_row[i], product[i], risk[i]
            failed, is_event = self.failing[self.time_of[i] if event[i] else 0], 1.0 * event[i]
            expected = (1.0 + 1e-12) * self.held_curvature[0, i]
            for v in range(width):
                row[v] = expected * row[v] - own * (carried[v] - is_event * failed[v])
