import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose
from oracle import problem
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastenet as fe
from fastenet import sklearn as ours

X, Y = problem(60, 25, "multigaussian")
y, WEIGHTS = Y[:, 0], np.linspace(0.5, 2, 60)
TIGHT = {"tol": 1e-12, "max_iter": 10**5}
CLASSES = [name for name in ours.__all__ if name[0].isupper() and "Cox" not in name]


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(name):
    few = {"Cs": 3, "cv": 3} if name == "LogisticRegressionCV" else {"alphas": 5}
    estimator = getattr(ours, name)(**(few if name.endswith("CV") else {}))
    results = check_estimator(estimator, on_fail=None)
    assert [
        (each["check_name"], each["exception"]) for each in results if each["status"] == "failed"
    ] == []
    assert len(results) > 40


@pytest.mark.parametrize("name", [name for name in CLASSES if hasattr(theirs, name)])
def test_the_defaults_are_the_same(name):
    expected = {
        k: v
        for k, v in getattr(theirs, name)().get_params().items()
        if v not in ("deprecated", "warn")
    }
    assert expected.items() <= getattr(ours, name)().get_params().items()


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    ("name", "target", "parameters"),
    [
        ("Lasso", y, {"alpha": 0.1}),
        ("Lasso", Y, {"alpha": 0.1, "positive": True}),
        ("ElasticNet", Y[:, :1], {"alpha": 0.1}),
        ("ElasticNet", Y, {"alpha": 0.1, "fit_intercept": False}),
        (
            "LassoCV",
            y,
            {"alphas": 12, "cv": ShuffleSplit(3, test_size=0.2, train_size=0.6, random_state=0)},
        ),
        ("ElasticNetCV", y, {"alphas": 8, "l1_ratio": [0.3, 0.9]}),
        ("ElasticNetCV", y, {"alphas": [0.1, 1, 0.3], "l1_ratio": [0.3, 0.9], "positive": True}),
        ("MultiTaskElasticNet", Y, {"alpha": 0.2}),
        ("MultiTaskLasso", Y[:, :1], {"alpha": 0.2}),
        ("MultiTaskLassoCV", Y, {"alphas": 6, "eps": 0.05}),
    ],
)
def test_fitted_attributes_match(name, target, parameters, storage):
    weights = {} if name.startswith("Multi") else {"sample_weight": WEIGHTS}
    mine = getattr(ours, name)(**parameters, **TIGHT).fit(storage(X), target, **weights)
    other = getattr(theirs, name)(**parameters, **TIGHT).fit(X, target, **weights)
    for attribute in (each for each in vars(other) if each.endswith("_")):
        value, expected = getattr(mine, attribute), getattr(other, attribute)
        assert np.shape(value) == np.shape(expected), attribute
        if attribute != "n_iter_":
            assert_allclose(value, expected, atol=1e-7, err_msg=attribute)
    assert_allclose(mine.predict(storage(X)), other.predict(X), atol=1e-6, strict=True)


@pytest.mark.parametrize("target", [y, Y])
@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
def test_paths_match(name, target):
    mine, other = (getattr(each, name)(X, target, eps=0.05, **TIGHT) for each in (ours, theirs))
    for value, expected in zip(mine, other, strict=True):
        assert_allclose(value, expected, atol=1e-7, strict=True)


def test_float32_stays_float32():
    model = ours.Lasso(0.1).fit(X.astype(np.float32), y)
    assert (
        model.coef_.dtype
        == model.intercept_.dtype
        == model.predict(X.astype(np.float32)).dtype
        == np.float32
    )


def test_the_duality_gap_is_real_and_max_iter_binds():
    X, y = problem(60, 2000)
    best = ours.ElasticNet(0.05, tol=1e-12).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="number of iterations.*Duality gap"):
        early = ours.ElasticNet(0.05, max_iter=2).fit(X, y)
    default = ours.ElasticNet(0.05).fit(X, y)

    def objective(model):
        return (
            np.mean((y - model.predict(X)) ** 2) / 2
            + 0.025 * (abs(model.coef_) + model.coef_**2 / 2).sum()
        )

    assert early.n_iter_ == 2
    assert 1e-3 < objective(early) - objective(best) <= early.dual_gap_
    assert objective(default) - objective(best) - 1e-14 <= default.dual_gap_ <= 1e-4 * y.var()


def test_a_warm_start_saves_rounds():
    X, y = problem(60, 2000)
    model = ours.Lasso(0.05, warm_start=True).fit(X, y)
    cold, rounds = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ == 0 < 1 < rounds
    assert_allclose(model.coef_, cold, atol=1e-10)


def test_the_added_parameters():
    frame = pd.DataFrame(X).add_prefix("x")
    added = {"standardize": True, "penalty_factor": {"x9": 0}}
    model = ours.LassoCV(
        cv=[(np.arange(60) % 4 != f, np.arange(60) % 4 == f) for f in range(4)],
        rule="1se",
        refit=True,
        **added,
    )
    model.fit(frame, y)
    cv = fe.cross_validate(frame, y, np.arange(60) % 4, gamma=0, lambdas=model.alphas_, **added)
    assert model.alpha_ == cv.lambda_1se > cv.lambda_min
    assert_allclose(model.coef_, cv.model("1se").coef, atol=1e-9)


