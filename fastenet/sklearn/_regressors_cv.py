"""The regressors that choose `alpha` by cross-validation."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import column_or_1d

from ._base import Search
from ._paths import lasso_path
from ._regressors import MultiTask, Regressor


@dataclass(repr=False, eq=False, kw_only=True)
class _OneTarget(Regressor, Search):
    precompute: Any = "auto"
    positive: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """With metadata routing on, `params` go to the splitter."""
        routed = self._routed(sample_weight, params)
        X, y = self._checked(X, y, multi_output=True, y_numeric=True)
        if y.ndim > 1 and y.shape[1] > 1:
            raise ValueError(f"For multi-task outputs, use MultiTask{type(self).__name__}")
        y = column_or_1d(y, warn=True)
        fitted, self.mse_path_ = self._search(X, y, sample_weight, "gaussian", routed)
        return self._store([fitted], X, y)


@dataclass(repr=False, eq=False, kw_only=True)
class ElasticNetCV(_OneTarget):
    """`ElasticNet`, with `alpha` and, from a list, `l1_ratio` chosen by cross-validation.

    Parameters and attributes are those of `sklearn.linear_model.ElasticNetCV`, and also:

    standardize, penalty_factor, refit: As in `ElasticNet`, and applied inside each fold.
    rule: "min", or "1se" for the largest alpha within a standard error of the least error.
    """

    l1_ratio: Any = 0.5


class LassoCV(_OneTarget):
    """`ElasticNetCV` at l1_ratio=1."""

    path = staticmethod(lasso_path)


@dataclass(repr=False, eq=False, kw_only=True)
class _AllTargets(MultiTask, Search):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """With metadata routing on, `params` go to the splitter."""
        routed = self._routed(sample_weight, params)
        X, y = self._checked_tasks(X, y)
        fitted, scores = self._search(X, y, sample_weight, "multigaussian", routed)
        self.mse_path_ = scores / y.shape[1]
        return self._store([fitted], X, y, keeps_axis=True)


@dataclass(repr=False, eq=False, kw_only=True)
class MultiTaskElasticNetCV(_AllTargets):
    """`MultiTaskElasticNet`, cross-validated as in `ElasticNetCV`."""

    l1_ratio: Any = 0.5


class MultiTaskLassoCV(_AllTargets):
    """`MultiTaskElasticNetCV` at l1_ratio=1."""

    path = staticmethod(lasso_path)
