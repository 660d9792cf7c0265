"""How far each fitted value follows its own observation, with the active set held fixed."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._penalties.selection import Face
from ..._runtime.heartbeat import Heartbeat
from ..._typing import Array
from ..inner.gram import Gram
from ..inner.working_set import WorkingSet
from ..path import Trace
from ..points import Point
from ..problem import Problem

DAMPING = 1e-10  # a dependent column then adds nothing
_NEIGHBOURS = 8  # lambdas that share the work on their common columns


class FreeVariables(NamedTuple):
    """Those off zero and off their bounds, with the penalty's shape around them."""

    variables: Array
    coef: Array
    limits: Array  # (2, k): how far each can go before it meets a bound or a kink
    hessian: Array  # the penalty's: just its diagonal, if that is all of it

    def add_hessian_to(self, matrix: Array, sizes: Array) -> Array:
        """With a trace of damping, in proportion to each variable's own size."""
        is_diagonal = self.hessian.ndim == 1
        matrix[np.diag_indices(len(matrix))] += (
            DAMPING * sizes + 1e-300 + (self.hessian if is_diagonal else 0)
        )
        return matrix if is_diagonal else matrix + self.hessian


def free_variables(problem: Problem, point: Point) -> FreeVariables:
    selection = problem.penalty.select(point.variables, point.coef)
    face = Face(selection.size)
    problem.penalty.describe_face(selection, point.lam, face)
    free = np.flatnonzero(face.is_free & problem.usable[problem.columns_of(selection.variables)])
    variables = selection.variables[free]
    hessian = face.curvature[free]
    coupling = face.coupling[free]
    if coupling.any():
        groups = problem.penalty.group_of(variables)
        hessian = np.diag(hessian) - np.outer(coupling, coupling) * (groups[:, None] == groups)
    return FreeVariables(
        variables, selection.coef[free], np.array([face.lower[free], face.upper[free]]), hessian
    )


def squares(rows: Array, axis: int) -> Array:
    return np.einsum("ji,ji->" + "ij"[axis], rows, rows)


def weighted_columns(problem: Problem, variables: Array, curvature: Array) -> Array:
    """The columns times the root of the curvature, with the intercept projected out."""
    size = 24.0 * variables.size * max(problem.n, min(variables.size, 2 * problem.n))
    problem.design.runtime.require(
        size, f"Leverages of {variables.size:,} columns", "set max_active"
    )
    columns = np.empty((variables.size, problem.n))
    problem.columns.expand(variables, columns)
    if problem.solves_intercept:
        columns -= (columns @ curvature / curvature.sum())[:, None]
    columns *= np.sqrt(curvature)
    return columns


def _whiten(columns: Array, gram: Array) -> Array:
    """L^-1 columns, where L L' = gram. Its squares sum to the leverages."""
    if not len(columns):
        return columns
    lower = linalg.lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    return linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0] @ columns


def _leverage(problem: Problem, point: Point, curvature: Array) -> Array:
    free = free_variables(problem, point)
    columns = weighted_columns(problem, free.variables, curvature)
    sizes = squares(columns, 1)
    if len(columns) > problem.n and free.hessian.ndim == 1:  # the rows' Gram matrix is the smaller
        columns /= np.sqrt(free.hessian + DAMPING * sizes)[:, None]
        lower = linalg.cholesky(
            columns.T @ columns + np.eye(problem.n), lower=True, check_finite=False
        )
        return 1 - squares(linalg.lapack.dtrtri(lower, lower=True)[0], 0)
    return squares(_whiten(columns, free.add_hessian_to(columns @ columns.T, sizes)), 0)


def _projection_leverages(problem: Problem, points: list[Point]) -> list[Array]:
    """With no curvature in the penalty, columns common to these lambdas are projected out once."""

    def orthonormal(columns: Array, sizes: Array) -> Array:
        return _whiten(columns, columns @ columns.T + np.diag(DAMPING * sizes + 1e-300))

    sets = [free_variables(problem, point).variables for point in points]
    union, counts = np.unique(np.concatenate(sets), return_counts=True)
    columns, is_common = weighted_columns(problem, union, problem.weights), counts == len(sets)
    sizes = squares(columns, 1)
    basis, others = orthonormal(columns[is_common], sizes[is_common]), columns[~is_common]
    others -= (others @ basis.T) @ basis
    common, sizes = squares(basis, 0), sizes[~is_common]
    masks = [np.isin(union[~is_common], each, assume_unique=True) for each in sets]
    return [common + squares(orthonormal(others[own], sizes[own]), 0) for own in masks]


def leverages(trace: Trace) -> Array:
    """(L, n), for a family with one response and a loss that is a sum over rows."""
    problem, points = trace.problem, list(trace.points)
    problem.columns.fetch(trace.points.variables)  # before threads share them

    def run(start: int) -> Array:
        problem.design.runtime.advance(0)
        part = points[start : start + _NEIGHBOURS]
        if problem.spec.has_linear_path and part[-1].lam > 0:
            return (
                np.array(_projection_leverages(problem, part))
                + problem.has_intercept * problem.weights
            )
        out = []
        for point in part:
            curvature = problem.evaluate(point).curvature[0]
            own = problem.has_intercept * curvature / curvature.sum()
            out.append(own + _leverage(problem, point, curvature))
        return np.array(out)

    starts = range(0, len(points), _NEIGHBOURS)[::-1]  # the largest first
    seconds = 1e-10 * problem.n * points[-1].coef.size ** 2
    return np.concatenate(problem.design.runtime.map(run, starts, seconds)[::-1])


def degrees_of_freedom(trace: Trace) -> Array:
    """The trace of the hat matrix: for the lasso, the rank of the active set and the intercept."""
    problem, family = trace.problem, trace.problem.spec.family
    if problem.n_responses == 1 and family.is_sum_over_rows:
        return leverages(trace).sum(axis=1)
    intercepts = problem.has_intercept * family.free_predictors(problem.n_responses)
    return intercepts + np.array([_trace_of_hat(problem, point) for point in trace.points])


def _trace_of_hat(problem: Problem, point: Point) -> float:
    free, runtime = free_variables(problem, point), problem.design.runtime
    size = free.variables.size
    if not size:
        return 0.0
    runtime.require(32.0 * size * size, f"The df of {size:,} terms", "set max_active")
    work, loss = WorkingSet(problem.without_penalty(), problem.p, problem.n_responses), problem.loss
    work.add(free.variables)
    loss.evaluate(problem.eta(point))
    loss.hold_hessian()
    sizes = {"sharing": 1, "expected_rows": size, "most_rows": size}
    gram = Gram(
        work,
        loss,
        problem.columns,
        Heartbeat(runtime),
        fits_intercept=problem.solves_intercept,
        **sizes,
    )
    gram.forget_hessian()
    gram.extend()
    values = gram.values[:size, :size]
    return float(
        np.trace(np.linalg.solve(free.add_hessian_to(values.copy(), values.diagonal()), values))
    )
