"""Score each fold's fits on its test rows, and pool those scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._inputs.request import Request
from .._results.setup import Setup
from .._runtime.warnings import DataWarning, warn
from .._solver.path import Trace
from .._solver.solution import held_out_predictor
from .._typing import Array
from . import uncertainty
from .folds import Folds
from .metrics import Metric

#: A fold's fits are the intercept alone, the unpenalized columns alone, and then the lambdas.
NULL, BASELINE, LAMBDAS = 0, 1, slice(2, None)
_IMPOSSIBLE = 800.0  # a class this far below the others' predictors has a chance of exactly 0


class FoldScores(NamedTuple):
    scores: Array  # (metrics, gammas, fits); NaN if the metric is undefined in this fold
    gross: Array  # (metrics,): the part of every score that is due to outliers
    row_errors: Array | None  # shaped like `scores`, if the folds are too few to show the error
    eta: Array | None  # (gammas, K, lambdas, test rows), if predictions are kept

    @property
    def is_defined(self) -> bool:
        return not np.isnan(self.scores[0]).any()


@dataclass(frozen=True)
class Scorer:
    """Folds count by their weight or, as in scikit-learn, with `equal_folds` all alike."""

    request: Request
    folds: Folds
    metrics: Sequence[Metric]
    gammas: tuple[float, ...] = (1.0,)
    keeps_predictions: bool = False
    equal_folds: bool = False

    @cached_property
    def _present(self) -> list[Array | None]:
        """For each fold, the classes that it trains on, or None for all."""
        spec, weights = self.request.spec, self.request.weights
        return [spec.family.present_responses(spec.y, weights * each) for each in self.folds.train]

    @cached_property
    def _is_scored(self) -> list[Array]:
        """Marks each fold's test rows that have weight, and a class that the fold can predict."""
        request, masks = self.request, []
        for test, is_present in zip(self.folds.tests, self._present):
            masks.append(request.weights[test] > 0)
            if is_present is not None:
                masks[-1] &= ~request.spec.y[~is_present][:, test].any(axis=0)
        return masks

    @cached_property
    def _scored_rows(self) -> list[Array]:
        return [test[mask] for test, mask in zip(self.folds.tests, self._is_scored)]

    @cached_property
    def fold_weights(self) -> Array:
        weights, rows = self.request.weights, self._scored_rows
        return np.array([1.0 if self.equal_folds else weights[each].sum() for each in rows])

    @property
    def _needs_all_rows(self) -> bool:
        return any(metric.needs_all_rows for metric in self.metrics)

    def predictors(self, fold: int, trace: Trace) -> list[Array]:
        """For each gamma, (K, fits, rows): on the test rows or, if a metric needs them, on all."""
        rows = None if self._needs_all_rows else self.folds.tests[fold]
        fit = refit = held_out_predictor(trace, rows, of_refits=False)
        if trace.refits:
            refit = held_out_predictor(trace, rows, of_refits=True)
        etas = [fit if gamma == 1 else gamma * fit + (1 - gamma) * refit for gamma in self.gammas]
        if (is_present := self._present[fold]) is not None:
            for g, eta in enumerate(etas):
                etas[g] = np.repeat(eta.min(axis=0)[None] - _IMPOSSIBLE, is_present.size, axis=0)
                etas[g][is_present] = eta
        return etas

    def score(self, fold: int, etas: list[Array], with_row_errors: bool) -> FoldScores:
        test, train = self.folds.tests[fold], self.folds.train[fold]
        is_scored, scored = self._is_scored[fold], self._scored_rows[fold]
        units = scored if self.folds.groups is None else self.folds.groups[scored]
        weights, gross = self.request.weights[scored], np.zeros(len(self.metrics))
        scores = np.full((len(self.metrics), len(etas), etas[0].shape[1]), np.nan)
        errors = scores.copy() if with_row_errors else None
        own_rows = scored if self._needs_all_rows else slice(None) if is_scored.all() else is_scored
        for m, metric in enumerate(self.metrics if scored.size else ()):
            for g, whole in enumerate(etas):
                eta = whole if metric.needs_all_rows else whole[..., own_rows]
                scores[m, g] = metric.score(eta, scored, train)
                if metric.gross is not None:
                    gross[m] = np.average(metric.gross(eta, scored), weights=weights)
                if errors is not None:
                    errors[m, g] = uncertainty.row_error(metric, eta, scored, train, weights, units)
        kept = None
        if self.keeps_predictions:
            kept = np.array(etas)[:, :, LAMBDAS, test if self._needs_all_rows else slice(None)]
        if np.isnan(scores[0]).any():
            scores[:] = np.nan
        return FoldScores(scores, gross, errors, kept)

    def independent_folds(self, folds: Sequence[FoldScores] | None = None) -> float:
        """Among those that have a score. With fewer than two, `pool` needs row errors."""
        rows = self.folds.tests
        if folds is not None:
            rows = [each for each, fold in zip(self._scored_rows, folds) if fold.is_defined]
        if not rows:
            name = self.metrics[0].name
            raise ValueError(f"The {name} is undefined in every fold; use fewer folds")
        return uncertainty.independent_folds(rows)

    def pool(self, folds: Sequence[FoldScores]) -> uncertainty.Estimate:
        """Shaped (metrics, gammas, fits)."""
        count = self.independent_folds(folds)
        weights = self.fold_weights[[fold.is_defined for fold in folds]]
        scores, gross, errors = zip(*(fold[:3] for fold in folds if fold.is_defined))
        common = np.array(gross)[..., None, None]
        mean, se = uncertainty.pool(
            np.array(scores) - common,
            None if errors[0] is None else np.array(errors),
            weights,
            count,
        )
        return uncertainty.Estimate(mean + np.average(common, 0, weights), se)

    def predictions(self, folds: Sequence[FoldScores], g: int, setup: Setup) -> Array:
        """Out of fold, for the gamma at place `g`. Repeats add a first axis."""
        rounds, n = self.folds.ids.shape
        kept = [fold.eta[g] for fold in folds if fold.eta is not None]
        eta = np.full((rounds, *kept[0].shape[:2], n), np.nan)
        for own, test, round_ in zip(kept, self.folds.tests, self.folds.rounds):
            eta[round_][..., test] = own
        predictions = np.array([setup.from_link(each, "response") for each in eta])
        return predictions[0] if rounds == 1 else predictions

    def warn_of_unscored(self, folds: Sequence[FoldScores]) -> None:
        """Say which folds and rows the score leaves out."""
        weights, doubts = self.request.weights, []
        if undefined := [f for f, fold in enumerate(folds) if not fold.is_defined]:
            doubts.append(
                f"The {self.metrics[0].name} is undefined in {len(undefined):,} of "
                f"{len(folds):,} folds ({_some(undefined)}), which are left out of the score."
            )
        lost = [test[~mask] for test, mask in zip(self.folds.tests, self._is_scored)]
        rows = [row for row in np.unique(np.concatenate(lost)).tolist() if weights[row]]
        if rows:
            doubts.append(
                f"Held-out rows of a class that their fold never trains on (row {_some(rows)}) are "
                "left out of the score."
            )
        if doubts:
            warn(" ".join(doubts), DataWarning)


def _some(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
