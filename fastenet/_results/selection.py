"""Results that choose a lambda, or a set of columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import choice
from .._typing import Array
from . import plots
from .path import Kind, Model, Path
from .setup import Setup
from .table import Table
from .value import Result, Value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rule = Literal["min", "1se"]


@dataclass(frozen=True, eq=False)
class Curve(Value, saved_as="Curve"):
    """A score and its standard error at each lambda, for one `l1_ratio` and one `gamma`.

    A score that can tie, such as AUC, has the deviance as its `tie_break`.
    """

    l1_ratio: float
    gamma: float
    lambdas: Array
    mean: Array
    se: Array
    higher_is_better: bool
    tie_break: "Curve | None" = None

    @property
    def loss(self) -> Array:
        return -self.mean if self.higher_is_better else self.mean

    def ties_with(self, least: float) -> Array:
        """Where the loss equals `least`, but for the rounding of a mean over folds."""
        return self.loss <= least + (0.0 if self.tie_break is None else 1e-12 * abs(least))

    def index(self, rule: Rule) -> int:
        return self._index_among(np.arange(self.lambdas.size), choice(rule, "rule", ("min", "1se")))

    def _index_among(self, places: Array, rule: Rule) -> int:
        loss = self.loss[places]
        best = chosen = places[loss.argmin()]
        is_tied = self.ties_with(self.loss[best])
        if self.tie_break is not None:
            best = chosen = self.tie_break._index_among(np.flatnonzero(is_tied), "min")
        if rule == "1se":
            chosen = places[((loss <= self.loss[best] + self.se[best]) | is_tied[places]).argmax()]
            if self.tie_break is not None and is_tied[chosen]:
                chosen = self.tie_break._index_among(np.flatnonzero(is_tied), rule)
        return int(chosen)


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """An estimate of the prediction error along `path`, and the lambdas that it recommends.

    `null_mean` is the score of the intercept alone, and `baseline` that with the unpenalized
    columns too.
    """

    path: Path
    curve: Curve
    metric: str
    null_mean: float
    baseline: float

    @property
    def setup(self) -> Setup:
        return self.path.setup

    @property
    def lambdas(self) -> Array:
        return self.curve.lambdas

    @property
    def mean(self) -> Array:
        return self.curve.mean

    @property
    def se(self) -> Array:
        return self.curve.se

    @property
    def l1_ratio(self) -> float:
        return self.curve.l1_ratio

    @property
    def gamma(self) -> float:
        return self.curve.gamma

    @property
    def lambda_min(self) -> float:
        """The lambda with the best score. A tie goes to the lower deviance."""
        return float(self.lambdas[self.curve.index("min")])

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose score is within one standard error of the best."""
        return float(self.lambdas[self.curve.index("1se")])

    def model(self, rule: Rule = "min") -> Model:
        """The fit on all rows at `lambda_min` or `lambda_1se`, relaxed by the chosen `gamma`."""
        model = self.path[self.curve.index(rule)]
        return model if self.gamma == 1 else model.relaxed(self.gamma)

    def predict(
        self,
        X: Any,
        rule: Rule = "min",
        offset: ArrayLike | None = None,
        kind: Kind = "response",
        **arguments: Any,
    ) -> Array:
        """`model(rule).predict`"""
        return self.model(rule).predict(X, offset, kind, **arguments)

    @property
    def _reference(self) -> tuple[str, float]:
        """What the path has to beat. A file of format 1 may lack the baseline."""
        if np.isnan(self.baseline):
            return "intercept alone", self.null_mean
        return self.setup.baseline_name, self.baseline

    def _title(self) -> str:
        relaxed = "" if self.gamma == 1 else f", gamma {self.gamma:g}"
        return (
            f"{type(self).__name__}: {self.setup.describe()}{relaxed}, {self.metric} "
            "({}: {:.6g})".format(*self._reference)
        )

    def _table(self, rows: Any, **first: Any) -> Table:
        columns = {
            "lambda": self.lambdas,
            "n_active": self.path.n_active,
            "mean": self.mean,
            "se": self.se,
        }
        columns = {"index": np.arange(len(self.path)), **columns}
        return Table(
            self._title(), first | {k: v[rows] for k, v in columns.items()}, 12, spread=True
        )

    def table(self) -> Table:
        """The score at every lambda."""
        return self._table(slice(None))

    def summary(self) -> Table:
        """The two recommended lambdas."""
        return self._table([self.curve.index("min"), self.curve.index("1se")], rule=["min", "1se"])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the score with its error bars, both lambdas and the baseline."""
        marks = {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}
        scores = self.lambdas, self.mean, self.se, self.curve.index("min")
        return plots.curve(ax, *scores, self.path.n_active, marks, self._reference, self.metric)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Selection, saved_as="CrossValidation"):
    """`curves` has every `l1_ratio` and `gamma` that was tried, and `curve` is the best of them.

    `fold_ids` is (n,), or (repeats, n), with -1 for a row that is never held out. `fold_scores` is
    (folds, L). `predictions` is None unless the call had `keep_predictions=True`.
    """

    curves: tuple[Curve, ...]
    fold_ids: Array
    fold_scores: Array
    predictions: Array | None

    @property
    def unscored_folds(self) -> Array:
        """The folds in which the metric is undefined, and which `mean` leaves out."""
        return np.flatnonzero(np.isnan(self.fold_scores).any(axis=1))

    def _title(self) -> str:
        lost, count = self.unscored_folds.size, len(self.fold_scores)
        return super()._title() + (f"; {lost} of {count} folds have no score" if lost else "")


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(Selection, saved_as="LeaveOneOut"):
    """`mean` and `se` are inf where the fit is too near saturation for the approximation."""


@dataclass(frozen=True, eq=False, repr=False)
class SummaryValidation(Selection, saved_as="SummaryValidation"):
    """`mean` is each prediction's correlation with the response, from summary statistics."""


