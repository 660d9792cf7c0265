"""One optimization problem, restated on standardized columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._design.protocol import Design, Scaling
from .._families.protocol import Family
from .._kernels.columns import combine
from .._typing import Array
from .categories import Category, Levels
from .penalty import ElementwisePenalty, GroupPenalty, Penalty


class SeparationError(ValueError):
    """Columns without a penalty separate the outcomes, so there is no finite optimum."""


@dataclass(frozen=True)
class Specification:
    """Checked options in the caller's units. All folds of a call share one."""

    family: Family
    y: Array  # one row a response
    offset: Array | None  # (K, n)
    n_responses: int
    l1_ratio: float
    standardize: bool
    fit_intercept: bool
    penalty_factor: Array  # one a column, or one a group
    groups: Array | None  # each column's group, counted from 0
    lower: Array
    upper: Array
    tol: float
    refit: bool
    max_active: int | None
    resolution: Array | float = 0.0  # a deviation up to this share of the mean is rounding error
    categories: tuple[Category, ...] = ()
    column_name: Callable[[int], str] = str  # for messages
    enough_units: int | None = None  # end the path once this many columns or groups are active
    max_rounds: int | None = None  # at one lambda
    # The tests switch these off, to show that neither changes an answer.
    screen: bool = True
    accelerate: bool = True

    @property
    def is_grouped(self) -> bool:
        return self.groups is not None or (self.family.joins_responses and self.n_responses > 1)

    @property
    def group_of(self) -> Array:
        """Each column's place in `penalty_factor`."""
        return np.arange(self.lower.size) if self.groups is None else self.groups

    @property
    def is_penalized(self) -> Array:
        """For each entry of `penalty_factor`: neither free nor left out."""
        return (self.penalty_factor > 0) & np.isfinite(self.penalty_factor)

    @property
    def column_factor(self) -> Array:
        return self.penalty_factor if self.groups is None else self.penalty_factor[self.groups]

    @property
    def is_centred(self) -> bool:
        return self.fit_intercept or self.family.ignores_shift

    def with_responses(self, is_kept: Array) -> "Specification":
        offset = None if self.offset is None else self.offset[is_kept]
        return replace(self, y=self.y[is_kept], offset=offset, n_responses=int(is_kept.sum()))


class Sample(NamedTuple):
    """Row weights that sum to 1, such as a fold's, and the column moments under them."""

    weights: Array
    mean: Array
    deviation: Array


class Point(NamedTuple):
    """A solution at one lambda in the solver's units. `coef` may hold zeros."""

    lam: float
    variables: Array
    coef: Array
    intercept: Array
    loss: float
    violation: float
    unique: bool = True
    alignment: float = 0.0  # coef . (minus the loss's gradient), for the duality gap
    rounds: int = 1  # of solving and screening


