"""scikit-learn's scorers and metric functions as scores. It is imported only once one is given."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator

from .._inputs.response import Outcomes
from .._typing import Array

_LOWER_IS_BETTER = "_loss", "_error", "_deviance"  # the endings of scikit-learn's names
_HIGHER_IS_BETTER = "_score", "_corrcoef"
#: scikit-learn's checks take milliseconds for each fit. With one response, these functions are a
#: built-in score, times a slope plus a constant.
_SAME_AS = {
    metrics.roc_auc_score: ("auc", 1, 0),
    metrics.accuracy_score: ("error", -1, 1),
    metrics.mean_squared_error: ("mse", 1, 0),
    metrics.mean_absolute_error: ("mae", 1, 0),
}
Score = Callable[[Array, Array, Array], Array]


class _Predictions(BaseEstimator):
    """Stands for a fitted estimator, whose predictor on the scorer's rows is `eta`, (K, rows)."""

    def __init__(self, outcomes: Outcomes, eta: Array, classes: Array | None) -> None:
        self.outcomes, self.eta, self.classes = outcomes, eta, classes
        if classes is not None:
            self.classes_ = classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def _by_row(self, values: Array) -> Array:
        return values.T if self.outcomes.family.is_multiple else values[0]

    def decision_function(self, _: Any) -> Array:
        return self._by_row(self.eta)

    def predict_proba(self, _: Any) -> Array:
        chances = self.outcomes.family.mean(self.eta)
        return (chances if len(chances) > 1 else np.vstack((1 - chances, chances))).T

    def predict(self, X: Any) -> Array:
        if self.classes is None:
            return self._by_row(self.outcomes.family.mean(self.eta))
        return self.classes[self.predict_proba(X).argmax(axis=1)]


def _as_scorer(function: Any) -> tuple[Any, str, bool]:
    """A scorer that gives the function's own values, its name, and whether higher is better."""
    plain = getattr(function, "func", function)  # of a functools.partial
    name, second = plain.__name__, list(inspect.signature(plain).parameters)[1]
    if not name.endswith(_LOWER_IS_BETTER + _HIGHER_IS_BETTER):
        raise ValueError(f"metric {name} is neither a score nor a loss; wrap it in make_scorer")
    response = "decision_function" if second == "pred_decision" else "predict"
    if second in ("y_score", "y_prob", "y_proba") or "log_loss" in name:
        response = "predict_proba"
    scorer = metrics.make_scorer(function, response_method=response)
    return scorer, name, name.endswith(_HIGHER_IS_BETTER)


def with_labels(scorer: Any, labels: Array) -> Any:
    """Tell a scorer of all classes, as a fold may lack some."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    taken, scorer = inspect.signature(scorer._score_func).parameters, copy.copy(scorer)
    known = {"labels": labels} | ({"pos_label": labels[1]} if labels.size == 2 else {})
    if "labels" in taken:
        scorer._kwargs = {name: known[name] for name in known if name in taken} | scorer._kwargs
    return scorer


def is_scorer_name(name: str) -> bool:
    return name in metrics.get_scorer_names()


def from_sklearn(
    outcomes: Outcomes, metric: Any, built_in: Mapping[str, Score]
) -> tuple[str, Score, bool]:
    """The `name`, `score` and `higher_is_better` of a `Metric`."""
    family, y, weights = outcomes.family, outcomes.y, outcomes.weights
    classes = outcomes.classes if family.is_classifier else None
    plain = getattr(metric, "func", metric)
    if inspect.isfunction(plain):
        scorer, name, higher_is_better = _as_scorer(metric)
    else:
        scorer, name, higher_is_better = metrics.get_scorer(metric), str(metric), True
    function = getattr(scorer, "_score_func", scorer)
    if getattr(function, "func", function).__module__.endswith("_regression"):
        classes = None  # squared error and its like are those of the probabilities
    if family.is_survival:
        raise ValueError(f"metric {name} is scikit-learn's, which has none for family 'cox'")
    own, slope, constant = _SAME_AS.get(function, ("", 1, 0))
    # A scorer for AUC that is not told of probabilities scores the predicted labels.
    is_usual = own != "auc" or "predict_proba" in getattr(scorer, "_response_method", ())
    if own in built_in and is_usual and not (family.is_multiple or scorer._kwargs):
        same, sign = built_in[own], scorer._sign
        return name, lambda *at: sign * (slope * same(*at) + constant), higher_is_better
    observed = family.observed(y)
    if classes is not None:
        if (y % 1).any():
            raise ValueError(f"metric {name} needs a label in each row, but y holds proportions")
        # Unless it is told a label, a scorer takes 1 for the positive class, as the fit does.
        told = getattr(scorer, "_kwargs", {}) | getattr(function, "keywords", {})
        if not (family.is_multiple or told.keys() & {"pos_label", "labels"}):
            classes = np.arange(2)
        if "predict_proba" in getattr(scorer, "_response_method", ()):
            scorer = with_labels(scorer, classes)
        observed = classes[y.argmax(axis=0) if family.is_multiple else y[0].astype(int)]

    def score(eta: Array, test: Array, _: Array) -> Array:
        given = {"sample_weight": weights[test]} if np.ptp(weights[test]) else {}
        fits = [_Predictions(outcomes, each, classes) for each in eta.transpose(1, 0, 2)]
        try:
            with config_context(enable_metadata_routing=False, skip_parameter_validation=True):
                return np.array([float(scorer(fit, None, observed[test], **given)) for fit in fits])
        except ValueError:
            if classes is None or np.unique(observed[test]).size == classes.size:
                raise
            return np.full(len(fits), np.nan)  # undefined, as these rows lack a class

    return name, score, higher_is_better
