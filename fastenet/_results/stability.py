"""The columns that stability selection keeps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._docstrings import documented
from .._inputs.glossary import RESULTS
from .._typing import Array
from . import plots
from .setup import Setup
from .table import Table
from .value import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class StabilitySelection(Result, saved_as="StabilitySelection"):
    """The result of `stability_selection`.

    Attributes
    ----------
    frequency : ndarray
        For each column, the share of half-samples in which it was among the first `q`.
    false_selection_bound : float
        A bound on the expected number of noise columns in `selected`.
    threshold, q, n_subsamples
        The values that were used.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> result = fe.stability_selection(X, y, penalty_factor={9: 0})
    >>> result.selected_names, result.forced_names
    (['x0', 'x1', 'x2'], ['x9'])
    """

    setup: Setup
    frequency: Array
    threshold: float
    q: int
    false_selection_bound: float
    n_subsamples: int

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The name of each column, or None if X had no names."""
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
        """The names of the `forced` columns."""
        return self.setup.names(self.forced)

    def _ranking(self) -> Array:
        """By falling frequency, with the forced columns last."""
        return np.lexsort((-self.frequency, self.setup.is_forced))

    @property
    def selected_names(self) -> list[str]:
        """The names of the `selected` columns."""
        return self.setup.names(self.selected)

    def table(self) -> Table:
        """List the frequencies.

        Returns
        -------
        Table
            Every column, by falling frequency, with the forced ones last.
        """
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

    @documented(RESULTS)
    def plot(self, ax: "Axes | None" = None, *, top: int = 25) -> "Axes":
        """Draw the highest frequencies against the threshold. Forced columns are left out.

        Parameters
        ----------
        top : int
            How many columns to show.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> ax = fe.stability_selection(X, y).plot(top=10)
        """
        order = self._ranking()[: min(top, self.frequency.size - self.forced.size)]
        return plots.frequencies(ax, self.setup.names(order), self.frequency[order], self.threshold)
