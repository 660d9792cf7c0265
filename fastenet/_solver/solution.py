"""Solutions converted from the solver's units to the caller's."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array
from .path import Trace
from .points import Points
from .problem import Problem

_WORTH_COUNTING = 4000  # coefficients


class Solution(NamedTuple):
    lambdas: Array
    coef: sparse.csr_array  # (L, K * p)
    intercept: Array  # (L, K)
    deviance_ratio: Array
    violation: Array
    unique: Array
    deviation: Array  # of each column that is ever active, and otherwise 0
    is_used: Array
    latent: sparse.csr_array  # `coef` before the copies of shared columns are added up


def _with_resting_columns(problem: Problem, points: Points) -> Points:
    """A constant column cannot change the fit, so it rests as near to zero as its bounds allow."""
    rest = np.tile(
        np.clip(0.0, problem.spec.lower, problem.spec.upper) * ~problem.usable, problem.n_responses
    )
    resting = np.flatnonzero(rest)
    if not resting.size:
        return points
    return Points.of(
        [
            each._replace(
                variables=np.append(each.variables, resting),
                coef=np.append(each.coef, rest[resting]),
            )
            for each in points
        ]
    )


def _in_user_units(problem: Problem, points: Points) -> tuple[Array, Array, Array, Array]:
    """The nonzero coefficients as CSR's values, indices and row starts, and the intercepts."""
    spec, responses = problem.spec, problem.n_responses
    if problem.penalty.is_bounded:
        points = _with_resting_columns(problem, points)
    values, variables, starts = points.coef, points.variables, points.starts
    scaled = problem.by_variable(problem.scaling.inverse_scale)[variables]
    scaled *= values
    if problem.penalty.is_bounded:  # a coefficient on its bound is exactly that bound
        columns = problem.columns_of(variables)
        for bound in (spec.lower[columns], spec.upper[columns]):
            scaled = np.where(values == bound * problem.scale[columns], bound, scaled)
        scaled = np.clip(scaled, spec.lower[columns], spec.upper[columns])
    intercept = np.zeros((len(points), responses))
    if problem.has_intercept:
        cell = np.arange(0, intercept.size, responses).repeat(starts[1:] - starts[:-1])
        if responses > 1:
            cell += variables // problem.p
        shares = problem.by_variable(problem.mean)[variables]
        shares *= scaled
        shift = np.bincount(cell, shares, intercept.size)
        intercept += points.intercepts
        intercept += problem.baseline - shift.reshape(intercept.shape)
        intercept = spec.family.identified(intercept.T).T
    return scaled, variables, starts, intercept


def to_solution(trace: Trace, points: Points) -> Solution:
    problem, count = trace.problem, len(points)
    values, variables, starts, intercept = _in_user_units(problem, points)
    shape, summary = (count, problem.n_responses * problem.p), points.summary
    coef = sparse.csr_array((values, variables.copy(), starts.copy()), shape)
    if not values.all():  # as for a constant column in an active group
        coef.eliminate_zeros()
    saturated = problem.saturated
    room, explained = trace.null.loss - saturated, trace.null.loss - summary["loss"]
    ratio = explained / room if room > 1e-13 * abs(saturated) else np.zeros(count)
    latent, width = coef, problem.width
    if width < problem.p:
        places = coef.indices // problem.p * width + problem.originals_of(coef.indices)
        arrays = coef.data.copy(), places, coef.indptr.copy()
        coef = sparse.csr_array(arrays, (count, problem.n_responses * width))
        coef.sum_duplicates()
    is_used = np.zeros((problem.n_responses, width), bool)
    is_used.ravel()[coef.indices] = True
    deviation = np.where(is_used.any(axis=0), problem.deviation[:width], 0.0)
    return Solution(
        points.lambdas,
        coef,
        intercept,
        ratio,
        summary["violation"].copy(),
        summary["unique"].copy(),
        deviation,
        np.asarray(is_used.any(axis=0)),
        latent,
    )


def to_dense(trace: Trace, points: Points) -> tuple[Array, Array]:
    """Coefficients (L, K, p), and intercepts (L, K)."""
    values, variables, starts, intercept = _in_user_units(trace.problem, points)
    coef = np.zeros((*intercept.shape, trace.problem.p))
    rows = np.arange(len(points)).repeat(starts[1:] - starts[:-1])
    coef.reshape(len(points), -1)[rows, variables] = values
    return coef, intercept


def with_sorted_indices(coef: sparse.csr_array) -> sparse.csr_array:
    if coef.nnz > coef.shape[1] + _WORTH_COUNTING:
        return coef.tocsc().tocsr()  # a counting sort, which is several times faster
    coef.sort_indices()
    return coef


def _by_response(problem: Problem, solution: Solution) -> sparse.csr_array:
    """The coefficients as (L * K, p)."""
    return solution.coef.reshape((solution.intercept.size, problem.width)).tocsr()


def link_center(problem: Problem, solution: Solution) -> Array:
    """What the predictor is measured from: its training mean if there is no intercept to fix it."""
    if not problem.spec.family.ignores_shift:
        return np.zeros(solution.lambdas.size)
    return solution.coef @ problem.mean[: problem.width] + problem.offset[0] @ problem.weights


def unseen_effects(problem: Problem, solution: Solution, selected: Solution | None) -> Array:
    """See `Levels.unseen_effects`; (L, K, categories). A refit is on the columns of `selected`."""
    if not problem.spec.categories:
        return np.zeros((*solution.intercept.shape, 0))
    has_no_penalty = (solution.lambdas == 0).repeat(problem.n_responses)
    is_unpenalized = has_no_penalty[:, None] | problem.has_reference[: problem.width]
    if selected is not None:
        is_unpenalized[_by_response(problem, selected).nonzero()] = True
    effects = problem.levels.unseen_effects(_by_response(problem, solution), is_unpenalized)
    return effects.reshape(*solution.intercept.shape, -1)


def held_out_predictor(trace: Trace, rows: Array | None, of_refits: bool) -> Array:
    """What `predict` would start from on these rows: for the intercept alone, for the unpenalized
    columns alone, and at each lambda."""
    problem, first = trace.problem, (trace.null, trace.baseline)
    solution = to_solution(trace, ((of_refits and trace.refits) or trace.points).after(*first))
    eta = linear_predictor(trace, solution, rows)
    if problem.spec.family.ignores_shift:
        eta -= link_center(problem, solution)[:, None]
    if not all(shares.all() for shares in problem.levels.shares):
        selected = to_solution(trace, trace.points.after(*first)) if of_refits else None
        is_unseen = problem.levels.has_absent_level(slice(None) if rows is None else rows)
        eta += (unseen_effects(problem, solution, selected) @ is_unseen.T).transpose(1, 0, 2)
    return eta


def linear_predictor(trace: Trace, solution: Solution, rows: Array | None) -> Array:
    """On rows of the training data, with shape (K, L, rows)."""
    problem, count = trace.problem, solution.lambdas.size
    coef = _by_response(problem, solution)
    eta = problem.design.multiply(coef, rows).reshape(-1, count, problem.n_responses)
    eta = (eta + solution.intercept).T
    offset = problem.spec.offset
    return eta if offset is None else eta + offset[:, None, slice(None) if rows is None else rows]
