"""Tables and plots that read correctly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import problem

import fastenet as fe


@pytest.mark.parametrize("standardize", [True, False])
def test_the_most_important_term_comes_first_whatever_its_units(credit, standardize):
    X, y = credit
    model = fe.fit(X, y, 5, standardize=standardize, penalty_factor={"Age": 0})
    table = model.to_frame().set_index("term")
    assert table["importance"][1:].is_monotonic_decreasing
    expected = abs(model.coef[model.feature_names.index("Income")]) * X["Income"].std(ddof=0)
    assert table.loc["Income", "importance"] == pytest.approx(expected)
    assert list(table.index[table["unpenalized"]]) == ["intercept", "Age"]
    assert tuple(table.loc["Student = Yes", ["variable", "level"]]) == ("Student", "Yes")
    whole = model.to_frame(zeros=True).set_index("term")
    assert_allclose(whole.loc[list(model.feature_names), "coef"], model.coef)


def test_a_name_with_an_equals_sign_is_split_where_the_column_ends():
    X, y = problem(60, 1)
    frame = pd.DataFrame({"a = b": ["c = d", "e", "f"] * 20, "g = h": X[:, 0]})
    table = fe.fit(frame, y, 0.01).to_frame(zeros=True)
    assert {("a = b", "c = d"), ("g = h", "")} <= set(zip(table["variable"], table["level"]))


@pytest.mark.parametrize(
    ("family", "name"),
    [("binomial", "odds_ratio"), ("poisson", "rate_ratio"), ("cox", "hazard_ratio")],
)
def test_ratios(family, name):
    table = fe.fit(*problem(family=family), 0.05, family=family).to_frame().set_index("term")
    table = table.drop("intercept", errors="ignore")
    assert_allclose(table[name], np.exp(table["coef"]))
    assert not any("ratio" in each for each in fe.fit(*problem(), 0.1).to_frame())


def test_a_binomial_model_names_the_class_that_it_predicts():
    X, y = problem(family="binomial")
    counts = pd.DataFrame({"died": y, "lived": 1 - y})
    for response, named in (np.where(y, "died", "lived"), "lived"), (counts, "died"):
        cv = fe.cross_validate(X, response, 3, family="binomial", lambdas=[1, 0.1, 0.05, 0.001])
        assert all(f"chance of '{named}'" in repr(each) for each in (cv, cv.path, cv.model()))


def test_a_path_plot_labels_the_terms_that_it_is_told(credit):
    path = fe.fit_path(*credit)
    labels = {text.get_text() for text in path.plot(labels=["Age", "Student"]).texts}
    assert labels == {"Age", "Student = Yes"}
    with pytest.raises(ValueError, match="'Height'"):
        path.plot(labels=["Height"])


def test_a_curve_that_explodes_keeps_its_minimum_legible():
    cv = fe.cross_validate(*problem(60, 52), lambda_min_ratio=1e-6)
    low, high = cv.plot().get_ylim()
    assert low < cv.mean.min() < cv.null_mean < high < 2.5 * cv.null_mean < cv.mean.max()
