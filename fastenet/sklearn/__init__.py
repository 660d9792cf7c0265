"""scikit-learn's lasso and elastic-net estimators, on fastenet's solver. See docs/sklearn.md."""

from ._classifiers import LogisticElasticNet, LogisticElasticNetCV
from ._paths import enet_path, lasso_path
from ._regressors import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from ._regressors_cv import ElasticNetCV, LassoCV, MultiTaskElasticNetCV, MultiTaskLassoCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticElasticNet",
    "LogisticElasticNetCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "enet_path",
    "lasso_path",
]
