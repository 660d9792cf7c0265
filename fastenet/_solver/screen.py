"""Certify the units outside the working set while reading few, and name those that should enter."""

import numpy as np

from .._kernels import screening as kernels
from .._kernels.screening import TIE, UNITS_PER_PAGE, Bounds, Ledger
from .._typing import Array
from .problem import Problem

_AHEAD = 2.5  # strides of lambda for which one admission provides, as a few large ones are cheaper


class Screen:
    """Levels are lambda * l1_ratio: a unit violates the KKT conditions if its score passes that."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design, self.units = problem, problem.design, problem.penalty.units
        self.outside = problem.penalty.eligible.astype(np.uint8)
        self._source = self.design.estimator(problem.scaling, problem.n_responses)
        count, variables = self.outside.size, problem.p * problem.n_responses
        weights = problem.weights
        self.ledger = Ledger(
            Bounds(np.zeros(variables), np.zeros(variables)),  # exact, for a residual of zero
            np.zeros((problem.n_responses, problem.n)),
            np.divide(1.0, weights, np.zeros(problem.n), where=weights > 0),
            self.outside,
            np.empty(count, np.uint8),
            np.empty((3, variables), np.int64),
            np.zeros(2 - (-count // UNITS_PER_PAGE), np.int64),
            np.empty((3, variables)),
        )
        self.ledger.history[1] = -np.inf

    def estimate(self, residual: Array, level: float, next_level: float) -> float:
        """Renew the bounds that reach `level`, and return a lower bound on the top score."""
        near, mailbox = level - _AHEAD * (level - next_level), self.design.runtime.mailbox
        return kernels.scan(self.units, self._source, self.ledger, residual, level, near, mailbox)

    def resolve(self) -> float:
        """After `estimate`: the top score outside, which is exact if it passes the level."""
        problem, doubts = self.problem, self.ledger.counts[1]
        if not doubts:
            return 0.0
        columns = self.design.columns(
            problem.columns_of(self.ledger.lists[1, :doubts]), problem.scaling
        )
        return kernels.resolve(self.units, columns, self.ledger, self.design.runtime.mailbox)

    def take_back(self, units: Array) -> None:
        self.outside[units], self.ledger.history[1, units] = 1, np.inf  # as if without a trend

    def foresee(self, level: float) -> None:
        """Fetch together the columns now above `level`, as each fetch reads much of a tall X."""
        problem = self.problem
        size = np.abs(self.ledger.bounds.estimate).reshape(-1, problem.p).max(axis=0)
        size /= np.maximum(problem.unit, 1e-300)
        likely = np.argsort(-size)[: min(np.count_nonzero(size > level), problem.p // 2)]
        self.design.columns(np.sort(likely), problem.scaling)

    def violation(self, residual: Array, level: float, next_level: float, slack: float) -> float:
        """The worst violation outside the working set. Past `slack`, a lower bound will do."""
        score = self.estimate(residual, level, next_level)
        if score <= level * (1 + max(slack, TIE)):
            score = self.resolve()
        return max(score / level - 1, 0.0)

    def entrants(self, level: float, next_level: float, margin: float, limit: int) -> Array:
        """After `estimate`: the violators and the likeliest next entrants, worst first."""
        ahead = _AHEAD if next_level > 0.9 * level else 1.0
        count = kernels.choose_entrants(self.units, self.ledger, level, next_level, margin, ahead)
        listed, priority = self.ledger.lists[0, :count], self.ledger.history[2, :count]
        if count <= 8:
            return listed.copy()
        order = priority.argsort()
        if self.problem.spec.l1_ratio == 1:  # of identical columns, the lasso needs only one
            ranked = priority[order]
            order = order[np.append(ranked[1:] != ranked[:-1], True) | (ranked > 2)]
        return np.sort(listed[order[-limit:]])
