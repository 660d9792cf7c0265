"""The result of a nested cross-validation."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .setup import Setup
from .table import Table
from .value import Result


@dataclass(frozen=True, eq=False, repr=False)
class NestedCrossValidation(Result, saved_as="NestedCrossValidation"):
    """An estimate of how well the tuned model predicts rows that played no part in the tuning."""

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
    lambdas: Array
    n_active: Array
    predictions: Array | None

    def table(self) -> Table:
        """One row for each outer fold."""
        columns = {
            "fold": np.arange(self.lambdas.size),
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
        return Table(f"NestedCrossValidation: {self.setup.describe()}", columns, 10, notes=notes)
