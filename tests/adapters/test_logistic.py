"""`LogisticRegression` and its CV form, against scikit-learn's own."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from oracle import problem
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold

from fastenet import sklearn as ours

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Inconsistent values")
TIGHT = {"tol": 1e-10, "max_iter": 10**5, "random_state": 0}
WEIGHTS = np.linspace(0.5, 2, 90)
LAYOUTS = [{}]
if "use_legacy_attributes" in theirs.LogisticRegressionCV().get_params():
    LAYOUTS.append({"use_legacy_attributes": False})


def data(family):
    X, codes = problem(90, 6, family)
    return X / X.std(axis=0), np.array(list("abc"))[codes]


def assert_same_attributes(mine, other, atol):
    for name in (each for each in vars(other) if each.endswith("_")):
        value, expected = getattr(mine, name), getattr(other, name)
        if isinstance(expected, dict):
            assert list(value) == list(expected)
            value, expected = list(value.values()), list(expected.values())
        assert np.shape(value) == np.shape(expected), name
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(value, expected, atol=atol, err_msg=name)
        elif name != "n_iter_":
            assert np.array_equal(value, expected), name


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        ("binomial", {"solver": "newton-cg"}),
        ("multinomial", {"solver": "newton-cg", "class_weight": "balanced", "C": 0.3}),
        ("binomial", {"solver": "newton-cg", "penalty": None}),
        ("binomial", {"solver": "liblinear", "penalty": "l1", "C": 0.2, "intercept_scaling": 3}),
        ("binomial", {"solver": "liblinear", "class_weight": {"a": 4}}),
        ("multinomial", {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0.6}),
        ("binomial", {"solver": "saga", "penalty": "l1", "fit_intercept": False}),
    ],
)
def test_one_fit(family, parameters, store):
    X, y = data(family)
    mine = ours.LogisticRegression(**parameters, **TIGHT).fit(store(X), y, WEIGHTS)
    other = theirs.LogisticRegression(**parameters, **TIGHT).fit(X, y, WEIGHTS)
    assert_same_attributes(mine, other, 1e-5)
    assert_allclose(mine.predict_proba(store(X)), other.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        ("binomial", {}),
        ("multinomial", {"scoring": "neg_log_loss", "class_weight": "balanced"}),
        ("binomial", {"scoring": "roc_auc", "refit": False, "fit_intercept": False}),
        ("binomial", {"solver": "liblinear", "penalty": "l1", "scoring": "neg_log_loss"}),
        ("multinomial", {"solver": "saga", "penalty": "elasticnet", "l1_ratios": [0.2, 0.9]}),
    ],
)
def test_the_search(family, parameters, layout):
    X, y = data(family)
    parameters = {"solver": "newton-cg", "Cs": [1, 0.1, 5], "cv": 3} | parameters | layout | TIGHT
    mine, other = (each.LogisticRegressionCV(**parameters).fit(X, y) for each in (ours, theirs))
    if parameters.get("refit") is False:  # scikit-learn 1.7 has None for no ratio here
        other.l1_ratio_ = mine.l1_ratio_
    assert_same_attributes(mine, other, 1e-4)


def test_weights_and_groups_are_routed():
    X, y = data("binomial")
    scores = []
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = sklearn.metrics.get_scorer("roc_auc").set_score_request(sample_weight=True)
        for each in ours, theirs:
            search = each.LogisticRegressionCV(Cs=3, cv=GroupKFold(3), scoring=scorer, **TIGHT)
            scores.append(search.fit(X, y, WEIGHTS, groups=np.arange(90) % 6).scores_["b"])
    assert_allclose(*scores)


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("labels", [["a"] * 89 + ["b"], ["b"] * 44 + ["c"] * 45 + ["a"]])
def test_a_class_with_one_row_ends_no_search(labels):
    X, _ = data("binomial")
    model = ours.LogisticRegressionCV(scoring="neg_log_loss").fit(X, labels)
    assert np.isfinite(model.scores_["b"]).all()
    assert_allclose(model.predict_proba(X).mean(axis=0).min(), 1 / 90, rtol=1e-3)


def test_a_class_without_weight_keeps_its_column_of_zeros():
    X, y = data("multinomial")
    model = ours.LogisticRegression().fit(X, y, sample_weight=y != "a")
    assert model.classes_.size == 3 and model.predict_proba(X)[:, 0].max() < 1e-15


def test_separable_classes_without_a_penalty_warn():
    X, _ = data("binomial")
    with pytest.warns(ConvergenceWarning, match="separable"):
        assert ours.LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) == 1
