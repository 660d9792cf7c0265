"""What the estimators for any family share. Each holds a fastenet `Model`, and so reads frames."""

from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from .._inputs.arrays import is_frame
from .._inputs.formulas import is_model_matrix
from .._inputs.matrix import require_eager
from .._inputs.options import DEFAULTS
from .._inputs.request import read_request
from .._results.path import Model
from .._solver.path import Grid
from .._typing import Array
from .._workflow.cross_validation import cross_validate
from .._workflow.nuisance import opened_with_family
from ._base import X_CHECKS
from ._parameters import check_parameters
from ._solve import weak_alpha


class Rows(NamedTuple):
    """X without the columns that stood for arguments, and those arguments by name."""

    X: Any
    arguments: dict[str, Any]


@dataclass(repr=False, eq=False, kw_only=True)
class AnyFamily(BaseEstimator):
    """A parameter that has the name of one of fastenet's options is passed on as that option."""

    l1_ratio: Any = 1.0
    standardize: bool = True
    categories: str = "all"
    missing: str = "error"
    penalty: str = "l1"
    penalty_factor: Any = None
    lower_bounds: Any = -np.inf
    upper_bounds: Any = np.inf
    column_groups: Any = None
    refit: bool = False
    tol: float = 1e-4
    n_jobs: int | None = None
    offset_column: Any = None

    def _rows(self, X: Any, reset: bool, **arguments: Any) -> Rows:
        """An argument such as `offset` comes from the column that `offset_column` names, if any."""
        if not reset:
            check_is_fitted(self)
        X = require_eager(X)
        has_names = is_frame(X) or is_model_matrix(X)
        if has_names and reset:
            validate_data(self, X, skip_check_array=True)
        elif not has_names or self.model_.feature_names is None:  # else they are found by name
            finite = "allow-nan" if self.missing == "impute" else True
            X = validate_data(self, X, reset=reset, **X_CHECKS | {"ensure_all_finite": finite})
        for name, given in arguments.items():
            if (column := getattr(self, f"{name}_column")) is None:
                continue
            frame = nw.from_native(X) if is_frame(X) else None
            if frame is None or column not in frame.columns:
                if given is not None and not reset:  # as exposure=1 asks for rates
                    continue
                raise ValueError(f"{name}_column is {column!r}, but X is no frame with that column")
            if given is not None:
                raise ValueError(f"{name} was given, though {name}_column names a column for it")
            arguments[name] = frame.get_column(column).to_native()
            X = frame.drop([column]).to_native()
        return Rows(X, arguments)

    def _options(self, y: Any, rows: Rows, sample_weight: Any) -> dict[str, Any]:
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        check_parameters(vars(self), name, may_be_none=("alpha", "eps"))
        options = {each.name: getattr(self, each.name) for each in fields(self)}
        options = {key: value for key, value in options.items() if key in DEFAULTS}
        threads = None if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        own = {"groups": self.column_groups, "n_threads": threads, "progress": False}
        return options | own | rows.arguments | {"sample_weight": sample_weight}

    def _store(self, model: Model) -> Self:
        self.model_, self.alpha_ = model, model.lam
        self.coef_, self.intercept_ = model.coef.copy(), model.intercept
        self.feature_names_ = np.array(model.setup.names(range(model.coef.shape[-1])), object)
        self.kkt_violation_ = model.kkt_violation
        self.__dict__.pop("classes_", None)
        if model.classes is not None:
            self.classes_: Array = model.classes
        return self

    @property
    def feature_importances_(self) -> Array:
        """For each column of X, the largest importance among its terms in `model_.table()`."""
        table, names = self.model_.table(zeros=True), getattr(self, "feature_names_in_", None)
        largest: dict[str, float] = {}
        for name, size in zip(table["variable"], np.nan_to_num(table["importance"])):
            largest[name] = max(size, largest.get(name, 0.0))
        encoding = self.model_.setup.encoding
        own = self.feature_names_ if encoding is None else encoding.columns
        return np.array([largest.get(name, 0.0) for name in (own if names is None else names)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing == "impute"
        tags.target_tags.required = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class AtOneAlpha(AnyFamily):
    alpha: float | None = field(default=None, kw_only=False)
    tol: float = 1e-8  # the last digits of one fit cost little

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> Self:
        with opened_with_family(read_request(X, y, options)) as session:
            alpha = weak_alpha(session) if self.alpha is None else self.alpha
            trace = session.trace(Grid.of(np.array([alpha], float)))
            model = Model(session.path(trace, session.request.spec))
        return self._store(model.refitted or model)


@dataclass(repr=False, eq=False, kw_only=True)
class OverAlphas(AnyFamily):
    alphas: Any = 100
    eps: float | None = None
    cv: Any = None
    metric: Any = "deviance"
    rule: str = "min"
    random_state: Any = 0

    def _fit(self, X: Any, y: Any, options: dict[str, Any], groups: Any) -> Self:
        if X.shape[0] == 1:
            raise ValueError("Cross-validation needs more than one sample")
        grid = "n_lambdas" if isinstance(self.alphas, Integral) else "lambdas"
        options = options | {grid: self.alphas, "lambda_min_ratio": self.eps}
        folds, seed = 5 if self.cv is None else self.cv, self.random_state
        self.cv_results_ = result = cross_validate(
            X,
            y,
            folds if isinstance(folds, Integral) else check_cv(folds),
            metric=self.metric,
            gamma=0.0 if self.refit else None,
            fold_groups=groups,
            seed=seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
            **options,
        )
        self.alphas_, self.l1_ratio_ = result.lambdas, result.l1_ratio
        return self._store(result.model(self.rule))  # type: ignore[arg-type]
