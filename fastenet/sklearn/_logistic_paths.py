"""`LogisticRegression`'s objective, C times the summed loss plus the penalty, as fastenet's."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .._inputs.request import Request
from .._runtime.warnings import warn
from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._solver.problem import SeparationError
from .._solver.solution import to_dense
from .._typing import Array
from .._workflow.folds import require_fittable
from .._workflow.session import opened
from ._classes import Classes
from ._solve import EstimatorFaults, make_request

_FAINT = 1e-8  # the lambda that stands in for none, if the classes separate
_ABSENT = 50.0  # how far below the others' lies the intercept of a class that has no weight


class Paths(NamedTuple):
    terms: Array  # (samples, Cs, K, p + 1), with the intercept last
    rounds: Array  # (samples, Cs)


def _with_constant(X: Any, value: float) -> Any:
    column = np.full((X.shape[0], 1), value, np.float32 if X.dtype == np.float32 else float)
    return sparse.hstack((X, column), X.format) if sparse.issparse(X) else np.hstack((X, column))


def solve_for_each_c(
    estimator: Any,
    X: Any,
    classes: Classes,
    counts: Array,
    Cs: Array,
    l1_ratio: float,
    start: Array | None = None,
) -> Paths:
    """Fit each row of `counts`, which says how often each of X's rows is used, at every C."""
    shape = classes.labels.size if classes.labels.size > 2 else 1, X.shape[1]
    if start is not None and np.shape(start) != shape:
        raise ValueError(f"warm_start needs coef_ of shape {shape}, but has {np.shape(start)}")
    terms = np.zeros((len(counts), Cs.size, shape[0], shape[1] + 1))
    paths = Paths(terms, np.zeros(terms.shape[:2], int))
    if not estimator.max_iter:
        warn("Objective did not converge, as max_iter is 0.", ConvergenceWarning)
        terms[..., :-1] = 0.0 if start is None else start
        return paths
    parameters = vars(estimator) | {"l1_ratio": l1_ratio, "refit": False}
    # liblinear's intercept is the coefficient of a constant column, and so is penalized.
    has_constant = estimator.solver == "liblinear" and estimator.fit_intercept
    if has_constant:
        X, start = _with_constant(X, estimator.intercept_scaling), None
        parameters["fit_intercept"] = False
    request = make_request(X, classes.codes, parameters, classes.weights, family=classes.family)
    # (samples, classes): whether the class has weight there.
    has_class = np.array([np.bincount(classes.codes, own * request.weights) > 0 for own in counts])
    is_fitted = (has_class.sum(axis=1) != 1) | (not estimator.fit_intercept)
    for i in np.flatnonzero(~is_fitted):  # a lone class needs only an intercept
        terms[i, :, :, -1] = _ABSENT * (2.0 * has_class[i, -shape[0] :] - 1)
    samples, order = np.flatnonzero(is_fitted), np.argsort(Cs, kind="stable")

    def store(k: int, trace: Trace) -> None:
        i, (coef, intercept) = samples[k], to_dense(trace, trace.points)
        if has_constant:
            coef, intercept = coef[..., :-1], coef[..., -1] * estimator.intercept_scaling
        places = np.zeros(1, int)
        if shape[0] > 1:
            places = np.flatnonzero(has_class[i])
            terms[i, order, :, -1] = intercept.min(axis=1, keepdims=True) - _ABSENT
            # A shift of all classes leaves the loss alone, and the ridge term is least at this one.
            coef -= (l1_ratio == 0) * coef.mean(axis=1, keepdims=True)
        terms[i, order[:, None], places] = np.dstack((coef, intercept))
        paths.rounds[i, order] = trace.points.summary["rounds"]

    if start is not None and shape[0] > 1:
        start = np.asarray(start)[has_class[0]]
    if samples.size:
        _solve(request, counts[samples], Cs[order], start, estimator.tol, store)
    return paths


def _solve(
    request: Request,
    counts: Array,
    Cs: Array,
    start: Array | None,
    tol: float,
    store: Callable[[int, Trace], None],
) -> None:
    """Lambda is 1 / (C times a sample's weight). Penalty factors let the samples share one grid."""
    for own in counts:
        require_fittable(request, own)
    totals, spec = counts @ request.weights, request.spec
    lambdas, guess = 1 / (Cs * totals[0]), None if start is None else np.ravel(start).astype(float)
    with opened(request, EstimatorFaults(tol)) as session:
        samples = session.samples(Grid.of(lambdas), None if (counts == 1).all() else counts)
        jobs = [
            Job(replace(spec, penalty_factor=spec.penalty_factor * totals[0] / total), sample)
            .fittable()
            ._replace(warm_start=guess)
            for total, sample in zip(totals, itertools.cycle(samples[-len(counts) :]))
        ]

        def finish(k: int, trace: Trace) -> None:
            session.note(trace)
            store(k, trace)

        try:
            session.engine.solve(jobs, Grid.of(lambdas), finish)
        except SeparationError:
            warn(
                "Some classes are separable, so without a penalty there is no finite optimum. "
                f"This fit has the faint penalty of C={1 / (_FAINT * totals[0]):.3g}.",
                ConvergenceWarning,
            )
            session.engine.solve(jobs, Grid.of(np.maximum(lambdas, _FAINT)), finish)
