"""A fitting call's arguments, checked and gathered."""

import functools
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._design.registry import Stacked, count_distinct_rows
from .._families.protocol import Family
from .._families.registry import find_family
from .._penalties.registry import CONCAVE, find_penalty
from .._runtime.runtime import Runtime
from .._runtime.warnings import DataWarning, warn
from .._solver.categories import Category
from .._solver.path import Grid
from .._solver.problem import Specification
from .._typing import Array
from . import arrays
from .covariates import read_covariates, stack, without_covariates
from .encoding import Encoding
from .labels import respellings
from .matrix import Matrix, read_matrix, require_eager
from .options import choice, flag, integer, number, refuse, with_defaults
from .per_column import Grouping, read_bounds, read_penalty
from .response import Outcomes, read_offset, read_response, read_weights


@dataclass(frozen=True)
class Request:
    X: Matrix
    spec: Specification
    weights: Array
    classes: Array | None
    runtime: Runtime
    options: dict[str, Any]
    group_names: tuple[str, ...] = ()
    in_days: bool = False  # whether survival times came as timedeltas
    #: The family as it was given, if a parameter of it has to be estimated.
    unknown_family: Family | None = None

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.spec.family, self.spec.y, self.weights, self.classes)

    def running(self) -> AbstractContextManager[Runtime]:
        """On a tiny problem BLAS starts no threads, and limiting it would be a tenth of the fit."""
        n, p = self.X.data.shape
        return self.runtime.running(serial_blas=n * p * p > 2**18)

    def grid(self, l1_ratios: Sequence[float] = ()) -> Grid:
        options, spec = self.options, self.spec
        lambdas = options["lambdas"]
        if lambdas is not None:
            refuse(options, ("n_lambdas", "lambda_min_ratio"), "together with lambdas")
        if isinstance(lambdas, str):
            return self._knots(lambdas, {spec.l1_ratio, *l1_ratios})
        if lambdas is not None:
            return Grid.of(read_lambdas(lambdas))
        if not spec.is_selectable.any():
            raise ValueError(
                "No column is penalized, as every penalty_factor is 0 or inf, so there is no "
                "lambda at which a grid could start. Pass lambdas, or call fit with lam=0."
            )
        depth = options["lambda_min_ratio"]
        if depth is None:
            depth = 0.01 if self.is_wide() else 1e-4
        count = integer(options["n_lambdas"], "n_lambdas", 1)
        self.runtime.require(1e3 * count, f"A grid of {count:,} lambdas", "lower n_lambdas")
        return Grid(None, count, number(depth, "lambda_min_ratio", 0, 1, "(]"))

    def is_wide(self) -> bool:
        """Whether there are fewer rows than columns. A row counts once, however it is weighted or
        repeated, so that whole weights and repeated rows give the same grid."""
        rows, p = np.flatnonzero(self.weights), int(np.isfinite(self.spec.column_factor).sum())
        p = min(p, self.X.data.shape[1])  # copies do not count
        return rows.size < p or count_distinct_rows(self.X.data, self.spec.y, rows, p) < p

    def on_rows(self, counts: Array) -> "Request":
        """With each row used this often. Classes that then have no weight are dropped."""
        if (counts == 1).all():
            return self
        weights, spec, classes = self.weights * counts, self.spec, self.classes
        is_present = spec.family.present_responses(spec.y, weights)
        if is_present is not None and classes is not None:
            spec, classes = spec.with_responses(is_present), classes[is_present]
        return replace(self, weights=weights, spec=spec, classes=classes)

    def encoding(self, is_used: Array) -> Encoding | None:
        """With the means of the used genotypes, and the levels that these weights leave out."""
        encoding, data = self.X.encoding, self.X.data
        means = getattr(data.back if isinstance(data, Stacked) else data, "means", None)
        if encoding is not None and means is not None:
            encoding = replace(encoding, means=means * is_used[-means.size :])
        if encoding is None or self.weights.all():
            return encoding
        absent = {
            name: np.flatnonzero(np.bincount(codes, self.weights) == 0)
            for name, codes in self.X.codes.items()
        }
        return replace(encoding, weightless={k: each for k, each in absent.items() if each.size})

    def _knots(self, word: str, l1_ratios: set[float]) -> Grid:
        choice(word, "lambdas, as a word,", ["knots"])
        spec = self.spec
        refuse(self.options, ["solver"], "with lambdas='knots', which are solved for directly")
        if (
            not spec.has_linear_path
            or l1_ratios != {1}
            or np.isfinite([spec.lower, spec.upper]).any()
        ):
            raise ValueError(
                "lambdas='knots' needs the Gaussian lasso: family='gaussian' and l1_ratio=1, "
                "without groups, bounds or another penalty"
            )
        return Grid(depth=0.0, knots=True)


def read_lambdas(lambdas: Any) -> Array:
    values = np.atleast_1d(arrays.finite(lambdas, "lambdas", largest=1e300))
    if values.ndim != 1 or not values.size:
        raise ValueError(
            f"lambdas must be a list with at least one value; got shape {values.shape}"
        )
    if values.min() < 0:
        raise ValueError(f"lambdas must be in [0, inf); got the negative {values.min():g}")
    return np.sort(values)[::-1].copy()


def _categories(X: Matrix) -> tuple[Category, ...]:
    indicators = {} if X.encoding is None else X.encoding.indicators
    return tuple(Category(X.codes[name], each) for name, each in indicators.items())


