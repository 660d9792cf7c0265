"""The compiled loop over lambdas: warm start, strong rule, solve, and check the other columns."""

import numpy as np

from .._jit.objects import Compiled, Flags, Floats, Specialized, in_python, method
from .._typing import Array
from . import plan
from .inner.descent import TIE
from .inner.solver import WorkingSetSolver
from .inner.working_set import WorkingSet
from .points import Point
from .problem import Problem
from .recorder import Recorder
from .screening.gradient_bounds import GradientBounds, OutsideGroups
from .screening.strong_rule import StrongRule, strong_level

LEAST_MIXING = 1e-3  # ridge zeroes nothing, so its grid starts where this l1_ratio would
_ROUGH_TOL = 0.02  # at the lambdas that are only passed through
_EVICTION_PERIOD = 4  # lambdas
_IDLE_SCORE = 0.95  # of the level: a resting group below this may leave the working set
_LEAST_EVICTED = 0.1  # of the working set; fewer do not repay moving the Gram matrix
_ONLY_ACTIVE = 1e30  # a slack that only the infinite score of an active group passes
_NO_LIMIT = 2**62


class PathSolver(Compiled):
    """Starts at the null model: the intercept and the unpenalized columns.

    `first_lambda` is the smallest at which every penalized coefficient rests, or 0 if any is.
    `separating` names the unpenalized columns that have no finite optimum.
    """

    solver: WorkingSetSolver
    work: WorkingSet
    rule: Specialized[StrongRule]
    l1_ratio: float
    tol: float
    first_lambda: float
    lam: float  # the last that was solved, or `first_lambda` if that is smaller
    #: A jump to under this share of lambda is walked in steps of `walk_step`.
    longest_jump: float
    walk_step: float
    applies_rule: bool
    is_screened: bool  # whether any group is outside the working set
    eligible: int  # groups
    evicts_above: int  # slots
    max_rounds: int
    rounds: int  # of solving and screening, at this lambda
    max_active: int
    enough_units: int
    selects_within_groups: bool
    hit_max_active: bool
    target_level: float  # of the walk in progress
    has_guess: bool  # see `solve_from`
    is_kept: Flags  # scratch

    def __init__(self, problem: Problem, route: plan.Route) -> None:
        self.problem, self.route, spec, penalty = problem, route, problem.spec, problem.penalty
        self.solver = solver = plan.make_solver(problem, penalty, route.whole_gram)
        self.work, self.l1_ratio, self.tol = solver.work, spec.l1_ratio, spec.tol
        self.longest_jump, self.walk_step = route.longest_jump, route.walk_step
        self.evicts_above = route.evicts_above
        self.max_rounds = spec.max_rounds or _NO_LIMIT
        self.enough_units = spec.enough_units or _NO_LIMIT
        self.selects_within_groups = spec.within_groups > 0
        self.max_active = _NO_LIMIT if spec.max_active is None else spec.max_active
        self.is_screened, self.is_kept = not route.whole_gram, np.empty(penalty.weight.size, bool)
        self.rule = StrongRule(
            solver,
            GradientBounds(problem)
            if self.is_screened
            else OutsideGroups(np.zeros(penalty.weight.size, bool)),
        )
        self.eligible = int(np.count_nonzero(penalty.eligible))
        self.applies_rule, self.separating = route.screens, ""
        if problem.design.held is not None:
            self.screen_held_columns()
        if penalty.forced.any():
            self.admit(np.flatnonzero(penalty.forced))
            self.separating = solver.solve_unpenalized(min(spec.tol, 1e-9))
        self.find_first_lambda()
        #: The fit of the unpenalized columns alone.
        self.baseline = solver.null._replace(lam=self.first_lambda or 1.0)
        if penalty.forced.any():
            self.baseline = solver.point(self.baseline.lam, 0.0)

    def screen_held_columns(self) -> None:
        """Beyond memory, only the groups that the design now holds can be screened and admitted."""
        problem, outside, work = self.problem, self.rule.outside, self.work
        absent = (
            problem.design.absent_columns() + problem.p * np.arange(problem.n_responses)[:, None]
        )
        outside.is_outside[:] = problem.penalty.eligible
        outside.is_outside[problem.penalty.group_of(absent.ravel())] = False
        outside.is_outside[work.groups[: work.count]] = False
        outside.near_count, outside.scanned_level = 0, np.inf

    def residual_at(self, point: Point) -> Array:
        """Of the point that has just been solved, or of a search's choice among earlier ones."""
        if point.lam != self.lam:
            return self.problem.evaluate(point).residual
        self.solver.evaluate()
        return self.solver.loss.residual.copy()

    def find_first_lambda(self) -> None:
        """Call this at the null model."""
        solver, outside, mixing = self.solver, self.rule.outside, max(self.l1_ratio, LEAST_MIXING)
        top = solver.penalty.entry_level(self.work, mixing) if self.work.count else 0.0
        if self.is_screened:
            solver.evaluate()
            top = max(
                top, outside.resolve(outside.scan(solver.loss.residual, 0.0, 0.0) * (1 - 1e-9))
            )
        noise = 1e-9 * solver.null_size / solver.penalty.weight.max(initial=1e-300)
        self.first_lambda = self.lam = top / mixing if solver.null_size > 0 and top > noise else 0.0

    def admit(self, groups: Array) -> None:
        """Add these groups to the working set, unless they are in it."""
        groups = groups[self.rule.outside.is_outside[groups]]
        if groups.size:
            self.rule.outside.is_outside[groups] = False
            self.solver.admit(groups)

    def resume(self, point: Point) -> None:
        """Continue from a solution found elsewhere."""
        self.move_to(point)
        self.solver.renew_hessian()
        self.lam = point.lam

    def move_to(self, point: Point) -> None:
        coef = np.zeros(self.work.coef.size)
        coef[point.variables] = point.coef
        groups = self.solver.penalty.group_of(point.variables[point.coef != 0])
        self.admit(np.unique(groups[self.rule.outside.is_outside[groups]]))
        self.solver.move_to(coef[self.work.variables[: self.work.size]], point.intercept)
        self.rule.outside.scanned_level = np.inf

    def solve_from(self, guess: Point, lambdas: Array, recorder: Recorder) -> bool:
        """`run` for the next lambda, with a start that is better than the last solution."""
        self.guess, self.has_guess = guess, True
        return self.run(lambdas, recorder.count + 1, recorder, True)

    @in_python
    def take_guess(self) -> None:
        self.move_to(self.guess)
        self.solver.descent.sweeps += self.guess.sweeps
        self.has_guess = False

    def solve_one(self, lam: float) -> Point:
        """For a lambda that a search tries, at which no limit on the model's size applies."""
        return self.solver.point(lam, self.solve(lam, lam))

    @method
    def run(self, lambdas: Floats, stop: int, recorder: Recorder, counts_progress: bool) -> bool:
        """Solve the lambdas from `recorder.count` up to `stop`. False means the path has ended."""
        heartbeat = self.solver.heartbeat
        for k in range(recorder.count, stop):
            sweeps = self.solver.descent.sweeps
            steps = self.solver.descent.acceleration.newton_steps
            violation = self.solve(lambdas[k], lambdas[min(k + 1, lambdas.size - 1)])
            recorder.add(self.solver, lambdas[k], violation)
            recorder.add_effort(
                self.rounds,
                self.rule.kept.total,
                self.rule.rescued.total,
                self.solver.descent.sweeps - sweeps,
                self.solver.descent.acceleration.newton_steps - steps,
            )
            if recorder.active_columns > self.max_active:
                recorder.count -= 1
                self.hit_max_active = True
                return False
            heartbeat.solved += counts_progress
            heartbeat.spend(1e5 + 20.0 * self.work.groups.size)
            is_within = self.selects_within_groups
            if (
                recorder.active_columns if is_within else recorder.active_groups
            ) >= self.enough_units:
                return False
        return True

    @method
    def solve(self, lam: float, next_lam: float) -> float:
        """Solve at `lam` > 0, and return the worst violation over all columns.

        `next_lam` lets the check of the other columns prepare the strong rule's next step.
        """
        solver, rule, level = self.solver, self.rule, lam * self.l1_ratio
        next_level = min(max(next_lam, self.longest_jump * lam), lam) * self.l1_ratio
        self.rounds = 1
        if self.is_screened and (solver.model.wants_all_columns or not self.applies_rule):
            self.admit_all()
        if lam < self.longest_jump * self.lam and level > 0.0:
            self.walk(lam)
        self.step_to(lam)
        if self.has_guess:
            self.take_guess()
            rule.rescue_inside(level, _ONLY_ACTIVE)
            rule.list_candidates()
        while True:
            inside = solver.solve(lam, self.tol)
            slack = max(inside, min(TIE, self.tol))
            elsewhere = rule.rescue_inside(level, slack)
            # No later round corrects the last, so it needs the exact violation, not a lower bound.
            is_last = self.rounds >= self.max_rounds
            if (elsewhere <= slack or is_last) and self.work.count < self.eligible:
                solver.evaluate()
                near_level = strong_level(level, next_level)
                elsewhere = max(
                    elsewhere,
                    rule.outside.violation(
                        solver.loss.residual, level, near_level, np.inf if is_last else slack
                    ),
                )
                if elsewhere > slack and rule.admit(level, next_level, True) == 0:
                    return max(inside, elsewhere)
            if elsewhere <= slack or is_last:
                return max(inside, elsewhere)
            rule.list_candidates()
            self.rounds += 1

    @method
    def step_to(self, lam: float) -> None:
        """Have the strong rule name the candidates for `lam`, and admit those likely to enter."""
        previous_level, level = max(self.lam, lam) * self.l1_ratio, lam * self.l1_ratio
        if self.work.count == self.eligible:  # there is nothing to scan
            self.rule.outside.near_count, self.rule.outside.scanned_level = 0, -np.inf
        self.rule.apply(previous_level, level if self.applies_rule else 0.0)
        if self.is_screened:
            if self.rule.step % _EVICTION_PERIOD == 0 and self.work.size >= self.evicts_above:
                self.evict(previous_level)
            self.rule.admit(previous_level, level, False)
        self.rule.list_candidates()
        self.lam = min(lam, self.first_lambda)

    @method
    def walk(self, lam: float) -> None:
        """Approach a far lambda in even, uncertified steps, which keep the working set small."""
        if self.is_screened:
            self.expect_columns(lam)
        start, distance = self.lam, np.log(lam / self.lam)
        count = int(min(np.ceil(distance / np.log(self.walk_step)), self.max_rounds // 2))
        for step in range(1, count):
            self.step_to(start * np.exp(distance * step / count))
            self.solver.solve(self.lam, _ROUGH_TOL)
            self.rule.outside.scanned_level = np.inf
        self.rounds += count

    @method
    def evict(self, level: float) -> None:
        """Drop groups that have stayed at rest, well below or exactly on the threshold."""
        work, rule, count = self.work, self.rule, 0
        for position in range(work.count):
            score = rule.scores[position]
            is_idle = score < _IDLE_SCORE * level or abs(score - level) < TIE * level
            for s in range(work.starts[position], work.starts[position + 1]):
                is_idle &= work.earlier_coef[s] == 0.0
            self.is_kept[position] = not is_idle
            count += is_idle
        if count > _LEAST_EVICTED * work.count:
            for position in range(work.count):
                if not self.is_kept[position]:
                    rule.take_back(work.groups[position])
            self.solver.keep(self.is_kept)
            rule.outside.scanned_level = np.inf

    @in_python
    def admit_all(self) -> None:
        self.admit(np.flatnonzero(self.rule.outside.is_outside))
        self.is_screened = False

    @method
    def expect_columns(self, lam: float) -> None:
        """Each fetch reads much of a tall X, so fetch together the groups now above `lam`."""
        self.target_level = lam * self.l1_ratio
        if self.walk_step < self.longest_jump:
            self.fetch_above_target()

    @in_python
    def fetch_above_target(self) -> None:
        outside, problem = self.rule.outside, self.problem
        scores = outside.near_scores[: outside.near_count]
        count = min(
            np.count_nonzero(scores > self.target_level), problem.spec.penalty_factor.size // 2
        )
        groups = outside.near[np.argsort(-scores)[:count]] % problem.spec.penalty_factor.size
        problem.design.expect(np.flatnonzero(np.isin(problem.spec.group_of, groups)))
