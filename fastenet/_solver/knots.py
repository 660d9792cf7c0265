"""Every breakpoint of the Gaussian lasso path, between which the coefficients are linear."""

from collections.abc import Iterator

import numpy as np

from .._kernels.penalty import Coordinates, worst_violation
from .._kernels.quadratic import Covariance
from .._kernels.screening import TIE
from .._typing import Array
from .gram_model import GramModel
from .problem import Point
from .tracer import Tracer

_LAST_SHARE = 1e-9  # of the first lambda; a knot below it is rounding error


def trace_knots(tracer: Tracer) -> Iterator[Point]:
    """Gradients are linear along a segment too, so the screen need only certify its far end."""
    fit, work, screen = tracer.fit, tracer.fit.work, tracer.screen
    lam = tracer.first_lambda
    if lam == 0:
        yield fit.point(0.0, 0.0)
        return
    yield tracer.solve(lam, 0.99 * lam)
    usable = tracer.problem.usable
    full_rank = usable.sum() - len(tracer.problem.sets_needing_a_reference(usable))
    signs, barred, stuck = np.zeros(0), np.zeros(0, bool), 0
    while lam > 0:
        model, penalty = fit.model, fit.slot_penalty
        if not isinstance(model, GramModel):
            raise ValueError("The knots need a larger Gram matrix than pays here; set max_active")
        assert isinstance(penalty, Coordinates)
        model.extend()
        added = len(work) - signs.size
        signs = np.concatenate((signs, np.sign(work.coef[signs.size :])))
        stuck += 1
        if stuck > 100 + 10 * len(work):
            raise ValueError(f"Too many columns tie at lambda {lam:g} to order them; use a grid")
        signs[len(work) - added :][penalty.l1[len(work) - added :] == 0] = 1.0  # never at rest
        barred = np.concatenate((barred, np.zeros(added, bool)))
        model.follow(penalty, signs)
        direction = model.solve_on(signs, signs * penalty.l1)
        if direction is None:  # the newest column depends on the others, so it cannot enter
            newest = model.factor.slots[: model.factor.counts[0]]
            newest = newest[newest >= 0][-1]
            signs[newest], barred[newest] = 0.0, True
            continue
        slope = model.gram[: len(work), : len(work)] @ direction
        fall, slot = _next_event(
            work.coef, work.gradient, signs, barred, direction, slope, penalty, lam
        )
        if lam - fall < _LAST_SHARE * tracer.first_lambda:
            fall = lam
        outside = 0.0
        if screen is not None:
            reach = min(fall, lam * (1 - 1e-6))
            eta = work.combine(work.coef + reach * direction)
            outside = screen.violation(
                fit.loss.residual(eta), lam - reach, 0.95 * (lam - reach), TIE
            )
            if outside > TIE:
                tracer.admit(tracer.entrants(screen, lam - reach, 0.95 * (lam - reach)))
                continue
        lam, coef = lam - fall, work.coef + fall * direction
        if lam > 0 and signs[slot]:
            coef[slot], signs[slot], barred[:] = 0.0, 0.0, False
        elif lam > 0:
            signs[slot] = np.sign(work.gradient[slot] - fall * slope[slot])
        fit.move_to(coef)
        if fall > TIE * lam:  # columns that tie share one knot
            stuck = 0
            inside = worst_violation(Covariance(work.gradient, model.gram), penalty, lam, coef)
            is_unique = lam > 0 or np.count_nonzero(signs) == full_rank
            yield fit.point(lam, max(inside, outside))._replace(unique=bool(is_unique))


def _next_event(
    coef: Array,
    gradient: Array,
    signs: Array,
    barred: Array,
    direction: Array,
    slope: Array,
    penalty: Coordinates,
    lam: float,
) -> tuple[float, int]:
    """How far lambda falls until a coefficient meets zero or a gradient its threshold; whose."""
    l1 = penalty.l1
    falls = np.full((3, coef.size), np.inf)
    np.divide(-coef, direction, out=falls[0], where=(signs * direction < 0) & (l1 > 0))
    for row, side in ((1, 1.0), (2, -1.0)):
        closing = l1 - side * slope
        is_closing = (signs == 0) & ~barred & (closing > 1e-9 * l1) & (l1 > 0)
        np.divide(lam * l1 - side * gradient, closing, out=falls[row], where=is_closing)
    first = int(falls.argmin())
    return float(np.clip(falls.flat[first], 0.0, lam)), first % coef.size
