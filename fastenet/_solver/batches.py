"""Paths on X beyond memory: solve ahead on candidate columns in memory, then check in one pass."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from .._design.blocks import Blocks
from .._design.dense import DenseDesign
from .._kernels.compiler import Array
from .._kernels.screening import TIE
from .passes import Answer, Query, Thresholds, check_all
from .path import Grid, Trace, solve_path
from .problem import Point, Problem, Sample, Specification
from .tracer import Tracer

_CAUTION = 3.0  # standard errors of a new gradient, by which solving ahead keeps clear of a miss


class _Candidates:
    """The columns in memory. All problems share them, and a kept column is not fetched again."""

    def __init__(self, blocks: Blocks, groups: Array | None) -> None:
        self.blocks, self.groups = blocks, groups
        n, p = blocks.shape
        self.column_bytes = n * blocks.dtype.itemsize
        affordable = int(blocks.runtime.memory_budget / 16 // self.column_bytes)
        self.usual = min(affordable, max(p // 14, 256))
        self.columns, self.values = np.empty(0, np.int64), np.empty((0, n), blocks.dtype)

    def choose(self, is_needed: Array, priority: Array | None) -> None:
        """Hold the needed columns and then those of highest priority, always in whole groups."""
        wanted = is_needed.copy()
        if priority is not None:
            count = min(max(self.usual, 3 * int(is_needed.sum()) // 2 + 8), wanted.size)
            wanted[np.argpartition(np.where(is_needed, np.inf, priority), -count)[-count:]] = True
        if self.groups is not None:
            wanted = np.isin(self.groups, self.groups[wanted])
        count = int(wanted.sum())
        self.blocks.runtime.require(
            2 * count * self.column_bytes,
            f"Holding the {count:,} columns that may be active",
            "set max_active, or use a larger lambda or l1_ratio",
        )
        if count > len(self.columns):
            values = np.empty((count, self.blocks.shape[0]), self.blocks.dtype)
            values[: len(self.values)] = self.values
            self.values = values
            self.columns = np.append(self.columns, np.full(count - len(self.columns), -1))
        entering = np.setdiff1d(np.flatnonzero(wanted), self.columns)
        is_free = (self.columns < 0) | ~wanted[self.columns]
        places = np.flatnonzero(is_free)[np.argsort(self.columns[is_free] >= 0, kind="stable")]
        places = places[: entering.size]
        if entering.size:
            self.blocks.fetch(entering, self.values, places)
        self.columns = self.columns.copy()
        self.columns[places] = entering
        self.design = DenseDesign(self.values.T, self.blocks.runtime)
        self.is_outside = np.ones(wanted.size, bool)
        self.is_outside[self.columns] = False
        self.is_whole = np.ones(len(self.columns), bool)
        if self.groups is not None:  # what is left of a replaced group takes no part
            self.is_whole = ~np.isin(self.groups[self.columns], self.groups[self.is_outside])
            self.is_outside[self.columns[~self.is_whole]] = True

    def problem(self, spec: Specification, sample: Sample) -> Problem:
        columns, groups, factor = self.columns, None, spec.penalty_factor
        if spec.groups is None:
            factor = factor[columns]
        else:
            present, groups = np.unique(spec.groups[columns], return_inverse=True)
            factor = factor[present]
            factor[groups[~self.is_whole]] = np.inf
        bounds = {"lower": spec.lower[columns], "upper": spec.upper[columns]}
        spec = replace(spec, penalty_factor=factor, groups=groups, max_active=None, **bounds)  # type: ignore[arg-type]
        return Problem(
            self.design,
            spec,
            Sample(sample.weights, sample.mean[columns], sample.deviation[columns]),
        )

    def to_whole(self, point: Point) -> Point:
        active = np.flatnonzero(point.coef)
        response, place = np.divmod(point.variables[active], len(self.columns))
        variables = response * self.blocks.shape[1] + self.columns[place]
        return point._replace(variables=variables, coef=point.coef[active])

    def to_held(self, points: list[Point]) -> list[Point]:
        p, count = self.blocks.shape[1], len(self.columns)
        place = np.empty(p, np.int64)
        place[self.columns] = np.arange(count)
        return [
            each._replace(variables=each.variables // p * count + place[each.variables % p])
            for each in points
        ]


class _Follower:
    """One problem's certified points, numbered as in the whole of X, and its attempt at more."""

    def __init__(self, blocks: Blocks, spec: Specification, sample: Sample) -> None:
        self.spec, self.sample = spec, sample
        self.thresholds = Thresholds.of(Problem(cast(Any, blocks), spec, sample))  # reads no X
        self.points: list[Point] = []
        self.refits: list[Point] = []
        self.separated: list[float] = []
        self.is_done = False

    def null_query(self, held: _Candidates) -> Query:
        fit = Tracer(held.problem(self.spec, self.sample), 1.0).fit
        self.null = fit.null
        self.query = Query(fit.residual[None], np.ones(1), self.thresholds)
        return self.query

    def attempt(self, held: _Candidates, grid: Grid, ranking: Array) -> Query:
        """Go on until a column that was ranked out might, by chance, reach its threshold."""
        problem, residuals = held.problem(self.spec, self.sample), []
        roots = np.sqrt(
            np.divide(1, problem.weights, np.zeros(problem.n), where=problem.weights > 0)
        )
        reference = (self.query.residuals[-1] * roots).ravel()
        cut = ranking.max(where=held.is_outside, initial=0.0) * self.query.levels[-1]
        weights = problem.penalty.weight[problem.penalty.weight > 0]
        noise = (
            1
            / np.sqrt(problem.max_rank * problem.n_responses + 1)
            / np.median(weights if weights.size else 1)
        )

        def is_last(point: Point) -> bool:
            residuals.append(problem.loss.residual(problem.eta(point)))
            current = (residuals[-1] * roots).ravel()
            c = current.dot(reference) / max(reference.dot(reference), 1e-300)
            reach = abs(c) * cut + _CAUTION * noise * np.linalg.norm(current - c * reference)
            is_risky = held.is_outside.any() and reach > point.lam * self.spec.l1_ratio
            return self._is_too_large(problem, point) or bool(is_risky and len(residuals) >= 3)

        start = held.to_held(self.points[-1:])
        self.trace = solve_path(
            problem, grid, start[0] if start and start[0].lam else None, is_last
        )
        levels = np.array([point.lam for point in self.trace.points]) * self.spec.l1_ratio
        self.query = Query(np.array(residuals), np.maximum(levels, 1e-100), self.thresholds)
        return self.query

    def _is_too_large(self, problem: Problem, point: Point) -> bool:
        limit = self.spec.max_active
        return limit is not None and problem.count_active(point) > limit

    def accept(self, held: _Candidates, outside: Array, total: int) -> int:
        """Keep the attempt up to the first lambda with a violator, and return how many that is."""
        trace, before = self.trace, len(self.points)
        for i, (point, ratio) in enumerate(zip(trace.points, outside)):
            if ratio - 1 > max(point.violation, TIE):
                break
            if self._is_too_large(trace.problem, point):
                self.is_done = True
                break
            violation = max(point.violation, ratio - 1)
            self.points.append(held.to_whole(point._replace(violation=violation)))
            self.refits += map(held.to_whole, trace.refits[i : i + 1])
            self.separated += [lam for lam in trace.separated if lam == point.lam]
            self.is_done = trace.problem.has_enough(point)
        self.is_done |= len(self.points) >= total
        del self.trace  # and with it the Gram matrix
        return len(self.points) - before


