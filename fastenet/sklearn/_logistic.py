"""`LogisticRegression` and its CV form: scikit-learn's own classes, with our solver in `fit`.

Being subclasses, they have the parameters, defaults and methods of the installed version.
"""

import inspect
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn import get_config, linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing

from .._design.product import multiply
from .._docstrings import documented
from .._inputs.options import number, shares
from .._runtime.warnings import warn
from .._typing import Array
from .._workflow.sklearn_metrics import with_labels
from ._base import refuse_unrouted, result_dtype, validated
from ._classes import Classes, read_classes
from ._glossary import LOGISTIC, METHODS
from ._logistic_paths import solve_for_each_c

#: The parameters that are understood. Any other, as from a later scikit-learn, keeps its default.
_KNOWN = {
    *("penalty", "C", "Cs", "l1_ratio", "l1_ratios", "fit_intercept", "intercept_scaling"),
    *("class_weight", "tol", "max_iter", "warm_start", "verbose", "n_jobs", "solver"),
    *("cv", "scoring", "refit", "use_legacy_attributes"),
    *("dual", "random_state"),  # which only steer scikit-learn's own algorithms
}
_MIXING = {"l1": 1.0, "l2": 0.0, None: 0.0}


def _read(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Array, Classes]:
    """Check the parameters and the data, and set `classes_`."""
    estimator._validate_params()
    X, y, _ = validated(estimator, X, y)
    classes, name = read_classes(y, sample_weight, estimator.class_weight), type(estimator).__name__
    count = classes.labels.size
    if count < 2:
        raise ValueError(
            f"{name} needs samples of at least 2 classes, but the data contains only one class: "
            f"{classes.labels[0]}"
        )
    if count > 2 and estimator.solver == "liblinear":
        raise ValueError(
            "The 'liblinear' solver does not support multiclass classification. Only binary "
            "classification is supported. Choose another solver for the multinomial model, or "
            "wrap the estimator in OneVsRestClassifier."
        )
    for key, parameter in inspect.signature(type(estimator)).parameters.items():
        value = getattr(estimator, key)
        is_usual = key == "multi_class" and value in ("auto", "multinomial" if count > 2 else "ovr")
        if not (key in _KNOWN or is_usual or value == parameter.default):
            raise ValueError(f"fastenet's {name} does not support {key}={value!r}")
    estimator.classes_ = classes.labels
    return X, y, classes


def _mixing(penalty: str | None, given: Any, name: str) -> list[float]:
    """The l1 ratios. scikit-learn 1.8 has them in the place of `penalty`, which still overrules."""
    is_unset = given is None or (isinstance(given, str) and given == "warn")
    if penalty == "elasticnet" and is_unset:
        raise ValueError(f"{name} must be specified when penalty is elasticnet.")
    ratios = [0.0] if is_unset else shares(given, name)
    if penalty not in _MIXING:
        return ratios
    if set(ratios) - {0.0, _MIXING[penalty]}:
        warn(
            f"{name} parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty})",
            UserWarning,
        )
    return [_MIXING[penalty]] * len(ratios)


def _store(estimator: Any, terms: Array, dtype: Any) -> None:
    """`terms` is (K, p + 1), with the intercept last."""
    estimator.coef_ = np.ascontiguousarray(terms[:, :-1], dtype)
    estimator.intercept_ = terms[:, -1].astype(dtype)


class _OwnSolver:
    def set_callbacks(self, *callbacks: Any) -> Self:
        """Refuse callbacks, which follow the iterations of scikit-learn's solver.

        Parameters
        ----------
        *callbacks : objects
            There must be none.

        Returns
        -------
        self
            The estimator.
        """
        if callbacks:
            raise ValueError(f"fastenet's {type(self).__name__} does not support callbacks")
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        return tags


