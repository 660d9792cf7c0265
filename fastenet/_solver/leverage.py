"""How far each fitted value follows its own observation, with the active set held fixed."""

import numpy as np
from scipy import linalg

from .._typing import Array
from .group_newton import group_curvature
from .held_out_rows import HIGH_LEVERAGE, dominant_entries, shifts_without
from .hessian import Hessian
from .path import Trace
from .penalty import ElementwisePenalty
from .problem import Point, Problem
from .working_set import WorkingSet

_DAMPING = 1e-10  # a dependent column then adds nothing
_NEIGHBOURS = 8  # lambdas that share the work on their common columns


def _free(problem: Problem, point: Point) -> tuple[Array, Array]:
    """The variables off zero and their bounds, in order, and the penalty's Hessian on them."""
    order = np.flatnonzero(point.coef)
    order = order[np.argsort(point.variables[order])]
    variables, coef, penalty = point.variables[order], point.coef[order], problem.penalty
    if isinstance(penalty, ElementwisePenalty):
        _, l2, lower, upper = penalty.table[variables].T
        is_free = (lower < coef) & (coef < upper)
        return variables[is_free], point.lam * l2[is_free]
    unit = penalty.group_of[variables]
    return variables, group_curvature(
        unit, coef, point.lam * penalty.l1[unit], point.lam * penalty.l2[unit]
    )


def _whiten(rows: Array, penalty: Array, sizes: Array) -> Array:
    """L^-1 rows, where L L' = rows rows' + penalty. Its squares sum to the leverages."""
    if not len(rows):
        return rows
    gram = rows @ rows.T
    if penalty.ndim == 2:
        gram += penalty
    gram[np.diag_indices(len(gram))] += (
        _DAMPING * sizes + 1e-300 + (penalty if penalty.ndim == 1 else 0)
    )
    lower = linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    return linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0] @ rows


def _squares(rows: Array, axis: int) -> Array:
    return np.einsum("ji,ji->" + "ij"[axis], rows, rows)


def _rows(problem: Problem, variables: Array, curvature: Array) -> Array:
    """The columns times the root of the curvature, with the intercept projected out."""
    size = 24.0 * variables.size * max(problem.n, min(variables.size, 2 * problem.n))
    problem.design.runtime.require(
        size, f"Leverages of {variables.size:,} columns", "set max_active"
    )
    rows = problem.design.expand(problem.design.columns(variables, problem.scaling), variables)
    if problem.has_intercept and not problem.spec.family.is_quadratic:
        rows -= (rows @ curvature / curvature.sum())[:, None]
    rows *= np.sqrt(curvature)
    return rows


def _leverage(problem: Problem, rows: Array, penalty: Array) -> Array:
    if len(rows) > problem.n and penalty.ndim == 1:  # the rows' Gram matrix is the smaller
        rows = rows / np.sqrt(penalty + _DAMPING * _squares(rows, 1))[:, None]
        lower = linalg.cholesky(rows.T @ rows + np.eye(problem.n), lower=True, check_finite=False)
        return 1 - _squares(linalg.lapack.dtrtri(lower, lower=True)[0], 0)
    return _squares(_whiten(rows, penalty, _squares(rows, 1)), 0)


def _lasso_leverages(problem: Problem, points: list[Point]) -> list[Array]:
    """These are projections, so columns common to neighbouring lambdas are projected out once."""
    sets = [_free(problem, point)[0] for point in points]
    union, counts = np.unique(np.concatenate(sets), return_counts=True)
    rows, is_common = _rows(problem, union, problem.weights), counts == len(sets)
    sizes, none = _squares(rows, 1), np.zeros(1)
    basis, others = _whiten(rows[is_common], none, sizes[is_common]), rows[~is_common]
    others -= (others @ basis.T) @ basis
    common, sizes = _squares(basis, 0), sizes[~is_common]
    masks = [np.isin(union[~is_common], each, assume_unique=True) for each in sets]
    return [common + _squares(_whiten(others[own], none, sizes[own]), 0) for own in masks]


def leverages(trace: Trace) -> Array:
    """(L, n), for a family with one response and a loss that is a sum over rows."""
    problem, points = trace.problem, trace.points
    is_lasso = problem.spec.l1_ratio == 1 and not problem.spec.is_grouped

    def run(start: int) -> Array:
        problem.design.runtime.advance(0)
        part = points[start : start + _NEIGHBOURS]
        if problem.spec.family.is_quadratic and is_lasso and part[-1].lam > 0:
            return (
                np.array(_lasso_leverages(problem, part)) + problem.has_intercept * problem.weights
            )
        out = []
        for point in part:
            curvature = problem.loss.curvature(problem.eta(point)).diagonal[0]
            own = problem.has_intercept * curvature / curvature.sum()
            variables, penalty = _free(problem, point)
            out.append(own + _leverage(problem, _rows(problem, variables, curvature), penalty))
        return np.array(out)

    starts = range(0, len(points), _NEIGHBOURS)[::-1]  # the largest first
    seconds = 1e-10 * problem.n * points[-1].coef.size ** 2
    return np.concatenate(problem.design.runtime.map(run, starts, seconds)[::-1])


