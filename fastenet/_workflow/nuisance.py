"""A family's own parameter, such as theta or delta, estimated from out-of-fold predictions.

A wide fit's own residuals shrink to nothing, and would say that there is no dispersion.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._families.protocol import Family
from .._inputs.request import Request
from .._solver.engine import Job
from .._solver.path import Grid
from .._solver.problem import SeparationError
from .._typing import Array
from .faults import Faults
from .folds import Folds, TooFewRowsError, inner_folds
from .metrics import choose_metric, null_predictor
from .search import Search
from .session import Session, opened

_FOLDS, _PATIENCE, _TOL = 5, 3, 1e-3
_GRID = Grid(None, 31, 1e-3)
_ROUNDS = 2  # the second starts from a better parameter than the null model's


def estimate_family(session: Session, groups: Array | None) -> Family:
    """From the session's rows of positive weight. Rows with the same `groups` stay together."""
    request, spec, unknown = session.request, session.request.spec, session.request.unknown_family
    assert unknown is not None
    rows, weights = np.flatnonzero(request.weights), request.weights / request.weights.sum()
    offset = np.zeros(spec.y.shape) if spec.offset is None else spec.offset
    eta = null_predictor(unknown, spec.y, offset, weights)
    family = unknown.estimated(spec.y[:, rows], eta[:, rows], weights[rows])
    try:
        folds, samples = inner_folds(request, _FOLDS, groups, 0), None
    except TooFewRowsError:
        return family
    grid = _GRID if spec.is_selectable.any() else Grid.of(np.ones(1))
    for _ in range(_ROUNDS):
        own = replace(spec, family=family, refit=False, max_active=None, tol=_TOL)
        pilot = session.within(replace(request, spec=own))
        pilot.faults = Faults()  # a pilot need not be exact
        samples = samples or pilot.samples(grid, folds.train)
        metric = choose_metric(pilot.request.outcomes, "deviance")
        search = Search(pilot, folds, metric, keeps_predictions=True, patience=_PATIENCE)
        try:
            result = search.run([Job(own, sample) for sample in samples], grid)
        except SeparationError:  # within a fold
            break
        best, rows = result.curves[0].index("min"), np.concatenate(folds.tests)
        eta = np.concatenate([fold.eta[0, :, best] for fold in result.folds], axis=1)  # type: ignore[index]
        family = unknown.estimated(spec.y[:, rows], eta, weights[rows])
    return family


def with_own_family(session: Session, groups: Array | None) -> Session:
    """With any unknown parameter of the family estimated from the session's rows."""
    request = session.request
    if request.unknown_family is None:
        return session
    spec = replace(request.spec, family=estimate_family(session, groups))
    return session.within(replace(request, spec=spec))


@contextlib.contextmanager
def opened_with_family(request: Request, groups: Array | None = None) -> Iterator[Session]:
    with opened(request) as session:
        yield with_own_family(session, groups)


def fold_jobs(session: Session, jobs: list[Job], folds: Folds) -> list[Job]:
    """The first job is on all rows. Each other gets the family that its training rows give."""
    if session.request.unknown_family is None:
        return jobs
    own = (session.within(session.request.on_rows(train)) for train in folds.train)
    return jobs[:1] + [
        job._replace(spec=replace(job.spec, family=estimate_family(each, folds.clusters)))
        for job, each in zip(jobs[1:], own)
    ]
