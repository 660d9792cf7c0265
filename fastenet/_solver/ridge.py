"""Wide ridge, for any family. Its solution lies in the row space, which has only n dimensions."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from .._design.dense import DenseDesign
from .._typing import Array
from .least_squares import DEPENDENT, Subspace
from .problem import Point, Problem, Sample
from .tracer import Tracer


def is_wide_ridge(problem: Problem) -> bool:
    penalty, n = problem.penalty, problem.n
    return bool(
        problem.spec.l1_ratio == 0
        and not (penalty.is_bounded or penalty.forced.any())
        and n < np.count_nonzero(problem.usable)
        and n <= min(4000, 10 * problem.design.entries_per_column)
        and 40 * n * n <= problem.design.runtime.memory_budget
    )


def wide_ridge(problem: Problem, lambdas: Array, stand_in: float) -> list[Point]:
    """Solve on the principal components, from one eigendecomposition of the rows' Gram matrix."""
    spec, indices = problem.spec, np.flatnonzero(problem.usable)
    stretch = 1 / (np.sqrt(spec.column_factor[indices]) * problem.unit[indices])
    space, roots = Subspace(problem, indices, stretch), np.sqrt(problem.weights)[:, None]
    values, vectors = linalg.eigh(space.row_gram(), driver="evd", check_finite=False)
    is_kept = values > DEPENDENT * values[-1]
    sizes, vectors = np.sqrt(values[is_kept]), vectors[:, is_kept]
    if spec.family.is_quadratic:
        scores = (problem.y @ (vectors * roots)) * sizes / (sizes**2 + lambdas[:, None, None])
        intercepts = np.zeros((lambdas.size, problem.n_responses))
    else:
        components = np.divide(vectors * sizes, roots, np.zeros(vectors.shape), where=roots > 0)
        scores, intercepts = _fit_components(problem, components, sizes, lambdas)
    coef = space.correlate(scores.reshape(-1, sizes.size) @ (vectors * roots / sizes).T)
    return space.certify(lambdas, coef.reshape(*intercepts.shape, -1), intercepts, stand_in)


def _fit_components(
    problem: Problem, components: Array, sizes: Array, lambdas: Array
) -> tuple[Array, Array]:
    """The tolerance is tighter, since each column's gradient adds up those of all components."""
    ones = np.ones(sizes.size)
    free = {"penalty_factor": ones, "groups": None, "lower": -np.inf * ones, "upper": np.inf * ones}
    spec = replace(problem.spec, standardize=False, tol=problem.spec.tol / 10, **free)  # type: ignore[arg-type]
    design = DenseDesign(np.asfortranarray(components), problem.design.runtime)
    tracer = Tracer(Problem(design, spec, Sample(problem.weights, 0 * ones, sizes)), 1.0)
    scores, intercepts = np.zeros((lambdas.size, problem.n_responses * sizes.size)), []
    for row, point in zip(scores, tracer.solve_each(lambdas)):
        row[point.variables] = point.coef
        intercepts.append(point.intercept)
    return scores.reshape(lambdas.size, -1, sizes.size) / sizes, np.array(intercepts)
