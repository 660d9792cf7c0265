"""The budget form: find the lambda at which the weighted L1 norm reaches a given size."""

import functools

from .problem import Point
from .tracer import Tracer

_SMALLEST_SHARE = 1e-9  # of the first lambda; below it the budget is taken not to bind


def spend_budget(tracer: Tracer, budget: float) -> Point | None:
    """None means that even the unpenalized fit stays within the budget."""
    from scipy.optimize import brentq  # slow to import

    penalty, work = tracer.penalty, tracer.fit.work
    within: list[Point] = []

    @functools.cache  # so that rounding cannot flip the sign at a bracket's end
    def excess(lam: float) -> float:
        point = tracer.solve(lam, lam)
        norm = penalty.weight[work.units].dot(penalty.norms(work.units, work.coef))
        if norm <= budget * (1 + 1e-12):
            within[:] = [min([*within, point], key=lambda each: each.lam)]
            return min(norm - budget, 0.0)
        return norm - budget

    high = first = tracer.first_lambda or 1.0
    while excess(high) > 0:  # ridge never reaches zero, and bounds may keep away from it
        high *= 100
        if high > first / _SMALLEST_SHARE:
            raise ValueError(f"No lambda meets budget={budget:g}, given the bounds and l1_ratio")
    if budget == 0:
        return within[0]
    while excess(0.7 * high) <= 0:
        high = 0.7 * high
        if high < _SMALLEST_SHARE * first:
            return None
    brentq(excess, 0.7 * high, high, xtol=1e-13 * high, disp=False)
    return within[0]
