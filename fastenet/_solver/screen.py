"""Certify the units outside the working set while reading few, and name those that should enter."""

import numpy as np

from .._kernels import screening as kernels
from .._kernels.compiler import Array
from .._kernels.screening import TIE, Bounds, History
from .problem import Problem

_NONE = np.empty(0, np.int64)


class Screen:
    """Levels are lambda * l1_ratio: a unit violates the KKT conditions if its score passes that."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design, self.penalty = problem, problem.design, problem.penalty
        self.units = self.penalty.units
        self.outside = self.penalty.eligible.astype(np.uint8)
        count, variables = self.outside.size, problem.p * problem.n_responses
        self.bounds = Bounds(np.zeros(variables), np.zeros(variables))  # exact at residual zero
        self._residual = np.zeros((problem.n_responses, problem.n))
        weights = problem.weights
        self._inverse_weights = np.divide(1.0, weights, np.zeros(problem.n), where=weights > 0)
        self._history = History(np.zeros(count), np.zeros(count))
        self._listed, self._doubtful = np.empty((2, count + 1), np.int64)
        self._flags, self._priority = np.empty(count, np.uint8), np.empty(count)

    def _reachable(self, residual: Array, level: float) -> Array:
        """The outside units whose score may reach `level`, with their bounds renewed cheaply."""
        kernels.drift(self.bounds, self._residual, residual, self._inverse_weights)
        count = kernels.list_reachable(
            self.units, self.bounds, self.outside, level, self._flags, self._listed
        )
        listed = self._listed[:count]
        variables = self.penalty.variables_of(listed)
        self.design.estimate(variables, self.problem.scaling, residual, self.bounds)
        return listed

    def _resolve(self, units: Array, residual: Array) -> float:
        """Read these units from X itself, and return their top score."""
        variables = self.penalty.variables_of(units)
        columns = self.design.columns(self.problem.columns_of(variables), self.problem.scaling)
        self.bounds.estimate[variables] = self.design.correlate(columns, variables, residual)
        self.bounds.error[variables] = 0.0
        return kernels.top_score(self.units, self.bounds, units, 0.0)

    def _above(self, listed: Array, level: float) -> Array:
        count = kernels.keep_above(self.units, self.bounds, listed, 1.0, level, self._doubtful)
        return self._doubtful[:count]

    def top_score(self, residual: Array) -> float:
        """The level below which the first outside unit would enter."""
        listed = self._reachable(residual, 0.0)
        surely = kernels.top_score(self.units, self.bounds, listed, -1.0)
        return self._resolve(self._above(listed, surely * (1 - 1e-9)), residual)

    def violation(self, residual: Array, level: float, slack: float, exact: bool) -> float:
        """The worst violation outside the working set. Past `slack`, a lower bound will do.

        Without `exact`, bounds are renewed for `entrants` but nothing is certified.
        """
        self._candidates = self._reachable(residual, level)
        doubtful = self._above(self._candidates, level) if exact else _NONE
        if not doubtful.size:
            return 0.0
        score = kernels.top_score(self.units, self.bounds, doubtful, -1.0)
        if score <= level * (1 + max(slack, TIE)):
            score = self._resolve(doubtful, residual)
        return max(score / level - 1, 0.0)

    def entrants(self, level: float, next_level: float, margin: float, limit: int) -> Array:
        """After `violation`: the violators and the likeliest next entrants, worst first."""
        listed = self._candidates
        count = kernels.choose_entrants(
            self.units,
            self.bounds,
            self._history,
            listed,
            level,
            next_level,
            margin,
            self._priority,
        )
        if count <= limit:
            return listed[:count].copy()
        return np.sort(listed[np.argpartition(self._priority[:count], -limit)[-limit:]])
