"""Coordinate descent with momentum at sixteen lambdas, which share each read of a sparse entry."""

from typing import Any

import numpy as np

from ..._design.entry_lists import INTERCEPT, EntryLists
from ..._jit.compiler import signed, unsigned
from ..._jit.lanes import SINGLES, any_nonzero, load, maximum, minimum, splat, store
from ..._jit.objects import Compiled, Flags, Floats, Ints, Specialized, inlined_method, method
from ..._kernels.vectors import fill, shuffle
from ..._penalties.protocol import Penalty
from ..._typing import Array
from .lane_models import LaneModel, lane_table

_BLOCK = 16  # neighbours that stay together in a random order, so that memory is read in streams
_ROUNDING = 2.5e-7  # a relative step that float32 cannot resolve
_TRUST = 0.7  # in any predictor: farther Newton steps on a rare column can swing to and fro
_ZERO = np.float32(0.0)


class LaneDescent(Compiled):
    """Coordinate c is list c % `lists` in response c // `lists`, and stands for `variables[c]`.

    The first `count` of `moving` are those that are not zero in every lane.
    """

    model: Specialized[LaneModel]
    penalty: Specialized[Penalty]
    starts: Specialized[Array]
    places: Specialized[Array]
    values: Specialized[Array]
    lists: int
    # By coordinate.
    variables: Ints
    terms: Specialized[Array]  # the penalty's own
    inverse_thresholds: Specialized[Array]  # at lambda 1
    coef: Specialized[Array]
    previous: Specialized[Array]
    # Unless the model fits everywhere, a round keeps within `radii` of where it began.
    anchors: Specialized[Array]
    radii: Specialized[Array]
    moving: Ints
    is_moving: Flags
    count: int
    blocks: Ints  # scratch
    random_state: int
    # By lane. `agreement` is negative if the last sweep pushed against momentum.
    lambdas: Specialized[Array]
    ages: Specialized[Array]
    violations: Specialized[Array]
    agreement: Specialized[Array]

    def __init__(
        self, model: LaneModel, penalty: Penalty, entries: EntryLists, p: int, l1_ratio: float
    ) -> None:
        self.model, self.penalty, self.lists = model, penalty, entries.columns.size
        self.starts, self.places, self.values = entries.starts, entries.places, entries.values
        variables = entries.columns + p * np.arange(len(model.eta))[:, None]
        self.variables = variables = np.where(
            entries.columns == INTERCEPT, INTERCEPT, variables
        ).ravel()
        self.terms = penalty.lane_terms(variables, variables == INTERCEPT)
        weight = np.where(variables == INTERCEPT, 0.0, penalty.weight[variables])
        weight[weight == 0] = weight.min(where=weight > 0, initial=1.0)
        self.inverse_thresholds = (1 / (l1_ratio * weight)).clip(max=1e20).astype(np.float32)
        self.coef, self.previous = lane_table(variables.size), lane_table(variables.size)
        self.moving, self.count = np.arange(variables.size), variables.size
        self.blocks = np.arange(variables.size // _BLOCK + 1)
        self.lambdas, self.ages, self.violations, self.agreement = (lane_table(1) for _ in range(4))
        self.anchors = lane_table(variables.size)
        self.radii = np.tile(_TRUST / entries.peaks, len(model.eta)).astype(np.float32)
        self.is_moving = np.ones(variables.size, bool)

    @inlined_method
    def locate(self, c: int) -> tuple[int, int, int]:
        """Where the coordinate's response starts in the model's tables, and its span of entries."""
        k = 0 if c < self.lists else signed(np.uint32(c) // np.uint32(self.lists))
        own = unsigned(c - k * self.lists)
        return k * self.model.n * SINGLES, self.starts[own], self.starts[own + unsigned(1)]

    @inlined_method
    def derivatives(self, first: int, entry: int, stop: int) -> tuple[Any, Any]:
        """Two sums at once, so that neither waits for its last addition."""
        model, places, values, one = self.model, self.places, self.values, unsigned(1)
        gradient = other_gradient = curvature = splat(_ZERO)
        while entry < stop:
            pull, bend = model.read(first, places[entry], values[entry])
            other_pull, other_bend = model.read(first, places[entry + one], values[entry + one])
            gradient, other_gradient = gradient + pull, other_gradient + other_pull
            curvature, entry = curvature + (bend + other_bend), entry + unsigned(2)
        return gradient + other_gradient, maximum(1e-15, curvature)

    @inlined_method
    def move(self, first: int, entry: int, stop: int, change: Any) -> None:
        model, places, values, one = self.model, self.places, self.values, unsigned(1)
        while entry < stop:
            model.subtract(first, places[entry], values[entry] * change)
            model.subtract(first, places[entry + one], values[entry + one] * change)
            entry += unsigned(2)

    @method
    def run(self, sweeps: int) -> None:
        """The first sweep visits every coordinate, and lists those that move for the others."""
        for c in range(self.moving.size):
            self.moving[c] = c
        self.count, kept = self.moving.size, 0
        self.sweep(True)
        for c in range(self.moving.size):
            self.moving[kept] = c
            kept += self.is_moving[c]
        self.count = kept
        for _ in range(sweeps - 1):
            self.sweep(False)

    @method
    def sweep(self, is_first: bool) -> None:
        model, coef, previous, moving = self.model, self.coef, self.previous, self.moving
        ages, lambdas = load(self.ages, 0), load(self.lambdas, 0)
        momentum = maximum(ages - 1.0, 0.0) / (ages + 2.0)
        for i in range(0, model.working.size, SINGLES):
            value = load(model.working, i)
            store(model.working, i, value + momentum * (value - load(model.previous, i)))
            store(model.previous, i, value)
        blocks = self.blocks[: (self.count + _BLOCK - 1) // _BLOCK]
        for i in range(blocks.size):
            blocks[i] = i * _BLOCK
        state = self.random_state = shuffle(blocks, self.random_state)
        worst = agreement = splat(_ZERO)
        for start in blocks:
            # Two like columns in a fixed order make momentum unstable, so permute each block too.
            state = state * 1103515245 + 12345
            mask = (state >> 24) % _BLOCK
            for i in range(_BLOCK):
                turn = unsigned(start + (i ^ mask))
                if turn >= unsigned(self.count):
                    continue
                c = moving[turn]
                first, entry, stop = self.locate(c)
                gradient, curvature = self.derivatives(first, entry, stop)
                old = older = splat(_ZERO)
                if self.is_moving[unsigned(c)]:
                    old, older = load(coef, c * SINGLES), load(previous, c * SINGLES)
                launch = old + momentum * (old - older)
                new = self.penalty.update_lanes(
                    self.terms[unsigned(c)], lambdas, launch, gradient, curvature
                )
                wanted = new - launch
                distance, size = maximum(wanted, 0.0 - wanted), maximum(launch, 0.0 - launch)
                is_moving = any_nonzero(
                    distance + maximum(old, 0.0 - old) + maximum(older, 0.0 - older)
                )
                if is_first:
                    self.is_moving[unsigned(c)] = is_moving
                if not is_moving:
                    continue
                if not model.fits_everywhere():
                    if is_first:
                        store(self.anchors, c * SINGLES, old)
                    anchor, radius = load(self.anchors, c * SINGLES), self.radii[unsigned(c)]
                    new = minimum(anchor + radius, maximum(anchor - radius, new))
                change = new - launch
                store(previous, c * SINGLES, old)
                store(coef, c * SINGLES, new)
                self.move(first, entry, stop, change)
                pull = (distance - _ROUNDING * size) * curvature
                worst = maximum(worst, pull * self.inverse_thresholds[unsigned(c)])
                agreement += change * curvature * (new - old)
        store(self.violations, 0, worst / lambdas)
        store(self.agreement, 0, agreement)
        for lane in range(SINGLES):
            self.ages[lane] = self.ages[lane] + 1 if self.agreement[lane] >= 0.0 else 0.0

    @method
    def predict(self) -> None:
        """Compute the model's `predictors` afresh."""
        predictors = self.model.predictors
        fill(predictors, 0.0)
        for c in self.moving[: self.count]:
            (first, start, stop), coef = self.locate(c), load(self.coef, c * SINGLES)
            for entry in range(start, stop):
                place = first + self.places[entry]
                store(predictors, place, load(predictors, place) + self.values[entry] * coef)

    @method
    def read_lane(self, lane: int, out: Floats) -> None:
        """By coordinate."""
        fill(out, 0.0)
        for c in self.moving[: self.count]:
            out[c] = self.coef[c * SINGLES + lane]

    @method
    def start_lane(self, lane: int, lam: float, coef: Floats) -> None:
        """Those that are not `moving` stay at zero."""
        self.lambdas[lane], self.ages[lane] = lam, 0.0
        for c in self.moving[: self.count]:
            self.coef[c * SINGLES + lane] = self.previous[c * SINGLES + lane] = coef[c]