def test_meta_estimators_and_routing():
    pipeline = make_pipeline(StandardScaler(), SelectFromModel(ours.Lasso(0.1)), ours.ElasticNet())
    search = GridSearchCV(pipeline, {"elasticnet__alpha": [0.01, 10]}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"elasticnet__alpha": 0.01}
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    assert (
        search.best_estimator_[1].get_support() == (search.best_estimator_[1].estimator_.coef_ != 0)
    ).all()
    groups = np.arange(60) % 6
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ours.LassoCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        mine, other = (
            each.LassoCV(cv=GroupKFold(3), alphas=5, **TIGHT).fit(X, y, groups=groups)
            for each in (ours, theirs)
        )
    assert_allclose(mine.mse_path_, other.mse_path_, rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_the_classifier_agrees_with_logistic_regression(family):
    X, codes = problem(100, 5, family)
    labels, shared = np.array(list("abc"))[codes], {"class_weight": "balanced", "tol": 1e-10}
    mine = ours.LogisticElasticNet(0.01, l1_ratio=0, **shared).fit(X, labels)
    other = theirs.LogisticRegression(solver="newton-cg", **shared).fit(X, labels)
    assert_allclose(mine.predict_proba(X), other.predict_proba(X), atol=1e-6)
    assert (
        ours.LogisticElasticNetCV(alphas=10, metric="error").fit(X, labels).score(X, labels) > 0.65
    )


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": -1}, {"alpha": "a"}, {"l1_ratio": 2}, {"selection": "x"}, {"max_iter": 0}],
)
def test_bad_parameters(parameters):
    with pytest.raises(ValueError, match=f"The '{next(iter(parameters))}' parameter of ElasticNet"):
        ours.ElasticNet(**parameters).fit(X, y)


def test_factors_go_by_name_and_a_tiny_ratio_has_the_same_grid():
    frame = pd.DataFrame(X[:, :3], columns=[2, 0, 1])
    assert ours.Lasso(0.01, penalty_factor={2: np.inf}).fit(frame, y).coef_[0] == 0
    assert not ours.lasso_path(frame, y, penalty_factor={2: np.inf})[1][0].any()
    assert_allclose(*(each.enet_path(X, y, l1_ratio=1e-5)[0] for each in (ours, theirs)))


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_the_default_strength_follows_the_scale_of_x(family, l1_ratio):
    X, y = problem(200, 8, family)
    plain, small = (ours.LogisticElasticNet(l1_ratio=l1_ratio).fit(X * by, y) for by in (1, 1e-4))
    assert_allclose(small.predict_proba(X * 1e-4), plain.predict_proba(X), atol=1e-3)
    assert small.score(X * 1e-4, y) > theirs.LogisticRegression().fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize(
    "classifier", [ours.LogisticElasticNet(0.01, l1_ratio=0.7), ours.LogisticElasticNetCV(alphas=9)]
)
def test_select_from_model_keeps_every_selected_column(classifier):
    X, y = problem(200, 12, "multinomial")
    selector = SelectFromModel(classifier).fit(X, y)
    assert (selector.get_support() == selector.estimator_.coef_.any(axis=0)).all()


def test_one_split_has_a_standard_error_for_the_1se_rule():
    split = [(np.arange(40), np.arange(40, 60))]
    best, simple = (ours.LassoCV(cv=split, rule=rule).fit(X, y) for rule in ("min", "1se"))
    assert simple.alpha_ > best.alpha_


def test_one_column_of_large_scale_does_not_set_the_default_strength():
    X, y = problem(300, 10, "binomial")
    plain = ours.LogisticElasticNet().fit(X, y).score(X, y)
    X[:, 9] *= 3e4
    assert ours.LogisticElasticNet().fit(X, y).score(X, y) == pytest.approx(plain, abs=0.02)


def test_containers_lose_no_null_name_or_dtype():
    holed = pa.chunked_array([pa.array([1.0, 2.0, None] * 20).dictionary_encode()])
    for data in ((X, holed), (pa.table({"a": holed}), y)):
        with pytest.raises(ValueError, match="NaN"):
            ours.Lasso().fit(*data)
    total = np.random.default_rng(0).dirichlet(np.ones(5), 60).astype(np.float32).sum(axis=1)
    frame = pd.DataFrame({"total": total, "x": X[:, 0]})
    model = ours.Lasso(1e-5, standardize=True).fit(frame, y)
    assert model.coef_[0] == 0
    with pytest.raises(TypeError, match="Dask frame"):
        model.predict(dd.from_pandas(frame, 2))


def test_a_fold_that_does_not_converge_is_reported():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200))
    y = X[:, :5].sum(axis=1) + rng.normal(size=60)
    with pytest.warns(ConvergenceWarning, match=r"^Objective did not converge.*Raise max_iter"):
        ours.LogisticElasticNetCV(max_iter=1, alphas=5).fit(X, y > 0)
    with warnings.catch_warnings():  # the folds too are judged by the duality gap
        warnings.simplefilter("error")
        ours.LassoCV(tol=0).fit(X, y)
