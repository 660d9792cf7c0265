"""`GeneralizedElasticNet`, `CoxElasticNet` and their CV forms."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from oracle import problem
from sklearn import linear_model, metrics, model_selection
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import fastenet as fe
from fastenet import sklearn as ours

RNG = np.random.default_rng(0)
POLICIES = pd.DataFrame(
    {"area": RNG.choice(list("abc"), 600), "year": RNG.integers(2000, 2020, 600)}
)
YEARS = RNG.uniform(0.1, 2, 600)
CLAIMS = RNG.poisson(YEARS * np.exp((POLICIES["area"] == "b") + 0.1 * (POLICIES["year"] - 2010)))


def with_events(cls):
    """The checks have one number for y, which here becomes the time of an event."""

    class Adapted(cls):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y if y is None else survival(y), sample_weight)

        def score(self, X, y):
            return super().score(X, survival(y))

    def survival(y):
        return np.column_stack((np.abs(np.asarray(y, float)) + 1, np.ones(len(np.asarray(y)))))

    Adapted.__qualname__ = Adapted.__name__ = f"Adapted{cls.__name__}"
    globals()[Adapted.__name__] = Adapted  # for pickle
    return Adapted


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        ours.GeneralizedElasticNet(family="poisson"),
        ours.GeneralizedElasticNet(family="gamma", missing="impute"),
        ours.GeneralizedElasticNet(family="multigaussian"),
        with_events(ours.CoxElasticNet)(ties="breslow"),
        with_events(ours.CoxElasticNetCV)(ties="breslow", alphas=5, eps=0.1, tol=1e-9),
    ],
    ids=repr,
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert failed == [] and len(results) > 40


def test_it_is_scikit_learns_poisson_regressor():
    X, y = problem(family="poisson")
    mine = ours.GeneralizedElasticNet(0.1, family="poisson", l1_ratio=0, standardize=False)
    other = linear_model.PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(mine.fit(X, y).coef_, other.coef_, atol=1e-6)
    assert mine.score(X, y) == pytest.approx(other.score(X, y))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_an_exposure_passes_through_a_pipeline_in_three_ways(convert):
    X, offset = convert(POLICIES), np.log(YEARS)
    expected = fe.fit(X, CLAIMS, 0.01, family="poisson", offset=offset, tol=1e-8).predict(X, offset)

    def pipeline(**parameters):
        model = ours.GeneralizedElasticNet(0.01, family="poisson", **parameters)
        return make_pipeline(FunctionTransformer(), model)

    plain = pipeline().fit(X, CLAIMS, generalizedelasticnet__exposure=YEARS)
    assert_allclose(plain.predict(X, exposure=YEARS), expected)
    with pytest.raises(ValueError, match="exposure"):
        plain.predict(X)
    whole = convert(POLICIES.assign(years=YEARS))
    by_column = pipeline(exposure_column="years").fit(whole, CLAIMS)
    assert_allclose(pickle.loads(pickle.dumps(by_column)).predict(whole), expected)
    assert_allclose(by_column.predict(X, exposure=1), expected / YEARS)
    assert list(by_column[-1].feature_names_) == ["area = a", "area = b", "area = c", "year"]
    with sklearn.config_context(enable_metadata_routing=True):
        routed = pipeline()
        routed[-1].set_fit_request(offset=True).set_predict_request(offset=True)
        assert_allclose(routed.fit(X, CLAIMS, offset=offset).predict(X, offset=offset), expected)
    null = YEARS * CLAIMS.sum() / YEARS.sum()
    own, least = (metrics.mean_poisson_deviance(CLAIMS, each) for each in (expected, null))
    assert by_column.score(whole, CLAIMS) == pytest.approx(1 - own / least)


def test_the_search_is_cross_validate():
    options = {"family": fe.families.Tweedie(1.5), "l1_ratio": [0.5, 1]}
    people = np.arange(600) // 3
    model = ours.GeneralizedElasticNetCV(rule="1se", alphas=20, **options)
    model.fit(POLICIES, CLAIMS, exposure=YEARS, groups=people)
    cv = fe.cross_validate(
        POLICIES, CLAIMS, 5, offset=np.log(YEARS), fold_groups=people, n_lambdas=20, **options
    )
    assert model.cv_results_ == cv and model.model_ == cv.model("1se")


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_classes(family):
    X, codes = problem(120, 5, family)
    y = np.array(list("abc"))[codes]
    model = ours.GeneralizedElasticNet(family=family).fit(X, y)
    chances = model.predict_proba(X)
    assert np.mean(model.classes_[chances.argmax(axis=1)] == y) > 0.6
    null = np.tile(np.bincount(codes) / 120, (120, 1))
    expected = 1 - metrics.log_loss(y, chances) / metrics.log_loss(y, null)
    assert model.score(X, y) == pytest.approx(expected)
    assert_allclose(model.decision_function(X), model.model_.predict(X, kind="link"))
    assert not hasattr(ours.GeneralizedElasticNet(), "predict_proba")


def test_cox_in_a_grid_search_with_strata_and_a_structured_y():
    X, y = problem(200, 6, "cox")
    frame = pd.DataFrame(X).add_prefix("x").assign(site=list("uv") * 100, stage=list("abcd") * 50)
    structured = np.rec.fromarrays([y[:, 1] > 0, y[:, 0]], names="event,time")
    search = model_selection.GridSearchCV(
        ours.CoxElasticNet(strata_column="site"), {"alpha": [0.02, 5]}, cv=3
    ).fit(frame, structured)
    assert search.best_params_ == {"alpha": 0.02}
    rest, strata = frame.drop(columns="site"), {"strata": frame["site"]}
    model = fe.fit(rest, y, 0.02, family="cox", tol=1e-8, **strata)
    assert_allclose(search.predict(frame), model.predict(rest))
    assert_allclose(search.predict(rest), model.predict(rest))
    assert search.score(frame, y) == fe.assess(model, rest, y, **strata).scores["concordance"]
    curves = search.best_estimator_.predict_survival(frame, [2, 5])
    assert_allclose(curves, model.predict(rest, kind="survival", times=[2, 5], **strata))


@pytest.mark.parametrize(
    ("parameters", "arguments", "cause"),
    [
        ({}, {"exposure": YEARS}, "log link"),
        ({"family": "poisson"}, {"exposure": YEARS * 0}, "above 0"),
        ({"offset_column": "year"}, {"offset": YEARS}, "offset_column"),
        ({"offset_column": "day"}, {}, "no frame with that column"),
        ({"family": "cox"}, {}, "CoxElasticNet"),
    ],
)
def test_refusals(parameters, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ours.GeneralizedElasticNet(**parameters).fit(POLICIES, CLAIMS, **arguments)


def test_importances_follow_the_columns_of_the_frame():
    frame = POLICIES.assign(years=YEARS, noise=RNG.random(600))[["years", "area", "noise", "year"]]
    model = ours.GeneralizedElasticNetCV(
        family="poisson", exposure_column="years", rule="1se", random_state=np.random.RandomState(0)
    )
    selector = SelectFromModel(model, importance_getter="feature_importances_").fit(frame, CLAIMS)
    assert selector.get_feature_names_out().tolist() == ["area", "year"]
