"""Whether a path ended before its score reached the best."""

import numpy as np

from .._results.path import Path
from .._results.selection import Curve
from .._runtime.warnings import GridWarning, warn
from .._typing import Array


def is_still_falling(curve: Curve) -> bool:
    """Over the last halving of lambda: by half a standard error, and by 2%."""
    lambdas, loss = curve.lambdas, curve.loss
    if loss.argmin() < lambdas.size - 1 or not 0 < lambdas[-1] < lambdas[0]:
        return False
    earlier = max(int(np.count_nonzero(lambdas >= 2 * lambdas[-1])) - 1, 0)
    return bool(loss[earlier] - loss[-1] > max(0.5 * curve.se[-1], 0.02 * abs(loss[-1])))


def warn_of_max_active(lambdas: Array, max_active: int | None, whose: str = "The") -> None:
    warn(
        f"{whose} best lambda, {lambdas[-1]:.4g}, is the last before max_active={max_active} "
        "ended the path, so a larger model may be better. Raise max_active.",
        GridWarning,
    )


def warn_if_ended_early(curve: Curve, path: Path, hit_max_active: int | None) -> None:
    """`hit_max_active` is the limit if it ended the path, and otherwise None."""
    if hit_max_active is not None:
        if curve.index("min") == len(path) - 1:
            warn_of_max_active(path.lambdas, hit_max_active)
    elif is_still_falling(curve) and path.deviance_ratio[-1] < 0.9999:
        warn(
            f"The best lambda, {curve.lambdas[-1]:.4g}, is the last of the grid, and the score "
            "is still improving there. Try smaller lambdas.",
            GridWarning,
        )
