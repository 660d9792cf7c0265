"""`assess`: a model's scores on new rows, with intervals."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._docstrings import documented
from .._inputs.glossary import NEW_ROWS, RESULTS
from .._inputs.labels import as_names
from .._inputs.matrix import Matrix
from .._inputs.options import number
from .._inputs.response import Outcomes, read_new_outcomes
from .._results.assessment import Assessment
from .._results.path import Model, Unmatched, Unseen
from .._results.selection import Selection
from .._typing import Array
from . import assessment_lines as lines
from .metrics import Metric, built_in_metrics
from .uncertainty import MOST_BLOCKS, effective_count, row_error

_MOST_DF = MOST_BLOCKS - 1  # the degrees of freedom of the largest jackknife
# A share of concordant pairs is at best as precise as a share of this many trials for each case.
_TRIALS_PER_CASE = 4


def _ratios(outcomes: Outcomes) -> dict[str, Metric]:
    """Scores that compare two sums over the rows."""
    family, y, weights, _ = outcomes

    def unexplained(eta: Array, test: Array, _: Array) -> Array:
        own, share = y[:, test], weights[test] / weights[test].sum()
        total = np.sum((own - (own @ share)[:, None]) ** 2 @ share)
        errors = ((own[:, None] - family.mean(eta)) ** 2).sum(axis=0) @ share
        return errors / total if total > 0 else errors * np.nan

    def observed_over_predicted(eta: Array, test: Array, _: Array) -> Array:
        return y[0, test] @ weights[test] / (family.mean(eta)[0] @ weights[test])

    ratios = {}
    if not (family.is_classifier or family.is_survival):
        ratios["r2"] = Metric("1 - R^2", unexplained)
    if family.ratio_name and not family.is_survival:
        ratios["observed_over_predicted"] = Metric("calibration", observed_over_predicted)
    return ratios


def _most_trials(name: str, outcomes: Outcomes, rows: Array) -> float | None:
    """For a score that is a share: the number of independent trials that it could stand for."""
    y, weights = outcomes.y[:, rows], outcomes.weights[rows]
    if name == "concordance":
        return _TRIALS_PER_CASE * effective_count(weights * y[1])
    if name == "auc":
        classes = y if len(y) > 1 else np.vstack((y, 1 - y))
        counts = np.array([effective_count(weights * each) for each in classes if each.any()])
        return _TRIALS_PER_CASE * counts.size * (counts.size - 1) / 2 / (1 / counts).sum()
    return effective_count(weights) if name == "error" and not (y % 1).any() else None


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _interval(score: Any, se: Any, quantile: float, most_trials: float | None) -> Array:
    """Wilson's for a share, on the number of trials that gives its standard error.

    Other scores are positive and skewed, so their interval is symmetric in the logarithm.
    """
    if most_trials is None:
        if score == 0:
            return np.array([0.0, np.inf])
        return score * np.exp(np.array([-quantile, quantile]) * se / abs(score))
    trials = max(np.fmin(score * (1 - score) / se**2, most_trials), 1e-9)
    pull = quantile**2 / trials
    margin = np.sqrt(pull * score * (1 - score) + pull**2 / 4)
    return np.clip((score + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1)


@np.errstate(over="ignore", invalid="ignore")  # a wild prediction shows as an infinite score
def _estimates(outcomes: Outcomes, eta: Array, units: Array, level: float) -> dict[str, Array]:
    rows, estimates = np.flatnonzero(outcomes.weights), {}
    weights, no_training = outcomes.weights[rows], np.zeros(outcomes.weights.size)
    count = effective_count(np.bincount(units[rows], weights))
    quantile = scipy.special.stdtrit(np.clip(count - 1, 1, _MOST_DF), (1 + level) / 2)
    for name, metric in (built_in_metrics(outcomes) | _ratios(outcomes)).items():
        own, metric = eta if metric.needs_all_rows else eta[..., rows], metric._replace(gross=None)
        score = metric.score(own, rows, no_training)[0]
        se = row_error(metric, own, rows, no_training, weights, units[rows])[0]
        ends = _interval(score, se, quantile, _most_trials(name, outcomes, rows))
        estimates[name] = (
            1 - np.append(score, ends[::-1]) if name == "r2" else np.append(score, ends)
        )
    return estimates


@np.errstate(over="ignore", invalid="ignore")
def _plot_data(outcomes: Outcomes, eta: Array) -> dict[str, Any]:
    rows, family = np.flatnonzero(outcomes.weights), outcomes.family
    y, weights, eta = outcomes.y[:, rows], outcomes.weights[rows], eta[:, rows]
    data: dict[str, Any] = dict.fromkeys(("roc", "calibration", "observed", "survival"), ())
    data["confusion_counts"] = None
    if family.is_survival:
        return data | {"survival": lines.survival_by_risk(y, eta[0], weights)}
    mean, names = family.mean(eta), [""] if outcomes.classes is None else as_names(outcomes.classes)
    each = list(zip(names[-len(y) :], y, mean))
    data["calibration"] = tuple(lines.calibration(*own, weights) for own in each)
    if not family.is_classifier:
        return data | {"observed": tuple(lines.observed(*own) for own in each)}
    data["roc"] = tuple(
        lines.roc(*own, weights) for own in each if own[1].any() and own[1].min() < 1
    )
    if not family.is_multiple:
        y, eta = np.vstack((1 - y, y)), np.vstack((np.zeros(rows.size), eta))
    likeliest = eta.argmax(axis=0)
    data["confusion_counts"] = np.array([np.bincount(likeliest, weights * k, len(y)) for k in y])
    return data


def predictor_and_outcomes(
    model: Model,
    X: Any,
    y: ArrayLike,
    covariates: Any = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    unseen: Unseen = "warn",
    unmatched: Unmatched = "error",
) -> tuple[Matrix, Array, Outcomes]:
    """New rows, the model's predictor on them, (K, 1, n), and what was observed."""
    setup = model.setup
    matrix, eta = model.path._read_and_link(X, offset, covariates, unseen, unmatched)
    outcomes = read_new_outcomes(
        matrix, y, setup.family, setup.classes, len(eta), sample_weight, strata
    )
    return matrix, eta - model.path.link_center[:, None], outcomes


