"""The mean of held-out scores and its standard error, from the folds or from the rows."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from .metrics import Metric

_JACKKNIFE_ROWS = 400_000  # rows scored in all, which sets the number of blocks between these:
_FEWEST_BLOCKS, MOST_BLOCKS = 10, 50


class Estimate(NamedTuple):
    mean: Array
    se: Array


@np.errstate(invalid="ignore")
def standard_error(scores: Array, mean: Array, share: Array, divisor: float) -> Array:
    """Over the last axis. Scores are squares already, so they are scaled before squaring."""
    deviations = scores - mean[..., None]
    size = np.abs(deviations).max(axis=-1) + 1e-300
    error = size * np.sqrt((deviations / size[..., None]) ** 2 @ share / divisor)
    return np.nan_to_num(error, nan=np.inf, posinf=np.inf)


def effective_count(weights: Array) -> float:
    """Kish's: as many rows of equal weight would give a mean that is as precise."""
    weights = weights / (weights.max() or 1.0)
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def independent_folds(tests: list[Array]) -> float:
    """How many folds' worth of different rows the test sets hold. Repeats add none."""
    sizes = [test.size for test in tests]
    return np.count_nonzero(np.bincount(np.concatenate(tests))) * len(tests) / sum(sizes)


def pool(scores: Array, row_errors: Array | None, weights: Array, count: float) -> Estimate:
    """Average `scores` (folds, ...) by the folds' weights. `count` is `independent_folds`.

    Fewer than two independent folds have no spread to go by, and need each one's `row_error`.
    """
    scores, share = np.moveaxis(scores, 0, -1), weights / weights.sum()
    mean = scores @ share
    if row_errors is None:
        return Estimate(mean, standard_error(scores, mean, share, count - 1))
    return Estimate(mean, np.moveaxis(row_errors, 0, -1) @ share / np.sqrt(count))


@np.errstate(invalid="ignore")
def row_error(
    metric: Metric, eta: Array, test: Array, train: Array, weights: Array, units: Array
) -> Array:
    """The standard error of one fold's scores, from the spread among its rows.

    `weights` and `units` have one entry a test row. Rows of one unit are not independent.
    """
    units = np.unique(units, return_inverse=True)[1]
    count = int(units.max()) + 1
    if count < 2:
        return np.full(eta.shape[1], np.inf)
    if metric.by_row is not None:
        scores, share = metric.by_row(eta, test), weights / weights.sum()
        scores = scores if metric.gross is None else scores - metric.gross(eta, test)
        parts = (scores - (scores @ share)[:, None]) * share
        sums = np.array([np.bincount(units, each) for each in parts])
        return standard_error(sums, np.zeros(len(sums)), np.ones(count), (count - 1) / count)
    # A score such as AUC is no mean over rows, so leave out a block of rows at a time.
    blocks = min(count, int(np.clip(_JACKKNIFE_ROWS // test.size, _FEWEST_BLOCKS, MOST_BLOCKS)))
    block_of = (np.random.default_rng(0).permutation(count) % blocks)[units]
    scores = np.array(
        [
            metric.score(eta if metric.needs_all_rows else eta[..., is_kept], test[is_kept], train)
            for is_kept in (block_of != block for block in range(blocks))
        ]
    )
    scores = scores[~np.isnan(scores).any(axis=1)].T
    if scores.shape[1] < 2:
        return np.full(len(scores), np.inf)
    return standard_error(
        scores, scores.mean(axis=1), np.ones(scores.shape[1]), blocks / (blocks - 1)
    )
