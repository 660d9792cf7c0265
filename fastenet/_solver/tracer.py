"""Follow one problem's solution down lambda, with a working set that screening keeps small."""

import math
from collections.abc import Iterator

import numpy as np

from .._design.protocol import Design
from .._kernels.penalty import Coordinates
from .._kernels.screening import TIE
from .._typing import Array
from .gram_model import GramModel, gram_limit
from .problem import Point, Problem, Specification
from .proximal_newton import ProximalNewton
from .quadratic_fit import QuadraticFit, WholeGramFit
from .restricted import Restricted
from .screen import Screen

LEAST_MIXING = 1e-3  # ridge zeroes nothing, so its grid starts where this l1_ratio would
_LONGEST_STRIDE = 0.7  # a jump to a smaller share of lambda is walked in steps
_WORTH_HELPERS = 2e5  # entries of X
_TINY_GRAM = 2e7  # multiplications


def wants_whole_gram(design: Design, spec: Specification, depth: float) -> bool:
    """Whether most columns will enter, or are too few to be worth screening.

    `depth` is the last lambda as a share of the first.
    """
    n, p = design.entries_per_column, design.shape[1]
    if not spec.family.is_quadratic or (spec.is_grouped and not spec.penalty_factor.all()):
        return False
    fits = p * spec.n_responses <= gram_limit(design.runtime.memory_budget)
    if spec.is_grouped:  # sweeps pay for every column, even those at rest
        return fits and p <= n and depth <= 0.02
    return fits and (n * p * p <= _TINY_GRAM or (p <= n and depth <= 0.02))


def fit_type(problem: Problem) -> type[Restricted]:
    return QuadraticFit if problem.spec.family.is_quadratic else ProximalNewton


