"""The quadratic model held as a residual, for where the Gram matrix does not pay."""

import numpy as np

from .._design.protocol import aligned_zeros
from .._kernels.columns import recentre
from .._kernels.penalty import Penalty
from .._kernels.quadratic import Residual
from .._typing import Array
from .hessian import Hessian
from .sweeps import sweep_until
from .working_set import WorkingSet


class ResidualModel:
    """Under the diagonal of the curvature.

    Only the change in the residual is held, on top of the exact `work.gradient`. So the design may
    sweep in float32: its rounding is relative to the step, and the next step corrects it.
    """

    margin = 0.3  # slots are cheaper than with a Gram matrix, and a miss costs more

    def __init__(self, work: WorkingSet, hessian: Hessian) -> None:
        self.work, self.hessian = work, hessian
        self._read = work.design.sweep_reader(work.problem.scaling)
        self._change: Array | float = 0.0

    def renew(self, hessian: Hessian) -> None:
        self.hessian = hessian

    def keep(self, slots: Array) -> None:
        pass

    def account_for(self, change: Array) -> None:
        """The residual has changed by this much since the gradient was taken."""
        self._change = change

    def minimize(self, penalty: Penalty, lam: float, tol: float) -> float:
        """Aims for `tol`, and leaves it to the caller to measure the violation."""
        work, problem, curvature = self.work, self.work.problem, self.hessian.curvature.diagonal
        indices, response = problem.columns_of(work.variables), work.responses(slice(None))
        columns, diagonal = self._read(indices), np.ones(len(work))
        count, n, dtype = len(curvature), problem.n, columns.center.dtype
        # Weights and changes are scaled to about 1, far from the limits of float32.
        heaviest, sums = curvature.max(), curvature.sum(axis=1)
        step = np.abs(work.gradient).max(initial=1e-250) / sums.max()
        weights, state = (aligned_zeros(count, n // 16 * 16 + 32, dtype) for _ in range(2))
        weights[:, :n] = curvature * (curvature > 1e-15 * heaviest) / heaviest
        state[:, :n] = self._change / (step * heaviest)
        state[:, -1], self._change = state.sum(axis=1), 0.0
        if not problem.spec.family.is_quadratic:  # otherwise they are standardized already
            recentre(columns, response, weights, self.hessian.profile, diagonal)
            diagonal *= heaviest
        scales = 1 / step, step * heaviest
        model = Residual(
            state.reshape(-1),
            state,
            columns,
            response,
            work.gradient,
            diagonal,
            weights,
            sums / heaviest,
            *scales,
        )
        sweep_until(work, model, penalty, lam, tol, work.design.entries(indices))
        return tol
