"""A guess at the next lambda's solution, from the last few."""

from ..._jit.objects import Compiled, Floats, method
from ..._penalties.selection import Face
from .working_set import WorkingSet


class Trend(Compiled):
    """Extrapolates linearly in lambda or, while the active set stays the same, by a parabola."""

    work: WorkingSet
    face: Face
    #: The most slots for a parabola. It magnifies errors, which are larger in large models.
    parabola_limit: int
    #: Whether to fit a parabola across any change, as the guess will be corrected before its use.
    always_bends: bool
    is_smooth: bool  # if not, the solutions can jump, and there is no guess
    known: int  # lambdas in a row that have been solved
    steady: int  # and how many of the steps between them have kept the active set
    last: float
    second_last: float
    third_last: float
    # In lambda: the step before, and the one ahead. `bend` is the parabola's weight, or 0.
    behind: float
    ahead: float
    bend: float

    def __init__(self, work: WorkingSet, face: Face, parabola_limit: int) -> None:
        self.work, self.face, self.parabola_limit = work, face, parabola_limit
        self.is_smooth = work.penalty.is_convex

    @method
    def advance(self, lam: float) -> bool:
        """Call this before solving at `lam`. If that is a new lambda, `follow` each series next."""
        work, last, known = self.work, self.last, self.known
        if known and lam == last:
            return False
        self.behind, changes = last - self.second_last if known > 1 else 1.0, 0
        for s in range(work.size):
            changes += (work.coef[s] == 0.0) != (work.earlier_coef[s] == 0.0)
        self.steady = self.steady + 1 if known > 1 and changes == 0 else 0
        self.ahead, self.bend = min(max(lam - last, -abs(self.behind)), abs(self.behind)), 0.0
        is_bent = known > 2 and (
            self.always_bends or (self.steady > 1 and work.size <= self.parabola_limit)
        )
        if is_bent and lam < last < self.second_last < self.third_last:
            self.bend = (self.ahead + self.behind) / (last - self.third_last)
        self.last, self.second_last, self.third_last = lam, last, self.second_last
        self.known += 1
        return True

    @method
    def follow(self, values: Floats, earlier: Floats, rates: Floats, step: Floats) -> bool:
        """Add `values` to their history, and guess their next step. False if it is too early."""
        ahead, inverse, bend = self.ahead, 1.0 / self.behind, self.bend
        for i in range(values.size):
            rate = (values[i] - earlier[i]) * inverse
            step[i] = ahead * (rate + bend * (rate - rates[i]) if bend else rate)
            earlier[i], rates[i] = values[i], rate
        return self.is_smooth and self.known > 2 and self.work.size > 0

    @method
    def keep_within_face(self, lam: float, step: Floats) -> None:
        """Shorten a step so that it changes no sign, leaves no zero and passes no bound."""
        work, face = self.work, self.face
        work.penalty.describe_face(work, lam, face)
        for s in range(work.size):
            step[s] = min(max(work.coef[s] + step[s], face.lower[s]), face.upper[s]) - work.coef[s]
