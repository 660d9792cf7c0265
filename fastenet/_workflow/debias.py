"""`debias`: intervals and tests for the coefficients of a wide model (Zhang and Zhang, 2014).

A pilot fit explains most of y. Each column is then compared with what the pilot leaves, through
its `instrument`: the part of the column that the others cannot predict.
"""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._families.binomial import Binomial
from .._families.gaussian import Gaussian
from .._inputs.options import DEFAULTS, FitOptions, number, refuse, takes_options
from .._inputs.per_column import find_columns
from .._inputs.request import Request, read_request
from .._results.debiased import Debiased
from .._runtime.warnings import DataWarning, warn
from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._solver.points import Point
from .._solver.special.instruments import find_instruments
from .._solver.special.small_model import SmallModel
from .._typing import Array
from .grid_checks import warn_of_max_active
from .session import Session, opened
from .uncertainty import effective_count

_TAKEN = (
    *("family", "categories", "missing", "covariates", "feature_names", "fit_intercept"),
    *("sample_weight", "offset", "penalty_factor", "max_active", "tol", "solver"),
    *("n_threads", "memory_budget", "progress"),
)
_UNUSED = [name for name in DEFAULTS if name not in _TAKEN]
# A column joins the pilot if it lowers -2 log likelihood by this times log p. Noise would pass a
# lower charge, and a higher one leaves out effects, which shrinks a logistic model's others.
_CHARGE = 1.5
_IMPUTED = (
    "debias treats imputed numbers as measured. If a column with an effect has many gaps, its "
    "interval is too near zero, and columns that are correlated with it are falsely discovered. "
    "For intervals, leave out the rows with gaps."
)
_LARGEST_PILOT = 1000  # columns, unless `max_active` says otherwise


def _pilot(session: Session) -> tuple[Trace, Point]:
    """The refit on the lasso's path that has the least deviance, after a charge for each column."""
    request, spec = session.request, session.request.spec
    n, p = int(np.count_nonzero(request.weights)), int(spec.is_selectable.sum())
    most = min(n // 4, _LARGEST_PILOT) + int((spec.penalty_factor == 0).sum())
    own = replace(spec, refit=True, max_active=most if spec.max_active is None else spec.max_active)
    grid = Grid(None, 100, 1e-4) if p else Grid.of(np.ones(1))
    trace = session.engine.solve([Job(own, session.samples(grid)[0])], grid, lambda _, t: t)[0]
    session.require_points(len(trace.points))
    session.faults.note_points(trace, trace.points, is_refit=False)
    assert trace.refits is not None
    deviance = np.maximum(2 * (trace.refits.summary["loss"] - trace.problem.saturated), 1e-300)
    misfit = request.weights.sum() * deviance
    if not spec.family.has_known_dispersion:
        misfit = effective_count(request.weights) * np.log(
            np.maximum(deviance, 1e-14 * deviance.max())
        )
    # A refit that separates the classes has no deviance left, whether its columns matter or not.
    misfit[1:][(deviance < 1e-3 * deviance[0])[1:] & spec.family.is_classifier] = np.inf
    sizes = np.diff(trace.points.starts)
    best = int((misfit + max(_CHARGE * np.log(max(p, 1)), 2.0) * sizes).argmin())
    if trace.hit_max_active and best == len(trace.points) - 1 and best:
        warn_of_max_active(trace.points.lambdas, own.max_active, "The pilot's")
    return trace, trace.points[best]


def _asked(request: Request, columns: Any) -> Array:
    is_open = np.isfinite(request.spec.penalty_factor)
    if columns is None:
        return np.flatnonzero(is_open)
    asked = find_columns(request.X, columns, "columns")
    for j in asked[~is_open[asked]]:
        raise ValueError(f"columns has {request.X.column_name(j)}, which penalty_factor leaves out")
    return asked


@takes_options(without=_UNUSED, categories="reference")
def debias(
    X: Any,
    y: ArrayLike,
    columns: Any = None,
    *,
    level: float = 0.95,
    **options: Unpack[FitOptions],
) -> Debiased:
    """Give confidence intervals, p-values and q-values for the coefficients of a wide model.

    This is the debiased lasso, for Gaussian and binomial outcomes. Each estimate is the effect of a
    column with all others held fixed. The intervals assume that few columns have an effect.

    Parameters
    ----------
    columns : list of names or positions
        The columns to test. A categorical column stands for its indicators. None tests all.
    family : str
        "gaussian" or "binomial".
    categories : str
        Only "reference", so each level is compared with the first.
    sample_weight : array-like
        One weight a row. Only their ratios matter, except that for proportions they are the trials.
    penalty_factor : array-like or dict
        For the pilot fit. 0 always adjusts for a column, and inf leaves it out altogether.
    max_active : int
        The most columns in the pilot fit. None is a quarter of the rows, up to 1,000.

    Returns
    -------
    Debiased
        One entry for each column that was asked for.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> result = fe.debias(X, y, columns=[0, 10])
    >>> result.lower.round(1), result.upper.round(1)
    (array([ 0.8, -0.2]), array([1.1, 0.1]))
    """
    refuse(options, _UNUSED, "in debias, which has its own pilot fit")
    if options.get("categories", "reference") != "reference":
        raise ValueError("debias needs categories='reference', as a level has no effect by itself")
    request = read_request(X, y, options, categories="reference")
    level, spec = number(level, "level", 0, 1, "()"), request.spec
    if type(spec.family) not in (Gaussian, Binomial):
        raise ValueError(f"debias needs family 'gaussian' or 'binomial'; got {spec.family!r}")
    if request.options["missing"] == "impute":
        warn(_IMPUTED, DataWarning)
    asked = _asked(request, columns)
    is_one_column = np.shape(y)[1:] in ((), (1,))
    if is_one_column and not (spec.y % 1).any():  # a label is one trial, whatever its weight
        shares = request.weights / request.weights.sum()
        request = replace(request, weights=shares * effective_count(shares))
    with opened(request) as session:
        trace, point = _pilot(session)
        pilot = SmallModel.of(trace.problem, point, request.weights)
        if pilot.df < 1:
            raise ValueError(
                "debias needs more rows than the intercept and the unpenalized columns"
            )
        results = find_instruments(
            session.engine,
            spec,
            pilot.weights,
            asked,
            pilot.effect_of,
            lambda own: session.faults.note_points(own, own.points, is_refit=False),
        )
        setup = session.setup_without_fit()
    estimate, se = np.array(results).T
    return Debiased(setup, asked, estimate.copy(), se.copy(), pilot.df, level)
