"""Least squares of minimum norm, on columns that are read in bands."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from ..._design.columns import Scaling
from ..._typing import Array
from ..plan import FACTORIZATION_BYTES
from ..points import Point
from ..problem import Problem

_BAND_ENTRIES = 2**18
_WIDEST_STRETCH = 1e3  # between columns; more would pass small ones off as dependent
DEPENDENT = 1e-13  # a pivot's share of the largest diagonal entry


def pseudo_inverse(gram: Array) -> tuple[Callable[[Array], Array], int]:
    """The product with the pseudo-inverse of a Gram matrix, and its rank, by pivoted Cholesky."""
    tolerance = DEPENDENT * gram.diagonal().max(initial=0.0) * np.sqrt(len(gram))
    upper, order, rank, _ = linalg.lapack.dpstrf(gram, tol=tolerance)
    basic, spare = order[:rank] - 1, order[rank:] - 1
    corner = np.asfortranarray(upper[:rank, :rank])
    null = np.zeros((len(gram), spare.size))
    if spare.size:
        null[basic] = -linalg.solve_triangular(corner, upper[:rank, rank:], check_finite=False)
        null[spare] = np.eye(spare.size)
        null = linalg.qr(null, mode="economic", check_finite=False)[0]

    def apply(right: Array) -> Array:
        right, solution = right - null @ (null.T @ right), np.zeros(right.shape)
        solution[basic] = linalg.cho_solve((corner, False), right[basic], check_finite=False)
        return solution - null @ (null.T @ solution)

    return apply, rank


class Subspace:
    """Chosen columns, each times `stretch`, read in bands so that no float64 copy is held."""

    def __init__(self, problem: Problem, indices: Array, stretch: Array) -> None:
        self.problem, self.indices, self.stretch = problem, indices, stretch
        inverse_scale = problem.scaling.inverse_scale.copy()
        inverse_scale[indices] *= stretch
        self.scaling = Scaling(problem.scaling.center, inverse_scale)

    def _bands(self, half: int) -> Iterator[tuple[slice, Array]]:
        width = max(_BAND_ENTRIES // self.problem.n, 256 if self.problem.n < 4096 else 1)
        for start in range(half * width, self.indices.size, 2 * width):
            self.problem.design.runtime.advance(0)
            part = slice(start, start + width)
            yield part, self.problem.design.band(self.indices[part], self.scaling)

    def _sum(self, term: Callable[[slice, Array], Array | float]) -> Array:
        seconds = 1e-9 * self.problem.n * self.indices.size
        halves = self.problem.design.runtime.map(
            lambda half: sum(term(*each) for each in self._bands(half)), (0, 1), seconds
        )
        return np.asarray(halves[0] + halves[1])

    def row_gram(self) -> Array:
        """The n x n Gram matrix of the weighted rows."""
        n, roots = self.problem.n, np.sqrt(self.problem.weights)
        self.problem.design.runtime.require(
            FACTORIZATION_BYTES * n * n, f"A solve with {n:,} rows", "use fewer rows"
        )
        return self._sum(lambda _, band: band.T @ band) * np.outer(roots, roots)

    def times(self, coef: Array) -> Array:
        return self._sum(lambda part, band: coef[:, part] @ band)

    def correlate(self, residuals: Array) -> Array:
        out = np.empty((len(residuals), self.indices.size))

        def fill(part: slice, band: Array) -> float:
            out[:, part] = residuals @ band.T
            return 0.0

        self._sum(fill)
        return out

    def certify(
        self, lambdas: Array, coef: Array, intercepts: Array, gradient_scale: float
    ) -> list[Point]:
        """Points for coefficients of shape (lambdas, responses, columns), under a unit ridge."""
        problem, (count, responses, size) = self.problem, coef.shape
        etas = self.times(coef.reshape(-1, size)).reshape(count, responses, -1)
        etas = (etas + intercepts[..., None] + problem.offset) * (problem.weights > 0)
        evaluations = [problem.loss.at(eta) for eta in etas]
        residuals = np.array([each.residual for each in evaluations])
        gradient = self.correlate(residuals.reshape(-1, problem.n)).reshape(coef.shape)
        variables = (self.indices + problem.p * np.arange(responses)[:, None]).ravel()
        points = []
        for lam, each, slope, intercept, (loss, *_) in zip(
            lambdas, coef, gradient, intercepts, evaluations
        ):
            violation = np.abs((slope - lam * each) / self.stretch).max() / gradient_scale
            each *= self.stretch
            points.append(
                Point(
                    lam,
                    variables,
                    each.ravel(),
                    intercept,
                    loss,
                    violation,
                    strong_set=size,
                    working_set=size,
                )
            )
        return points


def minimum_norm(problem: Problem, indices: Array, gradient_scale: float) -> Point:
    """Least squares on these columns; among several solutions, the least sum of (s_j b_j)^2."""
    unit = problem.penalty.to_penalized[indices]
    to_user = np.divide(unit.max(), unit, np.ones(unit.size), where=unit > 0)
    to_user = np.minimum(to_user / to_user.min(), _WIDEST_STRETCH)
    roots, size = np.sqrt(problem.weights), indices.size
    if size > problem.n:
        space = Subspace(problem, indices, to_user)
        apply, rank = pseudo_inverse(space.row_gram())

        def solve(y: Array) -> Array:
            return space.correlate(apply((y * roots).T).T * roots)
    else:
        problem.design.runtime.require(
            FACTORIZATION_BYTES * size * size,
            f"Least squares on {size:,} columns",
            "set max_active",
        )
        gram = problem.design.gram(indices, problem.scaling, problem.weights, problem.y)
        gram = gram[:size, :size]
        space = Subspace(problem, indices, 1 / np.sqrt(gram.diagonal()))
        apply, rank = pseudo_inverse(gram * np.outer(space.stretch, space.stretch))
        if rank < size and np.ptp(to_user / space.stretch) > 1e-9:
            space = Subspace(problem, indices, to_user)
            apply, _ = pseudo_inverse(gram * np.outer(to_user, to_user))

        def solve(y: Array) -> Array:
            return apply(space.correlate(y * problem.weights).T).T

    coef = solve(problem.y)
    coef = coef + solve(problem.y - space.times(coef))  # regains what squaring the condition lost
    (point,) = space.certify(np.zeros(1), coef[None], np.zeros((1, len(coef))), gradient_scale)
    return point._replace(unique=rank == size)
