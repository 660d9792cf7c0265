"""Coefficients laid out group by group, which is how the solver shows them to a penalty."""

import numpy as np

from .._jit.objects import Compiled, Flags, Floats, Ints


class Selection(Compiled):
    """`count` groups, whose `size` variables each have a slot.

    The group at position g is `groups[g]`, and has the slots `starts[g]` up to `starts[g + 1]`.
    """

    count: int
    size: int
    groups: Ints
    starts: Ints
    # By slot. `gradient` is minus the gradient of the loss.
    variables: Ints
    coef: Floats
    gradient: Floats

    def __init__(self, most_groups: int, most_slots: int) -> None:
        self.groups = np.empty(most_groups, np.int64)
        self.starts = np.empty(most_groups + 1, np.int64)
        self.variables, self.starts[0] = np.empty(most_slots, np.int64), 0
        self.coef, self.gradient = np.empty((2, most_slots))


class Face(Compiled):
    """The region around some coefficients in which the penalty is smooth, and its shape there.

    By slot: the region runs from `lower` to `upper`, and `is_free` means strictly inside. The
    penalty's gradient is `slope`. Its Hessian in a group is diag(curvature) - coupling coupling'.
    """

    is_free: Flags
    lower: Floats
    upper: Floats
    slope: Floats
    curvature: Floats
    coupling: Floats

    def __init__(self, most_slots: int) -> None:
        self.is_free = np.empty(most_slots, bool)
        self.lower, self.upper, self.slope, self.curvature, self.coupling = np.empty(
            (5, most_slots)
        )
