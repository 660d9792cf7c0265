"""`cross_validate`. A fold is a weight vector on the shared X, with its own standardization."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import Options, flag, shares, takes_options
from .._inputs.request import read_request
from .._results.path import Path
from .._results.selection import CrossValidation, Curve
from .._runtime.warnings import GridWarning, warn
from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._solver.solution import linear_predictor, to_solution
from .._typing import Array
from .folds import Folds, make_folds
from .metrics import Metric, UserMetric, choose_metric, standard_error
from .session import Session, opened

_EXTENSIONS = 3  # each by a factor of 10 in lambda


class _Scored(NamedTuple):
    scores: Array  # (gammas, L)
    null: float
    eta: Array | None  # (gammas, K, L, test rows)


class Candidate(NamedTuple):
    """One `l1_ratio`: the path on all rows, a curve for each gamma, and each fold's scores."""

    path: Path
    curves: list[Curve]
    folds: list[_Scored]


@dataclass(frozen=True)
class Validator:
    session: Session
    folds: Folds
    metric: Metric
    gammas: tuple[float, ...] = (1.0,)
    keeps_predictions: bool = False

    def _score(self, fold: int, trace: Trace) -> _Scored:
        self.session.note(trace)
        test, train = self.folds.tests[fold], self.folds.train[fold]
        rows = None if self.metric.needs_all_rows else test
        both = linear_predictor(trace, to_solution(trace, [trace.null, *trace.points]), rows)
        null, eta = both[:, :1], both[:, 1:]
        refit = (
            linear_predictor(trace, to_solution(trace, trace.refits), rows) if trace.refits else eta
        )
        etas = [eta if gamma == 1 else gamma * eta + (1 - gamma) * refit for gamma in self.gammas]
        return _Scored(
            np.array([self.metric.score(each, test, train) for each in etas]),
            self.metric.score(null, test, train)[0],
            np.array(etas)[..., test if rows is None else slice(None)]
            if self.keeps_predictions
            else None,
        )

    def _pool(self, scores: Array) -> tuple[Array, Array]:
        """Folds count by their weight. Repeats bring no new rows, so they do not shrink the se."""
        weight = np.array([self.session.request.weights[test].sum() for test in self.folds.tests])
        is_defined = ~np.isnan(scores.reshape(len(scores), -1)).any(axis=1)
        if not is_defined.any():
            raise ValueError(f"The {self.metric.name} is undefined in every fold; use fewer folds")
        scores, share = scores[is_defined].T, weight[is_defined] / weight[is_defined].sum()
        mean, count = scores @ share, is_defined.sum() / len(self.folds.ids)
        count = count if count > 1 else is_defined.sum()
        return mean.T, standard_error(scores, mean, share, max(count - 1, 1)).T

    def run(self, jobs: list[Job], grid: Grid) -> Candidate:
        """The first job is on all rows, and the others are the folds."""
        spec, needs_refit = jobs[0][0], self.gammas != (1.0,)
        jobs = jobs[:1] + [(replace(s, max_active=None, refit=needs_refit), x) for s, x in jobs[1:]]

        def finish(i: int, trace: Trace) -> Any:
            return self._score(i - 1, trace) if i else self.session.path(trace, spec)

        path, *folds = self.session.engine.solve(jobs, grid, finish, first_leads=True)
        mean, se = self._pool(np.array([fold.scores for fold in folds]))
        curves = [
            Curve(
                spec.l1_ratio, gamma, path.lambdas, m.copy(), s.copy(), self.metric.higher_is_better
            )
            for gamma, m, s in zip(self.gammas, mean, se)
        ]
        return Candidate(path, curves, folds)

    def run_to_the_minimum(self, jobs: list[Job], grid: Grid) -> Candidate:
        """An automatic grid grows, at the same spacing, while the score is still falling."""
        candidate = self.run(jobs, grid)
        for _ in range(_EXTENSIONS if grid.lambdas is None and not grid.knots else 0):
            if len(candidate.path) < grid.count or not is_still_falling(_best(candidate.curves)):
                break
            stride = np.log(grid.depth) / (grid.count - 1)
            count = grid.count + int(min(np.ceil(np.log(0.1) / stride), 4 * grid.count))
            grid = Grid(None, count, float(np.exp(stride * (count - 1))))
            candidate = self.run(jobs, grid)
        return candidate

    def result(self, candidates: list[Candidate], grid: Grid) -> CrossValidation:
        curves = tuple(curve for each in candidates for curve in each.curves)
        curve = _best(curves)
        which, g = divmod([each is curve for each in curves].index(True), len(self.gammas))
        (path, _, folds), ids = candidates[which], self.folds.ids
        if is_still_falling(curve) and len(path) >= grid.count and path.deviance_ratio[-1] < 0.9999:
            warn(
                f"The best lambda, {curve.lambdas[-1]:.4g}, is the last of the grid, and the score "
                "is still improving there. Try smaller lambdas.",
                GridWarning,
            )
        predictions = None
        if self.keeps_predictions:
            eta = np.full((len(ids), path.flat_intercept.shape[1], len(path), ids.shape[1]), np.nan)
            for fold, test, round_ in zip(folds, self.folds.tests, self.folds.rounds):
                eta[round_][..., test] = fold.eta[g]  # type: ignore[index]
            predictions = np.array([path.setup.from_link(each, "response") for each in eta])
            predictions = predictions[0] if len(ids) == 1 else predictions
        return CrossValidation(
            path=path,
            curve=curve,
            metric=self.metric.name,
            null_mean=float(self._pool(np.array([[fold.null] for fold in folds]))[0][0]),
            curves=curves,
            fold_ids=ids[0] if len(ids) == 1 else ids,
            fold_scores=np.array([fold.scores[g] for fold in folds]),
            predictions=predictions,
        )


