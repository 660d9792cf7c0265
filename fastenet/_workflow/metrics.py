"""Scores of held-out predictions."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._families.protocol import Family
from .._inputs.options import choice
from .._inputs.response import Outcomes
from .._typing import Array

UserMetric = Callable[[Array, Array, Array], float]


class Metric(NamedTuple):
    """`score(eta, test, train)` takes eta (K, L, rows) and gives L scores, or NaN if undefined.

    The rows are the test rows, or all rows if `needs_all_rows`. Test rows have positive weight. A
    metric that is a weighted mean also has `by_row(eta, test)`, which gives (L, rows). If it
    expects outliers, `gross(eta, test)` is the part of each row's score that all fits share.
    """

    name: str
    score: Callable[[Array, Array, Array], Array]
    higher_is_better: bool = False
    needs_all_rows: bool = False
    can_tie: bool = False
    by_row: Callable[[Array, Array], Array] | None = None
    gross: Callable[[Array, Array], Array] | None = None


def row_deviance(outcomes: Outcomes, eta: Array, rows: Any) -> Array:
    """Shape (L, rows)."""
    family, y = outcomes.family, outcomes.y[:, None, rows]
    with np.errstate(over="ignore", invalid="ignore"):
        deviance = 2 * (family.held_out_loss(y, eta) - family.saturated_loss(y)).sum(axis=0)
    return np.nan_to_num(deviance, nan=np.inf, posinf=np.inf)


def null_predictor(family: Family, y: Array, offset: Array, shares: Array) -> Array:
    """The offset, (K, n), plus the constant that brings its mean to that of y."""
    return offset + (family.link(y @ shares) - family.link(family.mean(offset) @ shares))[:, None]


def _auc(y: Array, eta: Array, weights: Array) -> float:
    ranks = np.unique(eta, return_inverse=True)[1]
    cases, controls = np.bincount(ranks, weights * y), np.bincount(ranks, weights * (1 - y))
    pairs = cases.sum() * controls.sum()
    return cases.dot(np.cumsum(controls) - controls / 2) / pairs if pairs else np.nan


def _multiclass_auc(y: Array, chances: Array, weights: Array) -> float:
    """Hand and Till's (2001): the mean AUC of one class against another, among those present."""
    totals = y @ weights
    shares = (y * weights)[totals > 0] / totals[totals > 0, None]
    count, all_shares, total = len(shares), shares.sum(axis=0), 0.0
    for own, chance in zip(shares, chances[totals > 0]):
        ranks = np.unique(chance, return_inverse=True)[1]
        others = np.bincount(ranks, all_shares - own)
        total += float(np.bincount(ranks, own) @ (np.cumsum(others) - others / 2))
    return total / (count * (count - 1)) if count > 1 else np.nan


def built_in_metrics(outcomes: Outcomes) -> dict[str, Metric]:
    """Those that suit the family, by the names that `metric` takes."""
    family, y, weights, _ = outcomes

    def mean_of(
        name: str, by_row: Callable[[Array, Array], Array], can_tie: bool = False
    ) -> Metric:
        by_row = np.errstate(over="ignore")(by_row)

        def score(eta: Array, test: Array, _: Array) -> Array:
            with np.errstate(over="ignore"):
                return by_row(eta, test) @ (weights[test] / weights[test].sum())

        return Metric(name, score, can_tie=can_tie, by_row=by_row)

    def error(eta: Array, test: Array) -> Array:
        return y[:, None, test] - family.mean(eta)

    def misclassified(eta: Array, test: Array) -> Array:
        if len(eta) == 1:
            return np.where(eta[0] > 0, 1 - y[0, test], y[0, test])
        return 1 - y[eta.argmax(axis=0), test]

    def auc(eta: Array, test: Array, _: Array) -> Array:
        if family.is_multiple:
            chances = family.mean(eta).transpose(1, 0, 2)
            return np.array([_multiclass_auc(y[:, test], each, weights[test]) for each in chances])
        return np.array([_auc(y[0, test], each, weights[test]) for each in eta[0]])

    def concordance(eta: Array, test: Array, _: Array) -> Array:
        return family.concordance(y[:, test], weights[test], eta[0])

    def partial_deviance(eta: Array, test: Array, train: Array) -> Array:
        """What the test rows add to the deviance: their risk sets alone would be too small."""
        both = train.astype(float)
        both[test] = 1.0
        deviances = np.zeros((2, eta.shape[1]))
        for row, counts in enumerate((both, train) if train.any() else (both,)):
            loss, least = family.bind(y, weights * counts), family.saturated(y, weights * counts)
            deviances[row] = [loss.evaluate(each[None].copy()) - least for each in eta[0]]
        return 2 * (deviances[0] - deviances[1]) / weights[test].sum()

    if family.is_survival:
        known = {
            "deviance": Metric(
                "partial likelihood deviance", partial_deviance, needs_all_rows=True
            ),
            "concordance": Metric(
                "concordance index", concordance, higher_is_better=True, can_tie=True
            ),
        }
    else:
        known = {
            "deviance": mean_of("deviance", lambda eta, test: row_deviance(outcomes, eta, test)),
            "mse": mean_of("mean squared error", lambda *at: (error(*at) ** 2).sum(axis=0)),
            "mae": mean_of("mean absolute error", lambda *at: np.abs(error(*at)).sum(axis=0)),
        }
        if family.is_quadratic:
            known["deviance"] = known["mse"]
        if family.is_robust:
            known["deviance"] = known["deviance"]._replace(
                gross=lambda eta, test: family.gross_deviance(y[:, test], eta)
            )
        if family.is_classifier:
            known["error"] = mean_of("error rate", misclassified, can_tie=True)
            known["auc"] = Metric("AUC", auc, higher_is_better=True, can_tie=True)
    return known


def _users_metric(outcomes: Outcomes, function: UserMetric) -> Metric:
    family, y, weights, _ = outcomes

    def score(eta: Array, test: Array, _: Array) -> Array:
        observed, predicted = family.observed(y[:, test]), family.mean(eta).transpose(1, 2, 0)
        predicted = predicted if family.is_multiple else predicted[..., 0]
        return np.array(
            [float(function(observed.copy(), each, weights[test])) for each in predicted]
        )

    return Metric(getattr(function, "__name__", "score"), score, can_tie=True)


def _is_from_sklearn(metric: Any) -> bool:
    """A function, perhaps in a functools.partial, a scorer, or a scorer's name."""
    if not isinstance(metric, str):
        return str(getattr(getattr(metric, "func", metric), "__module__", "")).startswith(
            "sklearn."
        )
    if importlib.util.find_spec("sklearn") is None:
        return False
    from .sklearn_metrics import is_scorer_name

    return is_scorer_name(metric)


def choose_metric(outcomes: Outcomes, metric: str | UserMetric) -> Metric:
    known = built_in_metrics(outcomes)
    if isinstance(metric, str) and metric in known:
        return known[metric]
    if _is_from_sklearn(metric):
        from .sklearn_metrics import from_sklearn

        scores = {name: each.score for name, each in known.items()}
        return Metric(*from_sklearn(outcomes, metric, scores), can_tie=True)
    if callable(metric):
        return _users_metric(outcomes, metric)
    return known[choice(metric, f"metric, for family {outcomes.family.name!r},", list(known))]
