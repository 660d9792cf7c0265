"""A model's performance on new rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .._docstrings import documented
from .._inputs.glossary import RESULTS
from .._inputs.labels import as_names
from .._inputs.options import choice
from .._typing import Array
from . import assessment_plots as plots
from .setup import Setup
from .table import Table
from .value import Result, Value

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Line(Value, saved_as="Line"):
    """Points to draw, for one class, response or risk group."""

    label: str
    x: Array
    y: Array


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result, saved_as="Assessment"):
    """The result of `assess`.

    Attributes
    ----------
    n_rows : int
        The number of rows that have weight.
    level : float
        The confidence level of `intervals`.
    roc, calibration, observed, survival : tuple
        The lines of each plot, each with a `label`, `x` and `y`. Empty if the family has none.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(400)
    >>> result = fe.assess(fe.fit(X[:200], y[:200], 0.2), X[200:], y[200:])
    >>> list(result.scores)
    ['deviance', 'mse', 'mae', 'r2']
    """

    setup: Setup
    n_rows: int
    level: float
    metrics: tuple[str, ...]
    estimates: Array  # for each metric: the score, and the ends of its interval
    roc: tuple[Line, ...]
    calibration: tuple[Line, ...]
    observed: tuple[Line, ...]
    survival: tuple[Line, ...]
    confusion_counts: Array | None

    @property
    def scores(self) -> Mapping[str, float]:
        """Each metric's score, by its name."""
        return dict(zip(self.metrics, self.estimates[:, 0].tolist()))

    @property
    def intervals(self) -> Mapping[str, tuple[float, float]]:
        """Each metric's confidence interval, by its name."""
        return {name: (a, b) for name, (_, a, b) in zip(self.metrics, self.estimates.tolist())}

    @property
    def confusion(self) -> Table | None:
        """For classes: the weight of the rows, by their observed and their likeliest class."""
        if self.confusion_counts is None or self.setup.classes is None:
            return None
        names = as_names(self.setup.classes)
        counts = {f"predicted {name}": each for name, each in zip(names, self.confusion_counts.T)}
        return Table("Confusion", {"observed": names, **counts})

    def table(self) -> Table:
        """List the scores.

        Returns
        -------
        Table
            Each metric, with its score and the ends of its interval.
        """
        title = (
            f"Assessment: {self.setup.describe()}, on {self.n_rows:,} rows, with "
            f"{100 * self.level:g}% intervals"
        )
        columns = dict(zip(("score", "lower", "upper"), self.estimates.T))
        notes = [
            "Cox's deviance grows with the number of rows, so compare it only on the same rows."
        ]
        notes *= self.setup.family.is_survival
        return Table(title, {"metric": self.metrics, **columns}, notes=notes)

    @documented(RESULTS)
    def plot(
        self,
        ax: "Axes | None" = None,
        kind: Literal["roc", "calibration", "confusion", "observed", "survival"] | None = None,
    ) -> "Axes":
        """Draw the plots of the model's family, side by side.

        Parameters
        ----------
        ax : matplotlib Axes
            Draw just one plot, here: that of `kind`, or else the first.
        kind : str
            Draw just this one. Classes have "roc", "calibration" and "confusion". Cox has
            "survival". Other families have "observed" and "calibration".

        Returns
        -------
        matplotlib Axes
            Those of the first plot. Its `figure` holds all.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate(400, family="binomial")
        >>> model = fe.fit(X[:200], y[:200], 0.1, family="binomial")
        >>> len(fe.assess(model, X[200:], y[200:]).plot().figure.axes)
        3
        """
        has = {
            "roc": self.roc,
            "observed": self.observed,
            "calibration": self.calibration,
            "confusion": self.confusion_counts is not None,
            "survival": self.survival,
        }
        kinds = [name for name, is_there in has.items() if is_there]
        kinds = kinds if kind is None else [choice(kind, "kind, for this family,", kinds)]
        axes = plots.panels(len(kinds)) if ax is None else [ax]
        for name, own in zip(kinds, axes):
            if name == "confusion":
                assert self.setup.classes is not None and self.confusion_counts is not None
                plots.confusion(own, as_names(self.setup.classes), self.confusion_counts)
            else:
                plots.lines(
                    own, name, [(each.label, each.x, each.y) for each in getattr(self, name)]
                )
        return axes[0]
