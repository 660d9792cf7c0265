"""scikit-learn's parameters: their ranges, and their meaning as fastenet's options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Number, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._inputs.arrays import require_unique
from .._inputs.options import choice, flag, integer, number, shares
from .._inputs.request import read_lambdas
from .._solver.path import Grid
from .._solver.path_solver import LEAST_MIXING
from .._typing import Array


class InvalidParameterError(ValueError, TypeError):
    """Both, like the private class that scikit-learn raises."""


def _alphas(value: Any, name: str) -> None:
    if isinstance(value, Integral):
        integer(value, name, 1)
    else:
        for i, each in enumerate(value):
            check_scalar(each, f"{name}[{i}]", Real, min_val=0.0)


_RULES: dict[str, Callable[[Any, str], object]] = {
    "alpha": partial(number, low=0),
    "tol": partial(number, low=0),
    "eps": partial(number, low=0, high=1, ends="(]"),
    "alphas": _alphas,
    "l1_ratio": shares,
    "max_iter": lambda value, name: value is None or integer(value, name, 1),
    "n_jobs": lambda value, name: value is None or integer(value, name, -(2**31)),
    "precompute": lambda value, name: (
        isinstance(value, bool) or np.ndim(value) == 2 or choice(value, name, ("auto", True, False))
    ),
    "selection": partial(choice, allowed=("cyclic", "random")),
    "rule": partial(choice, allowed=("min", "1se")),
    **dict.fromkeys(
        ("fit_intercept", "copy_X", "warm_start", "positive", "standardize", "refit"), flag
    ),
}


def check_parameters(
    parameters: Mapping[str, Any], owner: str, may_be_none: Sequence[str] = ()
) -> None:
    for name, value in parameters.items():
        if name in _RULES and not (value is None and name in may_be_none):
            try:
                _RULES[name](value, name)
            except (TypeError, ValueError) as error:
                raise InvalidParameterError(
                    f"The {name!r} parameter of {owner} is invalid: {error}"
                ) from None


def to_options(parameters: Mapping[str, Any], sample_weight: Any) -> dict[str, Any]:
    """A violation of `tol` leaves a duality gap under half of what scikit-learn's `tol` allows."""
    shared = "l1_ratio", "fit_intercept", "penalty_factor", "refit"
    options = {name: parameters[name] for name in shared if name in parameters}
    if parameters.get("positive"):
        options["lower_bounds"] = 0.0
    if parameters.get("n_jobs") is not None:
        from joblib import effective_n_jobs

        options["n_threads"] = effective_n_jobs(parameters["n_jobs"])
    return options | {
        "standardize": parameters.get("standardize", False),
        "sample_weight": None if isinstance(sample_weight, Number) else sample_weight,
        "tol": min(max(parameters["tol"], 1e-14), 1e-4),
        "progress": bool(parameters.get("verbose")),
    }


@dataclass(frozen=True)
class _AlphaGrid(Grid):
    """scikit-learn's automatic grid: no floor on the mixing, and tiny where nothing would enter."""

    l1_ratio: float = 1.0

    def resolve(self, first_lambda: float) -> Array:
        if not first_lambda:
            return np.full(self.count, np.finfo(float).resolution)
        return super().resolve(first_lambda * max(LEAST_MIXING / self.l1_ratio, 1.0))


def to_grid(alphas: Any, eps: float, l1_ratio: float) -> Grid:
    if not isinstance(alphas, Integral):
        return Grid.of(read_lambdas(alphas))
    if l1_ratio == 0:
        raise ValueError("There is no automatic grid for l1_ratio=0, so pass a list as alphas")
    return _AlphaGrid(None, int(alphas), eps, l1_ratio=l1_ratio)


def by_position(factor: Any, columns: Any) -> Any:
    """Penalty factors by name must be placed before scikit-learn's checks drop a frame's names."""
    if columns is None or not hasattr(factor, "keys"):
        return factor
    require_unique(list(factor.keys()), "penalty_factor gives two values for")
    place = {name: j for j, name in enumerate(columns)}
    for key in set(factor.keys()) - place.keys():
        raise ValueError(f"penalty_factor names {key!r}, which is not a column of X")
    return {place[key]: value for key, value in factor.items()}
