"""The regressors at one `alpha`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils.metadata_routing import UNUSED

from .._docstrings import documented
from .._typing import Array
from ._base import Base, Single, result_dtype
from ._glossary import METHODS, PARAMETERS
from ._paths import enet_path
from ._solve import Fitted


@dataclass(repr=False, eq=False, kw_only=True)
class Regressor(RegressorMixin, Base):
    """These parameters only choose scikit-learn's algorithm, so here they change nothing."""

    copy_X: bool = True
    random_state: Any = None
    selection: str = "cyclic"

    path = staticmethod(enet_path)

    def _store(self, fits: list[Fitted], X: Any, y: Array, keeps_axis: bool = False) -> Self:
        dtype = result_dtype(X)
        coef = np.concatenate([fit.coef[0] for fit in fits], dtype=dtype)
        intercept = np.concatenate([fit.intercept[0] for fit in fits], dtype=dtype)
        gaps = np.array([fit.gaps[0] for fit in fits], dtype)
        counts = [fit.n_iter[0] for fit in fits]
        self.coef_ = coef if keeps_axis or len(coef) > 1 else coef[0]
        self.intercept_ = (intercept if y.ndim > 1 else intercept[0]) if self.fit_intercept else 0.0
        self.dual_gap_: Any = gaps if len(fits) > 1 else gaps[0]
        self.n_iter_: Any = counts if len(fits) > 1 else counts[0]
        return self

    @documented(METHODS)
    def predict(self, X: Any) -> Array:
        """Predict ``X @ coef_.T + intercept_``.

        Returns
        -------
        ndarray
            One prediction a row.
        """
        return self._linear(X)

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))


class MultiTask(Regressor):
    def _checked_tasks(self, X: Any, y: Any) -> tuple[Any, Array]:
        X, y = self._checked(X, y, multi_output=True, y_numeric=True)
        if y.ndim == 1:
            raise ValueError(
                f"For mono-task outputs, use {type(self).__name__.removeprefix('MultiTask')}"
            )
        return X, y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class _EachTarget(Regressor, Single):
    precompute: Any = False
    positive: bool = False

    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. Each column of a two-dimensional `y` is fitted on its own.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y = self._checked(X, y, multi_output=True, y_numeric=True)
        targets = y.reshape(len(y), -1).T
        guess = self._guess((len(targets), X.shape[1]))
        fits = [
            self._fit_one(X, target, sample_weight, "gaussian", None if guess is None else guess[k])
            for k, target in enumerate(targets)
        ]
        return self._store(fits, X, y)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@documented(PARAMETERS)
@dataclass(repr=False, eq=False, kw_only=True)
class ElasticNet(_EachTarget):
    """scikit-learn's `ElasticNet`, on fastenet's solver.

    It minimizes ``|y - Xw|^2 / (2 n) + alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)``.

    Attributes
    ----------
    coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import ElasticNet
    >>> X, y = simulate()
    >>> ElasticNet(alpha=0.7).fit(X, y).coef_.nonzero()[0]
    array([0, 1, 2])
    """

    l1_ratio: float = 0.5

    __metadata_request__fit = {"check_input": UNUSED}  # noqa: RUF012


@documented(PARAMETERS)
class Lasso(_EachTarget):
    """scikit-learn's `Lasso`. It minimizes ``|y - Xw|^2 / (2 n) + alpha |w|_1``.

    Attributes
    ----------
    coef_, intercept_, dual_gap_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import Lasso
    >>> X, y = simulate()
    >>> Lasso(alpha=0.3, refit=True).fit(X, y).coef_[:4].round(1)
    array([1., 1., 1., 0.])
    """

    l1_ratio = 1.0

    __metadata_request__fit = {"check_input": UNUSED}  # noqa: RUF012


@dataclass(repr=False, eq=False, kw_only=True)
class _AllTargets(MultiTask, Single):
    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `y` has one column a task.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y = self._checked_tasks(X, y)
        guess = self._guess((y.shape[1], X.shape[1]))
        self._store([self._fit_one(X, y, sample_weight, "multigaussian", guess)], X, y, True)
        self.eps_ = self.tol * np.sum((y - self.fit_intercept * y.mean(axis=0)) ** 2)
        return self


@documented(PARAMETERS)
@dataclass(repr=False, eq=False, kw_only=True)
class MultiTaskElasticNet(_AllTargets):
    """scikit-learn's `MultiTaskElasticNet`. A column is selected for all tasks or for none.

    Attributes
    ----------
    coef_, intercept_, dual_gap_, eps_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import MultiTaskElasticNet
    >>> X, y = simulate(family="multigaussian")
    >>> MultiTaskElasticNet().fit(X, y).coef_.shape
    (3, 300)
    """

    l1_ratio: float = 0.5


@documented(PARAMETERS)
class MultiTaskLasso(_AllTargets):
    """scikit-learn's `MultiTaskLasso`, which is `MultiTaskElasticNet` at l1_ratio=1.

    Attributes
    ----------
    coef_, intercept_, dual_gap_, eps_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import MultiTaskLasso
    >>> X, y = simulate(family="multigaussian")
    >>> MultiTaskLasso().fit(X, y).coef_[0].nonzero()[0]
    array([0, 1, 2])
    """

    l1_ratio = 1.0
