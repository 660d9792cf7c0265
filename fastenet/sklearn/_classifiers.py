"""Penalized logistic regression: binomial for two classes, and multinomial for more."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from .._typing import Array
from .._workflow.session import Session
from ._base import Base, Search, Single, result_dtype
from ._classes import read_classes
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

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second class, or one score a class."""
        scores = self._linear(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_log_proba(self, X: Any) -> Array:
        """The log of `predict_proba`."""
        scores = self._linear(X)
        return log_softmax(np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))), axis=1)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


@dataclass(repr=False, eq=False, kw_only=True)
class LogisticElasticNet(_Classifier, Single):
    """Minimizes the mean log loss + alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2).

    `alpha` is 1 / (C n) for `LogisticRegression`'s C, where n is the sum of the weights. None takes
    a weak penalty that suits the scale of X, and `alpha_` is the one used. `tol` bounds
    `kkt_violation_`.
    `class_weight` is as there, and the other parameters are as in `ElasticNet`.
    """

    alpha: float | None = field(default=None, kw_only=False)  # type: ignore[assignment]

    _may_be_none = ("alpha",)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` holds labels of any type."""
        X, codes, weight, family = self._encoded(X, y, sample_weight)
        guess = self._guess((1 if family == "binomial" else self.classes_.size, X.shape[1]))
        self.alpha_ = self.alpha
        if self.alpha is None:
            with (request := self._request(X, codes, weight, family)).running():
                self.alpha_ = weak_alpha(Session(request))
        return self._store(self._fit_one(X, codes, weight, family, guess, alpha=self.alpha_), X)


@dataclass(repr=False, eq=False, kw_only=True)
class LogisticElasticNetCV(_Classifier, Search):
    """`LogisticElasticNet`, cross-validated as in `ElasticNetCV`, on stratified folds.

    `metric` is that of `fastenet.cross_validate`. `score_path_` is shaped like `mse_path_`.
    """

    metric: Any = "deviance"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """With metadata routing on, `params` go to the splitter."""
        routed = self._routed(sample_weight, params)
        X, codes, weight, family = self._encoded(X, y, sample_weight)
        fitted, self.score_path_ = self._search(X, codes, weight, family, routed, self.metric)
        return self._store(fitted, X)
