"""What coordinate descent runs on: a quadratic model of the loss on the working set."""

import numpy as np

from ..._jit.lapack import dsyevd
from ..._jit.objects import (
    Compiled,
    Floats,
    Floats2D,
    Ints,
    Replaceable,
    in_python,
    inlined_method,
    method,
    shared_method,
)
from ..._kernels.vectors import fill
from ..._runtime.runtime import Runtime
from ..._typing import Array
from .working_set import WorkingSet

_UNKNOWN = -1
_SMALL_GROUP = 256  # slots: up to here an eigensystem is cheap
_ROUND_ENOUGH = 6.0  # see `bound_curvature`: up to here, as for a factor, it would save few sweeps
_SPECTRA_SHARE = 0.25  # of the memory budget
_POWER_STEPS, _POWER_MARGIN = 12, 1.1


class QuadraticModel(Compiled):
    """It has `work.gradient` at the coefficients where `begin` is called, and the held Hessian.

    The intercept is minimized out. Gradients are minus those of the model.
    """

    work: WorkingSet
    capacity: int  # the most slots for which this model is the right one
    sweep_cost: float  # in multiplications, if every slot moves
    #: The share of a violation that rounding may leave, after one call of `begin`.
    precision: float
    #: Whether it keeps all gradients, so that `publish_gradient` works.
    keeps_gradients: bool
    #: Whether the Hessian is only a rough one.
    is_rough: bool
    #: How eagerly to admit columns; see `StrongRule.choose_entrants`.
    admission_margin: float
    admission_share: float
    #: Whether a sweep over all columns costs little beside a step, so that none need be left out.
    wants_all_columns: bool
    #: Whether the Hessian is one equal block for each response, as under squared error.
    has_equal_responses: bool
    # Each group's eigenvalues and then its eigenvectors, from `spectrum_start[group]` on.
    spectra: Replaceable[Floats]
    spectra_size: int
    spectrum_start: Ints
    spectrum_scratch: Replaceable[Floats]
    spectrum_indices: Replaceable[Ints]  # twice the room that LAPACK's 32-bit integers need
    spectra_room: int  # entries
    curvature_bounds: Floats  # by group, or 0 if it has a spectrum
    slot_scratch: Ints
    trials: Floats2D  # scratch

    def __init__(self, work: WorkingSet, runtime: Runtime, has_equal_responses: bool) -> None:
        self.spectra_room = int(min(_SPECTRA_SHARE * runtime.memory_budget / 8, 2**60))
        self.work, self.has_equal_responses = work, has_equal_responses
        groups = 0 if work.penalty.is_separable else work.groups.size
        self.spectra = self.spectrum_scratch = np.empty(0)
        self.spectrum_indices = np.empty(0, np.int64)
        self.spectrum_start = np.full(groups, _UNKNOWN)
        self.slot_scratch = np.empty(work.coef.size if groups else 0, np.int64)
        self.curvature_bounds, self.trials = np.empty(groups), np.empty((3, self.slot_scratch.size))

    @inlined_method
    def gradient_of(self, s: int) -> float:
        raise NotImplementedError

    @inlined_method
    def curvature_of(self, s: int) -> float:
        raise NotImplementedError

    @inlined_method
    def move(self, s: int, change: float) -> None:
        """Account for a change in one coefficient."""
        raise NotImplementedError

    @inlined_method
    def gradients_of(self, first: int, out: Array) -> None:
        self.gradients_one_by_one(first, out)

    @inlined_method
    def move_all(self, first: int, changes: Array) -> None:
        self.move_one_by_one(first, changes)

    @inlined_method
    def gradients_one_by_one(self, first: int, out: Array) -> None:
        for i in range(out.size):
            out[i] = self.gradient_of(first + i)

    @inlined_method
    def move_one_by_one(self, first: int, changes: Array) -> None:
        for i in range(changes.size):
            self.move(first + i, changes[i])

    @inlined_method
    def prefetch(self, s: int) -> None:
        """Slot s is about to be visited."""

    @shared_method
    def begin(self) -> None:
        raise NotImplementedError

    @shared_method
    def extrapolate(self, momentum: float) -> None:
        """Follow coefficients that move on by this multiple of their change since the last call."""
        raise NotImplementedError

    @shared_method
    def submatrix(self, slots: Ints, out: Floats) -> None:
        """The Hessian of these slots, row by row."""
        raise NotImplementedError

    @shared_method
    def intercept_step(self, step: Floats, out: Floats) -> None:
        """The change in the intercepts that goes with a step."""
        raise NotImplementedError

    @shared_method
    def forget_hessian(self) -> None:
        """The loss holds a new Hessian."""
        raise NotImplementedError

    @shared_method
    def hessian_cost(self) -> float:
        """About how many steps on the model cost as much as taking a new Hessian."""
        raise NotImplementedError

    @shared_method
    def renumber(self) -> None:
        """The working set has dropped some of its slots."""
        raise NotImplementedError

    @shared_method
    def publish_gradient(self) -> None:
        """Bring `work.gradient` up to the moves so far, if the model `keeps_gradients`."""

    @shared_method
    def rise(self, step: Floats) -> float:
        """The change in the model's value over a step, after `publish_gradient`."""
        raise NotImplementedError

    @method
    def displace(self, step: Floats) -> None:
        """`move` for every slot."""
        for s in range(step.size):
            if step[s] != 0.0:
                self.move(s, step[s])

    @inlined_method
    def uniform_curvature(self, group: int, first: int, size: int) -> float:
        """A multiple of the identity that can stand for the group's Hessian, or else 0.

        That is so if it is exact, or nearly so in a large group, or if `eigensystem` has no room.
        """
        columns = self.work.columns
        if size == 1 or (self.has_equal_responses and columns[first] == columns[first + size - 1]):
            return max(self.curvature_of(first), 1e-300)
        if self.spectrum_start[group] == _UNKNOWN:
            # Growing the spectra holds them three times over.
            has_room = 3 * self.spectra_size + size * (5 * size + 50) <= self.spectra_room
            is_small = size <= _SMALL_GROUP and has_room
            if is_small or (self.bound_curvature(group, first, size) > _ROUND_ENOUGH and has_room):
                self.decompose(group, first, size)
        return self.curvature_bounds[group]

    @inlined_method
    def eigensystem(self, group: int, first: int, size: int) -> tuple[Array, Array]:
        """The eigenvalues of a group's Hessian, and its eigenvectors one after another."""
        spectrum = self.spectra[self.spectrum_start[group] :]
        return spectrum, spectrum[size:]

    @method
    def bound_curvature(self, group: int, first: int, size: int) -> float:
        """Find the top eigenvalue by the power method, on trial moves that are taken back.

        Returns its ratio to the least curvature of a slot.
        """
        before, trial, after = self.trials[0][:size], self.trials[1][:size], self.trials[2][:size]
        self.gradients_of(first, before)
        pull, curvature, least = 1e-150, 1e-150, np.inf
        for i in range(size):
            after[i], own = np.sin(1.0 + i * i), self.curvature_of(first + i)
            least = min(least, own) if own > 0.0 else least
            pull = max(pull, abs(before[i]))
            curvature = max(curvature, own)
        length = pull / curvature  # of a usual step, which rounding will not swamp
        for turn in range(_POWER_STEPS + 1):
            norm = 1e-300
            for i in range(size):
                norm += after[i] ** 2
            norm = np.sqrt(norm)
            curvature = max(curvature, norm if turn else 0.0)
            for i in range(size):
                trial[i] = after[i] / norm * length
            self.move_all(first, trial)
            self.gradients_of(first, after)
            for i in range(size):
                after[i], trial[i] = (before[i] - after[i]) / length, -trial[i]
            self.move_all(first, trial)
        self.spectrum_start[group], self.curvature_bounds[group] = 0, _POWER_MARGIN * curvature
        return curvature / least

    @shared_method
    def decompose(self, group: int, first: int, size: int) -> None:
        start, stop = self.spectra_size, self.spectra_size + size * (size + 1)
        if stop > self.spectra.size or 5 * size + 3 > self.spectrum_indices.size:
            self.grow_spectra(stop, size)
        values, matrix = self.spectra[start : start + size], self.spectra[start + size : stop]
        for i in range(size):
            self.slot_scratch[i] = first + i
        self.submatrix(self.slot_scratch[:size], matrix)
        scratch, indices = self.spectrum_scratch, self.spectrum_indices
        dsyevd((size, matrix, size, values, scratch, scratch.size, indices, indices.size))
        # Raising the eigenvalues that are lost in rounding only shortens a step.
        for i in range(size):
            values[i] = max(values[i], (1e-10 + 0.1 * self.precision) * values[size - 1] + 1e-300)
        self.spectrum_start[group] = start
        self.curvature_bounds[group] = 0.0
        self.spectra_size = stop

    @in_python
    def grow_spectra(self, needed: int, group_size: int) -> None:
        scratch = 2 * group_size**2 + 40 * group_size
        if needed > self.spectra.size:
            self.spectra = np.append(
                self.spectra[: self.spectra_size], np.empty(2 * needed - self.spectra_size)
            )
        if scratch > self.spectrum_scratch.size:
            self.spectrum_scratch = np.empty(scratch)
            self.spectrum_indices = np.empty(5 * group_size + 3, np.int64)

    @inlined_method
    def forget_spectra(self) -> None:
        fill(self.spectrum_start, _UNKNOWN)
        self.spectra_size = 0
