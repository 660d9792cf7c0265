"""Estimators for scikit-learn, on fastenet's solver. See docs/sklearn.md."""

from ._classifiers import LogisticElasticNet, LogisticElasticNetCV
from ._cox import CoxElasticNet, CoxElasticNetCV
from ._generalized import GeneralizedElasticNet, GeneralizedElasticNetCV
from ._logistic import LogisticRegression, LogisticRegressionCV
from ._paths import enet_path, lasso_path
from ._regressors import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from ._regressors_cv import ElasticNetCV, LassoCV, MultiTaskElasticNetCV, MultiTaskLassoCV

__all__ = [
    "CoxElasticNet",
    "CoxElasticNetCV",
    "ElasticNet",
    "ElasticNetCV",
    "GeneralizedElasticNet",
    "GeneralizedElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticElasticNet",
    "LogisticElasticNetCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "enet_path",
    "lasso_path",
]
