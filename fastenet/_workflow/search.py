"""The search for lambda over folds. A fold is a weight vector on the shared X."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._results.path import Path
from .._results.selection import CrossValidation, Curve, ties_with
from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._typing import Array
from .fold_scores import BASELINE, LAMBDAS, NULL, FoldScores, Scorer
from .folds import Folds
from .grid_checks import is_still_falling, warn_if_ended_early
from .metrics import Metric, choose_metric
from .patience import Patience
from .session import Session

_EXTENSIONS = 3  # each by a factor of 10 in lambda


class Candidate(NamedTuple):
    """One `l1_ratio`: the path on all rows, a curve for each gamma, and each fold's scores."""

    path: Path
    curves: list[Curve]
    folds: list[FoldScores]
    null_mean: float
    baseline: float
    hit_max_active: int | None  # the limit, if it ended the path
    observed: Any  # see `Search.observe`


@dataclass(frozen=True)
class Search:
    """See `Scorer` for the fields that it shares."""

    session: Session
    folds: Folds
    metric: Metric
    gammas: tuple[float, ...] = (1.0,)
    keeps_predictions: bool = False
    equal_folds: bool = False
    patience: int | None = None
    #: Is shown each path on all rows, and gives `Candidate.observed`.
    observe: Callable[[Trace], Any] = lambda _: None

    @cached_property
    def scorer(self) -> Scorer:
        """For the chosen metric, and the deviance if that has to break its ties."""
        request, metrics = self.session.request, [self.metric]
        if self.metric.can_tie:
            metrics.append(choose_metric(request.outcomes, "deviance"))
        return Scorer(
            request, self.folds, metrics, self.gammas, self.keeps_predictions, self.equal_folds
        )

    def _score(self, fold: int, trace: Trace, with_row_errors: bool) -> FoldScores:
        return self.scorer.score(fold, self.scorer.predictors(fold, trace), with_row_errors)

    def _monitor(self) -> Patience | None:
        if self.patience is None:
            return None
        signs = np.array([-1.0 if each.higher_is_better else 1.0 for each in self.scorer.metrics])

        def losses(fold: int, trace: Trace) -> Array:
            return signs[:, None, None] * self._score(fold, trace, False).scores[..., LAMBDAS]

        return Patience(self.patience, losses, self.scorer.fold_weights)

    def run(self, jobs: list[Job], grid: Grid, with_row_errors: bool = False) -> Candidate:
        """The first job is on all rows, and the others are the folds."""
        spec, needs_refit, scorer = jobs[0].spec, self.gammas != (1.0,), self.scorer
        fold_jobs = [
            Job(replace(job.spec, max_active=None, refit=needs_refit), job.sample).fittable()
            for job in jobs[1:]
        ]
        with_row_errors |= scorer.independent_folds() < 2

        def finish(i: int, trace: Trace) -> Any:
            if i:
                self.session.note(trace)
                return self._score(i - 1, trace, with_row_errors)
            return self.session.path(trace, spec), trace.hit_max_active, self.observe(trace)

        (path, was_cut, observed), *folds = self.session.engine.solve(
            [jobs[0], *fold_jobs], grid, finish, True, self._monitor()
        )
        if scorer.independent_folds(folds) < 2 and not with_row_errors:  # too few have a score
            return self.run(jobs, grid, with_row_errors=True)
        mean, se = scorer.pool(folds)

        def curve(g: int) -> Curve:
            """Each metric's curve holds the next one's, to break its ties."""
            result = None
            for m, metric in reversed(list(enumerate(scorer.metrics))):
                scores = mean[m, g, LAMBDAS].copy(), se[m, g, LAMBDAS].copy()
                direction = metric.higher_is_better
                result = Curve(
                    spec.l1_ratio, self.gammas[g], path.lambdas, *scores, direction, result
                )
            assert result is not None
            return result

        return Candidate(
            path=path,
            curves=[curve(g) for g in range(len(self.gammas))],
            folds=folds,
            null_mean=float(mean[0, 0, NULL]),
            baseline=float(mean[0, 0, BASELINE]),
            hit_max_active=spec.max_active if was_cut else None,
            observed=observed,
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

    def result(self, candidates: list[Candidate]) -> CrossValidation:
        (best, g), ids = choose(candidates), self.folds.ids
        warn_if_ended_early(best.curves[g], best.path, best.hit_max_active)
        self.scorer.warn_of_unscored(best.folds)
        predictions = None
        if self.keeps_predictions:
            predictions = self.scorer.predictions(best.folds, g, best.path.setup)
        return CrossValidation(
            path=best.path,
            curve=best.curves[g],
            metric=self.metric.name,
            null_mean=best.null_mean,
            baseline=best.baseline,
            curves=tuple(curve for each in candidates for curve in each.curves),
            fold_ids=ids[0] if len(ids) == 1 else ids,
            fold_scores=np.array([fold.scores[0, g, LAMBDAS] for fold in best.folds]),
            predictions=predictions,
        )


def best_of(curves: Sequence[Curve]) -> Curve:
    """The curve with the best score. Of those that tie, the one with the lowest deviance there."""
    least = min(curve.loss.min() for curve in curves)
    tied = [curve for curve in curves if ties_with(curve, least).any()]
    return min(tied, key=lambda curve: (curve.tie_break or curve).loss[curve.index("min")])


def choose(candidates: Sequence[Candidate]) -> tuple[Candidate, int]:
    """The candidate with the best curve, and the place of that curve's gamma."""
    best = best_of([curve for each in candidates for curve in each.curves])
    return next(
        (each, g) for each in candidates for g, curve in enumerate(each.curves) if curve is best
    )
