"""`cross_validate`."""

from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import Options, flag, refuse, shares, takes_options
from .._inputs.request import Request, read_request
from .._results.selection import CrossValidation
from .._solver.engine import Job
from .folds import Folds, make_folds
from .metrics import UserMetric, choose_metric
from .nuisance import fold_jobs, opened_with_family
from .patience import read_patience
from .search import Candidate, Search
from .session import Session


class Tuning(NamedTuple):
    """What a cross-validation tries, and how it scores that, on whatever rows it is given."""

    l1_ratios: list[float]
    gammas: tuple[float, ...]
    metric: str | UserMetric
    patience: int | None

    def search(self, session: Session, folds: Folds) -> Search:
        metric = choose_metric(session.request.outcomes, self.metric)
        return Search(session, folds, metric, self.gammas, patience=self.patience)

    def run(self, search: Search) -> list[Candidate]:
        session, request = search.session, search.session.request
        grid = request.grid(self.l1_ratios)
        jobs = [Job(request.spec, each) for each in session.samples(grid, search.folds.train)]
        jobs, candidates = fold_jobs(session, jobs, search.folds), []
        for ratio in self.l1_ratios:
            own = [job._replace(spec=replace(job.spec, l1_ratio=ratio)) for job in jobs]
            candidates.append(search.run_to_the_minimum(own, grid))
        return candidates


def read_tuning(
    X: Any, y: Any, options: Options, metric: Any, gamma: Any, patience: int | None
) -> tuple[Request, Tuning]:
    ratios = shares(options.get("l1_ratio", 1.0), "l1_ratio")
    gammas = (1.0,) if gamma is None else tuple(shares(gamma, "gamma"))
    if gammas != (1.0,) and not options.setdefault("refit", True):
        raise ValueError("gamma blends each fit with its refit, so it cannot go with refit=False")
    request = read_request(X, y, {**options, "l1_ratio": ratios[0]})
    if 0 in ratios:
        refuse(options, ["penalty", "within_groups"], "with l1_ratio=0")
    return request, Tuning(ratios, gammas, metric, read_patience(patience, options.get("lambdas")))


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
    """Choose lambda by cross-validation, and fit the path on all rows.

    If `l1_ratio` or `gamma` is a list, the best of its values is chosen too. Each fold is
    standardized on its own training rows.

    Returns
    -------
    CrossValidation
        The scores, and the chosen model as `model()`.

    See Also
    --------
    nested_cross_validate : Estimates how well the chosen model predicts, without optimism.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="binomial")
    >>> cv = fe.cross_validate(X, y, family="binomial")
    >>> cv.model("1se").active[:3]
    array([0, 1, 2])
    """
    request, tuning = read_tuning(X, y, options, metric, gamma, patience)
    splits = make_folds(request, folds, fold_groups, repeats, seed)
    keeps = flag(keep_predictions, "keep_predictions")
    with opened_with_family(request.on_rows(splits.in_final_fit), splits.clusters) as session:
        search = replace(tuning.search(session, splits), keeps_predictions=keeps)
        return search.result(tuning.run(search))
