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
    known: int  # lambdas in a row that have been solved
    steady: int  # and how many of the steps between them have kept the active set
    last: float
    second_last: float
    third_last: float

    def __init__(self, work: WorkingSet, face: Face, parabola_limit: int) -> None:
        self.work, self.face, self.parabola_limit = work, face, parabola_limit

    @method
    def guess(self, lam: float, step: Floats) -> bool:
        """Call this before solving at `lam`. Returns whether it has put a step in `step`."""
        work, last, known = self.work, self.last, self.known
        if known and lam == last:
            return False
        stride, changes = last - self.second_last if known > 1 else 1.0, 0
        for s in range(work.size):
            changes += (work.coef[s] == 0.0) != (work.earlier_coef[s] == 0.0)
        self.steady = self.steady + 1 if known > 1 and changes == 0 else 0
        reach = min(max(lam - last, -abs(stride)), abs(stride))
        bend = 0.0
        is_smooth = self.steady > 1 and work.size <= self.parabola_limit
        if is_smooth and lam < last < self.second_last < self.third_last:
            bend = (reach + stride) / (last - self.third_last)
        for s in range(work.size):
            rate = (work.coef[s] - work.earlier_coef[s]) / stride
            step[s] = reach * (rate + bend * (rate - work.earlier_rate[s]))
            work.earlier_coef[s], work.earlier_rate[s] = work.coef[s], rate
        self.last, self.second_last, self.third_last = lam, last, self.second_last
        self.known += 1
        if known < 2 or work.size == 0:
            return False
        self.keep_within_face(lam, step)
        return True

    @method
    def keep_within_face(self, lam: float, step: Floats) -> None:
        """Shorten a step so that it changes no sign, leaves no zero and passes no bound."""
        work, face = self.work, self.face
        work.penalty.describe_face(work, lam, face)
        for s in range(work.size):
            step[s] = min(max(work.coef[s] + step[s], face.lower[s]), face.upper[s]) - work.coef[s]