@documented(LOGISTIC)
class LogisticRegression(_OwnSolver, linear_model.LogisticRegression):
    """scikit-learn's `LogisticRegression`, on fastenet's solver.

    Every `solver` takes every penalty. "liblinear" penalizes the intercept, as it does there.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_
        As in scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import LogisticRegression
    >>> X, y = simulate(family="binomial")
    >>> model = LogisticRegression(penalty="l1", C=0.04).fit(X, y)
    >>> model.coef_[0].nonzero()[0]
    array([0, 1, 2])
    """

    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `y` holds labels of any type.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y, classes = _read(self, X, y, sample_weight)
        (ratio,) = _mixing(self.penalty, self.l1_ratio, "l1_ratio")
        if self.penalty is None and self.C not in (1, np.inf):
            warn("Setting penalty=None will ignore the C and l1_ratio parameters", UserWarning)
        C = np.inf if self.penalty is None else self.C
        ratio = ratio if np.inf > C else 0.0
        start: Any = getattr(self, "coef_", None) if self.warm_start else None
        start = start.toarray() if sparse.issparse(start) else start
        paths = solve_for_each_c(
            self, X, classes, np.ones((1, len(y))), np.array([C]), ratio, start
        )
        _store(self, paths.terms[0, 0], float if self.solver == "liblinear" else result_dtype(X))
        self.n_iter_ = paths.rounds[0].astype(np.int32)
        return self


def _accuracy(eta: Array, codes: Array) -> Array:
    """For each row and C, from predictors of shape (rows, Cs, classes)."""
    return eta.argmax(axis=2) == codes[:, None]


def _log_likelihood(eta: Array, codes: Array) -> Array:
    own = log_softmax(eta, axis=2)[np.arange(codes.size), :, codes]
    return np.maximum(own, np.log(np.finfo(float).eps))


#: scikit-learn's scorers take a millisecond for each fit, so these two score all fits at once.
_ROW_SCORES: dict[Any, Callable[[Array, Array], Array]] = {
    **dict.fromkeys((None, "warn", "accuracy"), _accuracy),
    "neg_log_loss": _log_likelihood,
}


