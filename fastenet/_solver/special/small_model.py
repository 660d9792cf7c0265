"""An unpenalized fit on a few columns, and what one more column would add to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._typing import Array
from ..points import Point
from ..problem import Problem

_MOST_STEPS = 100
_LONGEST_STEP = 5.0  # in any row's predictor
_CONVERGED = 1e-3  # likewise
_NEARLY_LINEAR = 0.2  # a change in the predictor up to this needs no more than one Newton step
_LEAST_FREEDOM = 0.1  # one minus a leverage
_DEPENDENT = 1e-6  # the share of a column's norm that the others leave, if they explain it


class _Fit(NamedTuple):
    coef: Array
    roots: Array  # of each row's weight times its variance
    residual: Array  # weighted, and divided by `roots`
    basis: Array  # `basis @ upper` is the columns times `roots`
    upper: Array
    leverage: Array


@dataclass(frozen=True)
class SmallModel:
    """A logistic fit has Firth's correction, which keeps it finite and takes out most of its bias.

    `columns` is (rows, k), on the rows that have weight. `place` has those of X among them.
    """

    problem: Problem
    counts: Array  # the weights as given
    rows: Array
    columns: Array
    place: dict[int, int]
    fit: _Fit

    @classmethod
    def of(cls, problem: Problem, point: Point, weights: Array) -> "SmallModel":
        rows, active = np.flatnonzero(weights), np.sort(point.variables)
        columns = np.empty((active.size, problem.n))
        problem.columns.fetch(active)
        problem.columns.expand(active, columns)
        ones = np.ones((int(problem.has_intercept), rows.size))
        columns, names = np.vstack((ones, columns[:, rows])).T, [-1] * len(ones) + active.tolist()
        kept = np.arange(len(names))
        if kept.size:  # without those that depend on others
            upper, order = linalg.qr(columns, mode="r", pivoting=True)
            sizes = np.abs(upper.diagonal())
            kept = np.sort(order[: sizes.size][sizes > _DEPENDENT * sizes[0]])
        columns, counts = columns[:, kept], weights[rows]
        fit = _solve(problem, rows, counts, columns, np.zeros(kept.size))
        return cls(problem, counts, rows, columns, {names[k]: i for i, k in enumerate(kept)}, fit)

    @property
    def weights(self) -> Array:
        """Each row's share of the information, on all rows."""
        weights = np.zeros(self.problem.n)
        weights[self.rows] = self.fit.roots**2
        return weights

    @property
    def df(self) -> float:
        """Of the t distribution, which is normal if the dispersion is known."""
        spare = self.rows.size - self.columns.shape[1] - 1
        return np.inf if self.problem.spec.family.has_known_dispersion else float(spare)

    def effect_of(self, j: int, column: Array, instrument: Array | None) -> tuple[float, float]:
        """Column j's coefficient and its standard error, which is infinite if nothing can be said.

        The coefficient is that of this model with the column in it, and one Newton step more. That
        step makes the residual orthogonal to the instrument, so that columns which the model lacks
        add little bias.
        """
        if instrument is None:
            return 0.0, np.inf
        fit, place, scale = self.fit, self.place.get(j), self.problem.scale[j]
        column = column[self.rows] / scale
        if place is None:
            own = _rest(fit, fit.roots * column)
            if np.linalg.norm(own) <= _DEPENDENT * np.linalg.norm(fit.roots * column):
                return 0.0, np.inf
            shift = np.abs(own / fit.roots).max() * abs(own @ fit.residual) / (own @ own)
            if shift > _NEARLY_LINEAR and not self.problem.has_fixed_hessian:
                columns, place = np.column_stack((self.columns, column)), fit.coef.size
                fit = _solve(self.problem, self.rows, self.counts, columns, np.append(fit.coef, 0))
        weighted = fit.roots * instrument[self.rows]
        direction, start = _rest(fit, weighted), 0.0
        if place is not None:  # project out only the model's other columns
            dual = np.linalg.inv(fit.upper)[place]
            own, start = fit.basis @ dual / (dual @ dual), fit.coef[place]
            direction += own * (own @ weighted) / (own @ own)
        slope, spare = direction @ own, max(self.rows.size - fit.coef.size - 1, 1)
        step = direction @ fit.residual / slope
        # The model's own variance fails if the rows' noise differs, and the empirical one if the
        # column rests on a few rows. So take the larger.
        dispersion = 1.0 if np.isinf(self.df) else fit.residual @ fit.residual / spare
        # A row of high leverage draws the fit to itself, and its residual hides its noise.
        leverage = fit.leverage + (own**2 / (own @ own) if place is None else 0.0)
        squares = (fit.residual / np.maximum(1 - leverage, _LEAST_FREEDOM)) ** 2
        variance = max(dispersion * (direction @ direction), direction**2 @ squares, 1e-300)
        return (start + step) / scale, np.sqrt(variance) / abs(slope) / scale


def _rest(fit: _Fit, vector: Array) -> Array:
    return vector - fit.basis @ (vector @ fit.basis)


def _solve(problem: Problem, rows: Array, counts: Array, columns: Array, coef: Array) -> _Fit:
    """Newton steps from `coef`. Under squared error, the first is exact."""
    family, y, offset = problem.spec.family, problem.y[0, rows], problem.offset[0, rows]
    damping, last = 1.0, np.zeros(rows.size)
    for _ in range(_MOST_STEPS):
        mean = family.mean(offset + columns @ coef)
        variance = np.maximum(mean * (1 - mean), 1e-12) if family.is_classifier else 1.0
        roots = np.sqrt(counts * variance)
        basis, upper = np.linalg.qr(columns * roots[:, None])
        residual, leverage = counts * (y - mean), np.einsum("ij,ij->i", basis, basis)
        if family.is_classifier:
            residual += leverage * (0.5 - mean)
        residual /= roots
        step = np.linalg.solve(upper, residual @ basis)
        change = columns @ step
        size = np.abs(change).max()
        if family.is_quadratic:
            return _Fit(coef + step, roots, residual - roots * change, basis, upper, leverage)
        if size < _CONVERGED:
            break
        # These steps leave out the correction's own curvature, and so can overshoot.
        damping = damping / 2 if change @ last < -0.5 * (last @ last) else damping
        coef, last = coef + step * min(damping, _LONGEST_STEP / size), change
    return _Fit(coef, roots, residual, basis, upper, leverage)
