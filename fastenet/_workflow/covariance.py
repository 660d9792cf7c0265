"""`fit_covariance` and `tune_covariance`: the path from summary statistics, with no rows at all."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, Unpack

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import sparse

from .._design.covariance import CovarianceDesign
from .._inputs.covariance import Summary, read_summary
from .._inputs.options import Options, integer, refuse, takes_options
from .._inputs.per_column import Overlapping
from .._inputs.request import Request, read_request
from .._kernels.cholesky import factorize
from .._kernels.symmetric import is_well_conditioned
from .._results.diagnostics import Diagnostics
from .._results.path import Path
from .._results.selection import Curve, SummaryValidation
from .._solver import plan
from .._solver.path import Grid, Trace, solve_path
from .._solver.path_solver import PathSolver
from .._solver.points import Point, Points
from .._solver.problem import Problem, Sample, Specification
from .._solver.solution import Solution, to_solution, with_sorted_indices
from .._typing import Array
from .session import Session, opened

_ABOUT_ROWS = (
    *("family", "ties", "strata", "categories", "missing", "covariates"),
    *("standardize", "fit_intercept", "sample_weight", "offset"),
)
_NEGATIVE = {4: 1e-5, 8: 1e-9}  # an eigenvalue of the correlations that is rounding, by itemsize
_NEARLY_SINGULAR = 1e3  # a squared pivot, in those units
_CLEARLY_POSITIVE = 1e-3  # an eigenvalue far above the rounding of float32
_RUNAWAY = 1e5  # standardized coefficients over the largest standardized c


def _refuse_as_unbounded(cause: str, summary: Summary, k: int) -> NoReturn:
    columns = summary.columns[k]
    raise ValueError(
        f"The objective is unbounded, unless a ridge term bounds it: among columns {columns.min()} "
        f"to {columns.max()}, {cause}. Raise shrink from {summary.shrink:g}, which mixes C with "
        "the identity."
    )


def _least_pivot(C: Any) -> float:
    """Of the correlations, with `_NEGATIVE` added to their diagonal, and in units of that."""
    variances, ridge = C.diagonal().astype(float), _NEGATIVE[C.dtype.itemsize]
    sizes = np.where(variances > 0, variances, 1e-100)
    if sparse.issparse(C):
        settings = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
        padded = (C + sparse.diags_array(ridge * sizes)).tocsc()
        factors = scipy.sparse.linalg.splu(padded, "MMD_AT_PLUS_A", **settings)
        return float((factors.U.diagonal()[factors.perm_c] / sizes).min() / ridge)
    least = max(_CLEARLY_POSITIVE, _NEARLY_SINGULAR * ridge)
    if is_well_conditioned(C, sizes**-0.5, least, np.empty(C.shape, np.float32)):
        return np.inf  # in half the time
    padded = C.astype(float)
    padded[np.diag_indices(len(C))] += ridge * sizes
    if factorize(padded):
        return -1.0
    return float((padded.diagonal() ** 2 / sizes).min() / ridge)


def _on_columns(spec: Specification, columns: Array, c: Array) -> Specification:
    groups, factor = None, spec.penalty_factor[spec.group_of[columns]]
    if spec.groups is not None:
        present, groups = np.unique(spec.groups[columns], return_inverse=True)
        factor = spec.penalty_factor[present]
    return replace(
        spec,
        y=c[None, columns],
        penalty_factor=factor,
        groups=groups,
        lower=spec.lower[columns],
        upper=spec.upper[columns],
        column_name=lambda j: spec.column_name(int(columns[j])),
    )


class _Part(NamedTuple):
    """What is kept of the path on one part of C."""

    fit: Solution
    refit: Solution | None
    counts: Array  # its points' summary
    route: str


class _Parts:
    """The parts of C, each a problem of its own on the same lambdas."""

    def __init__(self, session: Session, summary: Summary) -> None:
        self.session, self.summary, self.runtime = session, summary, session.request.runtime
        self._start = functools.lru_cache(1)(self._checked_start)  # a lone part is started once

    def _checked_start(self, k: int) -> tuple[PathSolver, bool]:
        """A solver at its null model, and whether its part is singular."""
        C, columns = self.summary.checked_part(k), self.summary.columns[k]
        spec = _on_columns(self.session.request.spec, columns, self.summary.c)
        kept = np.flatnonzero(np.isfinite(spec.column_factor))
        pivot = np.inf
        if kept.size:
            pivot = _least_pivot(C if kept.size == columns.size else C[np.ix_(kept, kept)])
        if not pivot > 0:
            _refuse_as_unbounded("C is indefinite", self.summary, k)
        design = CovarianceDesign(C, self.runtime)
        (mean,), (deviation,) = design.moments(design.weights[None], False)
        if spec.y[0, (deviation == 0) & np.isfinite(spec.column_factor)].any():
            _refuse_as_unbounded("c is not zero where C is", self.summary, k)
        problem = Problem(design, spec, Sample(design.weights, mean, deviation))
        route = plan.choose_route(problem, 1.0)  # which asks for screening, and no copy of C
        return PathSolver(problem, route), pivot < _NEARLY_SINGULAR

    def first_lambda(self) -> float:
        spec, parts = self.session.request.spec, range(len(self.summary.columns))
        starts_at_zero = spec.penalty_factor.all() and spec.lower.max() <= 0 <= spec.upper.min()
        if starts_at_zero and len(parts) > 1:  # C then plays no part
            return float(self.session.trace(Grid()).points.lambdas[0])
        return max(self.runtime.map(lambda k: self._start(k)[0].first_lambda, parts, 1e-3))

    def solve(self, k: int, lambdas: Array) -> _Part:
        self.runtime.advance(0)
        solver, is_singular = self._start(k)
        problem = solver.problem
        limit = _RUNAWAY * np.abs(problem.y * np.sqrt(problem.weights)).max()

        def check(point: Point) -> bool:
            if not np.abs(point.coef).max(initial=0.0) <= limit:
                cause = f"c lies outside the range of C, which shows from lambda {point.lam:.3g}"
                _refuse_as_unbounded(cause, self.summary, k)
            self.runtime.advance(1)
            return False

        grid = Grid(lambdas, lambdas.size)
        trace = solve_path(problem, grid, None, check if is_singular else None, solver)
        for point in trace.refits if trace.refits and is_singular else ():
            check(point)
        self.session.note(trace)
        refit = _solution(trace, trace.refits, 0.0) if trace.refits else None
        fit = _solution(trace, trace.points, trace.points.summary["alignment"])
        return _Part(fit, refit, trace.points.summary, trace.route)


def _solution(trace: Trace, points: Points, alignment: Any) -> Solution:
    """2 c'b - b'Cb is c'b plus the `alignment` of b with its gradient."""
    solution = to_solution(trace, points)
    return solution._replace(deviance_ratio=solution.coef @ trace.problem.y[0] + alignment)


