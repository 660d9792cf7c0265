"""The result of a nested cross-validation."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .setup import Setup
from .table import Table
from .value import Result


@dataclass(frozen=True, eq=False, repr=False)
class NestedCrossValidation(Result, saved_as="NestedCrossValidation"):
    """The result of `nested_cross_validate`.

    Attributes
    ----------
    metric : str
        The name of the score.
    score, se : float
        The score of the whole procedure on held-out rows, and its standard error.
    baseline : float
        The score of the intercept and the unpenalized columns alone, on the same folds.
    gain, gain_se : float
        How much better the score is than the baseline, and the standard error of that.
    fold_scores, fold_baselines : ndarray
        Both scores in each outer fold.
    l1_ratios, gammas, lambdas, n_active : ndarray
        What each outer fold chose, and the size of that model.
    fold_ids : ndarray
        Each row's outer fold. Repeats add a first axis.
    predictions : ndarray or None
        Each row's prediction by a model that never saw it. Repeats add a first axis.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> nested = fe.nested_cross_validate(X, y, 5)
    >>> nested.gain > 2 * nested.gain_se, nested.predictions.shape
    (True, (200,))
    """

    setup: Setup
    metric: str
    score: float
    se: float
    baseline: float
    gain: float
    gain_se: float
    fold_ids: Array
    fold_scores: Array
    fold_baselines: Array
    l1_ratios: Array
    gammas: Array
    lambdas: Array
    n_active: Array
    predictions: Array | None

    def table(self) -> Table:
        """List the outer folds.

        Returns
        -------
        Table
            Each fold's lambda, the size of its model, its score and its baseline.
        """
        columns = {
            "fold": np.arange(self.lambdas.size),
            "l1_ratio": self.l1_ratios,
            "gamma": self.gammas,
            "lambda": self.lambdas,
            "n_active": self.n_active,
            "score": self.fold_scores,
            "baseline": self.fold_baselines,
        }
        notes = (
            f"{self.metric}: {self.score:.4g} (se {self.se:.2g})",
            f"{self.setup.baseline_name}: {self.baseline:.4g}",
            f"gain: {self.gain:.4g} (se {self.gain_se:.2g})",
        )
        unprinted = [name for name in ("l1_ratio", "gamma") if (columns[name] == 1).all()]
        title = f"NestedCrossValidation: {self.setup.describe_family()}"
        return Table(title, columns, 10, notes=notes, unprinted=unprinted)
