"""`CoxElasticNet` and its CV form."""

from dataclasses import dataclass
from typing import Any, Self

from .._docstrings import documented
from .._typing import Array
from .._workflow.assess import predictor_and_outcomes
from ._glossary import ANY_FAMILY, METHODS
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

    @documented(METHODS)
    def predict(self, X: Any, offset: Any = None) -> Array:
        """Predict the relative risk. A higher one means an earlier event.

        Returns
        -------
        ndarray
            One prediction a row.
        """
        rows = self._rows(X, False, offset=offset)
        return self.model_.predict(rows.X, **rows.arguments)

    @documented(METHODS)
    def predict_survival(self, X: Any, times: Any, offset: Any = None, strata: Any = None) -> Array:
        """Predict each row's chance of having had no event by each of the `times`.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each time.
        """
        rows = self._rows(X, False, offset=offset, strata=strata)
        return self.model_.predict(rows.X, kind="survival", times=times, **rows.arguments)

    @documented(METHODS)
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> float:
        """Give Harrell's concordance index, within any strata.

        Returns
        -------
        float
            Higher is better.
        """
        rows = self._rows(X, False, offset=offset, strata=strata)
        _, eta, outcomes = predictor_and_outcomes(
            self.model_, rows.X, y, sample_weight=sample_weight, **rows.arguments
        )
        return float(outcomes.family.concordance(outcomes.y, outcomes.weights, eta[0])[0])


@documented(ANY_FAMILY)
@dataclass(repr=False, eq=False, kw_only=True)
class CoxElasticNet(AtOneAlpha, _Cox):
    """Cox's model with the elastic net, at one strength.

    `y` is a table of times and events, a table of starts, stops and events, or scikit-survival's
    structured array. It reads frames with categories, and standardizes by default.

    Attributes
    ----------
    model_ : Model
        The fit, which prints as a table, saves, and can be assessed.
    coef_, intercept_, feature_names_
        The coefficients, and the name of each. A category has one for each indicator.
    alpha_, kkt_violation_ : float
        The strength that was used, and the certificate.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import CoxElasticNet
    >>> X, y = simulate(family="cox")
    >>> model = CoxElasticNet(0.2).fit(X, y)
    >>> model.predict_survival(X, times=[1, 2, 5]).shape
    (200, 3)
    """

    @documented(METHODS)
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> Self:
        """Fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(*self._training_data(X, y, sample_weight, offset, strata))


@documented(ANY_FAMILY)
@dataclass(repr=False, eq=False, kw_only=True)
class CoxElasticNetCV(OverAlphas, _Cox):
    """`CoxElasticNet`, with its strength chosen by `fastenet.cross_validate`.

    Attributes
    ----------
    cv_results_ : CrossValidation
        All scores, with their plot.
    model_, coef_, intercept_, feature_names_, kkt_violation_
        The chosen fit, as in `CoxElasticNet`.
    alpha_, alphas_, l1_ratio_
        The chosen strength, all that were tried, and the chosen mixing.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import CoxElasticNetCV
    >>> X, y = simulate(family="cox")
    >>> CoxElasticNetCV().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.7
    True
    """

    @documented(METHODS)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        strata: Any = None,
        groups: Any = None,
    ) -> Self:
        """Choose the strength, and fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(*self._training_data(X, y, sample_weight, offset, strata), groups)
