"""Penalized logistic regression: binomial for two classes, and multinomial for more."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .._inputs import arrays
from .._solver.path import Grid
from .._typing import Array
from .._workflow.session import Session
from ._base import Base, Search, Single, result_dtype
from ._solve import Fitted

_DEFAULT_SHARE = 0.01  # of the alpha at which the lasso would select nothing


@dataclass(repr=False, eq=False, kw_only=True)
class _Classifier(ClassifierMixin, Base):
    l1_ratio: Any = 1.0
    class_weight: Any = None

    def _encoded(self, X: Any, y: Any, weight: Any) -> tuple[Any, Array, Any, str]:
        X, y = self._checked(X, y)
        check_classification_targets(y)
        if weight is not None:
            weight = np.full(len(y), weight) if np.isscalar(weight) else weight
            weight = arrays.one_a_row(
                arrays.finite(weight, "sample_weight"), "sample_weight", len(y)
            )
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weight
            )
            weight = by_class[codes] * (1.0 if weight is None else weight)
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
        self.alpha_ = (
            self._default_alpha(X, codes, weight, family) if self.alpha is None else self.alpha
        )
        return self._store(self._fit_one(X, codes, weight, family, guess, alpha=self.alpha_), X)

    def _default_alpha(self, X: Any, y: Array, weight: Any, family: str) -> float:
        """Weak in both terms, even for the columns of smaller scale.

        A threshold must grow with a column's deviation, and a ridge term with its square.
        """
        request = self._request(X, y, weight, family, l1_ratio=1.0, refit=False, standardize=True)
        with request.running():
            trace = Session(request).trace(Grid())
        deviations = trace.problem.deviation[trace.problem.deviation > 0]
        scale = 1.0 if self.standardize or not deviations.size else np.quantile(deviations, 0.1)
        threshold, mixing = trace.points[0].lam * scale, self.l1_ratio
        return float(_DEFAULT_SHARE / (mixing / threshold + (1 - mixing) / scale**2))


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
