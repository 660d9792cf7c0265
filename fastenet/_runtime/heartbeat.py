"""Lets a long kernel show its progress, and see Ctrl-C."""

from .._jit.objects import Compiled, in_python, method
from .runtime import Runtime

_COST_BETWEEN_BEATS = 2e8  # multiplications: some tens of milliseconds


class Heartbeat(Compiled):
    """For one thread. Kernels report their cost to `spend`, and count lambdas in `solved`."""

    cost: float
    solved: int

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @method
    def spend(self, cost: float) -> None:
        self.cost += cost
        if self.cost > _COST_BETWEEN_BEATS:
            self.beat()

    @in_python
    def beat(self) -> None:
        """Running any Python is what lets the interpreter raise KeyboardInterrupt."""
        solved, self.solved, self.cost = self.solved, 0, 0.0
        self.runtime.advance(solved)
