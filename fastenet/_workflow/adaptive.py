"""The adaptive lasso: penalty factors from a pilot fit, which never sees held-out rows."""

from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import Options, number, takes_options
from .._inputs.request import read_request
from .._results.path import Model
from .._results.selection import CrossValidation
from .._solver.engine import Job
from .._solver.path import Grid
from .._solver.problem import Specification
from .._typing import Array
from .fitting import one_lambda
from .folds import generator, inner_folds, make_folds, read_fold_groups
from .grid_checks import warn_of_max_active
from .metrics import UserMetric, choose_metric
from .nuisance import fold_jobs, opened_with_family
from .patience import read_patience
from .search import Search
from .session import Session

_PILOT_FOLDS = 5


def _adapted(
    session: Session,
    train: Array,
    clusters: Array | None,
    rng: np.random.Generator,
    l1_ratio: float,
    power: float,
    patience: int | None,
) -> Specification:
    """Cross-validate the pilot within the rows of `train`."""
    request, spec = session.request, session.request.spec
    inner = request.on_rows(train)
    splits = inner_folds(inner, _PILOT_FOLDS, clusters, rng)
    pilot = session.within(inner)
    grid = Grid(None, 30, 0.01 if inner.is_wide() else 1e-4)
    plain = replace(
        inner.spec, l1_ratio=l1_ratio, refit=False, max_active=spec.max_active if l1_ratio else None
    )
    jobs = [Job(plain, sample) for sample in pilot.samples(grid, splits.train)]
    search = Search(pilot, splits, choose_metric(inner.outcomes, "deviance"), patience=patience)
    result = search.run(jobs, grid)
    path, (curve,), hit_max_active = result.path, result.curves, result.hit_max_active
    if hit_max_active is not None and train.all() and curve.index("min") == len(path) - 1:
        warn_of_max_active(path.lambdas, hit_max_active, "The pilot's")
    path = path.on_copies()
    squares = (np.atleast_2d(path[curve.index("min")].coef) ** 2).sum(axis=0) * path.setup.scale**2
    sizes = np.sqrt(squares if spec.groups is None else np.bincount(spec.groups, squares)) ** power
    factor = np.divide(spec.penalty_factor, sizes, np.full(sizes.size, np.inf), where=sizes > 0)
    return replace(spec, penalty_factor=np.where(spec.penalty_factor == 0, 0.0, factor))


@overload
def adaptive_lasso(X: Any, y: ArrayLike, *, lam: float, **options: Any) -> Model: ...
@overload
def adaptive_lasso(X: Any, y: ArrayLike, folds: Any = 10, **options: Any) -> CrossValidation: ...
@takes_options()  # type: ignore[misc]
def adaptive_lasso(
    X: Any,
    y: ArrayLike,
    folds: Any = 10,
    *,
    lam: float | None = None,
    power: float = 1.0,
    pilot_l1_ratio: float = 1.0,
    metric: str | UserMetric = "deviance",
    fold_groups: ArrayLike | None = None,
    seed: int | np.random.Generator | None = 0,
    patience: int | None = None,
    **options: Unpack[Options],
) -> CrossValidation | Model:
    """Fit twice, with a smaller penalty for the columns that were large in the first fit.

    The first fit, or pilot, is tuned by five folds of its own. The columns that it leaves out stay
    out. When the second fit is cross-validated, each fold repeats the whole pilot.

    Parameters
    ----------
    lam : float
        Fit the second stage at this lambda, in place of choosing one.
    power : float
        Each penalty factor is divided by the pilot's absolute standardized coefficient, to this
        power.
    pilot_l1_ratio : float
        The pilot's `l1_ratio`.
    patience : int
        End the paths of both stages this many lambdas after the best score so far.

    Returns
    -------
    CrossValidation or Model
        A `Model` if `lam` is given.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.adaptive_lasso(X, y).model("1se").active
    array([0, 1, 2])
    """
    request, rng = read_request(X, y, options), generator(seed)
    settings = (
        number(pilot_l1_ratio, "pilot_l1_ratio", 0, 1, "[]"),
        number(power, "power", 0, ends="()"),
    )
    if lam is not None and (metric != "deviance" or not np.array_equal(folds, 10)):
        raise ValueError("folds and metric choose lambda, so they cannot be used with lam")
    groups = read_fold_groups(request, fold_groups)
    splits = make_folds(request, folds, fold_groups, 1, rng) if lam is None else None
    request = request if splits is None else request.on_rows(splits.in_final_fit)
    groups = groups if splits is None else splits.clusters
    grid = request.grid() if lam is None else one_lambda(lam, options)
    patience = read_patience(patience, options.get("lambdas"))
    with opened_with_family(request, groups) as session:
        request, jobs = session.request, []
        samples = session.samples(grid, None if splits is None else splits.train)
        plain = [Job(request.spec, each) for each in samples]
        trains = [np.ones(request.weights.size), *(splits.train if splits else ())]
        for train, job in zip(trains, fold_jobs(session, plain, splits) if splits else plain):
            own = session.within(replace(request, spec=job.spec))
            jobs.append(Job(_adapted(own, train, groups, rng, *settings, patience), job.sample))
        if splits is None:
            return Model(
                session.engine.solve(jobs, grid, lambda _, t: session.path(t, jobs[0].spec))[0]
            )
        search = Search(session, splits, choose_metric(request.outcomes, metric), patience=patience)
        return search.result([search.run_to_the_minimum(jobs, grid)])
