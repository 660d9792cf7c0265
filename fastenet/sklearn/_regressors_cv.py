"""The regressors that choose `alpha` by cross-validation."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import column_or_1d

from .._docstrings import documented
from ._base import Search
from ._glossary import METHODS, PARAMETERS
from ._paths import lasso_path
from ._regressors import MultiTask, Regressor


@dataclass(repr=False, eq=False, kw_only=True)
class _OneTarget(Regressor, Search):
    precompute: Any = "auto"
    positive: bool = False

    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose `alpha`, and fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        routed = self._routed(sample_weight, params)
        X, y = self._checked(X, y, multi_output=True, y_numeric=True)
        if y.ndim > 1 and y.shape[1] > 1:
            raise ValueError(f"For multi-task outputs, use MultiTask{type(self).__name__}")
        y = column_or_1d(y, warn=True)
        fitted, self.mse_path_ = self._search(X, y, sample_weight, "gaussian", routed)
        return self._store([fitted], X, y)


@documented(PARAMETERS)
@dataclass(repr=False, eq=False, kw_only=True)
class ElasticNetCV(_OneTarget):
    """`ElasticNet`, with `alpha` and, from a list, `l1_ratio` chosen by cross-validation.

    Attributes
    ----------
    alpha_, alphas_, l1_ratio_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import ElasticNetCV
    >>> X, y = simulate()
    >>> ElasticNetCV(l1_ratio=[0.2, 1.0]).fit(X, y).l1_ratio_
    1.0
    """

    l1_ratio: Any = 0.5


@documented(PARAMETERS)
class LassoCV(_OneTarget):
    """`Lasso`, with `alpha` chosen by cross-validation.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import LassoCV
    >>> X, y = simulate()
    >>> LassoCV(standardize=True, rule="1se").fit(X, y).mse_path_.shape
    (100, 5)
    """

    path = staticmethod(lasso_path)


@dataclass(repr=False, eq=False, kw_only=True)
class _AllTargets(MultiTask, Search):
    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the model. `y` has one column a task.

        Returns
        -------
        self
            The fitted estimator.
        """
        routed = self._routed(sample_weight, params)
        X, y = self._checked_tasks(X, y)
        fitted, scores = self._search(X, y, sample_weight, "multigaussian", routed)
        self.mse_path_ = scores / y.shape[1]
        return self._store([fitted], X, y, keeps_axis=True)


@documented(PARAMETERS)
@dataclass(repr=False, eq=False, kw_only=True)
class MultiTaskElasticNetCV(_AllTargets):
    """`MultiTaskElasticNet`, cross-validated as in `ElasticNetCV`.

    Attributes
    ----------
    alpha_, alphas_, l1_ratio_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import MultiTaskElasticNetCV
    >>> X, y = simulate(family="multigaussian")
    >>> MultiTaskElasticNetCV(alphas=10).fit(X, y).predict(X).shape
    (200, 3)
    """

    l1_ratio: Any = 0.5


@documented(PARAMETERS)
class MultiTaskLassoCV(_AllTargets):
    """`MultiTaskLasso`, with `alpha` chosen by cross-validation.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import MultiTaskLassoCV
    >>> X, y = simulate(family="multigaussian")
    >>> MultiTaskLassoCV(alphas=10).fit(X, y).alphas_.size
    10
    """

    path = staticmethod(lasso_path)
