"""One optimization problem, restated on standardized columns."""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._design.columns import Columns, Scaling
from .._design.protocol import Design
from .._families.loss import Evaluation, Loss
from .._families.protocol import Family
from .._penalties.elastic_net import ElasticNet
from .._penalties.protocol import Penalty, PenaltySettings
from .._typing import Array
from .categories import Category, Levels
from .points import Point


class SeparationError(ValueError):
    """Columns without a penalty separate the outcomes, so there is no finite optimum."""


@dataclass(frozen=True)
class Specification:
    """Checked options in the caller's units. All folds of a call share one."""

    family: Family
    penalty: type[Penalty]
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
    #: With overlapping groups, further copies of shared columns follow X's own, and all arrays
    #: here cover them. This has the column of X for each.
    original: Array | None = None
    within_groups: float = 0.0
    concavity: float = np.inf
    solver: str = "auto"
    enough_units: int | None = None  # end the path once this many are active
    #: End the path once lambda is this share of the residual's deviation, as in the scaled lasso.
    noise_share: float | None = None
    expected_active: int | None = None  # in place of `max_active`, where others apply that
    max_rounds: int | None = None  # at one lambda
    # The tests switch these off, to show that neither changes an answer.
    screen: bool = True
    accelerate: bool = True

    @property
    def takes_newton_steps(self) -> bool:
        return self.solver == "auto" and self.accelerate

    @property
    def has_linear_path(self) -> bool:
        """Whether the coefficients are piecewise linear in lambda, as for the Gaussian lasso."""
        is_lasso = self.penalty.is_separable and self.penalty.is_convex and self.l1_ratio == 1
        return self.family.is_quadratic and is_lasso

    @property
    def may_run_away(self) -> bool:
        """Whether the penalty levels off, so that separating columns have no finite optimum."""
        can_separate = self.family.can_separate and not self.family.is_quadratic
        return can_separate and not self.penalty.is_convex and self.l1_ratio == 1

    @property
    def group_of(self) -> Array:
        """Each column's place in `penalty_factor`."""
        return np.arange(self.lower.size) if self.groups is None else self.groups

    @property
    def unit_of(self) -> Array:
        """Each column's unit, which is what gets selected: its group or, within groups, itself."""
        return np.arange(self.lower.size) if self.within_groups else self.group_of

    @property
    def unit_factor(self) -> Array:
        return self.column_factor if self.within_groups else self.penalty_factor

    @property
    def is_selectable(self) -> Array:
        """For each unit: neither free nor left out."""
        return (self.unit_factor > 0) & np.isfinite(self.unit_factor)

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


