"""What the solver did at each lambda of a path."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .._typing import Array
from .table import Table
from .value import Result


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Result, saved_as="Diagnostics"):
    """`route` says in words how the path was solved. The other members have one entry a lambda.

    strong_set: The columns that the strong rule kept, the active ones among them.
    rescued: The columns that it had discarded, and that violated the KKT conditions.
    working_set: The columns that the solver held in its Gram matrix, or swept.
    sweeps: Of coordinate descent.
    newton_steps: On the coefficients, between those sweeps.
    """

    COUNTS: ClassVar = "strong_set", "rescued", "working_set", "sweeps", "newton_steps"

    lambdas: Array
    strong_set: Array
    rescued: Array
    working_set: Array
    sweeps: Array
    newton_steps: Array
    route: str

    def at(self, index: Any) -> "Diagnostics":
        return replace(
            self, **{name: getattr(self, name)[index] for name in ("lambdas", *self.COUNTS)}
        )

    def table(self) -> Table:
        columns = {"lambda": self.lambdas} | {name: getattr(self, name) for name in self.COUNTS}
        return Table(f"Diagnostics: {self.route}", columns, shown=12, spread=True)
