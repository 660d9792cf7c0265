"""Paths on X beyond memory: solve ahead on candidate columns in memory, then check in one pass."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..._design.blocks import Blocks
from ..._typing import Array
from .. import plan
from ..inner.descent import TIE
from ..path import Grid, Trace, solve_path
from ..path_solver import PathSolver
from ..points import Point, Points
from ..problem import Problem, Sample, Specification
from .candidates import Candidates
from .passes import Answer, Query, Thresholds, check_all

_CAUTION = 2.5  # standard errors of a new gradient, by which solving ahead keeps clear of a miss


class BatchedPath:
    """One problem's certified points, numbered as in the whole of X, and its current batch."""

    answer: Answer

    def __init__(self, held: Candidates, spec: Specification, sample: Sample, grid: Grid) -> None:
        self.held, self.spec, self.sample, self.grid = held, spec, sample, grid
        self.points: list[Point] = []
        self.refits: list[Point] = []
        self.separated: dict[float, str] = {}
        self.total, self.hit_max_active = grid.count, False
        whole = Problem(cast(Any, held.blocks), spec, sample)  # only its penalty is used
        solver = self._at_null_model().solver
        solver.evaluate()
        self.null, self.route = solver.null, ""
        self.query = Query(solver.loss.residual[None].copy(), np.ones(1), Thresholds.of(whole))

    def _at_null_model(self) -> PathSolver:
        problem = self.held.problem(self.spec, self.sample)
        return PathSolver(problem, plan.choose_route(problem, 1.0))

    @property
    def is_done(self) -> bool:
        return len(self.points) >= self.total

    def fix_grid(self, leader: "BatchedPath") -> None:
        """Set the lambda grid. Call this after loading the column with the largest gradient."""
        if leader is not self:
            self.grid = leader.grid
        elif self.grid.budget is None and not self.grid.knots:
            first_lambda = self._at_null_model().first_lambda
            self.grid = Grid.of(self.grid.resolve(first_lambda))

    def attempt(self) -> None:
        """Solve on the candidates until some other column might, by chance, reach its threshold."""
        held, grid, residuals = self.held, self.grid, []
        problem = held.problem(self.spec, self.sample)
        roots = np.sqrt(
            np.divide(1, problem.weights, np.zeros(problem.n), where=problem.weights > 0)
        )
        reference = (self.query.residuals[-1] * roots).ravel()
        cut = self.answer.by_column.max(where=held.is_outside, initial=0.0) * self.query.levels[-1]
        weights = problem.penalty.weight[problem.penalty.weight > 0]
        noise = (
            1
            / np.sqrt(problem.max_rank * problem.n_responses + 1)
            / np.median(weights if weights.size else 1)
        )

        def is_last(point: Point) -> bool:
            residuals.append(problem.evaluate(point).residual)
            current = (residuals[-1] * roots).ravel()
            c = current.dot(reference) / max(reference.dot(reference), 1e-300)
            reach = abs(c) * cut + _CAUTION * noise * np.linalg.norm(current - c * reference)
            is_risky = held.is_outside.any() and reach > point.lam * self.spec.l1_ratio
            return self._is_too_large(problem, point) or bool(is_risky and len(residuals) >= 3)

        if grid.lambdas is not None:
            grid = Grid.of(grid.lambdas[len(self.points) : self.total])
        start = held.to_held(self.points[-1:])
        self.trace = solve_path(
            problem, grid, start[0] if start and start[0].lam else None, is_last
        )
        levels = self.trace.points.lambdas * self.spec.l1_ratio
        self.query = Query(np.array(residuals), np.maximum(levels, 1e-100), self.query.thresholds)
        if grid.knots:
            self.total = levels.size

    def _is_too_large(self, problem: Problem, point: Point) -> bool:
        limit = self.spec.max_active
        return limit is not None and problem.count_active(point) > limit

    def accept(self) -> Array:
        """Keep the attempt up to the first violator, and return columns that must now be held."""
        held, trace, before = self.held, self.trace, len(self.points)
        for i, (point, ratio) in enumerate(zip(trace.points, self.answer.outside)):
            if ratio - 1 > max(point.violation, TIE):
                break
            if self._is_too_large(trace.problem, point):
                self.total, self.hit_max_active = len(self.points), True
                break
            self.points.append(
                held.to_whole(point._replace(violation=max(point.violation, ratio - 1)))
            )
            if trace.refits:
                self.refits.append(held.to_whole(trace.refits[i]))
            self.separated |= {k: v for k, v in trace.separated.items() if k == point.lam}
            if trace.problem.has_enough(point):
                self.total = len(self.points)
        self.route = trace.route
        del self.trace  # it would keep the old candidates in memory
        gained, scores = self.points[before:], self.answer.by_column
        held.blocks.runtime.advance(len(gained))
        if gained:
            return np.concatenate([point.variables for point in gained]) % scores.size
        violators = np.flatnonzero(held.is_outside & (scores > 1))  # so that nothing can cycle
        return violators[np.argsort(scores[violators])[-held.usual // 4 - 1 :]]

    def result(self) -> Trace:
        held = self.held
        points, refits = (held.to_held(each[: self.total]) for each in (self.points, self.refits))
        problem, width = held.problem(self.spec, self.sample), held.blocks.shape[1]
        return Trace(
            problem,
            self.null,
            Points.of(points),
            f"batches of columns from beyond memory, each checked in one pass; {self.route}",
            Points.of(refits) if refits else None,
            self.separated,
            self.hit_max_active,
            held.columns,
            width,
        )


def _needed_columns(jobs: Sequence[tuple[Specification, Sample]], grid: Grid) -> Array:
    """Marks the columns that no screening can leave out."""
    spec = jobs[0][0]
    is_needed = (spec.lower > 0) | (spec.upper < 0)
    needs_all = (
        grid.knots or spec.l1_ratio == 0 or (grid.lambdas is not None and not grid.lambdas[-1])
    )
    for each, sample in jobs:
        if each.standardize and not each.is_centred:  # a constant column then has no penalty
            is_needed |= (sample.deviation == 0) & (sample.mean != 0)
        is_needed |= np.isfinite(each.column_factor) if needs_all else each.column_factor == 0
    is_needed[0] = True  # a design needs a column
    return is_needed


def _check(held: Candidates, paths: list[BatchedPath]) -> None:
    """Check every path's new residuals against all columns, in one pass."""
    spec, (_, mean, deviation) = paths[0].spec, paths[0].sample
    queries = [each.query for each in paths]
    answers = [Answer(np.zeros(query.levels.size), np.zeros(mean.size)) for query in queries]
    if held.is_outside.any():
        center = mean * (spec.is_centred & (np.abs(mean) > 1000 * deviation) & (deviation > 0))
        answers = check_all(held.blocks, queries, center, held.is_outside)
    for path, answer in zip(paths, answers):
        path.answer = answer


def solve_in_batches(
    blocks: Blocks, jobs: Sequence[tuple[Specification, Sample]], grid: Grid, first_leads: bool
) -> list[Trace]:
    """All problems advance together and share each pass."""
    held = Candidates(blocks, jobs[0][0].groups)
    is_needed = _needed_columns(jobs, grid)
    held.choose(is_needed, None)
    going = paths = [BatchedPath(held, spec, sample, grid) for spec, sample in jobs]
    _check(held, paths)
    scores = [each.answer.by_column / max(each.answer.by_column.max(), 1e-300) for each in paths]
    is_needed[np.argmax(scores, axis=1)] = True
    held.choose(is_needed, np.max(scores, axis=0))
    for each in paths:
        each.fix_grid(paths[0] if first_leads else each)
    while going:
        blocks.runtime.map(BatchedPath.attempt, going, 1.0)
        _check(held, going)
        for each in going:
            is_needed[each.accept()] = True
        if first_leads and paths[0].is_done:
            for each in paths:
                each.total = len(paths[0].points)
        going = [each for each in going if not each.is_done]
        if going:
            held.choose(is_needed, np.max([each.answer.by_column for each in going], axis=0))
    return [each.result() for each in paths]