def held_out_shifts(trace: Trace, leverage: Array) -> Array:
    """(1 + L, n): how far leaving out a row moves its predictor, the intercept alone first."""
    problem = trace.problem
    dominated = _may_be_dominated(problem, trace.points)

    def run(k: int) -> Array:
        problem.design.runtime.advance(0)
        point = trace.points[k - 1] if k else trace.null
        eta = problem.eta(point)
        curvature, residual = problem.loss.curvature(eta).diagonal[0], problem.loss.residual(eta)[0]
        roots = np.sqrt(np.where(curvature > 0, curvature, 1.0))
        base, pull = problem.has_intercept * curvature / curvature.sum(), residual / roots
        own = leverage[k - 1] if k else base
        shifts = -pull * own / np.maximum(1 - own, 1e-12)
        is_plain = problem.spec.l1_ratio == 0 and not problem.penalty.forced.any() and point.lam > 0
        if (
            k
            and not is_plain
            and (dominated[point.variables[point.coef != 0]].any() or own.max() > HIGH_LEVERAGE)
        ):
            _correct(problem, point, curvature, base, pull, own, shifts)
        return shifts / roots

    seconds = 1e-10 * problem.n * trace.points[-1].coef.size ** 2
    return np.array(problem.design.runtime.map(run, range(len(trace.points) + 1), seconds))


def _may_be_dominated(problem: Problem, points: list[Point]) -> Array:
    """Marks the active columns that one row may dominate, which under a link is any of them."""
    marks = np.full(problem.p, not problem.spec.family.is_quadratic)
    active = np.unique(np.concatenate([each.variables[each.coef != 0] for each in points]))
    if problem.spec.family.is_quadratic:
        marks[active] = dominant_entries(_rows(problem, active, problem.weights)).any(axis=1)
    return marks


def _correct(
    problem: Problem,
    point: Point,
    curvature: Array,
    base: Array,
    pull: Array,
    leverage: Array,
    shifts: Array,
) -> None:
    """Replace the `shifts` of the rows whose absence may take a coefficient to zero."""
    variables, penalty = _free(problem, point)
    rows = _rows(problem, variables, curvature)
    chosen = np.flatnonzero(dominant_entries(rows).any(axis=0) | (leverage > HIGH_LEVERAGE))
    if not (chosen.size and variables.size):
        return
    size = variables.size
    problem.design.runtime.require(
        32.0 * size * size, f"Leverages of {size:,} columns", "set max_active"
    )
    hessian = rows @ rows.T + (np.diag(penalty) if penalty.ndim == 1 else penalty)
    hessian[np.diag_indices(size)] += _DAMPING * _squares(rows, 1) + 1e-300
    coef = np.zeros(problem.p)
    coef[point.variables] = point.coef
    coef = coef[variables]
    shifts[chosen] = shifts_without(
        hessian,
        rows[:, chosen].T,
        base[chosen],
        pull[chosen],
        coef,
        _limits(problem, point.lam, variables, coef),
    )


def _limits(problem: Problem, lam: float, variables: Array, coef: Array) -> Array:
    """(2, k): how far each coefficient can go before it meets a bound or the penalty's kink."""
    penalty = problem.penalty
    if isinstance(penalty, ElementwisePenalty):
        l1, _, lower, upper = penalty.table[variables].T
    else:
        unit = penalty.group_of[variables]
        l1 = penalty.l1[unit] * (np.bincount(unit)[unit] == 1)
        lower, upper = np.full(coef.size, -np.inf), np.full(coef.size, np.inf)
    has_kink = lam * l1 > 0
    return np.array(
        [
            np.where(has_kink & (coef > 0), np.maximum(lower, 0.0), lower),
            np.where(has_kink & (coef < 0), np.minimum(upper, 0.0), upper),
        ]
    )


def degrees_of_freedom(trace: Trace) -> Array:
    """The trace of the hat matrix: for the lasso, the rank of the active set and the intercept."""
    problem, family = trace.problem, trace.problem.spec.family
    if problem.n_responses == 1 and not family.ignores_shift:
        return leverages(trace).sum(axis=1)
    intercepts = problem.has_intercept * (problem.n_responses - family.is_classifier)
    return intercepts + np.array([_trace_of_hat(problem, point) for point in trace.points])


def _trace_of_hat(problem: Problem, point: Point) -> float:
    variables, penalty = _free(problem, point)
    size, work = variables.size, WorkingSet(problem, problem.elementwise(np.zeros(problem.p)))
    if not size:
        return 0.0
    problem.design.runtime.require(
        32.0 * size * size, f"The df of {size:,} terms", "set max_active"
    )
    work.add(variables, np.zeros(problem.offset.shape))
    gram = np.zeros((size, size))
    work.add_gram_rows(
        Hessian(problem.loss.curvature(problem.eta(point)), problem.has_intercept), 0, size, gram
    )
    total = gram + (np.diag(penalty) if penalty.ndim == 1 else penalty)
    total[np.diag_indices(size)] *= 1 + _DAMPING
    return float(np.trace(np.linalg.solve(total, gram)))
