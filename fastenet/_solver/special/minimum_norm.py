"""Least squares of minimum norm, on columns that are read in bands."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from ..._design.columns import Scaling
from ..._kernels.cholesky import factorize
from ..._typing import Array
from ..plan import FACTORIZATION_BYTES
from ..points import Point
from ..problem import Problem

_BAND_ENTRIES = 2**18
_WIDEST_STRETCH = 1e3  # between columns; more would pass small ones off as dependent
DEPENDENT = 1e-13  # a pivot's share of the largest diagonal entry
_WELL_POSED = 1e-7  # the same, above which a factor needs no pivoting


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


class FetchedSubspace(Subspace):
    """Columns that the path has fetched, and that are therefore read faster in place."""

    def _slots(self, count: int) -> tuple[Array, Array]:
        return np.tile(self.indices, count), np.arange(count).repeat(self.indices.size)

    def times(self, coef: Array) -> Array:
        out = np.zeros((len(coef), self.problem.n))
        self.problem.columns.combine(*self._slots(len(coef)), (coef * self.stretch).ravel(), out)
        return out

    def correlate(self, residuals: Array) -> Array:
        out = np.empty((len(residuals), self.indices.size))
        self.problem.columns.correlate(
            *self._slots(len(out)), np.ascontiguousarray(residuals), out.ravel()
        )
        return out * self.stretch


class RowGram:
    """The rows' Gram matrix of one set of columns after another, updated by those that differ."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.stretch = problem, np.zeros(problem.p)  # 0 for a column not in it
        self.values = np.empty((0, 0))

    def of(self, space: Subspace) -> Array:
        problem, stretch = self.problem, np.zeros(self.problem.p)
        stretch[space.indices] = space.stretch
        changed = np.flatnonzero(stretch != self.stretch)
        if 2 * changed.size > space.indices.size:
            self.values = space.row_gram()
        else:
            band = problem.design.band(changed, problem.scaling) * np.sqrt(problem.weights)
            scaled = band.T * (stretch[changed] ** 2 - self.stretch[changed] ** 2)
            self.values = linalg.blas.dgemm(
                1.0, scaled, band, 1.0, self.values.T, overwrite_c=True
            ).T
        self.stretch = stretch
        return self.values


def _row_inverse(problem: Problem, gram: Array) -> tuple[Callable[[Array], Array], int]:
    """`pseudo_inverse`, which needs no pivots if centring is the rows' only dependence."""
    size, roots = gram.diagonal().max(), np.sqrt(problem.weights)
    filled = np.outer(size * problem.is_centred * roots, roots)
    filled += gram
    filled[np.diag_indices(len(gram))] += size * (roots == 0)
    has_failed, upper = factorize(filled), filled
    if has_failed or upper.diagonal().min() ** 2 < _WELL_POSED * size:
        return pseudo_inverse(gram)

    def apply(right: Array) -> Array:
        return linalg.cho_solve((upper.T, True), right, check_finite=False)

    return apply, problem.max_rank


def minimum_norm(
    problem: Problem, indices: Array, gradient_scale: float, row_gram: RowGram | None = None
) -> Point:
    """Least squares on these columns; among several solutions, the least sum of (s_j b_j)^2.

    Refits, which come in a series, pass their `row_gram`.
    """
    kind = Subspace if row_gram is None else FetchedSubspace
    if row_gram is not None:
        problem.columns.fetch(indices)
    unit = problem.penalty.to_penalized[indices]
    to_user = np.divide(unit.max(), unit, np.ones(unit.size), where=unit > 0)
    to_user = np.minimum(to_user / to_user.min(), _WIDEST_STRETCH)
    roots, size = np.sqrt(problem.weights), indices.size
    if size > max(problem.max_rank, problem.n - 1):
        space = kind(problem, indices, to_user)
        apply, rank = _row_inverse(problem, (row_gram or RowGram(problem)).of(space))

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
        space = kind(problem, indices, 1 / np.sqrt(gram.diagonal()))
        apply, rank = pseudo_inverse(gram * np.outer(space.stretch, space.stretch))
        if rank < size and np.ptp(to_user / space.stretch) > 1e-9:
            space = kind(problem, indices, to_user)
            apply, _ = pseudo_inverse(gram * np.outer(to_user, to_user))

        def solve(y: Array) -> Array:
            return apply(space.correlate(y * problem.weights).T).T

    coef = solve(problem.y)
    coef = coef + solve(problem.y - space.times(coef))  # regains what squaring the condition lost
    (point,) = space.certify(np.zeros(1), coef[None], np.zeros((1, len(coef))), gradient_scale)
    return point._replace(unique=rank == size)
