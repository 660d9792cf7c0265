"""Paths on X beyond memory: solve ahead on the columns in memory, then check the rest."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ..inner.descent import TIE
from ..points import Point
from ..problem import Problem
from ..staged import StagedPath
from .candidates import Candidates
from .passes import Answer, Query, check_all

_CAUTION = 2.5  # standard errors of a new gradient, by which solving ahead keeps clear of a miss
_MOST_STALLS = 2  # passes without a gain, after which the bounds give way to exact products
_PASS_COST = 10  # for each column of X, in entries of a Gram matrix
_ROUTE = "batches of columns from beyond memory, each checked in one pass"


@dataclass
class _Check:
    """What is known of one path's gradients outside the candidates."""

    query: Query
    answer: Answer | None = None
    stalls: int = 0


def _noise(problem: Problem) -> float:
    """The usual score of a column against a random residual of size 1."""
    weights = problem.penalty.weight[problem.penalty.weight > 0]
    typical = np.median(weights) if weights.size else 1.0
    return 1 / (np.sqrt(problem.max_rank * problem.n_responses + 1) * typical)


class Batches:
    """All paths share the candidates and each pass."""

    def __init__(self, candidates: Candidates, paths: list[StagedPath]) -> None:
        self.candidates, self.paths, self.checks = candidates, paths, {}
        for path in paths:
            solver = path.solver.solver
            solver.evaluate()
            residuals = solver.loss.residual[None].copy()
            # Only the ranking matters yet, so take a level that noise alone would pass.
            level = np.array(
                [_noise(path.problem) * path.problem.residual_size(residuals[0]) or 1.0]
            )
            self.checks[path] = _Check(Query.of(path.problem, residuals, level, False))
            path.rest()
        scores = [each.by_column / max(each.by_column.max(), 1e-300) for each in self._pass(paths)]
        candidates.is_needed[np.argmax(scores, axis=1)] = True
        self._choose(np.max(scores, axis=0))
        for path in paths:
            if path.live_solver is not None:
                path.live_solver.find_first_lambda()

    def _choose(self, priority: Array) -> None:
        solvers = [each for path in self.paths if (each := path.live_solver) is not None]
        sizes = [
            path.points[-1].coef.size // path.spec.n_responses for path in self.paths if path.points
        ]
        working_sets = [each.work.columns[: each.work.size] for each in solvers]
        self.candidates.choose(priority, working_sets, max(sizes, default=0))
        for solver in solvers:
            solver.screen_held_columns()

    def _pass(self, paths: list[StagedPath]) -> list[Answer]:
        checks, sample = [self.checks[path] for path in paths], paths[0].sample
        is_far = (np.abs(sample.mean) > 1000 * sample.deviation) & (sample.deviation > 0)
        center = sample.mean * (is_far & paths[0].spec.is_centred)
        answers = check_all(
            self.candidates.held.blocks,
            [check.query for check in checks],
            center,
            self.candidates.is_outside(),
        )
        for check, answer in zip(checks, answers):
            check.answer = answer
        return answers

    def _attempt(self, path: StagedPath, stop: int) -> None:
        """Solve on the candidates until some other column might, by chance, reach its threshold.

        Lambdas past `stop` may be of no use, and are solved only while they cost less than a pass.
        """
        problem, check, residuals = path.problem, self.checks[path], []
        assert check.answer is not None
        roots = np.sqrt(
            np.divide(1, problem.weights, np.zeros(problem.n), where=problem.weights > 0)
        )
        reference = (check.query.residuals[-1] * roots).ravel()
        is_outside = self.candidates.is_outside()
        cut = check.answer.by_column.max(where=is_outside, initial=0.0) * check.query.levels[-1]
        noise = _noise(problem)

        def is_last(point: Point) -> bool:
            residuals.append(path.solver.residual_at(point))
            is_costly = point.coef.size**2 > _PASS_COST * problem.p
            if is_costly and len(path.points) + len(residuals) >= stop:
                return True
            current = (residuals[-1] * roots).ravel()
            c = current.dot(reference) / max(reference.dot(reference), 1e-300)
            reach = abs(c) * cut + _CAUTION * noise * np.linalg.norm(current - c * reference)
            return bool(cut > 0 and reach > point.lam * path.spec.l1_ratio and len(residuals) >= 3)

        path.solve(path.total, is_last)
        levels = np.maximum(path.attempt.lambdas * path.spec.l1_ratio, 1e-100)
        check.query = Query.of(problem, np.array(residuals), levels, check.stalls >= _MOST_STALLS)
        path.route = f"{_ROUTE}; {path.route}"
        path.rest()

    def _accept(self, path: StagedPath) -> None:
        """Keep the attempt up to the first lambda at which a column outside may violate."""
        check, candidates, certified = self.checks[path], self.candidates, []
        assert check.answer is not None
        for point, ratio in zip(path.attempt, check.answer.outside):
            if ratio - 1 > max(point.violation, TIE):
                break
            certified.append(point._replace(violation=max(point.violation, ratio - 1)))
            candidates.is_needed[point.variables % candidates.is_needed.size] = True
        path.accept(certified)
        if not certified:  # so that nothing can cycle
            check.stalls += 1
            candidates.require_violators(check.answer.by_column)

    def advance(self, going: list[StagedPath], stop: int) -> None:
        going = [path for path in going if len(path.points) < stop]
        runtime = self.candidates.held.runtime
        if any(path.points or self.checks[path].stalls for path in going):
            scores = [each.by_column for path in going if (each := self.checks[path].answer)]
            self._choose(np.max(scores, axis=0))
        runtime.map(lambda path: self._attempt(path, stop), going, 1.0)
        self._pass(going)
        runtime.map(self._accept, going, 1.0)