@documented({**RESULTS, **NEW_ROWS})
def assess(
    model: Model | Selection,
    X: Any,
    y: ArrayLike,
    *,
    covariates: Any = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    fold_groups: ArrayLike | None = None,
    level: float = 0.95,
    unseen: Unseen = "warn",
    unmatched: Unmatched = "error",
) -> Assessment:
    """Score a model on rows that played no part in fitting or choosing it.

    Parameters
    ----------
    model : Model or CrossValidation
        A cross-validation stands for its model at `lambda_min`.
    fold_groups : array-like
        One label a row, such as the person. The intervals then allow for dependence among rows
        with the same label.

    Returns
    -------
    Assessment
        Every score that suits the family, with an interval, and the family's plots.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(400, family="binomial")
    >>> cv = fe.cross_validate(X[:200], y[:200], family="binomial")
    >>> result = fe.assess(cv, X[200:], y[200:])
    >>> round(result.scores["auc"], 1)
    0.8
    """
    model = model.model() if isinstance(model, Selection) else model
    if not isinstance(model, Model):
        raise TypeError(
            f"assess takes a Model, such as path[i] or cv.model(); got {type(model).__name__}"
        )
    setup, level = model.setup, number(level, "level", 0, 1, "()")
    matrix, eta, outcomes = predictor_and_outcomes(
        model, X, y, covariates, sample_weight, offset, strata, unseen, unmatched
    )
    units = np.arange(outcomes.weights.size)
    if fold_groups is not None:
        units = matrix.labels_per_row(fold_groups, "fold_groups").codes
    estimates = _estimates(outcomes, eta, units, level)
    return Assessment(
        setup=setup,
        n_rows=int(np.count_nonzero(outcomes.weights)),
        level=level,
        metrics=tuple(estimates),
        estimates=np.array(list(estimates.values())),
        **_plot_data(outcomes, eta[:, 0]),
    )
