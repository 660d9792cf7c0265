"""The variables that may be nonzero, each in a slot, and their products with vectors."""

import numpy as np

from .._kernels import columns as kernels
from .._typing import Array
from .hessian import Hessian
from .penalty import Penalty
from .problem import Problem

_ENTRIES_AT_ONCE = 2**20


class WorkingSet:
    """`gradient` is minus the loss's gradient. `units` and `variables` never change in place."""

    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, self.design, self.penalty = problem, problem.design, penalty
        self.units = self.variables = np.empty(0, np.int64)
        self.coef, self.gradient, self.earlier = np.empty(0), np.empty(0), np.empty(0)
        self.columns = self.design.columns(self.variables, problem.scaling)
        self.batch = max(_ENTRIES_AT_ONCE // problem.n, 12)

    def __len__(self) -> int:
        return self.variables.size

    def add(self, units: Array, residual: Array | None) -> None:
        """New slots start at zero, with their gradient from `residual` if there is one."""
        variables = self.penalty.variables_of(units)
        gradient = zeros = np.zeros(variables.size)
        if residual is not None:
            indices = self.problem.columns_of(variables)
            self.columns = self.design.columns(indices, self.problem.scaling)
            gradient = self.design.correlate(self.columns, variables, residual)
        self.units = np.concatenate((self.units, units))
        self.variables = np.concatenate((self.variables, variables))
        self.coef = np.concatenate((self.coef, zeros))
        self.earlier = np.concatenate((self.earlier, zeros))
        self.gradient = np.concatenate((self.gradient, gradient))

    def keep(self, is_kept: Array) -> Array:
        """Keep these units, and return the slots that they had."""
        slots = np.flatnonzero(self.penalty.per_slot(self.units, is_kept))
        self.units, self.variables = self.units[is_kept], self.variables[slots]
        self.coef, self.earlier = self.coef[slots], self.earlier[slots]
        self.gradient = self.gradient[slots]
        return slots

    def responses(self, slots: Array | slice) -> Array:
        return self.variables[slots] // self.problem.p

    def combine(self, coef: Array) -> Array:
        """Z coef, with one row a response."""
        eta = np.zeros((self.problem.n_responses, self.problem.n))
        kernels.combine(self.columns, self.variables, coef, eta, self.design.runtime.mailbox)
        return eta

    def correlate(self, residual: Array) -> Array:
        return self.design.correlate(self.columns, self.variables, residual)

    def add_gram_rows(self, hessian: Hessian, start: int, stop: int, out: Array) -> None:
        """Add to `out` the Gram entries of slots start..stop against slots 0..stop."""
        indices, responses = (
            self.problem.columns_of(self.variables[:stop]),
            self.responses(slice(stop)),
        )
        vectors = self.design.expand(self.columns, indices[start:])
        parts = hessian.curve(vectors, responses[start:])
        if len(parts) == 1:
            self.design.cross(self.columns, indices, parts[0], np.arange(stop), out)
            return
        for k, curved in enumerate(parts):
            places = np.flatnonzero(responses == k)
            self.design.cross(self.columns, indices[places], curved, places, out)

    def block_hessians(self, hessian: Hessian, slots: Array) -> Array:
        """The Gram matrix of each row of `slots`."""
        count, size = slots.shape
        out, step = np.zeros((count, size, size)), max(self.batch // size, 1)
        for first in range(0, count, step):
            chosen = slots[first : first + step].ravel()
            responses = self.responses(chosen)
            vectors = self.design.expand(
                self.columns, self.problem.columns_of(self.variables[chosen])
            )
            stacked = vectors.reshape(-1, size, self.problem.n).transpose(0, 2, 1)
            for k, curved in enumerate(hessian.curve(vectors, responses)):
                products = curved.reshape(-1, size, self.problem.n) @ stacked
                out[first : first + step] += products * (responses == k).reshape(-1, 1, size)
        return out
