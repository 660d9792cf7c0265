"""A window of lambdas that moves down the grid, each lane taking the next as its own is solved."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._design.entry_lists import INTERCEPT
from ..._jit.lanes import SINGLES
from ..._typing import Array
from .. import plan
from ..points import Point
from ..problem import Problem
from .lane_descent import LaneDescent

_ROUND = 16  # sweeps between looks at the lanes
_MOST_SWEEPS = 1500  # at one lambda, after which the window gives up
_AIM = 0.6  # of `tol`: a sweep only estimates the violation
_LEAST_AIM = 2e-5  # float32 allows little more
_NEAR = 1.0  # a violation under which others may start from a lane
_TREND_SPAN = 3  # lambdas between the two solutions that a start is extrapolated from


@dataclass
class _Lane:
    index: int  # on the grid
    sweeps: int = 0


class Window:
    """Near solutions at `lambdas`, after the `solved` points. They certify nothing."""

    def __init__(self, problem: Problem, solved: list[Point], lambdas: Array) -> None:
        self.problem, self.lambdas = problem, lambdas
        loss = problem.spec.family.bind(
            problem.y.repeat(SINGLES, 1), problem.weights.repeat(SINGLES)
        )
        entries = problem.design.entry_lists(problem.columns, problem.weights, problem.is_centred)
        self.model = plan.lane_model(problem, loss)(loss, problem.offset.repeat(SINGLES, 1))
        self.descent = LaneDescent(
            self.model, problem.penalty, entries, problem.p, problem.spec.l1_ratio
        )
        self.means, self.is_intercept = entries.means, self.descent.variables == INTERCEPT
        self.lanes: dict[int, _Lane] = {}
        self.started = 0
        self.done: dict[int, Point] = {}
        # The two solutions, or near ones, that new lanes start from: (lambda, coefficients).
        self.earlier, self.latest = (
            (each.lam, self._coordinates(each)) for each in (solved[0], solved[-1])
        )
        for lane in range(lambdas.size, SINGLES):  # a lane that is never used rests there
            self.descent.start_lane(lane, *self.latest)

    def _coordinates(self, point: Point) -> Array:
        by_variable = np.zeros(self.problem.p * self.problem.n_responses + 1)
        by_variable[point.variables] = point.coef
        coef = by_variable[self.descent.variables]
        if self.problem.is_centred:
            coef[self.is_intercept] = point.intercept - self._mean_predictor(coef)
        return coef

    def _mean_predictor(self, coef: Array) -> Array:
        return coef.reshape(self.problem.n_responses, -1) @ self.means

    def _read(self, lane: int) -> Array:
        coef = np.empty(self.is_intercept.size)
        self.descent.read_lane(lane, coef)
        return coef

    def _point(self, lane: int) -> Point:
        coef, own = self._read(lane), self.lanes[lane]
        intercept = np.zeros(self.problem.n_responses)
        if self.problem.solves_intercept:
            intercept = coef[self.is_intercept] + self._mean_predictor(coef)
        active = np.flatnonzero((coef != 0) & ~self.is_intercept)
        variables = self.descent.variables[active]
        coef[active] = self.problem.penalty.from_lanes(variables, coef[active])
        return Point(
            self.lambdas[own.index],
            variables,
            coef[active],
            intercept,
            np.nan,
            np.nan,
            sweeps=own.sweeps,
        )

    def points(self) -> Iterator[list[Point]]:
        """After each round, the next points of the grid. If a lane fails, they end early."""
        count = 0
        while count < self.lambdas.size:
            self._fill_lanes()
            self.descent.predict()
            self.model.renew()
            self.descent.run(_ROUND)
            is_stuck = any(own.sweeps > _MOST_SWEEPS for own in self.lanes.values())
            if is_stuck or not np.isfinite(self.descent.agreement).all():
                return
            self._empty_lanes()
            self.problem.design.runtime.advance(0)
            ready = []
            while count in self.done:
                ready.append(self.done.pop(count))
                count += 1
            yield ready

    def _fill_lanes(self) -> None:
        (earlier_lam, earlier), (lam, coef) = self.earlier, self.latest
        for lane in range(SINGLES):
            if lane not in self.lanes and self.started < self.lambdas.size:
                target = self.lambdas[self.started]
                start = coef + (coef - earlier) * ((target - lam) / min(lam - earlier_lam, -1e-300))
                start *= (start * coef > 0) | self.is_intercept
                self.descent.start_lane(lane, target, start)
                self.lanes[lane], self.started = _Lane(self.started), self.started + 1

    def _empty_lanes(self) -> None:
        violations, aim = self.descent.violations, max(_AIM * self.problem.spec.tol, _LEAST_AIM)
        in_order = [lane for lane in self.lanes if violations[lane] < _NEAR]
        finished = []
        for lane, own in self.lanes.items():
            own.sweeps += _ROUND
            if violations[lane] <= aim:
                finished.append(lane)
        if finished and self.started < self.lambdas.size and len(in_order) > _TREND_SPAN:
            self.earlier, self.latest = (
                (self.lambdas[self.lanes[lane].index], self._read(lane))
                for lane in (in_order[-1 - _TREND_SPAN], in_order[-1])
            )
        for lane in finished:
            self.done[self.lanes[lane].index] = self._point(lane)
            del self.lanes[lane]
