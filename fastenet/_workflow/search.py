"""Fit and score the folds. A fold is a weight vector on the shared X, with its own scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._results.path import Path
from .._results.selection import CrossValidation, Curve
from .._runtime.warnings import DataWarning, warn
from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._solver.solution import held_out_predictor
from .._typing import Array
from . import uncertainty
from .folds import Folds
from .grid_checks import is_still_falling, warn_if_ended_early
from .metrics import Metric, choose_metric
from .patience import Patience
from .session import Session

_EXTENSIONS = 3  # each by a factor of 10 in lambda
_IMPOSSIBLE = 800.0  # a class this far below the others' predictors has a chance of exactly 0


class FoldScores(NamedTuple):
    """The last axis of `scores` begins with the intercept alone, and goes on with the lambdas."""

    scores: Array  # (metrics, gammas, 1 + L); NaN if the metric is undefined in this fold
    row_errors: Array | None  # the same shape, if the folds are too few to show the error
    eta: Array | None  # (gammas, K, L, test rows), if predictions are kept


class Candidate(NamedTuple):
    """One `l1_ratio`: the path on all rows, a curve for each gamma, and each fold's scores."""

    path: Path
    curves: list[Curve]
    folds: list[FoldScores]
    null_mean: float
    hit_max_active: int | None  # the limit, if it ended the path