def _joined(session: Session, summary: Summary, parts: list[_Part]) -> Path:
    spec, columns = session.request.spec, np.concatenate(summary.columns)
    count = min(part.fit.lambdas.size for part in parts)
    active = np.sum([np.diff(part.fit.coef.indptr)[:count] for part in parts], axis=0)
    if spec.max_active is not None and active.max() > spec.max_active:
        count = int((active > spec.max_active).argmax())
    session.require_points(count)
    lambdas = parts[0].fit.lambdas[:count]
    counts = {name: sum(part.counts[name][:count] for part in parts) for name in Diagnostics.COUNTS}

    def join(solutions: list[Any], refit: Path | None, gamma: float) -> Path:
        pieces = [
            each.coef if each.lambdas.size == count else each.coef[:count] for each in solutions
        ]
        coef = pieces[0] if len(pieces) == 1 else sparse.hstack(pieces, "csr")
        coef = with_sorted_indices(
            sparse.csr_array((coef.data, columns[coef.indices], coef.indptr), coef.shape)
        )
        is_used = np.bincount(coef.indices, minlength=columns.size) > 0
        setup = replace(session.setup(spec, 1.0 * is_used, is_used, gamma), shrink=summary.shrink)
        return Path(
            setup=setup,
            lambdas=lambdas,
            flat_coef=coef,
            flat_intercept=np.zeros((count, 1)),
            link_center=np.zeros(count),
            unseen_effect=np.zeros((count, 1, 0)),
            deviance_ratio=np.sum([each.deviance_ratio[:count] for each in solutions], axis=0),
            kkt_violation=np.max([each.violation[:count] for each in solutions], axis=0),
            unique=np.all([each.unique[:count] for each in solutions], axis=0),
            hazard=None,
            diagnostics=Diagnostics(lambdas=lambdas, route=parts[0].route, **counts),  # type: ignore[arg-type]
            refitted=refit,
        )

    refit = join([part.refit for part in parts], None, 0.0) if spec.refit else None
    return join([part.fit for part in parts], refit, 1.0)


