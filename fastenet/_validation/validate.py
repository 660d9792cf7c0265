"""`validate` and its report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._design.registry import plain
from .._docstrings import documented
from .._inputs.covariance import Summary, read_summary
from .._inputs.glossary import NEW_ROWS
from .._inputs.labels import UNKNOWN
from .._inputs.options import DEFAULTS
from .._inputs.response import in_order_of, read_offset, read_response, read_weights
from .._results.path import Model
from .._results.table import Table
from .._results.value import Result
from .._runtime.runtime import Runtime
from .._typing import Array
from . import reference
from .losses import Loss, make_loss
from .objective import Columns, Objective


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Result, saved_as="Validation"):
    """The report of `validate`.

    Attributes
    ----------
    ok : bool
        Whether the model meets its `tol`, and scipy.optimize found nothing better.
    objective, reference_objective : float
        The objective of the model, and of scipy.optimize's solution.
    max_coef_difference : float
        In the units of X. It can be large with `ok` true, where the solution is not unique or
        where scipy.optimize stalls.
    kkt_violation : float
        The certificate, computed again.
    duality_gap : float
        A bound on how far the objective is from its minimum.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.validate(fe.fit(X, y, lam=0.1), X, y).duality_gap < 1e-9
    True
    """

    ok: bool
    objective: float
    reference_objective: float
    max_coef_difference: float
    kkt_violation: float
    duality_gap: float

    def table(self) -> Table:
        names = [name for name in vars(self) if name != "ok"]
        columns = {"measure": names, "value": [getattr(self, name) for name in names]}
        return Table(f"Validation: {'ok' if self.ok else 'NOT ok'}", columns)


@documented(NEW_ROWS)
def validate(
    model: Model,
    X: Any,
    y: ArrayLike,
    *,
    covariates: Any = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> Validation:
    """Solve a model's problem again with scipy.optimize, and check it in plain NumPy.

    A refit is checked as the unpenalized fit on its active columns. MCP and SCAD are checked for
    being stationary.

    Parameters
    ----------
    model : Model
        The fit to check.
    X : array, sparse matrix, data frame or Genotypes
        The data of the fit. For a model from `fit_covariance`, C.
    y : array-like
        The outcomes of the fit. For a model from `fit_covariance`, c.

    Returns
    -------
    Validation
        Its `ok` is the verdict.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.validate(fe.fit(X, y, lam=0.1), X, y).ok
    True
    """
    if not isinstance(model, Model):
        raise TypeError(
            f"validate takes a Model, such as path[i] or cv.model(); got {type(model).__name__}"
        )
    setup, family = model.setup, model.setup.family
    if 0 < setup.gamma < 1:
        raise ValueError(
            "A relaxed model minimizes nothing; validate the fit and its refit instead"
        )
    if setup.shrink is not None:
        if any(each is not None for each in (covariates, sample_weight, offset, strata)):
            raise ValueError("For a model from fit_covariance, validate takes only C and c")
        return _judge_on_summary(model, read_summary(X, y, setup.shrink))
    if setup.has_offset and offset is None:
        raise ValueError("This model was fitted with an offset, so validate needs offset too")
    if family.is_survival and setup.classes is not None and strata is None:
        raise ValueError("This model was fitted with strata, so validate needs strata too")
    with Runtime(None, DEFAULTS["memory_budget"], False).running() as runtime:
        if setup.encoding is not None and setup.encoding.means is not None:  # take them afresh
            setup = replace(setup, encoding=replace(setup.encoding, means=None))
        matrix = setup.read(X, covariates, np.arange(setup.scale.size), runtime, "ignore")
        matrix = matrix.indexed_by(y=y, sample_weight=sample_weight, offset=offset)
        weights = read_weights(matrix, sample_weight)
        if any(weights[codes == UNKNOWN].any() for codes in matrix.codes.values()):
            raise ValueError(" ".join([*matrix.doubts, "Pass validate the data of the fit."]))
        y = in_order_of(matrix.aligned(y, "y"), setup.classes if family.is_multiple else None)
        response = read_response(matrix, y, family, strata, weights)
        weights = weights * response.trials
        family.check(response.y, weights)
        shape = np.atleast_2d(model.coef).shape
        if response.n_predictors != shape[0]:
            raise ValueError(
                f"y has {response.n_predictors} responses, but the model has {shape[0]}"
            )
        offsets = read_offset(matrix, offset, response.n_predictors, setup.classes)
        offsets = np.zeros((response.n_predictors, weights.size)) if offsets is None else offsets
        data, resolution = plain(matrix.data), matrix.resolution
        if setup.copies is not None:
            original = np.append(np.arange(shape[1]), setup.copies)
            data = data[:, original] if sparse.issparse(data) else _Copies(data, original)
            resolution = np.broadcast_to(resolution, shape[1])[original]
        is_centred = setup.fit_intercept or family.ignores_shift
        columns = Columns(data, weights / weights.sum(), is_centred, resolution)
        y, offsets = response.y[:, columns.rows], offsets[:, columns.rows]
        loss = make_loss(family, y, columns.weights)
        return _judge(Model(model.path.on_copies()), columns, loss, y, offsets)


class _Copies:
    """X[:, original], read only where it is asked for."""

    def __init__(self, X: Any, original: Array) -> None:
        self.X, self.original, self.shape = X, original, (X.shape[0], original.size)

    def __getitem__(self, key: tuple[slice, Any]) -> Array:
        columns, places = np.unique(self.original[key[1]], return_inverse=True)
        return np.asarray(self.X[:, columns])[:, places]


def _judge_on_summary(model: Model, summary: Summary) -> Validation:
    """As a loss of the coefficients themselves, which is a fit on an identity matrix."""
    summary = summary.in_order_of(model.feature_names, model.coef.size)
    c, parts = summary.c, [summary.checked_part(k) for k in range(len(summary.columns))]

    def loss(coef: Array) -> tuple[float, Array]:
        product = np.empty(c.size)
        for C, columns in zip(parts, summary.columns):
            product[columns] = C @ coef[0, columns]
        return float(coef[0] @ (product / 2 - c)), (product - c)[None]

    columns = Columns(sparse.eye_array(c.size, format="csc"), np.ones(c.size), False, 0.0)
    return _judge(model, columns, loss, c[None], np.zeros((1, c.size)))


def _judge(model: Model, columns: Columns, loss: Loss, y: Array, offset: Array) -> Validation:
    setup, given = model.setup, np.atleast_2d(model.coef)
    problem = Objective(model, columns, loss, offset)
    nothing, null = np.zeros(given.shape), np.zeros(len(given))
    if problem.has_intercept:
        null = (setup.family.link(y @ columns.weights) - offset @ columns.weights) * np.ones(
            len(given)
        )
        null = reference.minimize_on(problem, nothing > 0, nothing, null, 1.0)[1]
    residual = problem.loss(offset + null[:, None])[1]
    spread = float(np.sqrt(np.sum(residual**2 / columns.weights)))
    spread = spread if spread > 1e-12 * np.abs(y).max() else 100.0  # nothing is left to explain
    size = 1.0 if setup.family.can_separate and not setup.family.is_quadratic else spread
    best, best_intercept = reference.solve(problem, given != 0, null, size)

    coef = given * columns.norm
    intercept = (model.path.flat_intercept[0] + given @ columns.center) * problem.has_intercept
    objective, slope, intercept_slope = problem.evaluate(coef, intercept)
    reference_objective = problem.evaluate(best, best_intercept)[0]
    # An intercept that undoes huge means is known only to its own rounding error.
    blur = 4e-16 * (np.abs(given) @ np.abs(columns.center) + np.abs(intercept))
    drift = np.maximum(np.abs(intercept_slope) - blur, 0.0).max()
    violation = max(problem.violations(coef, slope, 0.01 * spread).max(), drift / (0.01 * spread))
    reach = 2 * np.maximum(np.abs(coef), np.abs(best))
    gap = (
        problem.duality_gap(coef, slope, reach)
        + np.abs(intercept_slope * (intercept - best_intercept)).sum()
    )
    is_allowed = (setup.lower_bounds <= given) & (given <= setup.upper_bounds)
    is_allowed &= problem.is_open | (coef == 0)
    tol = 1.01 * setup.tol + 1e-9
    size = abs(problem.evaluate(nothing, null)[0] - reference_objective) + 1e-6 * abs(objective)
    ok = (
        is_allowed.all()
        and violation <= tol
        and objective - reference_objective <= tol * size + 1e-20
    )
    difference = np.abs((coef - best) * columns.inverse).max()
    return Validation(
        bool(ok), objective, reference_objective, float(difference), float(violation), float(gap)
    )
