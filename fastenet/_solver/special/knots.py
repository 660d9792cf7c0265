"""Every breakpoint of the Gaussian lasso path, between which the coefficients are linear."""

from collections.abc import Iterator

import numpy as np

from ..._typing import Array
from ..inner.descent import TIE
from ..inner.newton import NewtonSteps
from ..path_solver import PathSolver
from ..points import Point

_LAST_SHARE = 1e-9  # of the first lambda; a knot below it is rounding error


def trace_knots(path: PathSolver) -> Iterator[Point]:
    """Gradients are linear along a segment too, so the bounds need only certify its far end."""
    solver, work, problem, lam = path.solver, path.work, path.problem, path.first_lambda
    if lam == 0:
        yield solver.point(0.0, 0.0)
        return
    yield path.solve_one(lam)
    full_rank = problem.usable.sum() - len(problem.sets_needing_a_reference(problem.usable))
    # By slot: the sign of an active coefficient, and whether it depends on the active ones.
    all_signs, all_barred, known, stuck = np.zeros(problem.p), np.zeros(problem.p, bool), 0, 0
    while lam > 0:
        newton, size = solver.descent.acceleration, work.size
        if not isinstance(newton, NewtonSteps):
            raise ValueError("The knots need a larger Gram matrix than pays here; set max_active")
        coef = work.coef[:size]
        gradient = work.gradient[:size]
        l1 = problem.penalty.weight[work.groups[:size]]
        signs, barred = all_signs[:size], all_barred[:size]
        signs[known:] = np.where(
            l1[known:] == 0, 1.0, np.sign(coef[known:])
        )  # free ones never rest
        known, stuck = size, stuck + 1
        if stuck > 100 + 10 * size:
            raise ValueError(f"Too many columns tie at lambda {lam:g} to order them; use a grid")
        solver.model.begin()
        solver.face.is_free[:size], solver.face.curvature[:size] = signs != 0, 0.0
        newton.follow_face(0.0)
        direction = newton.solve_on(signs != 0, signs * l1)
        if direction is None:  # the newest column depends on the others, so it cannot enter
            held = newton.factor.slots[: newton.factor.size]
            signs[held[held >= 0][-1]], barred[held[held >= 0][-1]] = 0.0, True
            continue
        slope = newton.gram.values[:size, :size] @ direction
        fall, slot = _next_event(coef, gradient, signs, barred, direction, slope, l1, lam)
        if lam - fall < _LAST_SHARE * path.first_lambda:
            fall = lam
        # The bounds need a positive level, so a segment to lambda 0 is checked just short of it.
        start, checked = coef.copy(), min(fall, lam * (1 - 1e-6))
        moved, is_leaving = start + checked * direction, fall < lam and signs[slot] != 0
        moved[slot] *= not is_leaving
        pull = gradient[slot] - fall * slope[slot]
        solver.move_to(moved)
        outside = _violation_outside(path, lam - checked)
        if outside > TIE:
            solver.move_to(np.append(start, np.zeros(work.size - size)))
            continue
        if checked < fall:
            moved = start + fall * direction
            moved[slot] *= not is_leaving
            solver.move_to(moved)
        lam -= fall
        if is_leaving:
            signs[slot], barred[:] = 0.0, False
        elif lam > 0:
            signs[slot] = np.sign(pull)
        if fall > TIE * lam:  # columns that tie share one knot
            stuck = 0
            work.set_candidates(np.arange(size))
            point = solver.point(lam, max(solver.violation(lam), outside))
            is_unique = lam > 0 or np.count_nonzero(signs) == full_rank
            yield point._replace(unique=bool(is_unique), working_set=size, newton_steps=1)


def _violation_outside(path: PathSolver, level: float) -> float:
    """At the current coefficients. If there are violators, some are admitted."""
    if not path.is_screened:
        return 0.0
    violation = path.rule.outside.violation(path.solver.loss.residual, level, 0.95 * level, TIE)
    if violation > TIE:
        path.rule.admit(level, 0.975 * level, True)
    return violation


def _next_event(
    coef: Array,
    gradient: Array,
    signs: Array,
    barred: Array,
    direction: Array,
    slope: Array,
    l1: Array,
    lam: float,
) -> tuple[float, int]:
    """How far lambda falls until a slot enters or leaves, and which slot that is."""
    falls = np.full((3, coef.size), np.inf)
    np.divide(-coef, direction, out=falls[0], where=(signs * direction < 0) & (l1 > 0))
    for row, side in ((1, 1.0), (2, -1.0)):
        closing = l1 - side * slope
        is_closing = (signs == 0) & ~barred & (closing > 1e-9 * l1) & (l1 > 0)
        np.divide(lam * l1 - side * gradient, closing, out=falls[row], where=is_closing)
    first = int(falls.argmin())
    return float(np.clip(falls.flat[first], 0.0, lam)), first % coef.size