def _request(summary: Summary, options: Options) -> Request:
    """The options are read as for one row of X, whose gradient at zero is c."""
    given = {**options, "standardize": False, "fit_intercept": False}
    if options.get("lambdas") is None and options.get("lambda_min_ratio") is None:
        given["lambda_min_ratio"] = 0.01
    if summary.names is not None:
        refuse(options, ["feature_names"], "where C or c has names of its own")
        given["feature_names"] = summary.names
    if isinstance(options.get("lambdas"), str) or isinstance(options.get("groups"), Overlapping):
        raise ValueError("fit_covariance takes neither lambdas='knots' nor overlapping groups")
    return read_request(summary.c[None], np.ones(1), given)


@takes_options(without=_ABOUT_ROWS)
def fit_covariance(
    C: Any, c: ArrayLike, *, shrink: float = 0.0, **options: Unpack[Options]
) -> Path:
    """Fit the path from summary statistics, by minimizing b'Cb / 2 - c'b plus the penalty.

    Nothing is standardized, and there is no intercept.

    Parameters
    ----------
    C : array, sparse matrix or list of arrays
        The covariance or LD matrix of the columns, or a list of its diagonal blocks.
    c : array-like
        Each column's covariance with the response.
    shrink : float
        A value w puts (1 - w) C + w I in the place of C.
    lambda_min_ratio : float
        The automatic grid's last lambda over its first. None is 0.01.

    Returns
    -------
    Path
        Its `deviance_ratio` is 2 c'b - b'Cb, which is R^2 for a response of variance 1.

    Examples
    --------
    >>> import fastenet as fe
    >>> path = fe.fit_covariance([[1.0, 0.0], [0.0, 1.0]], [0.5, 0.1], lambdas=[0.2])
    >>> path[0].coef
    array([0.3, 0. ])
    """
    for name in sorted(set(options) & set(_ABOUT_ROWS)):
        raise ValueError(f"{name} cannot be used in fit_covariance, which has no rows")
    summary = read_summary(C, c, shrink)
    request = _request(summary, options)
    groups = request.spec.groups
    if (
        groups is not None
        and sum(np.unique(groups[j]).size for j in summary.columns) > groups.max() + 1
    ):
        summary = read_summary(C, c, shrink, is_whole=True)  # a group ties its blocks together
    grid, runtime, indices = request.grid(), request.runtime, range(len(summary.columns))
    with opened(request) as session:
        parts = _Parts(session, summary)
        runtime.expect(len(indices) * grid.count)
        lambdas = grid.resolve(parts.first_lambda()) if grid.lambdas is None else grid.lambdas
        return _joined(
            session, summary, runtime.map(lambda k: parts.solve(k, lambdas), indices, 1e-3)
        )


def tune_covariance(path: Path, C: Any, c: ArrayLike, *, n: int | None = None) -> SummaryValidation:
    """Choose lambda from the summary statistics of other samples than those of the fit.

    The score is c'b / sqrt(b'Cb), the prediction's correlation with a response of variance 1.

    Parameters
    ----------
    path : Path
        The fits to choose from.
    C : array, sparse matrix or list of arrays
        The covariance or LD matrix, as in `fit_covariance`.
    c : array-like
        Each column's covariance with the response, in the other samples.
    n : int, optional
        The number of those samples. It gives the standard error that `lambda_1se` needs.

    Returns
    -------
    SummaryValidation
        The scores, and the chosen model as `model()`.

    Examples
    --------
    >>> import fastenet as fe
    >>> C = [[1.0, 0.0], [0.0, 1.0]]
    >>> path = fe.fit_covariance(C, [0.5, 0.1], lambdas=[0.2, 0.05])
    >>> fe.tune_covariance(path, C, [0.45, -0.02]).lambda_min
    0.2
    """
    if not isinstance(path, Path) or path.flat_intercept.shape[1] > 1:
        raise TypeError(f"path must be a Path with one response; got {type(path).__name__}")
    summary, coef = read_summary(C, c, 0.0), path.flat_coef
    used, codes = np.unique(coef.indices, return_inverse=True)
    places = summary.places_of(path.feature_names, coef.shape[1], used)
    coef = sparse.csr_array(
        (coef.data.copy(), places[codes], coef.indptr.copy()), (len(path), summary.c.size)
    )
    variances = summary.times(coef)
    if variances.min() < -1e-9 * np.abs(variances).max():
        raise ValueError("C is indefinite, as it gives a prediction a negative variance")
    mean = coef @ summary.c / np.sqrt(np.where(variances > 0, variances, np.inf))
    se = np.zeros(mean.size) if n is None else np.abs(1 - mean**2) / np.sqrt(integer(n, "n", 2))
    curve = Curve(path.setup.l1_ratio, 1.0, path.lambdas, mean, se, True)
    return SummaryValidation(
        path, curve, "correlation", 0.0, np.nan if path.setup.is_forced.any() else 0.0
    )
