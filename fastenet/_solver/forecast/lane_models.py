"""Quadratic models of the loss at sixteen points, one in each lane of a float32 vector.

Each table has a vector for each response and row. Like the columns, its entries are multiplied by
the root of the row's weight. Moving a coefficient takes a multiple of its column off `working`.
"""

from typing import Any

import numpy as np

from ..._families.loss import Loss
from ..._jit.lanes import SINGLES, load, store
from ..._jit.objects import Compiled, Floats, Floats2D, Specialized, inlined_method, method
from ..._kernels.memory import aligned_zeros
from ..._kernels.vectors import fill
from ..._typing import Array

_LEAST_CURVATURE = 1e-9
_COUPLING = 1 - 1e-4  # keeps the classes' Hessian definite in spite of rounding


def lane_table(rows: int) -> Array:
    return aligned_zeros(rows, SINGLES, np.float32).ravel()


class LaneModel(Compiled):
    """For squared error. `working` is the residual, and `previous` the same a sweep ago.

    `loss` is on every row repeated for each lane, so its arrays are laid out as the tables are.
    """

    loss: Loss
    n: int
    inverse_roots: Floats  # 0 for a row without weight
    offset: Floats2D
    eta: Floats2D  # scratch
    predictors: Specialized[Array]  # without the offset
    working: Specialized[Array]
    previous: Specialized[Array]

    def __init__(self, loss: Loss, offset: Array, spare_rows: int = 0) -> None:
        self.loss, self.offset, self.eta = loss, offset, np.empty(offset.shape)
        self.n, roots = loss.weights.size // SINGLES, np.sqrt(loss.weights)
        self.inverse_roots = np.divide(1.0, roots, np.zeros(roots.size), where=roots > 0)
        self.predictors = lane_table(offset.size // SINGLES)
        self.working, self.previous = (
            lane_table(offset.size // SINGLES + spare_rows) for _ in range(2)
        )

    @inlined_method
    def fits_everywhere(self) -> bool:
        """Whether the model is the loss itself."""
        return True

    @inlined_method
    def read(self, first: int, place: int, x: float) -> tuple[Any, Any]:
        """What an entry x adds to the gradient and curvature, in the response at `first`."""
        return x * load(self.working, first + place), x * x

    @inlined_method
    def subtract(self, first: int, place: int, change: Any) -> None:
        store(self.working, first + place, load(self.working, first + place) - change)

    @inlined_method
    def rows_of(self, k: int) -> slice:
        return slice(k * self.n * SINGLES, (k + 1) * self.n * SINGLES)

    @method
    def renew(self) -> None:
        """Take a new model at the `predictors`. It keeps the speed that momentum has."""
        inverse_roots = self.inverse_roots
        for k in range(self.eta.shape[0]):
            eta, offset, predictor = self.eta[k], self.offset[k], self.predictors[self.rows_of(k)]
            for i in range(eta.size):
                eta[i] = offset[i] + predictor[i] * inverse_roots[i]
        self.loss.evaluate(self.eta)
        self.take_derivatives()

    @method
    def take_derivatives(self) -> None:
        residual, working, previous = self.loss.residual[0], self.working, self.previous
        for i in range(residual.size):
            new = residual[i] * self.inverse_roots[i]
            working[i], previous[i] = new, new - (working[i] - previous[i])


class WeightedLaneModel(LaneModel):
    """For any other sum over rows. `working` is the residual over the `curvature`."""

    curvature: Specialized[Array]  # without the weights

    def __init__(self, loss: Loss, offset: Array, spare_rows: int = 0) -> None:
        super().__init__(loss, offset, spare_rows)
        self.curvature = lane_table(offset.size // SINGLES)

    @inlined_method
    def fits_everywhere(self) -> bool:
        return False

    @inlined_method
    def read(self, first: int, place: int, x: float) -> tuple[Any, Any]:
        weighted = x * load(self.curvature, first + place)
        return weighted * load(self.working, first + place), weighted * x

    @method
    def take_derivatives(self) -> None:
        inverse_roots = self.inverse_roots
        for k in range(self.eta.shape[0]):
            residual = self.loss.residual[k]
            source = self.loss.curvature[k]
            curvature = self.curvature[self.rows_of(k)]
            working, previous = self.working[self.rows_of(k)], self.previous[self.rows_of(k)]
            for i in range(residual.size):
                curvature[i] = bend = source[i] * inverse_roots[i] ** 2 + _LEAST_CURVATURE
                new = residual[i] * inverse_roots[i] / bend
                working[i], previous[i] = new, new - (working[i] - previous[i])


class CoupledLaneModel(WeightedLaneModel):
    """For classes. `curvature` has their chances, and the residual is chance * (working - common).

    `common` is the mean of `working` under the chances. It follows the last class in that table.
    """

    common: int  # where it starts

    def __init__(self, loss: Loss, offset: Array) -> None:
        super().__init__(loss, offset, spare_rows=offset.shape[1] // SINGLES)
        self.common = offset.size

    @inlined_method
    def read(self, first: int, place: int, x: float) -> tuple[Any, Any]:
        chance = load(self.curvature, first + place)
        gap = load(self.working, first + place) - load(self.working, self.common + place)
        return x * chance * gap, x * chance * (x - x * _COUPLING * chance)

    @inlined_method
    def subtract(self, first: int, place: int, change: Any) -> None:
        working, shared = self.working, _COUPLING * change * load(self.curvature, first + place)
        store(working, first + place, load(working, first + place) - change)
        store(working, self.common + place, load(working, self.common + place) - shared)

    @method
    def take_derivatives(self) -> None:
        loss, inverse_roots = self.loss, self.inverse_roots
        previous_common = self.previous[self.common :]
        loss.hold_hessian()
        fill(self.working[self.common :], 0.0)
        fill(previous_common, 0.0)
        for k in range(self.eta.shape[0]):
            residual = loss.residual[k]
            shares = loss.held_shares[k]
            chances = self.curvature[self.rows_of(k)]
            working, previous = self.working[self.rows_of(k)], self.previous[self.rows_of(k)]
            for i in range(residual.size):
                chances[i] = chance = shares[i] * inverse_roots[i] + _LEAST_CURVATURE
                new, speed = residual[i] * inverse_roots[i] / chance, working[i] - previous[i]
                working[i], previous[i] = new, new - speed
                previous_common[i] -= _COUPLING * chance * speed
