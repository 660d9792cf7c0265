"""`cross_validate`."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import Options, flag, refuse, shares, takes_options
from .._inputs.request import read_request
from .._results.selection import CrossValidation
from .._solver.engine import Job
from .folds import make_folds
from .metrics import UserMetric, choose_metric
from .nuisance import fold_jobs, opened_with_family
from .patience import read_patience
from .search import Search


@takes_options()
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
    patience: int | None = None,
    **options: Unpack[Options],
) -> CrossValidation:
    """Choose lambda, and `l1_ratio` and `gamma` if several are given, by cross-validation.

    folds: A count, one fold id a row, a scikit-learn splitter, or (train, test) pairs. Rows
        with id -1 always train. Rows that no pair names stay out of the final fit too.
    metric: "deviance" (for the Gaussian, squared error), "mse", "mae", "error", "auc",
        "concordance", or a function of (y, prediction, weights) whose lower values are better.
    gamma: Score `path.relaxed(gamma)`, where 0 is the refit and 1 is the penalized fit.
    fold_groups: One label a row. Rows with the same label stay in the same fold.
    repeats: How many random splits to average.
    seed: Fixes the random splits.
    keep_predictions: Keep the out-of-fold predictions, as `predictions`.
    patience: End the path this many lambdas after the best score so far.
    """
    ratios = shares(options.get("l1_ratio", 1.0), "l1_ratio")
    gammas = (1.0,) if gamma is None else tuple(shares(gamma, "gamma"))
    if gammas != (1.0,) and not options.setdefault("refit", True):
        raise ValueError("gamma blends each fit with its refit, so it cannot go with refit=False")
    request = read_request(X, y, {**options, "l1_ratio": ratios[0]})
    if 0 in ratios:
        refuse(options, ["penalty", "within_groups"], "with l1_ratio=0")
    splits = make_folds(request, folds, fold_groups, repeats, seed)
    request = request.on_rows(splits.in_final_fit)
    grid, keeps = request.grid(ratios), flag(keep_predictions, "keep_predictions")
    with opened_with_family(request, splits.groups) as session:
        request = session.request
        scorer, patience = choose_metric(request, metric), read_patience(patience, grid)
        search = Search(session, splits, scorer, gammas, keeps, patience=patience)
        samples = session.samples(grid, splits.train)
        jobs = fold_jobs(session, [Job(request.spec, each) for each in samples], splits)
        candidates = []
        for ratio in ratios:
            own = [job._replace(spec=replace(job.spec, l1_ratio=ratio)) for job in jobs]
            candidates.append(search.run_to_the_minimum(own, grid))
        return search.result(candidates)
