"""Results that choose a lambda by an estimate of the prediction error."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._docstrings import documented
from .._inputs.glossary import NEW_ROWS, RESULTS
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
    """A score along the path, for one `l1_ratio` and one `gamma`. See `CrossValidation.curves`.

    Attributes
    ----------
    l1_ratio, gamma : float
        The values that were tried.
    lambdas, mean, se : ndarray
        Each lambda, its score, and the score's standard error.
    higher_is_better : bool
        The direction of the score.
    tie_break : Curve or None
        The deviance, for a score that can tie, such as AUC.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> [curve.l1_ratio for curve in fe.cross_validate(X, y, l1_ratio=[0.5, 1]).curves]
    [0.5, 1.0]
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
        """The score, with its sign changed if higher is better."""
        return -self.mean if self.higher_is_better else self.mean

    @documented(RESULTS)
    def index(self, rule: Rule) -> int:
        """Find the place of a recommended lambda.

        Returns
        -------
        int
            A position in `lambdas`.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> curve = fe.cross_validate(X, y).curve
        >>> curve.index("1se") < curve.index("min")
        True
        """
        return self._index_among(np.arange(self.lambdas.size), choice(rule, "rule", ("min", "1se")))

    def _index_among(self, places: Array, rule: Rule) -> int:
        loss = self.loss[places]
        best = chosen = places[loss.argmin()]
        is_tied = ties_with(self, self.loss[best])
        if self.tie_break is not None:
            best = chosen = self.tie_break._index_among(np.flatnonzero(is_tied), "min")
        if rule == "1se":
            chosen = places[((loss <= self.loss[best] + self.se[best]) | is_tied[places]).argmax()]
            if self.tie_break is not None and is_tied[chosen]:
                chosen = self.tie_break._index_among(np.flatnonzero(is_tied), rule)
        return int(chosen)


def ties_with(curve: Curve, least: float) -> Array:
    """Where the loss equals `least`, but for the rounding of a mean over folds."""
    return curve.loss <= least + (0.0 if curve.tie_break is None else 1e-12 * abs(least))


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
        """The lambdas that were scored."""
        return self.curve.lambdas

    @property
    def mean(self) -> Array:
        """The score at each lambda."""
        return self.curve.mean

    @property
    def se(self) -> Array:
        """The standard error of each score."""
        return self.curve.se

    @property
    def l1_ratio(self) -> float:
        """The best `l1_ratio`."""
        return self.curve.l1_ratio

    @property
    def gamma(self) -> float:
        """The best `gamma`, which is 1 unless refits were scored."""
        return self.curve.gamma

    @property
    def lambda_min(self) -> float:
        """The lambda with the best score. A tie goes to the lower deviance."""
        return float(self.lambdas[self.curve.index("min")])

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose score is within one standard error of the best."""
        return float(self.lambdas[self.curve.index("1se")])

    @documented(RESULTS)
    def model(self, rule: Rule = "min") -> Model:
        """Take the fit on all rows at a recommended lambda.

        Returns
        -------
        Model
            Blended with its refit, if `gamma` is below 1.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> cv = fe.cross_validate(X, y)
        >>> cv.model("1se").lam == cv.lambda_1se
        True
        """
        model = self.path[self.curve.index(rule)]
        return model if self.gamma == 1 else model.relaxed(self.gamma)

    @documented({**RESULTS, **NEW_ROWS})
    def predict(
        self,
        X: Any,
        rule: Rule = "min",
        offset: ArrayLike | None = None,
        kind: Kind = "response",
        **arguments: Any,
    ) -> Array:
        """Predict new rows with `model(rule)`.

        Parameters
        ----------
        **arguments : keywords
            The other arguments of `Model.predict`.

        Returns
        -------
        ndarray
            As from `Model.predict`.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.cross_validate(X, y).predict(X[:5], "1se").shape
        (5,)
        """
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
        """List the scores along the path.

        Returns
        -------
        Table
            Each lambda, with the size of its model, its score and the standard error.
        """
        return self._table(slice(None))

    def summary(self) -> Table:
        """List the two recommended lambdas, as they print.

        Returns
        -------
        Table
            One row for "min" and one for "1se". `table()` has every lambda.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.cross_validate(X, y).summary()["rule"].tolist()
        ['min', '1se']
        """
        return self._table([self.curve.index("min"), self.curve.index("1se")], rule=["min", "1se"])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @documented(RESULTS)
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the score with its error bars, both recommended lambdas, and the baseline.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> ax = fe.cross_validate(X, y).plot()
        """
        marks = {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}
        scores = self.lambdas, self.mean, self.se, self.curve.index("min")
        return plots.curve(ax, *scores, self.path.n_active, marks, self._reference, self.metric)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Selection, saved_as="CrossValidation"):
    """The result of `cross_validate`.

    Attributes
    ----------
    path : Path
        The fits on all rows, for the best `l1_ratio`.
    metric : str
        The name of the score.
    baseline : float
        The score of the intercept and the unpenalized columns alone. The path has to beat it.
    null_mean : float
        The score of the intercept alone.
    curves : tuple of Curve
        The scores for every `l1_ratio` and `gamma` that was tried.
    curve : Curve
        The best of them.
    fold_ids : ndarray
        Each row's fold, or -1 if it is never held out. Repeats add a first axis.
    fold_scores : ndarray
        A row for each fold, and a column for each lambda.
    predictions : ndarray or None
        With `keep_predictions=True`, each row's out-of-fold prediction at each lambda.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> cv = fe.cross_validate(X, y)
    >>> bool(cv.mean.min() < cv.baseline), cv.fold_scores.shape
    (True, (10, 100))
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
    """The result of `leave_one_out`. Its scores are infinite where a fit is too near saturation.

    Attributes
    ----------
    path, curve, metric, baseline, null_mean
        As in `CrossValidation`.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.leave_one_out(X, y).metric
    'mean squared error'
    """


@dataclass(frozen=True, eq=False, repr=False)
class SummaryValidation(Selection, saved_as="SummaryValidation"):
    """The result of `tune_covariance`. Its score is a prediction's correlation with the response.

    Attributes
    ----------
    path, curve, metric, baseline, null_mean
        As in `CrossValidation`.

    Examples
    --------
    >>> import fastenet as fe
    >>> path = fe.fit_covariance([[1.0]], [0.5], lambdas=[0.2])
    >>> fe.tune_covariance(path, [[1.0]], [0.4]).mean
    array([0.4])
    """