@dataclass(frozen=True, eq=False, repr=False)
class InformationCriteria(Result, saved_as="InformationCriteria"):
    """AIC, BIC and extended BIC along `path`. They are inf where the fit nears saturation."""

    path: Path
    df: Array
    aic: Array
    bic: Array
    ebic: Array

    @property
    def setup(self) -> Setup:
        return self.path.setup

    @property
    def lambdas(self) -> Array:
        return self.path.lambdas

    def model(self, criterion: Literal["aic", "bic", "ebic"] = "ebic") -> Model:
        """The fit that minimizes a criterion."""
        return self.path[
            int(getattr(self, choice(criterion, "criterion", ("aic", "bic", "ebic"))).argmin())
        ]

    def table(self) -> Table:
        columns = {
            "index": np.arange(len(self.path)),
            "lambda": self.lambdas,
            "n_active": self.path.n_active,
        }
        columns |= {name: getattr(self, name) for name in ("df", "aic", "bic", "ebic")}
        best = ", ".join(
            f"{name} at index {columns[name].argmin()}" for name in ("aic", "bic", "ebic")
        )
        return Table(
            f"InformationCriteria: {self.setup.describe()}; least {best}", columns, 12, True
        )


@dataclass(frozen=True, eq=False, repr=False)
class StabilitySelection(Result, saved_as="StabilitySelection"):
    """`frequency` is the share of half-samples that had each column among their first `q`.

    `false_selection_bound` bounds the expected number of noise columns in `selected`.
    """

    setup: Setup
    frequency: Array
    threshold: float
    q: int
    false_selection_bound: float
    n_subsamples: int

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.setup.feature_names

    @property
    def selected(self) -> Array:
        """The positions of the columns whose frequency reaches `threshold`, but for the forced."""
        return np.flatnonzero((self.frequency >= self.threshold) & ~self.setup.is_forced)

    @property
    def forced(self) -> Array:
        """The positions of the columns that are in every fit, and so were never put to the test."""
        return np.flatnonzero(self.setup.is_forced)

    @property
    def forced_names(self) -> list[str]:
        return self.setup.names(self.forced)

    def _ranking(self) -> Array:
        """By falling frequency, with the forced columns last."""
        return np.lexsort((-self.frequency, self.setup.is_forced))

    @property
    def selected_names(self) -> list[str]:
        return self.setup.names(self.selected)

    def table(self) -> Table:
        """Every column, by falling frequency, with the forced ones last."""
        order, names = self._ranking(), self.forced_names
        more = f" and {len(names) - 10:,} more" * (len(names) > 10)
        notes = [f"In every fit, and not tested: {', '.join(names[:10])}{more}"] if names else []
        title = (
            f"StabilitySelection: {self.selected.size} columns at threshold {self.threshold:g}, "
            f"at most {self.false_selection_bound:.3g} expected to be false (q = {self.q})"
        )
        frequency = self.frequency[order]
        columns = {
            "term": self.setup.names(order),
            "frequency": frequency,
            "selected": np.isin(order, self.selected),
            "forced": self.setup.is_forced[order],
        }
        shown = min(self.selected.size + 5, 40, order.size - len(names))
        return Table(title, columns, shown, notes=notes, unprinted=["forced"])

    def plot(self, ax: "Axes | None" = None, *, top: int = 25) -> "Axes":
        """Draw the `top` frequencies against the threshold. Forced columns are left out."""
        order = self._ranking()[: min(top, self.frequency.size - self.forced.size)]
        return plots.frequencies(ax, self.setup.names(order), self.frequency[order], self.threshold)
