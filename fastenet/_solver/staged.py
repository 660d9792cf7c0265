"""Paths that advance together, a few lambdas at a time.

That lets one pass over X beyond memory check them all, and lets their scores say when to stop.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from .._design.protocol import Design
from . import plan
from .path import Grid, Trace, solve_path
from .path_solver import PathSolver
from .points import Point, Points
from .problem import Problem, Sample, Specification
from .special.refit import refit_all


class Monitor(Protocol):
    """Decides where paths end. `length` is the fewest lambdas that they may yet have."""

    length: int

    def observe(self, job: int, trace: Trace) -> None:
        """Take in one path's next points. Different paths may come from different threads."""

    def decide(self) -> None:
        """Update `length`, once all paths have been observed to the same lambda."""


class StagedPath:
    """Its accepted `points`, and an `attempt` at the next ones.

    Between stages it keeps its solver, and so its Gram matrix, unless that takes over `room` bytes.
    """

    attempt: Points

    def __init__(
        self, design: Design, spec: Specification, sample: Sample, grid: Grid, room: float
    ) -> None:
        self.design, self.spec, self.sample, self.grid, self.room = design, spec, sample, grid, room
        self.points: list[Point] = []
        self.refits: list[Point] = []
        self.separated: dict[float, str] = {}
        self.total, self.hit_max_active, self.route = grid.count, False, ""
        self.null, self.baseline = self.solver.solver.null, self.solver.baseline
        self._is_at_last_point = True

    @cached_property
    def problem(self) -> Problem:
        """Its limit on the model's size is applied here, to certified points only."""
        spec = replace(
            self.spec, max_active=None, expected_active=self.spec.max_active, refit=False
        )
        return Problem(self.design, spec, self.sample)

    @cached_property
    def solver(self) -> PathSolver:
        self._is_at_last_point = False
        return PathSolver(self.problem, plan.choose_route(self.problem, self.grid.depth))

    @property
    def live_solver(self) -> PathSolver | None:
        return vars(self).get("solver")

    @property
    def is_done(self) -> bool:
        return len(self.points) >= self.total

    def rest(self) -> None:
        """Give up the solver if it takes too much memory."""
        solver = self.live_solver
        if solver is None or self.is_done or plan.solver_bytes(solver.solver) > self.room:
            for name in "solver", "problem":
                vars(self).pop(name, None)

    def fix_grid(self, leader: "StagedPath") -> None:
        """Set the lambdas. The column with the largest gradient must be in memory."""
        if leader is not self:
            self.grid = leader.grid
        elif self.grid.budget is None:
            self.grid = replace(self.grid, lambdas=self.grid.resolve(self.solver.first_lambda))

    def is_too_large(self, point: Point) -> bool:
        limit = self.spec.max_active
        return limit is not None and self.problem.count_active(point) > limit

    def solve(self, stop: int, is_last: Callable[[Point], bool] = lambda _: False) -> None:
        """Attempt the next lambdas, up to `stop` or to the first that `is_last`."""
        if self.grid.budget is not None:  # the search for its lambda starts from the null model
            vars(self).pop("solver", None)
        solver, grid = self.solver, self.grid
        if grid.lambdas is not None:
            grid = Grid.of(grid.lambdas[len(self.points) : min(stop, self.total)])
        start = self.points[-1] if self.points and not self._is_at_last_point else None
        trace = solve_path(
            self.problem, grid, start, lambda each: is_last(each) or self.is_too_large(each), solver
        )
        self.attempt, self.route, self._separated = trace.points, trace.route, trace.separated

    def accept(self, points: Sequence[Point]) -> None:
        """These first points of the attempt are certified."""
        kept = []
        for point in points:
            self.hit_max_active = self.is_too_large(point)
            kept += [] if self.hit_max_active else [point]
            if self.hit_max_active or self.problem.has_enough(point):
                self.total = len(self.points) + len(kept)
                break
        self.points += kept
        self.separated |= {p.lam: self._separated[p.lam] for p in kept if p.lam in self._separated}
        self._is_at_last_point = len(kept) == len(self.attempt)
        if self.spec.refit and kept:
            self.refits += refit_all(self.solver, Points.of(kept), self.separated)
        self.design.runtime.advance(len(kept))
        self.rest()

    def trace(self, start: int, stop: int) -> Trace:
        points, refits = self.points[start:stop], self.refits[start:stop]
        lambdas = {point.lam for point in points}
        trace = Trace(
            self.problem,
            self.null,
            self.baseline,
            Points.of(points),
            self.route,
            Points.of(refits) if refits else None,
            {lam: columns for lam, columns in self.separated.items() if lam in lambdas},
            self.hit_max_active,
        )
        self.rest()
        return trace


def advance_in_memory(paths: list[StagedPath], stop: int) -> None:
    def advance(path: StagedPath) -> None:
        if len(path.points) < stop:
            path.solve(stop)
            path.accept(list(path.attempt))

    design = paths[0].design
    design.runtime.map(advance, paths, plan.path_seconds(design))


def run_together(
    paths: list[StagedPath],
    advance: Callable[[list[StagedPath], int], None],
    first_leads: bool,
    monitor: Monitor | None,
) -> Iterator[Trace]:
    """`advance(paths, stop)` takes unfinished paths some way towards `stop`, or beyond it."""
    seen, design = 0, paths[0].design
    for path in paths:
        path.fix_grid(paths[0] if first_leads else path)
        path.rest()
    while going := [path for path in paths if not path.is_done]:
        advance(going, max(path.total for path in going) if monitor is None else monitor.length)
        if first_leads and paths[0].is_done:
            for path in paths:
                path.total = paths[0].total
        common = min(min(len(path.points), path.total) for path in paths)
        if monitor is not None and common > seen:

            def observe(job: int, start: int = seen, stop: int = common) -> None:
                monitor.observe(job, paths[job].trace(start, stop))

            design.runtime.map(observe, range(len(paths)), plan.path_seconds(design))
            monitor.decide()
            seen = common
            if monitor.length <= common:
                for path in paths:
                    path.total, path.hit_max_active = monitor.length, False
    return (path.trace(0, path.total) for path in paths)
