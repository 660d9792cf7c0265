"""Scores of held-out predictions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._inputs.options import choice
from .._inputs.request import Request
from .._typing import Array

UserMetric = Callable[[Array, Array, Array], float]


class Metric(NamedTuple):
    """`score(eta, test, train)` takes eta (K, L, rows) and gives L scores, or NaN if undefined.

    The rows are the test rows, or all rows if `needs_all_rows`. Test rows have positive weight. A
    metric that is a weighted mean also has `by_row(eta, test)`, which gives (L, rows).
    """

    name: str
    score: Callable[[Array, Array, Array], Array]
    higher_is_better: bool = False
    needs_all_rows: bool = False
    can_tie: bool = False
    by_row: Callable[[Array, Array], Array] | None = None


def row_deviance(request: Request, eta: Array, rows: Any) -> Array:
    """Shape (L, rows)."""
    family, y = request.spec.family, request.spec.y[:, None, rows]
    with np.errstate(over="ignore", invalid="ignore"):
        deviance = 2 * (family.held_out_loss(y, eta) - family.saturated_loss(y)).sum(axis=0)
    return np.nan_to_num(deviance, nan=np.inf, posinf=np.inf)


def _auc(y: Array, eta: Array, weights: Array) -> float:
    ranks = np.unique(eta, return_inverse=True)[1]
    cases, controls = np.bincount(ranks, weights * y), np.bincount(ranks, weights * (1 - y))
    pairs = cases.sum() * controls.sum()
    return cases.dot(np.cumsum(controls) - controls / 2) / pairs if pairs else np.nan


def choose_metric(request: Request, metric: str | UserMetric) -> Metric:
    family, y, weights = request.spec.family, request.spec.y, request.weights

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
        return np.array([_auc(y[0, test], each, weights[test]) for each in eta[0]])

    def concordance(eta: Array, test: Array, _: Array) -> Array:
        return family.concordance(y[:, test], weights[test], eta[0])

    def partial_deviance(eta: Array, test: Array, train: Array) -> Array:
        """What the test rows add to the deviance: their risk sets alone would be too small."""
        both = train.astype(float)
        both[test] = 1.0
        deviances = []
        for counts in (both, train):
            loss, least = family.bind(y, weights * counts), family.saturated(y, weights * counts)
            deviances.append([loss.evaluate(each[None].copy()) - least for each in eta[0]])
        return 2 * np.subtract(deviances[0], deviances[1]) / weights[test].sum()

    def users(eta: Array, test: Array, _: Array) -> Array:
        assert callable(metric)
        observed = family.observed(y[:, test])
        predicted = family.mean(eta).transpose(1, 2, 0)
        predicted = predicted if family.is_multiple else predicted[..., 0]
        return np.array([float(metric(observed.copy(), each, weights[test])) for each in predicted])

    if callable(metric):
        return Metric(getattr(metric, "__name__", "score"), users, can_tie=True)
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
            "deviance": mean_of("deviance", lambda eta, test: row_deviance(request, eta, test)),
            "mse": mean_of("mean squared error", lambda *at: (error(*at) ** 2).sum(axis=0)),
            "mae": mean_of("mean absolute error", lambda *at: np.abs(error(*at)).sum(axis=0)),
        }
        if family.is_quadratic:
            known["deviance"] = known["mse"]
        if family.is_classifier:
            known["error"] = mean_of("error rate", misclassified, can_tie=True)
        if family.is_classifier and not family.is_multiple:
            known["auc"] = Metric("AUC", auc, higher_is_better=True, can_tie=True)
    return known[choice(metric, f"metric, for family {family.name!r},", list(known))]
