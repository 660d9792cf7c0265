"""The problem restricted to the working set, solved at one lambda after another."""

from functools import cached_property, partial

import numpy as np

from .._families.protocol import Curvature
from .._kernels.compiler import Array
from .._kernels.penalty import Coordinates, worst_violation
from .._kernels.penalty import Penalty as SlotPenalty
from .._kernels.quadratic import Covariance
from .hessian import Hessian
from .models import GramModel, ResidualModel, gram_pays
from .penalty import Penalty
from .problem import Point, Problem
from .working_set import WorkingSet

STAND_IN = 0.01  # of the null residual's size: what a violation is divided by at threshold zero
_MAX_STEPS = 5000
_NO_GRAM = np.empty((0, 0))


class Restricted:
    """Proximal Newton steps with a line search. A quadratic loss on a Gram matrix needs just one.

    The gradient is always exact, while the Hessian is kept until it slows the steps down.
    """

    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, self.penalty, self.loss = problem, penalty, problem.loss
        self.is_quadratic = problem.spec.family.is_quadratic
        self.work = WorkingSet(problem, penalty)
        self.intercept = np.zeros(problem.n_responses)
        self._has_weight = problem.weights > 0
        self._eta: Array | None = None
        self._residual: Array | None = None
        self._slot_penalty: SlotPenalty | None = None
        self._linear: Array | None = None
        self._solved: list[float] = []
        self._is_stale = False
        if problem.has_intercept and not self.is_quadratic:
            start = problem.spec.family.link(problem.y @ problem.weights)
            self.intercept = start - problem.offset @ problem.weights
            self._settle_intercept()
        work = self.work
        self.null = Point(
            np.inf, work.variables, work.coef, self.intercept, self.loss.value(self.eta), 0.0
        )
        self._earlier_eta = self.eta
        self.scale = self._null_scale()
        self.model: GramModel | ResidualModel = GramModel(self.work, self._hessian(exact=True))

    def _null_scale(self) -> float:
        """The root mean square of the null model's residual, or 0 if that is rounding error."""
        weights = self.problem.weights[self._has_weight]
        scale = float(np.sqrt(np.sum(self.residual[:, self._has_weight] ** 2 / weights)))
        if self.is_quadratic:
            return scale
        return scale if scale > 1e-12 * self.loss.curvature(self.eta).diagonal.sum() else 0.0

    @property
    def stand_in(self) -> float:
        return STAND_IN * self.scale or 1.0

    @property
    def eta(self) -> Array:
        if self._eta is None:
            eta = self.work.combine(self.work.coef)
            if not self.is_quadratic:  # rows without weight are free to overflow, so blank them
                eta += self.problem.offset + self.intercept[:, None]
                eta *= self._has_weight
            self._eta = eta
        return self._eta

    @property
    def residual(self) -> Array:
        if self._residual is None:
            self._residual = self.loss.residual(self.eta)
        return self._residual

    @property
    def slot_penalty(self) -> SlotPenalty:
        if self._slot_penalty is None:
            hessians = partial(self.work.block_hessians, self.model.hessian)
            self._slot_penalty = self.penalty.restrict(self.work.units, self.stand_in, hessians)
        return self._slot_penalty

    def point(self, lam: float, violation: float, rounds: int = 1) -> Point:
        coef = self.work.coef.copy()
        alignment = coef.dot(self.work.gradient)
        if self._linear is not None:
            loss = self.null.loss - 0.5 * (coef.dot(self._linear) + alignment)
        else:
            loss = self.loss.value(self.eta)
        return Point(
            lam, self.work.variables, coef, self.intercept, loss, violation, True, alignment, rounds
        )

    def admit(self, units: Array) -> None:
        self.work.add(units, self.residual)
        self._slot_penalty = None
        if isinstance(self.model, GramModel) and not gram_pays(self.work):
            self.model = ResidualModel(self.work, self._hessian(exact=False))
            self.penalty.forget_hessians()

    def admit_with_gram(self, units: Array) -> None:
        """Start from all these units, with one BLAS product, after which X is left alone."""
        problem, work = self.problem, self.work
        assert isinstance(self.model, GramModel)
        work.add(units, None)
        gram = problem.design.gram(work.variables, problem.scaling, problem.weights, problem.y)
        self.model.adopt(gram)
        self._linear = gram[len(work), : len(work)].copy()
        work.gradient[:] = self._linear
        self._slot_penalty = None

    def keep(self, is_kept: Array) -> None:
        """Drop the other units, whose coefficients must be zero."""
        self.model.keep(self.work.keep(is_kept))
        self._slot_penalty = None

    def move_to(self, coef: Array, intercept: Array | None = None) -> None:
        self.work.coef, self._eta, self._residual, self._solved = coef, None, None, []
        if intercept is not None:
            self.intercept = intercept
        self._renew_gradient()

    def _renew_gradient(self) -> None:
        """From the coefficients alone, free of the rounding error that updates gather."""
        work = self.work
        if self._linear is None:
            work.gradient = work.correlate(self.residual)
        else:
            assert isinstance(self.model, GramModel)
            work.gradient = self._linear - self.model.gram[: len(work), : len(work)] @ work.coef

    def solve_unpenalized(self, tol: float) -> float:
        """The limit of a large lambda: penalized slots stay where they are."""
        penalty = self.slot_penalty
        if isinstance(penalty, Coordinates):
            is_held = self.penalty.weight[self.work.units] > 0
            lower = np.where(is_held, self.work.coef, penalty.lower)
            upper = np.where(is_held, self.work.coef, penalty.upper)
            self._slot_penalty = penalty._replace(lower=lower, upper=upper)
        violation = self.solve(0.0, tol)
        self._slot_penalty, self._solved = None, []
        return violation

    def solve(self, lam: float, tol: float) -> float:
        """Minimize over the working set, and return the worst KKT violation in it."""
        if self.is_exact_step and lam * tol > self.rounding_level:
            self._eta = self._residual = None
            return self.model.minimize(self.slot_penalty, lam, tol, None)
        with np.errstate(over="ignore", invalid="ignore"):  # the line search rejects overflows
            self._extrapolate(lam)
            return (self._descend if self.is_quadratic else self._iterate)(lam, tol)

    @property
    def is_exact_step(self) -> bool:
        """Whether one call of the Newton finish solves the whole restricted problem."""
        has_newton = self.penalty.is_elementwise and self.problem.spec.accelerate
        return self.is_quadratic and has_newton and isinstance(self.model, GramModel)

    @cached_property
    def rounding_level(self) -> float:
        """Above this lambda * tol, the error in an updated gradient cannot matter."""
        weight, spec = self.penalty.weight, self.problem.spec
        if spec.l1_ratio == 0:  # the stand-in for a threshold does not shrink with lambda
            return 0.0 if spec.tol > 1e-8 else np.inf
        return 1e-10 * self.scale / spec.l1_ratio / weight.min(where=weight > 0, initial=np.inf)

    @property
    def has_whole_gram(self) -> bool:
        return self._linear is not None

    def solve_run(self, lambdas: Array, tol: float) -> list[Point]:
        """`solve` and `point` for as many of these as one call of the kernel can finish."""
        model, penalty = self.model, self.slot_penalty
        assert isinstance(model, GramModel) and isinstance(penalty, Coordinates)
        self._eta = self._residual = None
        rows = model.minimize_run(penalty, lambdas, tol)
        coefs, alignments = rows[:, :-2], rows[:, -1]
        losses = self.null.loss - 0.5 * (coefs @ self._linear + alignments)
        variables, intercept = self.work.variables, self.intercept
        numbers = zip(lambdas.tolist(), coefs, losses.tolist(), *rows[:, -2:].T.tolist())
        return [
            Point(lam, variables, coef, intercept, loss, violation, True, alignment)
            for lam, coef, loss, violation, alignment in numbers
        ]

    def _descend(self, lam: float, tol: float) -> float:
        """For a quadratic loss: minimize, measure the violation afresh, and go on if need be."""
        aim, violation = tol if self.is_exact_step else 2.0 * tol, np.inf
        if isinstance(self.model, GramModel):
            self._renew_gradient()
        for _ in range(3 if self.is_exact_step else 12):
            residual = self.residual if isinstance(self.model, ResidualModel) else None
            self.model.minimize(self.slot_penalty, lam, aim, residual)
            self._eta = self._residual = None
            self._renew_gradient()
            violation = self._violation(lam)
            if violation <= tol:
                break
            aim *= max(0.6 * tol / violation, 0.1)
        return violation

    def _iterate(self, lam: float, tol: float) -> float:
        work, best, last, idle = self.work, np.inf, np.inf, 0
        is_settled, previous, streak = not self.problem.has_intercept, work.coef, 0
        for _ in range(_MAX_STEPS):
            self.problem.design.runtime.advance(0)
            residual = self.residual if is_settled else self.model.hessian.centre(self.residual)
            work.gradient = work.correlate(residual)
            violation = self._violation(lam)
            idle = 0 if violation < 0.99 * best else idle + 1
            best = min(best, violation)
            if violation <= tol or idle > 100:
                if is_settled:
                    return violation
                self._settle_intercept()
                is_settled = True
                continue
            has_gram = isinstance(self.model, GramModel)
            if violation > 0.4 * last or self._is_stale or not has_gram:
                self.renew_hessian()
                residual = self.model.hessian.centre(self.residual)
                if has_gram:
                    work.gradient = work.correlate(residual)
            start, last = work.coef.copy(), violation
            self.model.minimize(self.slot_penalty, lam, max(0.1 * violation, 0.3 * tol), residual)
            self._search(lam, start)
            if not has_gram:  # a diagonal can be a poor Hessian, which momentum makes up for
                step, previous = work.coef - previous, work.coef.copy()
                is_better = streak < 2 or self._try(lam, (streak - 1) / (streak + 2) * step)
                streak = streak + 1 if is_better else 0
            is_settled = not self.problem.has_intercept
        self._renew_gradient()
        return self._violation(lam)

    def _violation(self, lam: float) -> float:
        slopes = Covariance(self.work.gradient, _NO_GRAM)
        return worst_violation(slopes, self.slot_penalty, lam, self.work.coef)

    def _hessian(self, exact: bool) -> Hessian:
        problem, curvature = self.problem, self.loss.curvature(self.eta)
        if exact:  # a quadratic loss finds the columns already centred
            return Hessian(curvature, problem.has_intercept and not self.is_quadratic)
        return Hessian(Curvature(curvature.diagonal), problem.is_centred and not self.is_quadratic)

    def renew_hessian(self) -> None:
        self.model.renew(self._hessian(exact=isinstance(self.model, GramModel)))
        self._is_stale = False
        if not self.penalty.is_elementwise:
            self.penalty.forget_hessians()
            self._slot_penalty = None

    def _objective(self, lam: float, eta: Array, coef: Array) -> float:
        penalty, norms = self.slot_penalty, self.penalty.norms(self.work.units, coef)
        return self.loss.value(eta) + lam * norms.dot(penalty.l1 + 0.5 * penalty.l2 * norms)

    def _search(self, lam: float, start: Array) -> None:
        """Halve the step from `start` to the model's minimizer until the objective does not rise."""
        work = self.work
        eta, step = self.eta, work.coef - start
        eta_step = work.combine(step)
        shift = self.model.hessian.intercept_step(self.residual, eta_step)
        eta_step = (eta_step + shift[:, None]) * self._has_weight
        ceiling = self._objective(lam, eta, start)
        ceiling += 1e-14 * (abs(ceiling) + abs(self.null.loss))
        size = 1.0
        for _ in range(200):
            if self._objective(lam, eta + size * eta_step, work.coef) <= ceiling:
                self._eta, self._residual = eta + size * eta_step, None
                self.intercept = self.intercept + size * shift
                return
            size, self._is_stale = size / 2, True
            work.coef = start + size * step
        work.coef = start

    def _extrapolate(self, lam: float) -> None:
        """Continue the line through the last two solutions, in lambda, where that is better."""
        work, solved = self.work, self._solved
        if (solved and solved[-1] == lam) or self.is_exact_step or self.has_whole_gram:
            return
        earlier, work.earlier = work.earlier, work.coef.copy()
        earlier_eta, self._earlier_eta = self._earlier_eta, self.eta
        self._solved = [*solved[-1:], lam]
        if len(solved) < 2 or not len(work):
            return
        reach = min((solved[1] - lam) / (solved[0] - solved[1]), 1.0)
        # For a quadratic loss eta is computed afresh after each solve, so no error can build up.
        eta_step = reach * (self.eta - earlier_eta) if self.is_quadratic else None
        self._try(lam, reach * (work.coef - earlier), eta_step)

    def _try(self, lam: float, step: Array, eta_step: Array | None = None) -> bool:
        """Take `step`, short of any sign change or bound, if that lowers the objective."""
        work, penalty = self.work, self.slot_penalty
        guess = (work.coef + step) * (work.coef != 0)
        if isinstance(penalty, Coordinates):
            guess = np.clip(guess * (guess * work.coef > 0), penalty.lower, penalty.upper)
        if eta_step is None:
            eta_step = work.combine(guess - work.coef)
        else:
            eta_step = eta_step + work.combine(guess - (work.coef + step))
        shift = self.model.hessian.intercept_step(self.residual, eta_step)
        eta = self.eta + (eta_step + shift[:, None]) * self._has_weight
        if not self._objective(lam, eta, guess) <= self._objective(lam, self.eta, work.coef):
            return False
        work.coef, self.intercept = guess, self.intercept + shift
        self._eta, self._residual = eta, None
        return True

    def _settle_intercept(self) -> None:
        """Take the intercept to rounding error, so that centring a column changes no gradient."""
        for _ in range(200):
            step = Hessian(self.loss.curvature(self.eta), True).intercept_step(self.residual)
            size = np.abs(step).max()
            if size > 1e-3:
                ceiling = self.loss.value(self.eta)
                step = step * min(1.0, 30.0 * (1 + np.abs(self.eta).max()) / size)
                with np.errstate(over="ignore", invalid="ignore"):
                    while not self.loss.value(self.eta + step[:, None]) <= ceiling and step.any():
                        step = step / 2
            self._eta, self._residual = self.eta + step[:, None] * self._has_weight, None
            self.intercept = self.intercept + step
            if not np.abs(step).max() > 1e-7:
                return
