"""Sweeps in a new random order each time, with Nesterov's momentum between them."""

import numpy as np

from ..._jit.objects import Floats, shared_method
from ..._kernels.vectors import copy, extrapolate, shuffle
from .descent import Acceleration
from .quadratic_model import QuadraticModel

_FULL_SWEEP_EVERY = 4  # the sweeps between visit only the groups that were not at rest
_NEGLIGIBLE = 0.05  # of `tol`: a smaller violation is not worth an update
_NEAR = 2.0  # times `tol`: from here on, the true violation is measured
_PATIENCE = 3000  # sweeps without a gain, after which `tol` is taken to be out of reach
_UNSTABLE_GROWTH = 100.0  # of the squared step, since momentum began


class Momentum(Acceleration):
    """On correlated columns any fixed order is slower by far. The orders are seeded.

    Momentum starts again whenever a sweep pushes against it.
    """

    model: QuadraticModel
    previous: Floats  # the coefficients after the sweep before
    launch: Floats  # and as momentum left them for this one
    violations: Floats  # scratch
    ceiling: float  # on the momentum; 0 gives plain descent
    highest_ceiling: float
    momentum: float
    least_step: float
    age: int  # sweeps since momentum began
    sweeps: int
    random_state: int
    best: float
    idle: int

    def __init__(self, model: QuadraticModel, highest_ceiling: float = 1.0) -> None:
        super().__init__(model.work)
        self.model, self.highest_ceiling = model, highest_ceiling
        self.previous, self.launch, self.violations = np.empty((3, model.work.coef.size))

    @shared_method
    def start(self) -> None:
        copy(self.work.candidates[: self.work.n_candidates], self.order)
        self.age = self.sweeps = self.idle = self.random_state = 0
        self.ceiling, self.best = self.highest_ceiling, np.inf

    @shared_method
    def before_sweep(self, lam: float, tol: float) -> None:
        coef = self.work.coef[: self.work.size]
        self.momentum = min(max(self.age - 1.0, 0.0) / (self.age + 2.0), self.ceiling)
        extrapolate(coef, self.previous, self.momentum)
        self.model.extrapolate(self.momentum)
        copy(coef, self.launch)
        is_full = self.sweeps % _FULL_SWEEP_EVERY == 0
        self.visits = self.work.n_candidates if is_full else self.unsettled
        self.random_state = shuffle(self.order[: self.visits], self.random_state)
        self.floor = _NEGLIGIBLE * tol

    @shared_method
    def is_finished(self, lam: float, tol: float, worst: float) -> bool:
        coef, launch, previous = self.work.coef, self.launch, self.previous
        agreement, step = 0.0, 0.0
        for s in range(self.work.size):
            agreement += (coef[s] - launch[s]) * (coef[s] - previous[s])
            step += (coef[s] - launch[s]) ** 2
        # Among many duplicates, momentum can amplify the noise of a random order. Growing steps
        # show that, and lower its ceiling, if need be down to plain descent.
        self.least_step = min(self.least_step, step) if self.age else step
        is_unstable = self.age > 10 and step > _UNSTABLE_GROWTH * self.least_step
        if is_unstable:
            self.ceiling = self.momentum**2
        self.age = self.age + 1 if agreement >= 0.0 and not is_unstable else 0
        self.sweeps += 1
        self.idle = 0 if worst < 0.99 * self.best else self.idle + 1
        self.best = worst if self.idle == 0 else self.best
        if self.model.keeps_gradients and worst <= _NEAR * tol:
            # A sweep meets each violation before the later updates, which may raise or lower it.
            work, candidates = self.work, self.work.candidates[: self.work.n_candidates]
            self.model.publish_gradient()
            worst = work.penalty.violations(work, candidates, lam, self.violations)
        if worst <= tol or self.idle > _PATIENCE:
            return True
        self.after_unfinished_sweep(lam)
        return False

    @shared_method
    def after_unfinished_sweep(self, lam: float) -> None:
        """A subclass may take a stronger step here."""
