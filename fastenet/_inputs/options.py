"""The keyword options that the fitting calls share: each one's type, default and meaning."""

import inspect
import math
import numbers
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, TypeVar, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from .._families.protocol import Family

Function = TypeVar("Function", bound=Callable[..., Any])
PerColumn = ArrayLike | Mapping[Any, Any]


class Option(NamedTuple):
    default: Any
    meaning: str


class FitOptions(TypedDict, total=False):
    """Those of a fit at one lambda."""

    l1_ratio: Annotated[
        float | Sequence[float],
        Option(1.0, "1 is the lasso and 0 is ridge. `cross_validate` also takes several."),
    ]
    family: Annotated[
        str | Family,
        Option(
            "gaussian",
            'Or "binomial", "poisson", "gamma", "cox", "multinomial", "multigaussian", '
            "or an object from `fastenet.families`.",
        ),
    ]
    ties: Annotated[
        Literal["efron", "breslow"] | None,
        Option(None, 'For Cox: "efron", which None stands for, or "breslow".'),
    ]
    strata: Annotated[ArrayLike | None, Option(None, "For Cox: one label a row.")]
    categories: Annotated[
        Literal["all", "reference"],
        Option(
            "all",
            'For a frame: "all" gives an indicator to every level of a column with three or more, '
            'and "reference" drops the first level, as R does.',
        ),
    ]
    missing: Annotated[
        Literal["error", "impute"],
        Option(
            "error",
            '"impute" gives a missing number its column\'s mean, and a missing label a level.',
        ),
    ]
    covariates: Annotated[
        Any, Option(None, "An array or frame whose columns go in front of X, unpenalized.")
    ]
    feature_names: Annotated[
        Sequence[str] | None, Option(None, "Names for the columns of an X that has none.")
    ]
    standardize: Annotated[
        bool, Option(True, "Penalize each coefficient times its column's standard deviation.")
    ]
    fit_intercept: Annotated[bool, Option(True, "Fit an unpenalized intercept. Cox has none.")]
    sample_weight: Annotated[ArrayLike | None, Option(None, "One weight a row.")]
    offset: Annotated[ArrayLike | None, Option(None, "One term a row, added to the predictor.")]
    penalty_factor: Annotated[
        PerColumn | None,
        Option(None, "One a column or group, or a dict by name: 0 frees it, inf leaves it out."),
    ]
    lower_bounds: Annotated[PerColumn, Option(-math.inf, "A scalar, one a column, or a dict.")]
    upper_bounds: Annotated[PerColumn, Option(math.inf, "A scalar, one a column, or a dict.")]
    groups: Annotated[
        PerColumn | Literal["categories"] | Any,
        Option(
            None,
            'One label a column, or a dict; "categories" groups each categorical '
            "column's indicators. `Overlapping` lets groups share columns.",
        ),
    ]
    within_groups: Annotated[
        float, Option(0.0, "With groups, the share of the penalty that selects within them.")
    ]
    penalty: Annotated[
        Literal["l1", "mcp", "scad"],
        Option("l1", '"mcp" and "scad" shrink large coefficients less, and give a local optimum.'),
    ]
    concavity: Annotated[
        float | None,
        Option(None, "Of MCP or SCAD, for which None is 3 or 3.7. Larger is nearer the lasso."),
    ]
    refit: Annotated[bool, Option(False, "Also fit each active set without the penalty.")]
    max_active: Annotated[
        int | None, Option(None, "End the path before the first lambda with more active columns.")
    ]
    tol: Annotated[float, Option(1e-4, "The bound on `kkt_violation`.")]
    solver: Annotated[
        Literal["auto", "cd"],
        Option("auto", '"cd" is coordinate descent with momentum alone, and no Newton step.'),
    ]
    n_threads: Annotated[int | None, Option(None, "None uses every core that the process may.")]
    memory_budget: Annotated[float, Option(2**32, "Bytes of working memory beyond X.")]
    progress: Annotated[
        bool | Literal["auto"],
        Option("auto", '"auto" shows a bar in terminals and notebooks after two seconds.'),
    ]


class Options(FitOptions, total=False):
    """Those of a path."""

    lambdas: Annotated[
        ArrayLike | Literal["knots"] | None,
        Option(None, 'Your own grid, or "knots" for every breakpoint of the Gaussian lasso.'),
    ]
    n_lambdas: Annotated[int, Option(100, "The length of the automatic grid.")]
    lambda_min_ratio: Annotated[
        float | None, Option(None, "Its last lambda over its first: 0.01 if n < p, else 1e-4.")
    ]


_DECLARED: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Options, include_extras=True).items()
}
DEFAULTS = {name: option.default for name, option in _DECLARED.items()}


GRID_OPTIONS = "lambdas", "n_lambdas", "lambda_min_ratio"


def takes_options(
    *, without: Sequence[str] = (), **defaults: Any
) -> Callable[[Function], Function]:
    """Spell out `**options` in the signature and docstring that `help()` shows."""
    options = {
        name: option._replace(default=defaults.get(name, option.default))
        for name, option in _DECLARED.items()
        if name not in without
    }

    def document(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for name, option in options.items()
        ]
        function.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        lines = [
            textwrap.fill(f"{name}: {option.meaning}", 92, subsequent_indent="    ")
            for name, option in options.items()
        ]
        function.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "", "Options", "-------", *lines]
        )
        return function

    return document


def with_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    if "alpha" in options:
        raise TypeError(
            "There is no option alpha, as it means two things. For scikit-learn's alpha, the "
            "strength, use lam (or lambdas). For glmnet's alpha, the mixing, use l1_ratio."
        )
    for name in options.keys() - DEFAULTS.keys():
        raise TypeError(f"Unknown option {name!r}. The options are {', '.join(DEFAULTS)}.")
    return {**DEFAULTS, **options}


def refuse(options: Mapping[str, Any], names: Sequence[str], reason: str) -> None:
    """Options that would have no effect are errors, unless they restate the default."""
    for name in names:
        value = options.get(name)
        if value is not None and not (np.isscalar(value) and value == DEFAULTS[name]):
            raise ValueError(f"{name} cannot be used {reason}")


def number(value: Any, name: str, low: float, high: float = math.inf, ends: str = "[)") -> float:
    """A real number between `low` and `high`, which `ends` includes or excludes."""
    span = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be one number in {span}; got {value!r}")
    real = float(value)
    if not (low < real < high or (real, ends[0]) == (low, "[") or (real, ends[1]) == (high, "]")):
        raise ValueError(f"{name} must be in {span}; got {real!r}")
    return real


def shares(value: Any, name: str) -> list[float]:
    """One number from 0 to 1, or several."""
    values = [number(each, name, 0, 1, "[]") for each in (value if np.ndim(value) else [value])]
    if not values:
        raise ValueError(f"{name} is empty")
    return values


def integer(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, at least {least}; got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}; got {value!r}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def choice(value: Any, name: str, allowed: Sequence[Any]) -> Any:
    if np.ndim(value) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")
    return value
