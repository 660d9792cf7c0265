"""What the estimators share: validation, prediction, one fit, and the search for alpha."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from .._design.product import multiply
from .._inputs.arrays import is_frame, unmasked, without_dictionaries
from .._inputs.frames import column_resolutions
from .._inputs.matrix import require_eager
from .._inputs.options import shares
from .._inputs.request import Request
from .._solver.engine import Job
from .._solver.path import Grid
from .._typing import Array
from .._workflow import search
from .._workflow.fold_scores import LAMBDAS
from .._workflow.folds import make_folds
from .._workflow.metrics import choose_metric
from .._workflow.session import opened
from ._parameters import InvalidParameterError, by_position, check_parameters, to_grid
from ._solve import EstimatorFaults, Fitted, make_request, solve

# The solver reads any dtype and order in place, and finds NaN in its own first pass.
X_CHECKS: dict[str, Any] = {"accept_sparse": ["csc", "csr", "coo"], "ensure_all_finite": False}


def result_dtype(X: Any) -> np.dtype[Any]:
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def safe_to_convert(X: Any) -> Any:
    """scikit-learn's conversion drops a Dask frame's names, and an Arrow dictionary's nulls."""
    return without_dictionaries(require_eager(X))


def _is_plain(array: Any) -> bool:
    return type(array) is np.ndarray and array.dtype.kind in "fiu" and array.size > 0


def validated(estimator: Any, X: Any, y: Any, **y_checks: bool) -> tuple[Any, Array, Array | None]:
    """X and y after scikit-learn's checks, and the resolution of a frame's own dtypes."""
    if _is_plain(X) and _is_plain(y) and X.ndim == 2 and y.shape == X.shape[:1]:
        # There is nothing to convert, and the full checks take longer than a small fit.
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return X, y, None
    X = unmasked(X)
    resolution = column_resolutions(X) if is_frame(X) else None
    X, y = validate_data(
        estimator, safe_to_convert(X), without_dictionaries(y), **X_CHECKS, **y_checks
    )
    if sparse.issparse(y):
        raise TypeError("Sparse data was passed for y, but dense data is required")
    return X, y, resolution


def refuse_unrouted(estimator: Any, params: Mapping[str, Any]) -> None:
    if params:
        raise ValueError(
            f"Passing {sorted(params)} to {type(estimator).__name__}.fit is only supported if "
            "enable_metadata_routing=True"
        )


@dataclass(repr=False, eq=False, kw_only=True)
class Base(BaseEstimator):
    """The dataclass writes each `__init__`, which only stores its parameters, as is required."""

    fit_intercept: bool = True
    max_iter: int | None = 1000
    tol: float = 1e-4
    standardize: bool = False
    penalty_factor: Any = None
    refit: bool = False

    _may_be_none: ClassVar[tuple[str, ...]] = ()

    def _checked(self, X: Any, y: Any, **y_checks: bool) -> tuple[Any, Array]:
        check_parameters(vars(self), type(self).__name__, self._may_be_none)
        self._factor = by_position(self.penalty_factor, getattr(X, "columns", None))
        X, y, self._resolution = validated(self, X, y, **y_checks)
        return X, y

    def _request(self, X: Any, y: Any, weight: Any, family: str, **changes: Any) -> Request:
        parameters = vars(self) | {"penalty_factor": self._factor} | changes
        return make_request(X, y, parameters, weight, self._resolution, family=family)

    def _fit_one(
        self, X: Any, y: Any, weight: Any, family: str, guess: Array | None = None, **changes: Any
    ) -> Fitted:
        grid = Grid.of(np.array([(vars(self) | changes)["alpha"]], float))
        return solve(self._request(X, y, weight, family, **changes), grid, self.tol, guess)

    def _linear(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(
            self, safe_to_convert(X), accept_sparse=X_CHECKS["accept_sparse"], reset=False
        )
        coef = np.asarray(self.coef_)
        product = multiply(
            X.tocsr() if sparse.issparse(X) else X, sparse.csr_array(np.atleast_2d(coef))
        )
        product = (product[:, 0] if coef.ndim == 1 else product) + self.intercept_
        return product.astype(np.result_type(result_dtype(X), coef.dtype), copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class Single(Base):
    """The fit at one `alpha`."""

    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False

    def _guess(self, shape: tuple[int, ...]) -> Array | None:
        if np.ndim(getattr(self, "l1_ratio", 1.0)):
            raise InvalidParameterError(
                f"The 'l1_ratio' parameter of {type(self).__name__} must be one number"
            )
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        if np.size(self.coef_) != np.prod(shape):
            raise ValueError(
                f"warm_start needs coef_ of shape {shape}, but has {np.shape(self.coef_)}"
            )
        return np.reshape(self.coef_, shape).astype(float)


@dataclass(repr=False, eq=False, kw_only=True)
class Search(Base):
    """The choice of `alpha` by cross-validation. `n_jobs` counts threads, and None is all."""

    eps: float = 1e-3
    alphas: Any = 100
    cv: Any = None
    verbose: bool | int = False
    n_jobs: int | None = None
    rule: str = "min"

    def _routed(self, sample_weight: Any, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """The splitter's arguments."""
        if get_config()["enable_metadata_routing"]:
            return process_routing(
                self, "fit", sample_weight=sample_weight, **params
            ).splitter.split
        refuse_unrouted(self, params)
        return {}

    def _search(
        self,
        X: Any,
        y: Any,
        weight: Any,
        family: str,
        routed: Mapping[str, Any],
        metric: Any = "deviance",
    ) -> tuple[Fitted, Array]:
        """Set `alpha_`, `alphas_` and `l1_ratio_`. Return the fit there, and each fold's scores."""
        ratios = shares(getattr(self, "l1_ratio", 1.0), "l1_ratio")
        grids = [to_grid(self.alphas, self.eps, ratio) for ratio in ratios]
        request = self._request(X, y, weight, family, l1_ratio=ratios[0], refit=False)
        splits = check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, **routed)
        folds = make_folds(request, list(map(tuple, splits)), None, 1, None)
        with opened(request, EstimatorFaults(self.tol)) as session:
            gamma = 0.0 if self.refit else 1.0
            searcher = search.Search(
                session, folds, choose_metric(request.outcomes, metric), (gamma,), equal_folds=True
            )
            samples = session.samples(grids[0], folds.train)
            specs = [replace(request.spec, l1_ratio=ratio) for ratio in ratios]
            runs = [
                searcher.run([Job(spec, each) for each in samples], grid)
                for spec, grid in zip(specs, grids)
            ]
        searcher.scorer.warn_of_unscored(runs[0].folds)
        scores = np.array([[fold.scores[0, 0, LAMBDAS] for fold in run.folds] for run in runs])
        curves = [run.curves[0] for run in runs]
        best = search.best_of(curves)
        self.alpha_ = best.lambdas[best.index(self.rule)]  # type: ignore[arg-type]
        alphas = np.array([curve.lambdas for curve in curves])
        self.alphas_ = alphas if len(ratios) > 1 and grids[0].lambdas is None else alphas[0]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = best.l1_ratio
        fitted = self._fit_one(X, y, weight, family, alpha=self.alpha_, l1_ratio=best.l1_ratio)
        return fitted, np.squeeze(scores.transpose(0, 2, 1)).astype(result_dtype(X))

    def get_metadata_routing(self) -> MetadataRouter:
        """Say how metadata reach the splitter.

        Returns
        -------
        MetadataRouter
            For scikit-learn's meta-estimators.
        """
        mapping = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=mapping)
