"""The budget form: find the lambda at which the weighted L1 norm reaches a given size."""

from collections.abc import Callable

import numpy as np

from ..path_solver import PathSolver
from ..points import Point
from ..problem import Problem, SeparationError

_STRIDE = 0.7  # from one lambda to the next, on the way down
_NEGLIGIBLE = 1e-9  # of the lambda at which a column would enter; below it, its penalty is as none
_LEAST_LAMBDA, _GREATEST_LAMBDA = 1e-250, 1e250


def spent(problem: Problem, point: Point) -> float:
    """The sum of v_j |s_j b_j|, with a group's norm in place of its absolute values."""
    spec, penalty = problem.spec, problem.penalty
    total = penalty.weighted_norm(penalty.select(point.variables, point.coef))
    if not spec.standardize:  # a constant column rests at its bound nearest to zero
        resting = np.abs(np.clip(0.0, spec.lower, spec.upper)) * ~problem.usable
        total += problem.n_responses * resting[resting > 0] @ spec.column_factor[resting > 0]
    return total


def spend_budget(path: PathSolver, budget: float, solve_at_zero: Callable[[], Point]) -> Point:
    """The fit that spends the budget, or a fit at lambda 0 if that stays within it."""
    from scipy.optimize import brentq  # slow to import

    problem, fits = path.problem, {}

    def excess(lam: float) -> float:
        if lam not in fits:  # so that rounding cannot flip the sign at a bracket's end
            point = path.solve_one(lam)
            over = spent(problem, point) - budget
            fits[lam] = point, min(over, 0.0) if over <= 1e-12 * budget else over
        return fits[lam][1]

    high = first = path.first_lambda or 1.0
    while excess(high) > 0:  # ridge never reaches zero, and bounds may keep away from it
        high *= 100
        if high > _GREATEST_LAMBDA or excess(high) >= excess(high / 100):
            raise ValueError(f"No lambda meets budget={budget:g}, given the bounds and l1_ratio")
    if budget == 0:
        return fits[high][0]

    def descend(lowest: float) -> bool:
        """Lower `high` until the next step would overspend, or return False at `lowest`."""
        nonlocal high
        while high >= lowest and fits[high][0].violation < 1:
            if excess(_STRIDE * high) > 0:
                return True
            high *= _STRIDE
        return False

    if not descend(_NEGLIGIBLE * first):
        try:
            unpenalized = solve_at_zero()
        except SeparationError:  # the norm grows without bound, if ever more slowly
            if not descend(_LEAST_LAMBDA):
                raise
        else:
            if spent(problem, unpenalized) <= budget * (1 + 1e-12):
                return unpenalized
            # Columns of a far smaller scale enter far later.
            latest = path.solver.null_size / problem.penalty.weight.max()
            if not descend(_NEGLIGIBLE * min(latest, first)):
                # There are many unpenalized fits, and the limit of the path is within the budget.
                limit = fits[high][0]
                return limit._replace(lam=0.0, unique=False, violation=100 * _NEGLIGIBLE)
    brentq(excess, _STRIDE * high, high, xtol=1e-13 * high, disp=False)
    return fits[min(lam for lam, (_, over) in fits.items() if over <= 0)][0]
