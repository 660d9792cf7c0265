"""Wide ridge, for any family. Its solution lies in the row space, which has only n dimensions."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..._design.dense import DenseDesign
from ..._typing import Array
from .. import plan
from ..path_solver import PathSolver
from ..points import Point
from ..problem import Problem, Sample
from ..recorder import Recorder
from .minimum_norm import DEPENDENT, Subspace


def wide_ridge(path: PathSolver, lambdas: Array) -> list[Point] | None:
    """Solve on the principal components, from one eigendecomposition of the rows' Gram matrix.

    That fails on columns of very different weight. The certificate shows it, and None is returned.
    """
    problem = path.problem
    spec, indices = problem.spec, np.flatnonzero(problem.usable)
    stretch = 1 / (np.sqrt(spec.column_factor[indices]) * problem.penalty.to_penalized[indices])
    space, roots = Subspace(problem, indices, stretch), np.sqrt(problem.weights)[:, None]
    values, vectors = linalg.eigh(space.row_gram(), driver="evd", check_finite=False)
    is_kept = values > DEPENDENT * values[-1]
    sizes, vectors = np.sqrt(values[is_kept]), vectors[:, is_kept]
    if problem.has_fixed_hessian:
        scores = (problem.y @ (vectors * roots)) * sizes / (sizes**2 + lambdas[:, None, None])
        intercepts = np.zeros((lambdas.size, problem.n_responses))
    else:
        components = np.divide(vectors * sizes, roots, np.zeros(vectors.shape), where=roots > 0)
        scores, intercepts = _fit_components(problem, components, sizes, lambdas)
    coef = space.correlate(scores.reshape(-1, sizes.size) @ (vectors * roots / sizes).T)
    points = space.certify(
        lambdas, coef.reshape(*intercepts.shape, -1), intercepts, problem.penalty.gradient_scale
    )
    return points if all(point.violation <= spec.tol for point in points) else None


def _fit_components(
    problem: Problem, components: Array, sizes: Array, lambdas: Array
) -> tuple[Array, Array]:
    """The tolerance is tighter, since each column's gradient adds up those of all components."""
    ones = np.ones(sizes.size)
    free = {"penalty_factor": ones, "groups": None, "lower": -np.inf * ones, "upper": np.inf * ones}
    whole = {"categories": (), "max_active": None, "enough_units": None}
    spec = replace(problem.spec, standardize=False, tol=problem.spec.tol / 10, **free, **whole)  # type: ignore[arg-type]
    design = DenseDesign(np.asfortranarray(components), problem.design.runtime)
    rotated = Problem(design, spec, Sample(problem.weights, 0 * ones, sizes))
    recorder = Recorder(rotated, lambdas.size)
    PathSolver(rotated, plan.choose_route(rotated, 1.0)).run(
        lambdas.copy(), lambdas.size, recorder, False
    )
    points = recorder.points()
    scores = np.zeros((lambdas.size, problem.n_responses * sizes.size))
    scores[points.rows, points.variables] = points.coef
    return scores.reshape(lambdas.size, -1, sizes.size) / sizes, points.intercepts
