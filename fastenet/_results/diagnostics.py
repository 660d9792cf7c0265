"""What the solver did at each lambda of a path."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .._typing import Array
from .table import Table
from .value import Result


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Result, saved_as="Diagnostics"):
    """What the solver did at each lambda of a path. It is `path.diagnostics`.

    Attributes
    ----------
    route : str
        The method, in words.
    lambdas : ndarray
        The path's lambdas. The counts below have one entry for each.
    strong_set : ndarray
        The columns that the strong rule kept, the active ones among them.
    rescued : ndarray
        The columns that it had discarded, and that violated the KKT conditions.
    working_set : ndarray
        The columns that the solver held in its Gram matrix, or swept.
    sweeps, newton_steps : ndarray
        The sweeps of coordinate descent, and the Newton steps between them.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> int(fe.fit_path(X, y, solver="cd").diagnostics.newton_steps.sum())
    0
    """

    COUNTS: ClassVar = "strong_set", "rescued", "working_set", "sweeps", "newton_steps"

    lambdas: Array
    strong_set: Array
    rescued: Array
    working_set: Array
    sweeps: Array
    newton_steps: Array
    route: str

    def _take(self, index: Any) -> "Diagnostics":
        return replace(
            self, **{name: getattr(self, name)[index] for name in ("lambdas", *self.COUNTS)}
        )

    def table(self) -> Table:
        columns = {"lambda": self.lambdas} | {name: getattr(self, name) for name in self.COUNTS}
        return Table(f"Diagnostics: {self.route}", columns, shown=12, spread=True)
