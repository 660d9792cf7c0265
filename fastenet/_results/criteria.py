"""The information criteria along a path."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._inputs.options import choice
from .._typing import Array
from .path import Model, Path
from .setup import Setup
from .table import Table
from .value import Result


@dataclass(frozen=True, eq=False, repr=False)
class InformationCriteria(Result, saved_as="InformationCriteria"):
    """The result of `information_criteria`.

    Attributes
    ----------
    path : Path
        The fits.
    df : ndarray
        Each fit's degrees of freedom.
    aic, bic, ebic : ndarray
        Each fit's scores. Lower is better. They are infinite where a fit nears saturation.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> result = fe.information_criteria(X, y)
    >>> bool(result.ebic.argmin() <= result.aic.argmin())
    True
    """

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
        """The lambdas that were scored."""
        return self.path.lambdas

    def model(self, criterion: Literal["aic", "bic", "ebic"] = "ebic") -> Model:
        """Take the fit that minimizes a criterion.

        Parameters
        ----------
        criterion : str, default "ebic"
            "aic", "bic" or "ebic". On wide data, the first two select too much.

        Returns
        -------
        Model
            The best fit.

        Examples
        --------
        >>> import fastenet as fe
        >>> X, y = fe.datasets.simulate()
        >>> fe.information_criteria(X, y).model().active
        array([0, 1, 2])
        """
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
