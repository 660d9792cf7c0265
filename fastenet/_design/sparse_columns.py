"""Sparse columns, centred implicitly."""

from .._jit.compiler import signed, unsigned
from .._jit.lanes import prefetch
from .._jit.objects import Floats, Specialized, inlined_method
from .._jit.team import Team
from .._typing import Array
from .columns import Columns, Scaling


class SparseColumns(Columns):
    """Column j is `values[start[j]:stop[j]]` at those `rows`.

    The indices are unsigned, which spares each access Numba's test for a negative one.
    """

    start: Specialized[Array]
    stop: Specialized[Array]
    rows: Specialized[Array]
    values: Floats
    cost: float

    def __init__(
        self,
        start: Array,
        stop: Array,
        rows: Array,
        values: Array,
        scaling: Scaling,
        n_responses: int,
        team: Team,
        cost: float,
    ) -> None:
        super().__init__(scaling, n_responses, team)
        self.start, self.stop, self.rows, self.values = start, stop, rows, values
        self.cost = cost

    @inlined_method
    def dot(self, j: int, vector: Array, total: float) -> float:
        product = 0.0
        entry, stop = self.start[j], self.stop[j]
        while entry < stop:
            product += self.values[entry] * vector[self.rows[entry]]
            entry += unsigned(1)
        return (product - self.center[j] * total) * self.inverse_scale[j]

    @inlined_method
    def add(self, j: int, factor: float, weights: Array | None, vector: Array) -> float:
        factor *= self.inverse_scale[j]
        for entry in range(self.start[j], self.stop[j]):
            i = self.rows[entry]
            vector[i] += self.values[entry] * (factor if weights is None else factor * weights[i])
        return -factor * self.center[j]

    @inlined_method
    def prefetch(self, j: int) -> None:
        prefetch(self.values, signed(self.start[j]))
        prefetch(self.rows, signed(self.start[j]))

    @inlined_method
    def square(self, j: int, weights: Array, total: float) -> float:
        center, scale, result = self.center[j], self.inverse_scale[j], 0.0
        for entry in range(self.start[j], self.stop[j]):
            weight = weights[self.rows[entry]]
            result += weight * ((self.values[entry] - center) * scale) ** 2
            total -= weight
        return result + max(total, 0.0) * (center * scale) ** 2

    @inlined_method
    def entries(self) -> float:
        return self.cost
