"""The keyword options that the fitting calls share: each one's type, default and meaning."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, TypeVar, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from .._docstrings import Glossary, documented
from .._families.protocol import Family
from .glossary import DATA, RESULTS, SEARCH

Function = TypeVar("Function", bound=Callable[..., Any])
PerColumn = ArrayLike | Mapping[Any, Any]


class Option(NamedTuple):
    default: Any
    kind: str  # the type, in words
    meaning: str


class FitOptions(TypedDict, total=False):
    """The options of a fit at one lambda."""

    l1_ratio: Annotated[
        float | Sequence[float],
        Option(
            1.0,
            "float",
            "The share of the lasso term in the penalty. 1 is the lasso and 0 is ridge. "
            "Cross-validation also takes a list.",
        ),
    ]
    family: Annotated[
        str | Family,
        Option(
            "gaussian",
            "str or Family",
            'The kind of outcome: "gaussian", "binomial", "poisson", "gamma", "cox", '
            '"multinomial", "multigaussian", or an object from `fastenet.families`.',
        ),
    ]
    ties: Annotated[
        Literal["efron", "breslow"] | None,
        Option(
            None, "str", 'For Cox, the rule for tied times: "efron" or "breslow". None is "efron".'
        ),
    ]
    strata: Annotated[
        ArrayLike | None,
        Option(
            None,
            "array-like",
            "For Cox, one label a row. Each stratum has its own baseline hazard.",
        ),
    ]
    categories: Annotated[
        Literal["all", "reference"],
        Option(
            "all",
            "str",
            'How a frame\'s categories are coded. "all" gives an indicator to every level of a '
            'column with three or more. "reference" drops the first level, as R does.',
        ),
    ]
    missing: Annotated[
        Literal["error", "impute"],
        Option(
            "error",
            "str",
            '"error" refuses a missing value in X. "impute" gives a missing number its column\'s '
            "mean, and makes a missing label a level of its own.",
        ),
    ]
    covariates: Annotated[
        Any,
        Option(None, "array or data frame", "Columns that go in front of X, without a penalty."),
    ]
    feature_names: Annotated[
        Sequence[str] | None,
        Option(None, "list of str", "Names for the columns of an X that has none."),
    ]
    standardize: Annotated[
        bool,
        Option(
            True,
            "bool",
            "Penalize each coefficient times its column's standard deviation. Coefficients come "
            "back in the units of X either way.",
        ),
    ]
    fit_intercept: Annotated[
        bool,
        Option(
            True, "bool", "Fit an unpenalized intercept. Cox has none, and accepts either value."
        ),
    ]
    sample_weight: Annotated[ArrayLike | None, Option(None, "array-like", "One weight a row.")]
    offset: Annotated[
        ArrayLike | None,
        Option(
            None,
            "float or array-like",
            "A known term of the predictor, such as the log of the exposure. With K responses "
            "it may have K columns.",
        ),
    ]
    penalty_factor: Annotated[
        PerColumn | None,
        Option(
            None,
            "array-like or dict",
            "Multiplies the penalty of each column or group. 0 leaves it unpenalized, and inf "
            "leaves it out.",
        ),
    ]
    lower_bounds: Annotated[
        PerColumn,
        Option(-math.inf, "float, array-like or dict", "The least that each coefficient may be."),
    ]
    upper_bounds: Annotated[
        PerColumn,
        Option(math.inf, "float, array-like or dict", "The most that each coefficient may be."),
    ]
    groups: Annotated[
        PerColumn | Literal["categories"] | Any,
        Option(
            None,
            "array-like, dict, str or Overlapping",
            "Selects columns in groups. Give one label a column, or a dict of labels by name. "
            '"categories" groups the indicators of each categorical column. `Overlapping` lets '
            "groups share columns.",
        ),
    ]
    within_groups: Annotated[
        float,
        Option(
            0.0,
            "float",
            "With groups, the share of the penalty that selects single columns within them.",
        ),
    ]
    penalty: Annotated[
        Literal["l1", "mcp", "scad"],
        Option(
            "l1",
            "str",
            '"l1" is the lasso\'s. "mcp" and "scad" shrink large coefficients less, and give a '
            "local optimum.",
        ),
    ]
    concavity: Annotated[
        float | None,
        Option(
            None,
            "float",
            "For MCP or SCAD. A larger value is nearer the lasso. None is 3 for MCP and 3.7 for "
            "SCAD.",
        ),
    ]
    refit: Annotated[
        bool,
        Option(False, "bool", "Also fit the active columns of each model without the penalty."),
    ]
    max_active: Annotated[
        int | None,
        Option(
            None, "int", "End the path before the first lambda with more active columns than this."
        ),
    ]
    tol: Annotated[float, Option(1e-4, "float", "The largest `kkt_violation` that a fit may have.")]
    solver: Annotated[
        Literal["auto", "cd"],
        Option(
            "auto",
            "str",
            '"auto" adds Newton steps to coordinate descent. "cd" takes none, and is slower.',
        ),
    ]
    n_threads: Annotated[
        int | None,
        Option(
            None, "int", "None uses every core that the process may. Results do not depend on it."
        ),
    ]
    memory_budget: Annotated[float, Option(2**32, "float", "Bytes of working memory beyond X.")]
    progress: Annotated[
        bool | Literal["auto"],
        Option(
            "auto",
            "bool or str",
            'Whether to show a progress bar, and to say when code is compiled. "auto" does so '
            "in terminals and notebooks, with the bar after two seconds.",
        ),
    ]


class Options(FitOptions, total=False):
    """The keyword options that the fitting calls share, as a type for your own annotations.

    `fit_path` describes each of them.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> options: fe.Options = {"l1_ratio": 0.5, "n_lambdas": 20}
    >>> len(fe.fit_path(X, y, **options))
    20
    """

    lambdas: Annotated[
        ArrayLike | Literal["knots"] | None,
        Option(
            None,
            "array-like or str",
            'Your own grid, which comes back in decreasing order. "knots" gives every '
            "breakpoint of the Gaussian lasso.",
        ),
    ]
    n_lambdas: Annotated[int, Option(100, "int", "The length of the automatic grid.")]
    lambda_min_ratio: Annotated[
        float | None,
        Option(
            None,
            "float",
            "The automatic grid's last lambda over its first. None is 0.01 with fewer rows than "
            "columns, and otherwise 1e-4.",
        ),
    ]


_DECLARED: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Options, include_extras=True).items()
}
OPTIONS: Glossary = {name: (each.kind, each.meaning) for name, each in _DECLARED.items()}
DEFAULTS = {name: option.default for name, option in _DECLARED.items()}


_FROM_GLMNET = {
    "weights": "sample_weight",
    "nfolds": "folds",
    "foldid": "folds",
    "nlambda": "n_lambdas",
    "intercept": "fit_intercept",
    "dfmax": "max_active",
    "relax": "refit",
    "keep": "keep_predictions",
}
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
        return documented({**RESULTS, **DATA, **SEARCH, **OPTIONS})(function)

    return document


def with_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    if "alpha" in options:
        raise TypeError(
            "There is no option alpha, as it means two things. For scikit-learn's alpha, the "
            "strength, use lam (or lambdas). For glmnet's alpha, the mixing, use l1_ratio."
        )
    for name in options.keys() - DEFAULTS.keys():
        if name in _FROM_GLMNET:
            raise TypeError(f"Unknown option {name!r}. Here it is called {_FROM_GLMNET[name]}.")
        raise TypeError(
            f"Unknown option {name!r}. The options are {', '.join(DEFAULTS)}. help() on the call "
            "also lists its own arguments."
        )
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