def _best(curves: Any) -> Curve:
    return min(curves, key=lambda curve: curve.loss.min())


def is_still_falling(curve: Curve) -> bool:
    """Over the last halving of lambda: by half a standard error, and by 2%."""
    lambdas, loss = curve.lambdas, curve.loss
    if loss.argmin() < lambdas.size - 1 or not 0 < lambdas[-1] < lambdas[0]:
        return False
    earlier = max(int(np.count_nonzero(lambdas >= 2 * lambdas[-1])) - 1, 0)
    return bool(loss[earlier] - loss[-1] > max(0.5 * curve.se[-1], 0.02 * abs(loss[-1])))


@takes_options
def cross_validate(
    X: Any,
    y: ArrayLike,
    folds: Any = 10,
    *,
    metric: str | UserMetric = "deviance",
    gamma: ArrayLike | None = None,
    fold_groups: ArrayLike | None = None,
    repeats: int = 1,
    seed: int | np.random.Generator | None = 0,
    keep_predictions: bool = False,
    **options: Unpack[Options],
) -> CrossValidation:
    """Choose lambda, and `l1_ratio` and `gamma` if several are given, by cross-validation.

    folds: A count, one fold id a row, a scikit-learn splitter, or (train, test) pairs.
    metric: "deviance" (for the Gaussian, squared error), "mse", "mae", "error", "auc",
        "concordance", or a function of (y, prediction, weights) whose lower values are better.
    gamma: Score `path.relaxed(gamma)`, where 0 is the refit and 1 is the penalized fit.
    fold_groups: One label a row. Rows with the same label stay in the same fold.
    repeats: How many random splits to average.
    seed: Fixes the random splits.
    keep_predictions: Keep the out-of-fold predictions, as `predictions`.
    """
    ratios = shares(options.get("l1_ratio", 1.0), "l1_ratio")
    gammas = (1.0,) if gamma is None else tuple(shares(gamma, "gamma"))
    if gammas != (1.0,) and not options.setdefault("refit", True):
        raise ValueError("gamma blends each fit with its refit, so it cannot go with refit=False")
    request = read_request(X, y, {**options, "l1_ratio": ratios[0]})
    grid = request.grid(ratios)
    splits = make_folds(request, folds, fold_groups, repeats, seed)
    keeps = flag(keep_predictions, "keep_predictions")
    with opened(request) as session:
        validator = Validator(session, splits, choose_metric(request, metric), gammas, keeps)
        samples = session.samples(grid, splits.train)
        specs = [replace(request.spec, l1_ratio=ratio) for ratio in ratios]
        candidates = [validator.run_to_the_minimum([(s, x) for x in samples], grid) for s in specs]
        return validator.result(candidates, grid)
