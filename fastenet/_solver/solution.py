"""Solutions converted from the solver's units to the caller's."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._design.product import multiply
from .._kernels.compiler import Array
from .path import Trace
from .problem import Point


class Solution(NamedTuple):
    lambdas: Array
    coef: sparse.csr_array  # (L, K * p)
    intercept: Array  # (L, K)
    deviance_ratio: Array
    violation: Array
    unique: Array
    scale: Array  # s_j for each column that is ever active, and otherwise 0


def to_solution(trace: Trace, points: list[Point]) -> Solution:
    problem, spec, count = trace.problem, trace.problem.spec, len(points)
    lambdas, variables, coefs, intercepts, losses, violations, unique = zip(*points)
    values, flat = np.concatenate(coefs), np.concatenate(variables)
    kept = np.flatnonzero(values != 0)
    starts = np.searchsorted(kept, np.cumsum([0, *map(len, coefs)]))
    values, flat = values[kept], flat[kept]
    columns = problem.columns_of(flat)
    scaled = values * problem.scaling.inverse_scale[columns]
    if problem.penalty.is_bounded:  # a coefficient on its bound is exactly that bound
        for bound in (spec.lower[columns], spec.upper[columns]):
            scaled = np.where(values == bound * problem.scale[columns], bound, scaled)
        scaled = np.clip(scaled, spec.lower[columns], spec.upper[columns])
    responses = problem.n_responses
    coef = sparse.csr_array((scaled, flat, starts), shape=(count, responses * problem.p))
    # A constant column cannot change the fit, so it rests as near to zero as its bounds allow.
    if problem.penalty.is_bounded:
        resting = np.clip(0.0, spec.lower, spec.upper) * ~problem.usable
        if resting.any():
            row = sparse.csr_array(np.tile(resting, responses)[None])
            coef = coef + sparse.csr_array(np.ones((count, 1))) @ row
    if not problem.penalty.is_elementwise:
        coef.eliminate_zeros()
    intercept = np.zeros((count, responses))
    if problem.has_intercept:
        centers = (
            np.kron(np.eye(responses), problem.mean[:, None])
            if responses > 1
            else problem.mean[:, None]
        )
        intercept = np.array(intercepts) + problem.baseline - coef @ centers
        if spec.family.is_classifier and responses > 1:
            intercept -= intercept.mean(axis=1, keepdims=True)
    saturated = problem.loss.saturated()
    room = trace.null.loss - saturated
    explained = trace.null.loss - np.array(losses)
    ratio = explained / room if room > 1e-13 * abs(saturated) else np.zeros(count)
    scale = np.zeros(problem.p)
    scale[columns] = problem.deviation[columns] if spec.standardize else 1.0
    return Solution(
        np.array(lambdas), coef, intercept, ratio, np.array(violations), np.array(unique), scale
    )


def widen(trace: Trace, solution: Solution) -> Solution:
    """Number the columns as in the whole of X."""
    coef, scale = solution.coef, solution.scale
    if trace.columns is not None:
        response, place = np.divmod(coef.indices, trace.problem.p)
        indices = response * trace.width + trace.columns[place]
        shape = coef.shape[0], trace.problem.n_responses * trace.width
        coef, scale = (
            sparse.csr_array((coef.data, indices, coef.indptr), shape=shape),
            np.zeros(trace.width),
        )
        scale[trace.columns] = solution.scale
    return solution._replace(coef=coef, scale=scale)


def linear_predictor(trace: Trace, solution: Solution, rows: Array | None) -> Array:
    """On rows of the training data, with shape (K, L, rows)."""
    problem, count = trace.problem, solution.lambdas.size
    coef = solution.coef.reshape((count * problem.n_responses, problem.p)).tocsr()
    eta = multiply(problem.design.X, coef, rows).reshape(-1, count, problem.n_responses)
    eta = (eta + solution.intercept).T
    offset = problem.spec.offset
    return eta if offset is None else eta + offset[:, None, slice(None) if rows is None else rows]
