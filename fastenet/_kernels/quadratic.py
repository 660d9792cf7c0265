"""Two ways to hold a quadratic on the working set. Coordinate descent runs on either.

`slope(s)` is minus the gradient in slot s, and `move(s, change)` accounts for a change to that
coefficient. `state` is affine in the coefficients, so that momentum can extrapolate it.
"""

from typing import NamedTuple

from .._jit.compiler import kernel, with_methods
from .._typing import Array
from .columns import Columns


@with_methods
class Covariance(NamedTuple):
    """Covariance updates: `state` holds every slope, and a move costs one row of `gram`."""

    state: Array
    gram: Array

    def slope(self, s: int) -> float:
        return self.state[s]

    def curvature(self, s: int) -> float:
        return self.gram[s, s]

    def move(self, s: int, change: float) -> None:
        row, gradient = self.gram[s], self.state
        for t in range(gradient.size):
            gradient[t] -= change * row[t]

    def slopes(self, first: int, out: Array) -> None:
        for i in range(out.size):
            out[i] = self.state[first + i]

    def moves(self, first: int, changes: Array) -> None:
        for i in range(changes.size):
            self.move(first + i, changes[i])

    def foresee(self, s: int) -> None:
        """Slot s is about to be visited."""


@with_methods
class Residual(NamedTuple):
    """Residual updates, where the Gram matrix does not pay.

    `residual` is the change since `gradient` was taken, and its rows end with their own sum;
    `state` is the same, flat. Each column is centred under `weights`, so the multiple of `weights`
    that a sparse move leaves out changes no slope. `inward` and `outward` convert its scale.
    """

    state: Array
    residual: Array
    columns: Columns
    response: Array
    gradient: Array
    diagonal: Array
    weights: Array
    weight_sums: Array
    inward: float
    outward: float

    def slope(self, s: int) -> float:
        residual = self.residual[self.response[s]]
        return self.gradient[s] + self.outward * self.columns.dot(s, residual, residual[-1])

    def curvature(self, s: int) -> float:
        return self.diagonal[s]

    def move(self, s: int, change: float) -> None:
        k = self.response[s]
        residual = self.residual[k]
        left_out = self.columns.add(s, -change * self.inward, self.weights[k], residual)
        residual[-1] -= left_out * self.weight_sums[k]

    def slopes(self, first: int, out: Array) -> None:
        for i in range(0, out.size, 4):
            self.columns.dot_run(first + i, self.response, self.residual, out[i : i + 4])
        for i in range(out.size):
            out[i] = self.gradient[first + i] + self.outward * out[i]

    def moves(self, first: int, changes: Array) -> None:
        for i in range(0, changes.size, 4):
            run, by = changes[i : i + 4], -self.inward
            if not self.columns.add_run(
                first + i, self.response, run, by, self.weights, self.residual
            ):
                for t in range(run.size):
                    self.move(first + i + t, run[t])

    def foresee(self, s: int) -> None:
        self.columns.foresee(s)


Quadratic = Covariance | Residual


@kernel
def mirror(gram: Array, start: int, stop: int) -> None:
    """Copy rows start..stop of the lower triangle into the upper one."""
    for s in range(stop):
        for t in range(max(start, s + 1), stop):
            gram[s, t] = gram[t, s]


@kernel
def compact(gram: Array, kept: Array) -> None:
    """Move the kept rows and columns, which ascend, to the top left corner."""
    for s in range(kept.size):
        source, target = gram[kept[s]], gram[s]
        for t in range(kept.size):
            target[t] = source[kept[t]]
