"""What a penalty provides. The solver asks it, and never tests which penalty it has.

A variable is one column in one response, numbered k * p + j. A group is a set of variables that
enters the model as a whole, so the lasso has groups of one. Coefficients are in the solver's units.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._jit.objects import Compiled, Floats, Ints, inlined_method, method
from .._typing import Array
from .selection import Face, Selection


class PenaltySettings(NamedTuple):
    """The caller's options, and what the sample says of each column."""

    factor: Array  # one a column, or one for each label in `labels`
    labels: Array | None  # the option `groups`, as codes from 0
    l1_ratio: float
    lower: Array
    upper: Array
    n_responses: int
    joins_responses: bool
    norm: Array  # the column's weighted norm, once centred
    user_scale: Array  # s_j
    usable: Array  # False for a column that must stay at rest
    within_groups: float = 0.0
    concavity: float = np.inf


class ScoreWeights(NamedTuple):
    """`Penalty.score` for NumPy: a group's norm of max(gradient * up, -gradient * down).

    With an `offset`, a group rests at a level if that norm is at most 1 for the gradient over the
    level, once each entry has been lowered by its offset, to no less than zero.
    """

    up: Array
    down: Array
    group_of: Array | None  # None where each variable is a group
    offset: Array | None = None


class Penalty(Compiled):
    """A subclass is built from `PenaltySettings`, and defines the inlined methods that raise here.

    Those take one group, whose entries in the arrays run from `first`, for `size` entries.
    """

    #: Whether each group is one variable, on which the penalty is piecewise quadratic.
    is_separable: ClassVar[bool]
    takes_bounds: ClassVar[bool]
    #: If not, a solution is the local optimum that the path leads to.
    is_convex: ClassVar[bool] = True
    #: Whether it has `lane_terms` and `update_lanes`, which only speed up crowded sparse paths.
    has_lanes: ClassVar[bool] = False

    #: By group. At rest, a group's threshold is lam * l1_ratio * weight.
    weight: Floats
    #: What a violation is divided by where the threshold is zero. The solver sets it.
    gradient_scale: float
    #: While the solver divides lambda by this, it means to divide the whole penalty. Only a penalty
    #: that is not proportional to lambda need read it.
    divisor: float

    # For Python alone. By column: what it is divided by (inf if it is not usable), and what turns
    # its coefficient into s_j b_j.
    scale: Array
    to_penalized: Array
    # By group: whether it may move, whether it can never be screened out, and its ridge term.
    eligible: Array
    forced: Array
    ridge: Array
    is_bounded = False

    def __init__(self, settings: PenaltySettings) -> None:
        raise NotImplementedError

    def group_of(self, variables: Array) -> Array:
        raise NotImplementedError

    def score_weights(self) -> ScoreWeights:
        raise NotImplementedError

    def lane_terms(self, variables: Array, is_free: Array) -> Array:
        """What `update_lanes` needs to know of each variable. A free one has no penalty."""
        raise NotImplementedError

    def from_lanes(self, variables: Array, coef: Array) -> Array:
        """Undo any rounding to float32 that would matter."""
        return coef

    def nearest_to_zero(self, variables: Array) -> Array:
        """Where these variables rest at a large lambda."""
        return np.zeros(variables.size)

    def entry_level(self, selection: Selection, l1_ratio: float) -> float:
        """The lam * l1_ratio below which one of these penalized groups would leave its rest."""
        scores = np.empty(selection.count)
        self.scores(selection, scores)
        return float(scores.max(where=np.isfinite(scores), initial=0.0))

    def select(self, variables: Array, coef: Array) -> Selection:
        """The groups in which these variables have a nonzero coefficient."""
        order = np.flatnonzero(coef)[np.argsort(variables[coef != 0])]
        groups = np.unique(self.group_of(variables[order]))
        selection = Selection(groups.size, self.count_variables(groups))
        self.append(selection, groups)
        is_given = np.isin(selection.variables, variables[order])
        places = variables[order].searchsorted(selection.variables[is_given])
        selection.coef[is_given] = coef[order[places]]
        return selection

    @inlined_method
    def span(self, group: int) -> tuple[int, int]:
        """The group's first place and its size, in a list of all variables group by group."""
        raise NotImplementedError

    @inlined_method
    def variable(self, place: int) -> int:
        raise NotImplementedError

    @inlined_method
    def slots(self, selection: Selection, position: int) -> tuple[int, int]:
        """The first slot and the size of a selected group."""
        first = selection.starts[position]
        return first, selection.starts[position + 1] - first

    @inlined_method
    def norm(self, coef: Array, first: int, size: int) -> float:
        raise NotImplementedError

    @inlined_method
    def size_of(self, group: int, coef: Array, first: int, size: int) -> float:
        """What a budget counts, before the group's weight."""
        return self.norm(coef, first, size)

    @inlined_method
    def value(self, group: int, lam: float, coef: Array, first: int, size: int) -> float:
        raise NotImplementedError

    @inlined_method
    def score(
        self, group: int, gradient: Array, error: Array, first: int, size: int, side: float
    ) -> float:
        """The lam * l1_ratio below which a group at zero would violate its KKT condition.

        With `side` -1 or 1, the least or the most that this can be, given the gradient's `error`.
        """
        raise NotImplementedError

    @inlined_method
    def violation(
        self, group: int, lam: float, coef: Array, gradient: Array, first: int, size: int
    ) -> float:
        """The distance from the KKT condition, over the threshold or else `gradient_scale`."""
        raise NotImplementedError

    @inlined_method
    def update(
        self, model: Any, group: int, lam: float, coef: Array, first: int, size: int, floor: float
    ) -> float:
        """Return the violation. If that passes `floor`, minimize `model` exactly over the group."""
        raise NotImplementedError

    @inlined_method
    def update_lanes(self, terms: Any, lam: Any, coef: Any, gradient: Any, curvature: Any) -> Any:
        """One variable's minimizer at several lambdas, in the lanes of float32 vectors."""
        raise NotImplementedError

    @inlined_method
    def describe(
        self, group: int, lam: float, coef: Array, first: int, size: int, face: Face
    ) -> None:
        """Fill the group's slots of `face`. A coefficient of zero is never free."""
        raise NotImplementedError

    # The same over whole selections, for callers that are compiled once for all penalties.

    @method
    def count_variables(self, groups: Ints) -> int:
        count = 0
        for group in groups:
            count += self.span(group)[1]
        return count

    @method
    def append(self, selection: Selection, groups: Ints) -> None:
        """Give these groups slots, with coefficients of zero."""
        for group in groups:
            (place, size), first = self.span(group), selection.size
            for i in range(size):
                selection.variables[first + i] = self.variable(place + i)
                selection.coef[first + i] = 0.0
            selection.groups[selection.count] = group
            selection.count += 1
            selection.size = selection.starts[selection.count] = first + size

    @method
    def total(self, selection: Selection, lam: float, coef: Floats) -> float:
        total = 0.0
        for position in range(selection.count):
            first, size = self.slots(selection, position)
            total += self.value(selection.groups[position], lam, coef, first, size)
        return total

    @method
    def weighted_norm(self, selection: Selection) -> float:
        """The sum of v_g ||s b_g||, which a budget bounds."""
        total = 0.0
        for position in range(selection.count):
            first, size = self.slots(selection, position)
            group = selection.groups[position]
            total += self.weight[group] * self.size_of(group, selection.coef, first, size)
        return total

    @method
    def scores(self, selection: Selection, out: Floats) -> None:
        """By position; inf for a group that is active or has no penalty."""
        gradient = selection.gradient
        for position in range(selection.count):
            group, (first, size) = selection.groups[position], self.slots(selection, position)
            is_held = self.weight[group] > 0.0 and self.norm(selection.coef, first, size) == 0.0
            out[position] = (
                self.score(group, gradient, gradient, first, size, 0.0) if is_held else np.inf
            )

    @method
    def violations(self, selection: Selection, positions: Ints, lam: float, out: Floats) -> float:
        """Put the violation of each of these groups in `out`, and return the worst."""
        worst = total = 0.0
        for i in range(positions.size):
            group = selection.groups[positions[i]]
            first, size = self.slots(selection, positions[i])
            out[i] = violation = self.violation(
                group, lam, selection.coef, selection.gradient, first, size
            )
            worst, total = max(worst, violation), total + violation
        return worst if total < np.inf else np.inf  # max alone would drop a NaN

    @method
    def describe_face(self, selection: Selection, lam: float, face: Face) -> None:
        for position in range(selection.count):
            first, size = self.slots(selection, position)
            self.describe(selection.groups[position], lam, selection.coef, first, size, face)


def inverse_or_zero(weight: Array) -> Array:
    return np.divide(1.0, weight, out=np.zeros(weight.size), where=weight > 0)
