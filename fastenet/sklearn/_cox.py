"""`CoxElasticNet` and its CV form."""

from dataclasses import dataclass
from typing import Any, Self

from .._typing import Array
from .._workflow.assess import predictor_and_outcomes
from ._models import AnyFamily, AtOneAlpha, OverAlphas


@dataclass(repr=False, eq=False, kw_only=True)
class _Cox(AnyFamily):
    ties: str = "efron"
    strata_column: Any = None

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, strata: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        rows = self._rows(X, True, offset=offset, strata=strata)
        return rows.X, y, self._options(y, rows, sample_weight) | {"family": "cox"}

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Predict the relative risk. A higher one means an earlier event."""
        rows = self._rows(X, False, offset=offset)
        return self.model_.predict(rows.X, **rows.arguments)

    def predict_survival(self, X: Any, times: Any, offset: Any = None, strata: Any = None) -> Array:
        """Predict each row's chance of having had no event by each of the `times`."""
        rows = self._rows(X, False, offset=offset, strata=strata)
        return self.model_.predict(rows.X, kind="survival", times=times, **rows.arguments)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> float:
        """Give Harrell's concordance index, within any strata."""
        rows = self._rows(X, False, offset=offset, strata=strata)
        _, eta, outcomes = predictor_and_outcomes(
            self.model_, rows.X, y, sample_weight=sample_weight, **rows.arguments
        )
        return float(outcomes.family.concordance(outcomes.y, outcomes.weights, eta[0])[0])


@dataclass(repr=False, eq=False, kw_only=True)
class CoxElasticNet(AtOneAlpha, _Cox):
    """Cox's model with the elastic net, at one strength.

    `y` is a table of times and events, a table of starts, stops and events, or scikit-survival's
    structured array. It reads frames with categories, and standardizes by default.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import CoxElasticNet
    >>> X, y = simulate(family="cox")
    >>> model = CoxElasticNet(0.2).fit(X, y)
    >>> model.predict_survival(X, times=[1, 2, 5]).shape
    (200, 3)
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> Self:
        """Fit the model."""
        return self._fit(*self._training_data(X, y, sample_weight, offset, strata))


@dataclass(repr=False, eq=False, kw_only=True)
class CoxElasticNetCV(OverAlphas, _Cox):
    """`CoxElasticNet`, with its strength chosen by `fastenet.cross_validate`.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import CoxElasticNetCV
    >>> X, y = simulate(family="cox")
    >>> CoxElasticNetCV().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.7
    True
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        strata: Any = None,
        groups: Any = None,
    ) -> Self:
        """Choose the strength, and fit the model."""
        return self._fit(*self._training_data(X, y, sample_weight, offset, strata), groups)
