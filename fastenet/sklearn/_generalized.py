"""`GeneralizedElasticNet` and its CV form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from .._docstrings import documented
from .._families.protocol import Family
from .._families.registry import find_family
from .._inputs import arrays
from .._typing import Array
from .._workflow.assess import predictor_and_outcomes
from .._workflow.metrics import null_predictor, row_deviance
from ._glossary import ANY_FAMILY, METHODS
from ._models import AnyFamily, AtOneAlpha, OverAlphas, Rows


def _log_exposure(exposure: Any, family: Family) -> Any:
    """A pandas Series stays one, so that its index is still checked."""
    if family.is_multiple or not np.allclose(family.mean(np.ones((1, 1))), np.e):
        raise ValueError(f"exposure needs a family with a log link, not {family!r}; use offset")
    values = arrays.finite(exposure, "exposure")
    if values.min() <= 0:
        raise ValueError(f"exposure must be above 0; row {values.argmin()} is {values.min():g}")
    return np.log(exposure.astype(float) if hasattr(exposure, "iloc") else values)


@dataclass(repr=False, eq=False, kw_only=True)
class _Generalized(RegressorMixin, AnyFamily):
    family: str | Family = "gaussian"
    fit_intercept: bool = True
    exposure_column: Any = None

    @property
    def _family(self) -> Family:
        family = find_family(self.family, None)
        if family.is_survival:
            raise ValueError("For family 'cox', use CoxElasticNet or CoxElasticNetCV")
        return family

    def _with_offset(self, X: Any, offset: Any, exposure: Any, reset: bool = False) -> Rows:
        X, given = self._rows(X, reset, offset=offset, exposure=exposure)
        offset, exposure = given["offset"], given["exposure"]
        if not reset and (exposure is None) and self._has_exposure:
            raise ValueError("This model was fitted with an exposure, so new rows need one too")
        if not reset and (offset is None) and self._has_offset:
            raise ValueError("This model was fitted with an offset, so new rows need one too")
        if reset:
            self._has_exposure: bool = exposure is not None
            self._has_offset: bool = offset is not None
        if exposure is not None:
            logs = _log_exposure(exposure, self._family)
            offset = logs if offset is None else logs + arrays.finite(offset, "offset")
        return Rows(X, {"offset": offset})

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, exposure: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        rows = self._with_offset(X, offset, exposure, reset=True)
        options = self._options(y, rows, sample_weight)
        is_multiple = self._family.is_multiple
        if not isinstance(y, tuple) and not (arrays.is_frame(y) or hasattr(y, "iloc")):
            y = arrays.as_array(y, "y")
            y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) and not is_multiple else y
        return rows.X, y, options

    @documented(METHODS)
    def predict(self, X: Any, offset: Any = None, exposure: Any = None) -> Array:
        """Predict the mean. For classes, that is a probability.

        Returns
        -------
        ndarray
            One prediction a row.
        """
        rows = self._with_offset(X, offset, exposure)
        return self.model_.predict(rows.X, **rows.arguments)

    @available_if(lambda self: self._family.is_classifier)
    @documented(METHODS)
    def predict_proba(self, X: Any, offset: Any = None, exposure: Any = None) -> Array:
        """For classes: predict the probability of each of `classes_`.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each class.
        """
        chances = self.predict(X, offset, exposure)
        return chances if chances.ndim == 2 else np.column_stack((1 - chances, chances))

    @available_if(lambda self: self._family.is_classifier)
    @documented(METHODS)
    def decision_function(self, X: Any, offset: Any = None, exposure: Any = None) -> Array:
        """For classes: give the log odds of the second class, or one score a class.

        Returns
        -------
        ndarray
            The linear predictor.
        """
        rows = self._with_offset(X, offset, exposure)
        return self.model_.predict(rows.X, kind="link", **rows.arguments)

    @documented(METHODS)
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> float:
        """Give the share of the deviance that the model explains, which is R^2 for the Gaussian.

        It is measured against a constant, beside any offset, that matches the mean of these rows.

        Returns
        -------
        float
            Higher is better.
        """
        rows = self._with_offset(X, offset, exposure)
        _, eta, outcomes = predictor_and_outcomes(
            self.model_, rows.X, y, sample_weight=sample_weight, **rows.arguments
        )
        family, share = outcomes.family, outcomes.weights / outcomes.weights.sum()
        null = np.zeros(outcomes.y.shape)
        if (offset := rows.arguments["offset"]) is not None:
            null += arrays.finite(offset, "offset").T
        with np.errstate(divide="ignore", invalid="ignore"):
            null = null_predictor(family, outcomes.y, null, share)
            own, least = (
                row_deviance(outcomes, e, slice(None))[0] @ share for e in (eta, null[:, None])
            )
            return float(1 - own / least)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = getattr(self.family, "name", self.family)
        tags.target_tags.positive_only = name in ("poisson", "gamma", "tweedie", "negativebinomial")
        if name == "multigaussian":
            tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags


@documented(ANY_FAMILY)
@dataclass(repr=False, eq=False, kw_only=True)
class GeneralizedElasticNet(AtOneAlpha, _Generalized):
    """The elastic net for any family at one strength, as in `fastenet.fit`.

    It reads frames with categories, and standardizes by default.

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
    >>> import pandas as pd
    >>> from fastenet.sklearn import GeneralizedElasticNet
    >>> policies = pd.DataFrame({"area": ["town", "farm"] * 2, "years": [1.0, 2.0, 1.0, 2.0]})
    >>> model = GeneralizedElasticNet(0.0, family="poisson", exposure_column="years")
    >>> model.fit(policies, [3, 1, 5, 3]).predict(policies).round(2)
    array([4., 2., 4., 2.])
    """

    @documented(METHODS)
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(*self._training_data(X, y, sample_weight, offset, exposure))


@documented(ANY_FAMILY)
@dataclass(repr=False, eq=False, kw_only=True)
class GeneralizedElasticNetCV(OverAlphas, _Generalized):
    """`GeneralizedElasticNet`, with its strength chosen by `fastenet.cross_validate`.

    Attributes
    ----------
    cv_results_ : CrossValidation
        All scores, with their plot.
    model_, coef_, intercept_, feature_names_, kkt_violation_
        The chosen fit, as in `GeneralizedElasticNet`.
    alpha_, alphas_, l1_ratio_
        The chosen strength, all that were tried, and the chosen mixing.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import GeneralizedElasticNetCV
    >>> X, y = simulate(family="poisson")
    >>> model = GeneralizedElasticNetCV(family="poisson", rule="1se").fit(X, y)
    >>> model.coef_[:3] > 0
    array([ True,  True,  True])
    """

    @documented(METHODS)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        exposure: Any = None,
        groups: Any = None,
    ) -> Self:
        """Choose the strength, and fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(*self._training_data(X, y, sample_weight, offset, exposure), groups)