def _per_column(
    X: Matrix, whole: Matrix, options: Mapping[str, Any]
) -> tuple[Grouping, Array, Array]:
    """The grouping and the bounds of all columns: free covariates, then X, and last any copies."""
    p, count = X.data.shape[1], whole.data.shape[1] - X.data.shape[1]
    free = {"penalty_factor": 0.0, "lower_bounds": -np.inf, "upper_bounds": np.inf}
    factor, *given = (
        without_covariates(options[k], count, p, free[k], k) if count else options[k] for k in free
    )
    grouping = read_penalty(X, options["groups"], factor, bool(options["within_groups"]))
    lower, upper = read_bounds(X, *given)
    if not (count or grouping.copies.size):
        return grouping, lower, upper
    labels, factor, names, copies = grouping
    if labels is not None and whole.encoding is not None:
        labels = np.append(np.arange(count), count + labels)
        names = [*whole.encoding.feature_names[:count], *names]
    grouping = Grouping(labels, np.append(np.zeros(count), factor), names, count + copies)
    ends = count, copies.size
    return (
        grouping,
        np.pad(lower, ends, constant_values=-np.inf),
        np.pad(upper, ends, constant_values=np.inf),
    )


def _concavity(penalty: str, options: Mapping[str, Any]) -> float:
    if penalty not in CONCAVE:
        refuse(options, ["concavity"], "unless penalty is 'mcp' or 'scad'")
        return np.inf
    kind, given = CONCAVE[penalty], options["concavity"]
    least = 1 + kind.knee_place
    return kind.usual_concavity if given is None else number(given, "concavity", least, ends="()")


def read_request(X: Any, y: Any, given: Mapping[str, Any], **defaults: Any) -> Request:
    """`defaults` are those in which the call differs from the others."""
    options = with_defaults({**defaults, **given})
    threads, max_active = options["n_threads"], options["max_active"]
    runtime = Runtime(
        None if threads is None else integer(threads, "n_threads", 1),
        number(options["memory_budget"], "memory_budget", 2**20),
        choice(options["progress"], "progress", ("auto", True, False)),
    )
    family = find_family(options["family"], options["ties"])
    coding = choice(options["categories"], "categories", ("all", "reference"))
    has_baseline = flag(options["fit_intercept"], "fit_intercept") or family.ignores_shift
    coding = "every" if coding == "all" and not has_baseline else coding
    imputes = choice(options["missing"], "missing", ("error", "impute")) == "impute"
    read = functools.partial(read_matrix, runtime=runtime, categories=coding, imputes=imputes)
    own = read(X, names=options["feature_names"])
    own = own.indexed_by(y=y, **{k: options[k] for k in ("covariates", "sample_weight", "offset")})
    matrix, covariates = own, options["covariates"]
    if covariates is not None:
        matrix = stack(read_covariates(own, covariates, read), own)
    if not (matrix.codes or any(arrays.is_frame(require_eager(each)) for each in (X, covariates))):
        refuse(given, ["categories"], "unless X is a data frame")
    weights = read_weights(matrix, options["sample_weight"])
    response = read_response(matrix, y, family, options["strata"], weights)
    weights = weights * response.trials
    family.check(response.y, weights)
    within_groups = number(options["within_groups"], "within_groups", 0, 1, "[]")
    (groups, factor, group_names, copies), lower, upper = _per_column(own, matrix, options)
    p = matrix.data.shape[1]
    original = np.append(np.arange(p), copies) if copies.size else None
    is_grouped = groups is not None or (family.joins_responses and response.n_predictors > 1)
    penalty = choice(options["penalty"], "penalty", ("l1", *CONCAVE))
    spec = Specification(
        family=family,
        penalty=find_penalty(penalty, is_grouped, within_groups),
        within_groups=within_groups,
        concavity=_concavity(penalty, options),
        y=response.y,
        offset=read_offset(matrix, options["offset"], response.n_predictors, response.classes),
        n_responses=response.n_predictors,
        l1_ratio=number(options["l1_ratio"], "l1_ratio", 0, 1, "[]"),
        standardize=flag(options["standardize"], "standardize"),
        fit_intercept=flag(options["fit_intercept"], "fit_intercept"),
        penalty_factor=factor,
        groups=groups,
        lower=lower,
        upper=upper,
        tol=number(options["tol"], "tol", 0, ends="()"),
        refit=flag(options["refit"], "refit"),
        max_active=None if max_active is None else integer(max_active, "max_active", 0),
        solver=choice(options["solver"], "solver", ("auto", "cd")),
        original=original,
        resolution=matrix.resolution
        if original is None
        else np.broadcast_to(matrix.resolution, p)[original],
        column_name=matrix.column_name,
        categories=_categories(matrix),
    )
    if not spec.penalty.takes_bounds and np.isfinite([lower, upper]).any():
        raise ValueError(
            "lower_bounds and upper_bounds are not supported together with groups, or with a "
            "family that groups the responses"
        )
    if spec.penalty.takes_bounds and (np.isinf(factor) & ((lower > 0) | (upper < 0))).any():
        raise ValueError("penalty_factor=inf leaves a column at 0, which its bounds exclude")
    doubts = matrix.doubts
    if response.classes is not None:
        doubts = doubts + respellings(
            response.classes, "y" if options["strata"] is None else "strata"
        )
    if doubts:
        warn(" ".join(doubts), DataWarning)
    if spec.l1_ratio == 0:
        refuse(
            options,
            ["penalty", "within_groups"],
            "with l1_ratio=0, which leaves only the ridge term",
        )
    unknown = family if family.needs_estimate else None
    return Request(
        matrix,
        spec,
        weights,
        response.classes,
        runtime,
        options,
        tuple(group_names),
        response.in_days,
        unknown,
    )
