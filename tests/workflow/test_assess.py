import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from oracle import FAMILIES, problem
from scipy import sparse, special, stats
from sklearn import metrics

import fastenet as fe

WEIGHTS = np.linspace(0.2, 3, 100)
PLOTS = {"binomial": 3, "multinomial": 3, "cox": 1}


def held_out(family, **options):
    X, y = problem(200, 8, family)
    return fe.fit(X[:100], y[:100], 0.02, family=family, **options), X[100:], y[100:]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_prints_plots_and_saves(family):
    model, X, y = held_out(family)
    result = fe.assess(model, X, y)
    for name, (lower, upper) in result.intervals.items():
        assert lower < result.scores[name] < upper and name in repr(result)
    assert result.to_frame()["metric"].tolist() == list(result.scores)
    assert_allclose(fe.assess(model, sparse.csr_array(X), y).estimates, result.estimates)
    result.save(file := io.BytesIO())
    assert fe.load(file) == result
    figure = result.plot().figure
    assert len(figure.axes) == PLOTS.get(family, 2)
    figure.canvas.draw()
    pyplot.close(figure)


def test_binomial_scores_are_those_of_scikit_learn():
    model, X, y = held_out("binomial")
    result, chance = fe.assess(model, X, y, sample_weight=WEIGHTS), model.predict(X)
    weights = {"sample_weight": WEIGHTS}
    expected = {
        "auc": metrics.roc_auc_score(y, chance, **weights),
        "deviance": 2 * metrics.log_loss(y, chance, **weights),
        "mse": metrics.brier_score_loss(y, chance, **weights),
        "error": metrics.zero_one_loss(y, chance > 0.5, **weights),
        "observed_over_predicted": y @ WEIGHTS / (chance @ WEIGHTS),
    }
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected)
    assert_allclose(result.confusion_counts, metrics.confusion_matrix(y, chance > 0.5, **weights))
    assert np.trapezoid(result.roc[0].y, result.roc[0].x) == pytest.approx(expected["auc"])


def test_multiclass_auc_and_r2_are_those_of_scikit_learn():
    model, X, y = held_out("multinomial")
    expected = metrics.roc_auc_score(y, model.predict(X), multi_class="ovo")
    assert fe.assess(model, X, y).scores["auc"] == pytest.approx(expected)
    model, X, y = held_out("gaussian")
    expected = metrics.r2_score(y, model.predict(X), sample_weight=WEIGHTS)
    assert fe.assess(model, X, y, sample_weight=WEIGHTS).scores["r2"] == pytest.approx(expected)


def test_concordance_and_survival_curves():
    model, X, y = held_out("cox")
    result, risk, (time, event) = fe.assess(model, X, y), model.predict(X), y.T
    is_tied = (time[:, None] == time) & (event == 0)
    pairs = (event[:, None] == 1) & ((time[:, None] < time) | is_tied)
    assert result.scores["concordance"] == pytest.approx((risk[:, None] > risk)[pairs].mean())
    low = np.argsort(risk)[:33]
    curve = stats.ecdf(stats.CensoredData.right_censored(time[low], event[low] == 0)).sf
    assert [line.label for line in result.survival] == ["low risk", "middle", "high risk"]
    assert_allclose(result.survival[0].y, curve.evaluate(result.survival[0].x))


def test_new_rows_may_lack_a_class_but_not_add_one():
    X, codes = problem(200, 8, "multinomial")
    labels = pd.Series(np.array(["$a$", "_b", "c"])[codes])
    cv = fe.cross_validate(X, labels, 3, family="multinomial")
    result = fe.assess(cv, X[codes > 0], labels[codes > 0])
    assert result.confusion_counts[0].sum() == 0 and result.scores["auc"] > 0.7
    assert [text.get_text() for text in result.plot(kind="roc").get_legend().texts] == ["_b", "c"]
    with pytest.raises(ValueError, match="'d'"):
        fe.assess(cv, X, labels.replace("c", "d"))
    with pytest.raises(TypeError, match="takes a Model"):
        fe.assess(cv.path, X, labels)


@pytest.mark.parametrize(("n", "intercept"), [(60, 0), (300, -3.5)], ids=["small", "rare"])
def test_intervals_cover_the_score_in_the_population(n, intercept):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200 * n, 2))
    y = rng.random(len(X)) < special.expit(intercept + 1.5 * X[:, 0])
    model = fe.fit(X[:1000], y[:1000], 0.001, family="binomial")
    truth = fe.assess(model, X, y).estimates[:, 0]
    ends = np.array([fe.assess(model, X[k::200], y[k::200]).estimates for k in range(200)])
    assert ((ends[..., 1] <= truth) & (truth <= ends[..., 2])).mean(axis=0).min() >= 0.9


def test_repeated_rows_of_one_person_do_not_narrow_an_interval():
    model, X, y = held_out("gaussian")
    rows = np.arange(100).repeat(5)
    repeated = fe.assess(model, X[rows], y[rows], fold_groups=rows)
    assert_allclose(repeated.estimates[0], fe.assess(model, X, y).estimates[0])


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_new_rows_may_have_no_claim_or_event(family):
    model, X, y = held_out(family)
    result = fe.assess(model, X, y * (0 if family == "poisson" else [1, 0]))
    expected = 2 * model.predict(X).mean() if family == "poisson" else 0
    assert result.scores["deviance"] == pytest.approx(expected) and repr(result)


def test_a_prediction_that_overflows_gives_an_infinite_score_and_no_flood_of_warnings():
    model, X, y = held_out("gamma")
    assert fe.assess(model, 1e4 * X, y).scores["mse"] == np.inf