def solve_in_batches(
    blocks: Blocks, jobs: list[tuple[Specification, Sample]], grid: Grid, first_leads: bool
) -> list[Trace]:
    """All problems advance together and share each pass."""
    spec, runtime, p = jobs[0][0], blocks.runtime, blocks.shape[1]
    followers = [_Follower(blocks, *job) for job in jobs]
    held = _Candidates(blocks, spec.groups)
    _, mean, deviation = jobs[0][1]
    center = mean * (spec.is_centred & (np.abs(mean) > 1000 * deviation) & (deviation > 0))
    is_needed = (spec.lower > 0) | (spec.upper < 0)
    has_no_zeros = spec.l1_ratio == 0 or (grid.lambdas is not None and grid.lambdas[-1] == 0)
    for each, _ in jobs:
        factor = each.column_factor
        is_needed |= np.isfinite(factor) if has_no_zeros or grid.knots else factor == 0
    is_needed[0] = True  # a design needs a column

    def check(queries: list[Query]) -> list[Answer]:
        if held.is_outside.any():
            return check_all(blocks, queries, center, held.is_outside)
        return [Answer(np.zeros(query.levels.size), np.zeros(p)) for query in queries]

    held.choose(is_needed, None)
    going, answers = followers, check([each.null_query(held) for each in followers])
    priority = np.max(
        [each.by_column / max(each.by_column.max(), 1e-300) for each in answers], axis=0
    )
    for answer in answers:
        is_needed[answer.by_column.argmax()] = True
    held.choose(is_needed, priority)
    lambdas, total = None, 1 if grid.budget is not None else np.iinfo(int).max
    if grid.budget is None and not grid.knots:
        leaders = jobs[:1] * len(jobs) if first_leads else jobs
        firsts = {
            id(job): Tracer(held.problem(*job), 1.0).first_lambda
            for job in {id(j): j for j in leaders}.values()
        }
        lambdas = {each: grid.resolve(firsts[id(job)]) for each, job in zip(followers, leaders)}
        total = grid.count
    while True:

        def attempt(pair: tuple[_Follower, Answer], total: int = total) -> Query:
            rest = (
                grid if lambdas is None else Grid.of(lambdas[pair[0]][len(pair[0].points) : total])
            )
            return pair[0].attempt(held, rest, pair[1].by_column)

        answers = check(runtime.map(attempt, list(zip(going, answers)), 1.0))
        for each, answer in zip(going, answers):
            gained = each.accept(held, answer.outside, total)
            each.is_done |= grid.knots
            runtime.advance(gained)
            for point in each.points[len(each.points) - gained :]:
                is_needed[point.variables % p] = True
            if not gained:  # so that the candidates cannot cycle
                violators = np.flatnonzero(held.is_outside & (answer.by_column > 1))
                is_needed[
                    violators[np.argsort(answer.by_column[violators])[-held.usual // 4 - 1 :]]
                ] = True
        if first_leads and followers[0].is_done:
            total = len(followers[0].points)
        pairs = [(f, a) for f, a in zip(going, answers) if not f.is_done and len(f.points) < total]
        if not pairs:
            break
        going, answers = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        held.choose(is_needed, np.max([answer.by_column for answer in answers], axis=0))
    return [
        Trace(
            held.problem(each.spec, each.sample),
            each.null,
            held.to_held(each.points[:total]),
            held.to_held(each.refits[:total]),
            each.separated,
            held.columns,
            p,
        )
        for each in followers
    ]
