"""Debiased coefficients, with their intervals and tests."""

from dataclasses import dataclass

import numpy as np
import scipy

from .._typing import Array
from .setup import Setup
from .table import Table
from .value import Result


@dataclass(frozen=True, eq=False, repr=False)
class Debiased(Result, saved_as="Debiased"):
    """The result of `debias`. Each array has one entry for each column asked for, in that order.

    Attributes
    ----------
    columns : ndarray
        The positions of those columns.
    estimate, se : ndarray
        The debiased coefficient in the units of X, and its standard error. That is infinite for a
        column that the others explain wholly.
    level : float
        The confidence level of `lower` and `upper`.
    df : float
        The degrees of freedom of the t distribution. Infinite for the binomial.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> result = fe.debias(X, y)
    >>> result.columns[result.q_value < 0.05]
    array([0, 1, 2])
    """

    setup: Setup
    columns: Array
    estimate: Array
    se: Array
    df: float
    level: float

    @property
    def names(self) -> list[str]:
        """The names of `columns`."""
        return self.setup.names(self.columns)

    @property
    def _margin(self) -> Array:
        return scipy.special.stdtrit(self.df, (1 + self.level) / 2) * self.se

    @property
    def lower(self) -> Array:
        """The lower ends of the confidence intervals."""
        return self.estimate - self._margin

    @property
    def upper(self) -> Array:
        """The upper ends of the confidence intervals."""
        return self.estimate + self._margin

    @property
    def p_value(self) -> Array:
        """Two-sided, for the hypothesis that the coefficient is zero."""
        return 2 * scipy.special.stdtr(self.df, -np.abs(self.estimate) / self.se)

    @property
    def q_value(self) -> Array:
        """Benjamini and Hochberg's adjusted p-values, over the columns that were asked for."""
        return scipy.stats.false_discovery_control(self.p_value)

    def table(self) -> Table:
        """List the estimates.

        Returns
        -------
        Table
            All columns that were asked for, by rising p-value. A binomial fit also has odds ratios.
        """
        names = "estimate", "se", "lower", "upper", "p_value", "q_value"
        columns = {"term": np.array(self.names)} | {name: getattr(self, name) for name in names}
        ratio, ends = self.setup.family.ratio_name, ("_lower", "_upper")
        for end, source in zip(("", *ends), ("estimate", "lower", "upper")) if ratio else ():
            with np.errstate(over="ignore"):
                columns[ratio + end] = np.exp(columns[source])
        order = np.argsort(-np.abs(self.estimate) / self.se, kind="stable")
        title = (
            f"Debiased: {self.setup.describe_family()}, {100 * self.level:g}% intervals; "
            f"{np.count_nonzero(columns['q_value'] <= 0.05):,} of {order.size:,} have q <= 0.05"
        )
        ordered = {name: each[order] for name, each in columns.items()}
        return Table(title, ordered, 15, unprinted=[ratio + end for end in ends])
