"""scikit-learn's scorers and metric functions as `metric`."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import problem
from sklearn import metrics

import fastenet as fe


@pytest.mark.parametrize(
    ("family", "theirs", "ours", "convert"),
    [
        ("gaussian", metrics.mean_squared_error, "mse", lambda x: x),
        ("gaussian", "neg_mean_absolute_error", "mae", lambda x: -x),
        ("poisson", metrics.mean_poisson_deviance, "deviance", lambda x: x),
        ("binomial", metrics.roc_auc_score, "auc", lambda x: x),
        ("binomial", metrics.get_scorer("roc_auc"), "auc", lambda x: x),
        ("binomial", metrics.accuracy_score, "error", lambda x: 1 - x),
        ("binomial", metrics.brier_score_loss, "mse", lambda x: x),
        ("binomial", "neg_mean_squared_error", "mse", lambda x: -x),
        ("binomial", metrics.log_loss, "deviance", lambda x: 2 * x),
        ("multinomial", "neg_log_loss", "deviance", lambda x: -2 * x),
        ("multinomial", metrics.make_scorer(metrics.accuracy_score), "error", lambda x: 1 - x),
    ],
)
def test_they_give_the_built_in_scores_and_choose_the_same_lambda(family, theirs, ours, convert):
    X, y = problem(120, 10, family)
    y = np.array(["no", "yes", "z"])[y] if "nomial" in family else y
    options = {"family": family, "n_lambdas": 8, "lambda_min_ratio": 0.05}
    options["sample_weight"] = np.linspace(0.5, 2, 120)
    other, own = (fe.cross_validate(X, y, 3, metric=each, **options) for each in (theirs, ours))
    assert_allclose(convert(other.mean), own.mean)
    assert other.lambda_min == own.lambda_min < own.lambdas[0]


def test_multiclass_auc_is_one_against_one():
    X, y = problem(120, 10, "multinomial")
    theirs = functools.partial(metrics.roc_auc_score, multi_class="ovo")
    other, own = (
        fe.cross_validate(X, y, 3, family="multinomial", metric=each, n_lambdas=6)
        for each in (theirs, "auc")
    )
    assert_allclose(other.mean, own.mean)


def test_a_function_without_a_direction_is_refused():
    with pytest.raises(ValueError, match="neither a score nor a loss"):
        fe.cross_validate(*problem(family="binomial"), metric=metrics.confusion_matrix)
    with pytest.raises(ValueError, match="none for family 'cox'"):
        fe.cross_validate(*problem(family="cox"), family="cox", metric="r2")


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_log_loss_counts_the_folds_that_lack_a_class(family):
    X, y = problem(100, 5, family)
    y = np.where(np.arange(100) < 4, y.max(), np.minimum(y, y.max() - 1))
    other, own = (
        fe.cross_validate(X, y, family=family, metric=each, lambdas=[0.05])
        for each in ("neg_log_loss", "deviance")
    )
    assert_allclose(-2 * other.mean, own.mean)


def test_a_scorer_may_name_its_positive_label():
    X, codes = problem(120, 10, "binomial")
    y, options = np.array(["ill", "well"])[codes], {"family": "binomial", "lambdas": [0.05]}
    expected = fe.cross_validate(X, 1 - codes, np.arange(120) % 3, metric="recall", **options).mean
    for metric in (
        functools.partial(metrics.recall_score, pos_label="ill"),
        metrics.make_scorer(metrics.recall_score, pos_label="ill"),
    ):
        assert_allclose(
            fe.cross_validate(X, y, np.arange(120) % 3, metric=metric, **options).mean, expected
        )


@pytest.mark.parametrize(
    "name", ["roc_auc_score", "accuracy_score", "mean_squared_error", "mean_absolute_error"]
)
def test_the_shortcuts_equal_scikit_learns_own_functions(name):
    X, y = problem(120, 10, "binomial")
    options = {"family": "binomial", "n_lambdas": 8, "sample_weight": np.linspace(0.5, 2, 120)}
    function = getattr(metrics, name)
    quick, slow = (
        fe.cross_validate(X, y, 3, metric=each, **options)
        for each in (function, functools.partial(function))  # which has no shortcut
    )
    assert_allclose(quick.mean, slow.mean)
