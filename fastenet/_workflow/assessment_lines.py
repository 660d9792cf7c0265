"""The points of an assessment's plots. All rows here have weight."""

import numpy as np

from .._results.assessment import Line
from .._typing import Array

_MOST_POINTS = 1000  # of one line
_CALIBRATION_BINS = 10
_RISK_GROUPS = {1: ["all"], 2: ["low risk", "high risk"], 3: ["low risk", "middle", "high risk"]}


def _thinned(label: str, x: Array, y: Array) -> Line:
    kept = np.linspace(0, x.size - 1, min(x.size, _MOST_POINTS)).round().astype(int)
    return Line(label, x[kept], y[kept])


def _bins(values: Array, weights: Array, count: int) -> Array:
    """Up to `count` bins of about equal weight, numbered upwards. Equal values share one."""
    ranks = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(ranks, weights) / weights.sum()
    middles = np.cumsum(shares) - shares / 2
    return np.unique(np.minimum(middles * count, count - 1).astype(int), return_inverse=True)[1][
        ranks
    ]


def roc(label: str, y: Array, chance: Array, weights: Array) -> Line:
    ranks = np.unique(-chance, return_inverse=True)[1]
    totals = (np.append(0.0, np.bincount(ranks, weights * each).cumsum()) for each in (1 - y, y))
    return _thinned(label, *(each / each[-1] for each in totals))


def calibration(label: str, y: Array, mean: Array, weights: Array) -> Line:
    bins = _bins(mean, weights, _CALIBRATION_BINS)
    means = (np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (mean, y))
    return Line(label, *means)


def observed(label: str, y: Array, mean: Array) -> Line:
    order = np.argsort(mean, kind="stable")
    return _thinned(label, mean[order], y[order])


def _kaplan_meier(label: str, y: Array, weights: Array) -> Line:
    """`y` has the rows that `cox.py` names."""
    times, places = np.unique(y[0], return_inverse=True)
    at_risk = np.bincount(places, weights)[::-1].cumsum()[::-1]
    if len(y) > 3:  # less those that have not yet started
        first = np.searchsorted(times, y[3], side="right")
        at_risk -= np.bincount(first, weights, times.size + 1)[:0:-1].cumsum()[::-1]
    failing = np.bincount(places, weights * y[1])
    surviving = np.cumprod(1 - failing / np.maximum(at_risk, failing + 1e-300))
    start = y[3].min() if len(y) > 3 else 0.0
    return _thinned(label, np.append(start, times), np.append(1.0, surviving))


def survival_by_risk(y: Array, eta: Array, weights: Array) -> tuple[Line, ...]:
    groups = _bins(eta, weights, max(_RISK_GROUPS))
    return tuple(
        _kaplan_meier(label, y[:, groups == g], weights[groups == g])
        for g, label in enumerate(_RISK_GROUPS[groups.max() + 1])
    )
