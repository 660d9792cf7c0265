"""Penalized logistic regression: binomial for two classes, and multinomial for more."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from .._docstrings import documented
from .._typing import Array
from .._workflow.session import Session
from ._base import Base, Search, Single, result_dtype
from ._classes import read_classes
from ._glossary import METHODS, PARAMETERS
from ._solve import Fitted, weak_alpha


@dataclass(repr=False, eq=False, kw_only=True)
class _Classifier(ClassifierMixin, Base):
    l1_ratio: Any = 1.0
    class_weight: Any = None

    def _encoded(self, X: Any, y: Any, weight: Any) -> tuple[Any, Array, Any, str]:
        X, y = self._checked(X, y)
        self.classes_, codes, weight = read_classes(y, weight, self.class_weight)
        if weight is not None and weight.any() and self.classes_.size > 2:
            self.classes_ = self.classes_[np.bincount(codes, weight) > 0]
        return X, codes, weight, "multinomial" if self.classes_.size > 2 else "binomial"

    @property
    def penalty(self) -> str:
        """Says "l1" if the penalty makes zeros, so that SelectFromModel keeps all the rest."""
        return "l1" if np.max(getattr(self, "l1_ratio_", self.l1_ratio)) > 0 else "l2"

    def _store(self, fitted: Fitted, X: Any) -> Self:
        self.coef_ = fitted.coef[0].astype(result_dtype(X))
        self.intercept_ = fitted.intercept[0].astype(result_dtype(X))
        self.kkt_violation_, self.n_iter_ = fitted.gaps[0], fitted.n_iter[0]
        return self

    @documented(METHODS)
    def decision_function(self, X: Any) -> Array:
        """Give the log odds of the second class, or one score a class.

        Returns
        -------
        ndarray
            One value a row, or with more than two classes one for each class.
        """
        scores = self._linear(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @documented(METHODS)
    def predict_log_proba(self, X: Any) -> Array:
        """Give the log of `predict_proba`.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each class.
        """
        scores = self._linear(X)
        return log_softmax(np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))), axis=1)

    @documented(METHODS)
    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each of `classes_`.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each class.
        """
        return np.exp(self.predict_log_proba(X))

    @documented(METHODS)
    def predict(self, X: Any) -> Array:
        """Predict the likeliest class.

        Returns
        -------
        ndarray
            One prediction a row.
        """
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


@documented(PARAMETERS)
@dataclass(repr=False, eq=False, kw_only=True)
class LogisticElasticNet(_Classifier, Single):
    """Penalized logistic regression, binomial or multinomial, with the parameters of `ElasticNet`.

    It minimizes the mean log loss plus ``alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)``.

    Parameters
    ----------
    alpha : float
        The strength of the penalty. It is 1 / (C n) for `LogisticRegression`'s C, where n is the
        sum of the weights. None takes a weak penalty that suits the scale of X.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_
        As in scikit-learn's classifiers.
    alpha_ : float
        The strength that was used.
    kkt_violation_ : float
        The certificate, which `tol` bounds.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import LogisticElasticNet
    >>> X, y = simulate(family="binomial")
    >>> LogisticElasticNet(alpha=0.1).fit(X, y).predict_proba(X).shape
    (200, 2)
    """

    alpha: float | None = field(default=None, kw_only=False)  # type: ignore[assignment]

    _may_be_none = ("alpha",)

    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `y` holds labels of any type.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, codes, weight, family = self._encoded(X, y, sample_weight)
        guess = self._guess((1 if family == "binomial" else self.classes_.size, X.shape[1]))
        self.alpha_ = self.alpha
        if self.alpha is None:
            with (request := self._request(X, codes, weight, family)).running():
                self.alpha_ = weak_alpha(Session(request))
        return self._store(self._fit_one(X, codes, weight, family, guess, alpha=self.alpha_), X)


@documented(PARAMETERS)
@dataclass(repr=False, eq=False, kw_only=True)
class LogisticElasticNetCV(_Classifier, Search):
    """`LogisticElasticNet`, cross-validated as in `ElasticNetCV`, on stratified folds.

    Attributes
    ----------
    alpha_, alphas_, l1_ratio_, classes_, coef_, intercept_, kkt_violation_
        As in `ElasticNetCV` and `LogisticElasticNet`.
    score_path_ : ndarray
        Each fold's score at each alpha, shaped like `mse_path_`.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import LogisticElasticNetCV
    >>> X, y = simulate(family="multinomial")
    >>> LogisticElasticNetCV(alphas=10).fit(X, y).classes_
    array([0, 1, 2])
    """

    metric: Any = "deviance"

    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose `alpha`, and fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        routed = self._routed(sample_weight, params)
        X, codes, weight, family = self._encoded(X, y, sample_weight)
        fitted, self.score_path_ = self._search(X, codes, weight, family, routed, self.metric)
        return self._store(fitted, X)
