"""Anderson's acceleration of Newton steps under a rough Hessian."""

import numpy as np

from ..._jit.lapack import dposv
from ..._jit.objects import Compiled, Floats, Floats2D, Replaceable, in_python, method
from ..._kernels.vectors import copy, fill
from ..._penalties.selection import Face
from .working_set import WorkingSet

_MEMORY = 12  # steps
_DAMPING = 1e-6


class Secants(Compiled):
    """The last steps, and how each changed the gradient and the intercepts.

    Along them the true Hessian is known, so the best combination of them needs no pass over X.
    Step i is in row i % _MEMORY, and those from `first` up to `count` are of use.
    """

    work: WorkingSet
    face: Face
    first: int
    count: int
    size: int  # of the working set that they belong to
    steps: Replaceable[Floats2D]
    gradient_changes: Replaceable[Floats2D]
    intercept_changes: Floats2D
    # Scratch: the equations for the combination.
    matrix: Floats
    amounts: Floats

    def __init__(self, work: WorkingSet, face: Face, n_responses: int) -> None:
        self.work, self.face = work, face
        self.steps = self.gradient_changes = np.empty((0, 0))
        self.intercept_changes = np.empty((_MEMORY, n_responses))
        self.matrix, self.amounts = np.empty(_MEMORY**2), np.empty(_MEMORY)

    @in_python
    def grow(self) -> None:
        room = min(2 * self.work.size, self.work.coef.size)
        self.steps, self.gradient_changes = np.empty((2, _MEMORY, room))

    @method
    def forget(self) -> None:
        self.first = self.count

    @method
    def begin_step(self, intercept: Floats) -> None:
        """Put the starting values in the next rows, which `end_step` turns into changes."""
        work, row = self.work, self.count % _MEMORY
        if work.size != self.size:
            self.first, self.size = self.count, work.size
        if work.size > self.steps.shape[1] or self.steps.shape[0] == 0:
            self.grow()
        copy(work.coef[: work.size], self.steps[row])
        copy(work.gradient[: work.size], self.gradient_changes[row])
        copy(intercept, self.intercept_changes[row])

    @method
    def end_step(self, intercept: Floats) -> None:
        work, row = self.work, self.count % _MEMORY
        step, change = self.steps[row], self.gradient_changes[row]
        for s in range(work.size):
            step[s], change[s] = work.coef[s] - step[s], work.gradient[s] - change[s]
        for k in range(intercept.size):
            self.intercept_changes[row, k] = intercept[k] - self.intercept_changes[row, k]
        self.count += 1
        self.first = max(self.first, self.count - _MEMORY)

    @method
    def guess(self, lam: float, step: Floats, gradient: Floats, intercept: Floats) -> bool:
        """Fill in the best combination's changes, or zeros. Returns whether there was one."""
        size = self.work.size
        fill(step[:size], 0.0)
        fill(gradient[:size], 0.0)
        fill(intercept, 0.0)
        if size != self.size:
            self.forget()
        if self.first < self.count:
            self.work.penalty.describe_face(self.work, lam, self.face)
        while self.first < self.count and not self.find_amounts():
            self.first += 1  # the Hessian has changed since that step
        for i in range(self.first, self.count):
            amount, row = self.amounts[i - self.first], i % _MEMORY
            own, change = self.steps[row], self.gradient_changes[row]
            for s in range(size):
                step[s] += amount * own[s]
                gradient[s] += amount * change[s]
            for k in range(intercept.size):
                intercept[k] += amount * self.intercept_changes[row, k]
        return self.first < self.count

    @method
    def find_amounts(self) -> bool:
        """Newton's step within the span. Returns False if the Hessian there is not definite."""
        work, face, count = self.work, self.face, self.count - self.first
        for i in range(count):
            step, pull = self.steps[(self.first + i) % _MEMORY], 0.0
            for s in range(work.size):
                pull += step[s] * (work.gradient[s] - face.slope[s]) * face.is_free[s]
            self.amounts[i] = pull
            for j in range(i + 1):
                row, entry = (self.first + j) % _MEMORY, 0.0
                other, change = self.steps[row], self.gradient_changes[row]
                for s in range(work.size):
                    entry += step[s] * (face.curvature[s] * other[s] - change[s])
                self.matrix[i * count + j] = self.matrix[j * count + i] = entry
            self.matrix[i * count + i] *= 1 + _DAMPING
        return dposv((count, 1, self.matrix, count, self.amounts, count)) == 0