class Problem:
    """A specification on one sample of one design."""

    def __init__(self, design: Design, spec: Specification, sample: Sample) -> None:
        self.design, self.spec = design, spec
        self.weights, self.mean, self.deviation = sample
        self.n, self.p = design.shape
        self.n_responses = spec.n_responses
        self.has_intercept = spec.fit_intercept and not spec.family.ignores_shift
        #: Whether the Hessian is just the weights, as under squared error.
        self.has_fixed_hessian = spec.family.is_quadratic
        # Under squared error, centring `y` and the columns has settled the intercept.
        self.solves_intercept = self.has_intercept and not self.has_fixed_hessian
        self.is_centred = spec.is_centred
        self.max_rank = int(np.count_nonzero(self.weights)) - self.is_centred
        self._lock = threading.Lock()
        self.levels = Levels(spec.categories, self.weights)
        self._set_response()
        self._set_penalty()

    def _set_response(self) -> None:
        """A quadratic loss takes offset and mean out of `y`, so that neither costs precision."""
        spec, y = self.spec, self.spec.y
        self.offset = np.zeros((self.n_responses, self.n)) if spec.offset is None else spec.offset
        self.baseline = np.zeros(self.n_responses)
        if self.has_fixed_hessian:
            y, self.offset = y - self.offset, np.zeros(y.shape)
            if self.has_intercept:
                anchor = y[:, self.weights.argmax(), None]  # a constant y becomes exactly zero
                y = y - anchor
                rest = y @ self.weights
                y, self.baseline = y - rest[:, None], anchor[:, 0] + rest
        self.y = y

    def _set_penalty(self) -> None:
        spec = self.spec
        norm = self.deviation if self.is_centred else np.hypot(self.mean, self.deviation)
        self.usable = (norm > 0) & np.isfinite(spec.column_factor)
        self.has_reference = spec.column_factor == 0
        for pair in self.levels.pairs() if self.is_centred else ():  # as if there were no others
            self.has_reference[pair] = np.ptp(np.nan_to_num(spec.column_factor[pair])) == 0
        for indicators in self.sets_needing_a_reference(self.has_reference):
            self.usable[indicators[0]] = False
        self._settings = PenaltySettings(
            factor=spec.penalty_factor,
            labels=spec.groups,
            l1_ratio=spec.l1_ratio,
            lower=spec.lower,
            upper=spec.upper,
            n_responses=self.n_responses,
            joins_responses=spec.family.joins_responses,
            norm=norm,
            user_scale=self.deviation if spec.standardize else np.ones(self.p),
            usable=self.usable,
            within_groups=spec.within_groups,
            concavity=spec.concavity,
        )
        self.penalty = spec.penalty(self._settings)
        center = self.mean if self.is_centred else np.zeros(self.p)
        self.scaling = Scaling(np.ascontiguousarray(center), 1.0 / self.penalty.scale)
        self.scale = np.where(self.usable, self.penalty.scale, 1.0)

    def without_penalty(self) -> Penalty:
        """On the same columns and within the same bounds, with each variable a group."""
        settings = self._settings._replace(factor=np.zeros(self.p), labels=None, norm=self.scale)
        return ElasticNet(settings)

    @cached_property
    def group_widths(self) -> Array:
        """The number of columns in each entry of `penalty_factor`."""
        return (
            np.ones(self.p, np.int64) if self.spec.groups is None else np.bincount(self.spec.groups)
        )

    @cached_property
    def columns(self) -> Columns:
        return self.design.columns(self.scaling, self.n_responses)

    def for_another_thread(self) -> "Problem":
        """The same problem, with scratch space of its own."""
        twin = copy.copy(self)
        for name in "columns", "loss":
            vars(twin).pop(name, None)
        twin._lock = threading.Lock()
        return twin

    def bind_loss(self) -> Loss:
        loss = self.spec.family.bind(self.y, self.weights)
        loss.team = self.design.runtime.team
        return loss

    @cached_property
    def loss(self) -> Loss:
        """For use outside a solver, which has its own."""
        return self.bind_loss()

    @cached_property
    def saturated(self) -> float:
        return self.spec.family.saturated(self.y, self.weights)

    def first_intercept(self) -> Array:
        """A starting value."""
        if not self.solves_intercept:
            return np.zeros(self.n_responses)
        return self.spec.family.link(self.y @ self.weights) - self.offset @ self.weights

    def residual_size(self, residual: Array) -> float:
        """The root mean square of a residual that has the weights in it."""
        has_weight = self.weights > 0
        return float(np.sqrt(np.sum(residual[:, has_weight] ** 2 / self.weights[has_weight])))

    def sets_needing_a_reference(self, is_unpenalized: Array) -> list[Array]:
        """See `Levels.complete_sets`. Under bounds, a level held at zero would change the fit."""
        if not self.spec.categories:
            return []
        is_unbounded = np.isinf(self.spec.lower) & np.isinf(self.spec.upper)
        return self.levels.complete_sets(is_unpenalized & is_unbounded, self.is_centred)

    def eta(self, point: Point) -> Array:
        """The linear predictor as `loss` takes it, zero in rows without weight."""
        eta = self.offset + point.intercept[:, None]
        responses, indices = np.divmod(point.variables, self.p)
        with self._lock:
            self.columns.fetch(indices)
            self.columns.combine(indices, responses, point.coef, eta)
        return np.where(self.weights > 0, eta, 0.0)

    def evaluate(self, point: Point) -> Evaluation:
        return self.loss.at(self.eta(point))

    def point_at(self, coef: Array, template: Point) -> Point:
        """From all coefficients in the caller's units, brought within the bounds."""
        inside = np.clip(coef.reshape(-1, self.p), self.spec.lower, self.spec.upper) * self.usable
        return template._replace(variables=np.arange(coef.size), coef=(inside * self.scale).ravel())

    def columns_of(self, variables: Array) -> Array:
        return variables if self.n_responses == 1 else variables % self.p

    def originals_of(self, variables: Array) -> Array:
        """Their columns of X itself, for which copies may stand."""
        columns, original = self.columns_of(variables), self.spec.original
        return columns if original is None else original[columns]

    @cached_property
    def width(self) -> int:
        """The columns of X itself."""
        return self.p if self.spec.original is None else int(self.spec.original.max()) + 1

    def by_variable(self, by_column: Array) -> Array:
        return by_column if self.n_responses == 1 else np.tile(by_column, self.n_responses)

    def name_columns(self, variables: Array) -> str:
        """For a message: the first few columns of these variables."""
        columns = list(dict.fromkeys(self.originals_of(variables).tolist()))
        more = f" and {len(columns) - 8:,} more" if len(columns) > 8 else ""
        return ", ".join(map(self.spec.column_name, columns[:8])) + more

    def has_enough(self, point: Point) -> bool:
        if self.spec.noise_share is not None:
            return bool(point.lam <= self.spec.noise_share * np.sqrt(2 * max(point.loss, 0.0)))
        if self.spec.enough_units is None:
            return False
        columns = self.columns_of(point.variables[point.coef != 0])
        return len(set(self.spec.unit_of[columns].tolist())) >= self.spec.enough_units

    def count_active(self, point: Point) -> int:
        """The number of columns with a nonzero coefficient in any response."""
        if self.n_responses == 1 and self.spec.original is None:
            return int(np.count_nonzero(point.coef))
        return np.unique(self.originals_of(point.variables[point.coef != 0])).size