class Problem:
    """A specification on one sample of one design."""

    def __init__(self, design: Design, spec: Specification, sample: Sample) -> None:
        self.design, self.spec = design, spec
        self.weights, self.mean, self.deviation = sample
        self.n, self.p = design.shape
        self.n_responses = spec.n_responses
        self.has_intercept = spec.fit_intercept and not spec.family.ignores_shift
        self.is_centred = spec.is_centred
        self.max_rank = int(np.count_nonzero(self.weights)) - self.is_centred
        self.levels = Levels(spec.categories, self.weights)
        self._set_response()
        self._set_penalty()

    def _set_response(self) -> None:
        """A quadratic loss takes offset and mean out of `y`, so that neither costs precision."""
        spec, y = self.spec, self.spec.y
        self.offset = np.zeros((self.n_responses, self.n)) if spec.offset is None else spec.offset
        self.baseline = np.zeros(self.n_responses)
        if spec.family.is_quadratic:
            y, self.offset = y - self.offset, np.zeros(y.shape)
            if self.has_intercept:
                anchor = y[:, self.weights.argmax(), None]  # a constant y becomes exactly zero
                y = y - anchor
                rest = y @ self.weights
                y, self.baseline = y - rest[:, None], anchor[:, 0] + rest
        self.y = y
        self.loss = spec.family.bind(y, self.weights)

    def _set_penalty(self) -> None:
        spec, responses = self.spec, self.n_responses
        norm = self.deviation if self.is_centred else np.hypot(self.mean, self.deviation)
        user_scale = self.deviation if spec.standardize else np.ones(self.p)
        groups = spec.group_of
        factor = spec.penalty_factor
        self.usable = (norm > 0) & np.isfinite(factor[groups])
        for indicators in self.sets_needing_a_reference(factor[groups] == 0):
            self.usable[indicators[0]] = False
        scale = np.where(self.usable, norm, np.inf)
        self.unit = user_scale / scale
        self.penalty: Penalty
        if spec.is_grouped:
            # A Euclidean norm survives only a change of scale that its whole group shares.
            shared = np.full(factor.size, np.inf)
            np.minimum.at(shared, groups[self.usable], self.unit[self.usable])
            if (self.usable & (self.unit > 0) & (shared[groups] == 0)).any():
                raise ValueError(
                    "A constant column has no scale to share with its group. Give it a group of "
                    "its own, or change fit_intercept or standardize."
                )
            factor = np.where(np.isfinite(shared), factor, np.inf)
            shared[~np.isfinite(shared)] = 1.0
            np.divide(user_scale, shared[groups], out=scale, where=self.usable & (self.unit > 0))
            self.unit = user_scale / scale
            copies = 1 if spec.family.joins_responses else responses
            group_of = groups + factor.size * (np.arange(responses) % copies)[:, None]
            self.penalty = GroupPenalty(
                np.tile(factor, copies), np.tile(shared, copies), spec.l1_ratio, group_of.ravel()
            )
        center = self.mean if self.is_centred else np.zeros(self.p)
        self.scaling = Scaling(center, 1.0 / scale)
        self.scale = np.where(self.usable, scale, 1.0)
        if not spec.is_grouped:
            self.penalty = self.elementwise(factor)

    def sets_needing_a_reference(self, is_unpenalized: Array) -> list[Array]:
        """See `Levels.complete_sets`. Under bounds, a level held at zero would change the fit."""
        if not self.spec.categories:
            return []
        is_unbounded = np.isinf(self.spec.lower) & np.isinf(self.spec.upper)
        return self.levels.complete_sets(is_unpenalized & is_unbounded, self.is_centred)

    def elementwise(self, factor: Array) -> ElementwisePenalty:
        factor = np.where(self.usable, factor, np.inf)
        parts = factor, self.unit, self.spec.lower * self.scale, self.spec.upper * self.scale
        if self.n_responses > 1:
            parts = tuple(np.tile(part, self.n_responses) for part in parts)  # type: ignore[assignment]
        return ElementwisePenalty(parts[0], parts[1], self.spec.l1_ratio, parts[2], parts[3])

    def eta(self, point: Point) -> Array:
        """The linear predictor as `loss` takes it, zero in rows without weight."""
        active = np.flatnonzero(point.coef)
        variables = point.variables[active]
        eta = self.offset + point.intercept[:, None]
        columns = self.design.columns(self.columns_of(variables), self.scaling)
        combine(columns, variables, point.coef[active], eta, self.design.runtime.mailbox)
        return eta * (self.weights > 0)

    def columns_of(self, variables: Array) -> Array:
        return variables if self.n_responses == 1 else variables % self.p

    def name_columns(self, variables: Array) -> str:
        """For a message: the first few columns of these variables."""
        columns = list(dict.fromkeys(self.columns_of(variables).tolist()))
        more = f" and {len(columns) - 8:,} more" if len(columns) > 8 else ""
        return ", ".join(map(self.spec.column_name, columns[:8])) + more

    def has_enough(self, point: Point) -> bool:
        if self.spec.enough_units is None:
            return False
        columns = self.columns_of(point.variables[point.coef != 0])
        units = columns if self.spec.groups is None else self.spec.groups[columns]
        return len(set(units.tolist())) >= self.spec.enough_units

    def count_active(self, point: Point) -> int:
        """The number of columns with a nonzero coefficient in any response."""
        if self.n_responses == 1:
            return int(np.count_nonzero(point.coef))
        return np.unique(point.variables[point.coef != 0] % self.p).size