class Tracer:
    """Starts at the null model: the intercept and the unpenalized columns.

    Without `walks` it jumps straight to each lambda, and has no `first_lambda`.
    """

    def __init__(self, problem: Problem, depth: float, walks: bool = True) -> None:
        self.problem, self.spec, self.penalty = problem, problem.spec, problem.penalty
        self.penalty.forget_hessians()
        if problem.design.entries_per_column * problem.p > _WORTH_HELPERS:
            problem.design.runtime.enlist()
        is_whole = wants_whole_gram(problem.design, self.spec, depth)
        self.fit = fit = (WholeGramFit if is_whole else fit_type(problem))(problem, self.penalty)
        self.screen: Screen | None = None
        self._steps, self.separates = 0, ""
        if is_whole:
            fit.admit(np.flatnonzero(self.penalty.eligible))
        else:
            self.screen = Screen(problem)
            self.admit(np.flatnonzero(self.penalty.forced))
        if self.penalty.forced.any():
            fit.move_to(self.penalty.rest(fit.work.units))
            self.separates = fit.solve_unpenalized(min(self.spec.tol, 1e-9))
        self.first_lambda = self.lam = self._first_lambda() if walks else 0.0

    def _first_lambda(self) -> float:
        """The smallest lambda at which every penalized coefficient is at rest, or 0 if any is."""
        work, mixing = self.fit.work, max(self.spec.l1_ratio, LEAST_MIXING)
        top = 0.0
        if self.screen is not None:
            self.screen.estimate(self.fit.residual, 0.0, 0.0)
            top = self.screen.resolve()
        if len(work) and isinstance(penalty := self.fit.slot_penalty, Coordinates):
            weight = self.penalty.weight[work.units]
            up = work.gradient * ((work.coef < penalty.upper) & (work.coef >= 0))
            down = -work.gradient * ((work.coef > penalty.lower) & (work.coef <= 0))
            hold = weight + penalty.l2 * np.abs(work.coef) / mixing
            top = max(top, (np.maximum(up, down)[weight > 0] / hold[weight > 0]).max(initial=0.0))
        elif self.screen is None and len(work):
            top = (
                self.penalty.norms(work.units, work.gradient) / self.penalty.weight[work.units]
            ).max()
        noise = 1e-9 * self.fit.scale / self.penalty.weight.max(initial=1e-300)
        return top / mixing if self.fit.scale > 0 and top > noise else 0.0

    def admit(self, units: Array) -> None:
        if units.size:
            assert self.screen is not None
            self.screen.outside[units] = 0
            self.fit.admit(units)

    def resume(self, point: Point) -> None:
        """Continue from a solution found elsewhere."""
        coef = np.zeros(self.problem.p * self.problem.n_responses)
        coef[point.variables] = point.coef
        if self.screen is not None:
            units = np.flatnonzero(self.screen.outside)
            if units.size:
                sizes = self.penalty.norms(units, coef[self.penalty.variables_of(units)])
                self.admit(units[sizes > 0])
        self.fit.move_to(coef[self.fit.work.variables], point.intercept)
        self.fit.renew_hessian()
        self.lam = point.lam

    def solve_each(self, lambdas: Array) -> Iterator[Point]:
        """With nothing to screen, and no refit that needs each factor, runs need no Python."""
        values, done, fit, spec = lambdas.tolist(), 0, self.fit, self.spec
        most = 8 if spec.max_active is not None else int(min(1 + 2e8 / self.problem.p**2, 1000))
        while done < len(values):
            yield self.solve(values[done], values[min(done + 1, len(values) - 1)])
            done += 1
            is_near = done < len(values) and values[done] > _LONGEST_STRIDE * self.lam
            if isinstance(fit, WholeGramFit) and is_near and not spec.refit:
                points = fit.solve_run(lambdas[done : done + most], spec.tol)
                done += len(points)
                self.lam = min(values[done - 1], self.lam)
                yield from points

    def solve(self, lam: float, next_lam: float) -> Point:
        """The certified solution at `lam` > 0. `next_lam` lets the screen look ahead."""
        rounds, limit = 1, self.spec.max_rounds or math.inf
        if lam < _LONGEST_STRIDE * self.lam and self.spec.l1_ratio > 0:
            rounds += self._walk(lam, limit // 2 if self.spec.max_rounds else limit)
        self.lam = min(lam, self.first_lambda)
        screen, tol, mixing = self.screen, self.spec.tol, self.spec.l1_ratio
        if screen is not None and (mixing == 0 or not self.spec.screen):
            self.admit(np.flatnonzero(screen.outside))
            screen = self.screen = None
        if screen is None:
            return self.fit.point(lam, self.fit.solve(lam, tol), rounds)
        self._steps += 1
        if self._steps % 4 == 0:
            self._evict(lam, screen)
        next_level = max(next_lam, _LONGEST_STRIDE * lam) * mixing
        while True:
            inside = self.fit.solve(lam, tol)
            slack = max(inside, min(TIE, tol))
            outside = screen.violation(self.fit.residual, lam * mixing, next_level, slack)
            point = self.fit.point(lam, max(inside, outside), rounds)
            entrants = self.entrants(screen, lam * mixing, next_level)
            if next_lam < lam or outside > slack:
                self.admit(entrants)
            if outside <= slack or not entrants.size or rounds >= limit:
                return point
            rounds += 1

    def _walk(self, lam: float, most_steps: float) -> int:
        """Approach a far lambda in even steps, and return their number."""
        is_tall = self.problem.design.entries_per_column > 4 * self.problem.p
        if self.screen is not None and is_tall:
            self.screen.foresee(lam * self.spec.l1_ratio)
        stride = _LONGEST_STRIDE ** (3 if is_tall else 1)  # well conditioned, but costly to read
        distance = math.log(lam / self.lam)
        count = int(min(math.ceil(distance / math.log(stride)), most_steps))
        for step in range(count):
            between = self.lam * math.exp(distance * step / count)
            self._pass_through(between, between * math.exp(distance / count))
        return count

    def _pass_through(self, lam: float, next_lam: float) -> None:
        """One uncertified round, which keeps the working set small on the way to a far lambda."""
        self.fit.solve(lam, 0.02)
        if self.screen is not None:
            level, next_level = lam * self.spec.l1_ratio, next_lam * self.spec.l1_ratio
            self._evict(lam, self.screen)
            self.screen.estimate(self.fit.residual, next_level, next_level)
            self.admit(self.entrants(self.screen, level, next_level))

    def entrants(self, screen: Screen, level: float, next_level: float) -> Array:
        held = self.fit.work.units.size
        limit = max(24, held // 2) if isinstance(self.fit.model, GramModel) else held
        return screen.entrants(level, next_level, self.fit.model.margin, limit)

    def _evict(self, lam: float, screen: Screen) -> None:
        """Return to the screen the units that are zero, and well below threshold or riding it."""
        work = self.fit.work
        if len(work) < max(64, self.problem.design.entries_per_column / 4):
            return
        threshold = lam * self.spec.l1_ratio * self.penalty.weight[work.units]
        pull = self.penalty.norms(work.units, work.gradient)
        is_idle = (pull < 0.95 * threshold) | (np.abs(pull - threshold) < TIE * threshold)
        is_idle &= self.penalty.norms(work.units, np.abs(work.coef) + np.abs(work.earlier)) == 0
        if np.count_nonzero(is_idle) > 0.1 * work.units.size:
            screen.take_back(work.units[is_idle])
            self.fit.keep(~is_idle)