@documented(LOGISTIC)
class LogisticRegressionCV(_OwnSolver, linear_model.LogisticRegressionCV):
    """scikit-learn's `LogisticRegressionCV`, on fastenet's solver.

    Attributes
    ----------
    classes_, coef_, intercept_, C_, Cs_, l1_ratio_, l1_ratios_, scores_, coefs_paths_, n_iter_
        As in the installed scikit-learn.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import LogisticRegressionCV
    >>> X, y = simulate(family="binomial")
    >>> model = LogisticRegressionCV(penalty="l1", scoring="neg_log_loss").fit(X, y)
    >>> model.predict_proba(X).shape
    (200, 2)
    """

    # Their types depend on `use_legacy_attributes`.
    C_: Any
    l1_ratio_: Any
    coefs_paths_: Any
    scores_: Any

    @documented(METHODS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose C, and fit the model.

        Returns
        -------
        self
            The fitted estimator.
        """
        for_splitter, for_scorer = self._routed(sample_weight, params)
        X, y, classes = _read(self, X, y, sample_weight)
        ratios = _mixing(self.penalty, self.l1_ratios, "l1_ratios")
        Cs = np.logspace(-4, 4, self.Cs) if isinstance(self.Cs, Integral) else self.Cs
        self.Cs_ = np.array([number(C, "Cs", 0, np.inf, "(]") for C in Cs])
        splits = list(check_cv(self.cv, y, classifier=True).split(X, y, **for_splitter))
        rows = np.arange(len(y))
        counts = np.array([np.bincount(rows[train], minlength=rows.size) for train, _ in splits])
        paths = [solve_for_each_c(self, X, classes, counts, self.Cs_, ratio) for ratio in ratios]
        # All three begin with the axes (folds, Cs, ratios).
        terms, rounds = (np.stack(each, axis=2) for each in zip(*paths))
        by_rows = X.tocsr() if sparse.issparse(X) else X
        scores = np.array(
            [
                self._scores(by_rows, classes, rows[test], own, for_scorer)
                for own, (_, test) in zip(terms, splits)
            ]
        )
        if self.refit:
            c, r = np.unravel_index(scores.sum(axis=0).argmax(), scores.shape[1:])
            C, ratio, start = self.Cs_[c], ratios[r], terms[:, c, r, :, :-1].mean(axis=0)
            whole = np.ones((1, rows.size))
            best = solve_for_each_c(self, X, classes, whole, self.Cs_[[c]], ratio, start).terms[
                0, 0
            ]
        else:  # the mean of each fold's own best
            cs, rs = np.unravel_index(scores.reshape(len(splits), -1).argmax(1), scores.shape[1:])
            C, ratio = self.Cs_[cs].mean(), np.take(ratios, rs).mean()
            best = terms[np.arange(len(splits)), cs, rs].mean(axis=0)
        _store(self, best, float)
        self._store_search(
            terms if self.fit_intercept else terms[..., :-1], scores, rounds, C, ratio
        )
        return self

    def _routed(self, sample_weight: Any, params: Mapping[str, Any]) -> tuple[Any, Any]:
        """The arguments of the splitter and of the scorer."""
        if not get_config()["enable_metadata_routing"]:
            refuse_unrouted(self, params)
            return {}, {"sample_weight": sample_weight}
        routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
        return routed.splitter.split, routed.scorer.score

    def _scores(
        self, X: Any, classes: Classes, test: Array, terms: Array, metadata: Mapping[str, Any]
    ) -> Array:
        """One fold's scores, (Cs, ratios)."""
        own = {
            name: np.asarray(each)[test] if np.asarray(each).shape[:1] == X.shape[:1] else each
            for name, each in metadata.items()
            if each is not None
        }
        X, codes, fits = X[test], classes.codes[test], terms.reshape(-1, *terms.shape[2:])
        if not callable(self.scoring) and self.scoring in _ROW_SCORES:
            flat = fits.reshape(-1, fits.shape[2])
            eta = (multiply(X, sparse.csr_array(flat[:, :-1])) + flat[:, -1]).reshape(
                test.size, len(fits), -1
            )
            eta = np.concatenate((np.zeros_like(eta), eta), axis=2) if eta.shape[2] == 1 else eta
            weights = own["sample_weight"] if np.ndim(own.get("sample_weight", 1)) else None
            scores = np.average(_ROW_SCORES[self.scoring](eta, codes), axis=0, weights=weights)
            return scores.reshape(terms.shape[:2])
        scorer, model = with_labels(get_scorer(self.scoring), classes.labels), LogisticRegression()
        model.classes_, scores = classes.labels, np.empty(len(fits))
        for i, (fit, C) in enumerate(zip(fits, self.Cs_.repeat(terms.shape[1]))):
            _store(model.set_params(C=C), fit, float)
            scores[i] = scorer(model, X, classes.labels[codes], **own)
        return scores.reshape(terms.shape[:2])

    def _store_search(self, terms: Array, scores: Array, rounds: Array, C: Any, ratio: Any) -> None:
        """In the layout of scikit-learn 1.10, or in the one before."""
        has_ratios = self.l1_ratios is not None and not isinstance(self.l1_ratios, str)
        self.l1_ratios_ = np.asarray(self.l1_ratios if has_ratios else [None])
        if not getattr(self, "use_legacy_attributes", True):
            self.C_, self.l1_ratio_ = float(C), float(ratio)
            self.coefs_paths_, self.scores_, self.n_iter_ = (
                each.swapaxes(1, 2) for each in (terms, scores, rounds)
            )
            return
        if not has_ratios:
            terms, scores, rounds = (each[:, :, 0] for each in (terms, scores, rounds))
        labels = self.classes_[-terms.shape[-2] :]  # of two classes, only the second
        self.C_ = np.full(labels.size, C)
        self.l1_ratio_ = np.full(labels.size, ratio if has_ratios or not self.refit else None)
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(terms, -2, 0)))
        self.scores_, self.n_iter_ = dict.fromkeys(labels, scores), rounds[None]