@dataclass(frozen=True)
class Search:
    """Folds count by their weight or, as in scikit-learn, with `equal_folds` all alike."""

    session: Session
    folds: Folds
    metric: Metric
    gammas: tuple[float, ...] = (1.0,)
    keeps_predictions: bool = False
    equal_folds: bool = False
    patience: int | None = None

    @cached_property
    def _metrics(self) -> list[Metric]:
        """The chosen one, and the deviance if that has to break its ties."""
        tie_break = [choose_metric(self.session.request, "deviance")] if self.metric.can_tie else []
        return [self.metric, *tie_break]

    @cached_property
    def _present(self) -> list[Array | None]:
        """For each fold, the classes that it trains on, or None for all."""
        request = self.session.request
        family, y = request.spec.family, request.spec.y
        return [family.present_responses(y, request.weights * each) for each in self.folds.train]

    @cached_property
    def _is_scored(self) -> list[Array]:
        """Marks each fold's test rows that have weight, and a class that the fold can predict."""
        request, masks = self.session.request, []
        for test, is_present in zip(self.folds.tests, self._present):
            masks.append(request.weights[test] > 0)
            if is_present is not None:
                masks[-1] &= ~request.spec.y[~is_present][:, test].any(axis=0)
        return masks

    def _predictors(self, fold: int, trace: Trace, rows: Array | None) -> list[Array]:
        """For each gamma, (K, 1 + L, rows)."""
        fit = refit = held_out_predictor(trace, rows, of_refits=False)
        if trace.refits:
            refit = held_out_predictor(trace, rows, of_refits=True)
        etas = [fit if gamma == 1 else gamma * fit + (1 - gamma) * refit for gamma in self.gammas]
        is_present = self._present[fold]
        for g, eta in enumerate(etas if is_present is not None else ()):
            assert is_present is not None
            etas[g] = np.repeat(eta.min(axis=0)[None] - _IMPOSSIBLE, is_present.size, axis=0)
            etas[g][is_present] = eta
        return etas

    def _score(self, fold: int, trace: Trace, with_row_errors: bool) -> FoldScores:
        test = self.folds.tests[fold]
        train = self.folds.train[fold]
        is_scored = self._is_scored[fold]
        on_all_rows = any(metric.needs_all_rows for metric in self._metrics)
        etas = self._predictors(fold, trace, None if on_all_rows else test)
        scored, weights = test[is_scored], self.session.request.weights
        units = scored if self.folds.groups is None else self.folds.groups[scored]
        scores = np.full((len(self._metrics), len(etas), etas[0].shape[1]), np.nan)
        errors = scores.copy() if with_row_errors else None
        own_rows = scored if on_all_rows else slice(None) if is_scored.all() else is_scored
        for m, metric in enumerate(self._metrics if scored.size else ()):
            for g, whole in enumerate(etas):
                eta = whole if metric.needs_all_rows else whole[..., own_rows]
                scores[m, g] = metric.score(eta, scored, train)
                if errors is not None:
                    errors[m, g] = uncertainty.row_error(
                        metric, eta, scored, train, weights[scored], units
                    )
        kept = None
        if self.keeps_predictions:
            kept = np.array(etas)[:, :, 1:, test if on_all_rows else slice(None)]
        if np.isnan(scores[0]).any():
            scores[:] = np.nan
        return FoldScores(scores, errors, kept)

    def _scored_rows(self, folds: Sequence[int]) -> list[Array]:
        return [self.folds.tests[f][self._is_scored[f]] for f in folds]

    @cached_property
    def _fold_weights(self) -> Array:
        weights, rows = self.session.request.weights, self._scored_rows(range(len(self._is_scored)))
        return np.array([1.0 if self.equal_folds else weights[each].sum() for each in rows])

    def _monitor(self) -> Patience | None:
        signs = np.array([-1.0 if metric.higher_is_better else 1.0 for metric in self._metrics])

        def losses(fold: int, trace: Trace) -> Array:
            return signs[:, None, None] * self._score(fold, trace, False).scores[..., 1:]

        return (
            None if self.patience is None else Patience(self.patience, losses, self._fold_weights)
        )

    def run(self, jobs: list[Job], grid: Grid, with_row_errors: bool = False) -> Candidate:
        """The first job is on all rows, and the others are the folds."""
        spec, needs_refit = jobs[0].spec, self.gammas != (1.0,)
        fold_jobs = [
            Job(replace(job.spec, max_active=None, refit=needs_refit), job.sample).fittable()
            for job in jobs[1:]
        ]
        with_row_errors |= uncertainty.independent_folds(self.folds.tests) < 2

        def finish(i: int, trace: Trace) -> Any:
            if i:
                self.session.note(trace)
                return self._score(i - 1, trace, with_row_errors)
            return self.session.path(trace, spec), trace.hit_max_active

        solve = self.session.engine.solve
        (path, was_cut), *folds = solve([jobs[0], *fold_jobs], grid, finish, True, self._monitor())
        defined = [f for f, fold in enumerate(folds) if not np.isnan(fold.scores[0]).any()]
        if not defined:
            raise ValueError(f"The {self.metric.name} is undefined in every fold; use fewer folds")
        rows = self._scored_rows(defined)
        count = uncertainty.independent_folds(rows)
        if count < 2 and not with_row_errors:  # too few folds turned out to have a score
            return self.run(jobs, grid, with_row_errors=True)
        mean, se = uncertainty.pool(
            np.array([folds[f].scores for f in defined]),
            np.array([folds[f].row_errors for f in defined]) if with_row_errors else None,
            self._fold_weights[defined],
            count,
        )

        def curve(g: int) -> Curve:
            """Each metric's curve holds the next one's, to break its ties."""
            result = None
            for m, metric in reversed(list(enumerate(self._metrics))):
                scores = mean[m, g, 1:].copy(), se[m, g, 1:].copy()
                direction = metric.higher_is_better
                result = Curve(
                    spec.l1_ratio, self.gammas[g], path.lambdas, *scores, direction, result
                )
            assert result is not None
            return result

        curves = [curve(g) for g in range(len(self.gammas))]
        return Candidate(
            path, curves, folds, float(mean[0, 0, 0]), spec.max_active if was_cut else None
        )

    def run_to_the_minimum(self, jobs: list[Job], grid: Grid) -> Candidate:
        """An automatic grid grows, at the same spacing, while the score is still falling."""
        candidate = self.run(jobs, grid)
        for _ in range(_EXTENSIONS if grid.lambdas is None and not grid.knots else 0):
            if len(candidate.path) < grid.count or not is_still_falling(best_of(candidate.curves)):
                break
            stride = np.log(grid.depth) / (grid.count - 1)
            count = grid.count + int(min(np.ceil(np.log(0.1) / stride), 4 * grid.count))
            grid = Grid(None, count, float(np.exp(stride * (count - 1))))
            candidate = self.run(jobs, grid)
        return candidate

    def warn_of_unscored(self, candidate: Candidate) -> None:
        """Say which folds and rows the score leaves out."""
        weights, doubts = self.session.request.weights, []
        folds = [f for f, fold in enumerate(candidate.folds) if np.isnan(fold.scores[0]).any()]
        if folds:
            doubts.append(
                f"The {self.metric.name} is undefined in {len(folds):,} of "
                f"{len(candidate.folds):,} folds ({_some(folds)}), which are left out of the score."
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

    def result(self, candidates: list[Candidate]) -> CrossValidation:
        curves = tuple(curve for each in candidates for curve in each.curves)
        curve = best_of(curves)
        which, g = divmod([each is curve for each in curves].index(True), len(self.gammas))
        best, ids = candidates[which], self.folds.ids
        warn_if_ended_early(curve, best.path, best.hit_max_active)
        self.warn_of_unscored(best)
        predictions = None
        if self.keeps_predictions:
            shape = len(ids), best.path.flat_intercept.shape[1], len(best.path), ids.shape[1]
            eta = np.full(shape, np.nan)
            for fold, test, round_ in zip(best.folds, self.folds.tests, self.folds.rounds):
                eta[round_][..., test] = fold.eta[g]  # type: ignore[index]
            predictions = np.array([best.path.setup.from_link(each, "response") for each in eta])
            predictions = predictions[0] if len(ids) == 1 else predictions
        return CrossValidation(
            path=best.path,
            curve=curve,
            metric=self.metric.name,
            null_mean=best.null_mean,
            curves=curves,
            fold_ids=ids[0] if len(ids) == 1 else ids,
            fold_scores=np.array([fold.scores[0, g, 1:] for fold in best.folds]),
            predictions=predictions,
        )


def best_of(curves: Sequence[Curve]) -> Curve:
    """The curve with the best score. Of those that tie, the one with the lowest deviance there."""
    least = min(curve.loss.min() for curve in curves)
    tied = [curve for curve in curves if curve.ties_with(least).any()]
    return min(tied, key=lambda curve: (curve.tie_break or curve).loss[curve.index("min")])


def _some(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:10])) + ", ..." * (len(numbers) > 10)
