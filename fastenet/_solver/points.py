"""Solutions in the solver's units: one at a time, and many in flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._typing import Array


class Point(NamedTuple):
    """The nonzero coefficients at one lambda, and what is known of the fit and its work."""

    lam: float
    variables: Array
    coef: Array
    intercept: Array
    loss: float
    violation: float
    unique: bool = True
    # For a duality gap: coef . (minus the loss's gradient), and the penalty with its L1 part.
    alignment: float = 0.0
    penalty: float = 0.0
    weighted_norm: float = 0.0
    rounds: int = 1  # of solving and screening
    # See `Diagnostics`.
    strong_set: int = 0
    rescued: int = 0
    working_set: int = 0
    sweeps: int = 0
    newton_steps: int = 0


#: All that a `Point` has just one of.
SUMMARY = np.dtype(
    [(name, kind) for name, kind in Point.__annotations__.items() if kind in (float, int, bool)],
    align=True,
)


@dataclass(frozen=True)
class Points:
    """Point i has `variables` and `coef` from `starts[i]` up to `starts[i + 1]`."""

    summary: Array
    starts: Array
    variables: Array
    coef: Array
    intercepts: Array

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Points":
        names = SUMMARY.names or ()
        return cls(
            np.array([tuple(getattr(each, name) for name in names) for each in points], SUMMARY),
            np.cumsum([0, *(each.coef.size for each in points)]),
            np.concatenate([np.empty(0, np.int64), *(each.variables for each in points)]),
            np.concatenate([np.empty(0), *(each.coef for each in points)]),
            np.array([each.intercept for each in points]),
        )

    def after(self, *points: Point) -> "Points":
        """With these in front."""
        first, count = Points.of(points), len(points)
        summary = np.empty(len(self) + count, SUMMARY)
        summary[:count], summary[count:] = first.summary, self.summary
        return Points(
            summary,
            np.append(first.starts[:-1], first.starts[-1] + self.starts),
            np.concatenate((first.variables, self.variables)),
            np.concatenate((first.coef, self.coef)),
            np.concatenate((first.intercepts, self.intercepts)),
        )

    @property
    def lambdas(self) -> Array:
        return self.summary["lam"].copy()

    @property
    def rows(self) -> Array:
        """The point of each coefficient."""
        return np.arange(len(self)).repeat(self.starts[1:] - self.starts[:-1])

    def __len__(self) -> int:
        return self.summary.size

    def __getitem__(self, index: int) -> Point:
        index = range(len(self))[index]
        own = slice(self.starts[index], self.starts[index + 1])
        scalars = dict(zip(SUMMARY.names or (), self.summary[index].item()))
        return Point(
            variables=self.variables[own],
            coef=self.coef[own],
            intercept=self.intercepts[index],
            **scalars,
        )

    def __iter__(self) -> Iterator[Point]:
        return map(self.__getitem__, range(len(self)))
