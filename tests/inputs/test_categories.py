"""Levels: their spelling, their reference, and those that a fit never saw."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, outcome

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
rng = np.random.default_rng(0)
TOWNS = list("abcde")
FRAME = pd.DataFrame(
    {
        "town": rng.choice(TOWNS, 300, p=[0.1, 0.1, 0.2, 0.2, 0.4]),
        "x": rng.normal(size=300),
        "sex": rng.choice(["f", "m"], 300, p=[0.3, 0.7]),
    }
)
SIGNAL = np.c_[FRAME["town"] == "a", FRAME["town"] == "d", FRAME["x"], FRAME["sex"] == "m"] * 1.0
y = outcome(SIGNAL, "gaussian", rng)
UNPENALIZED = [
    {"lam": 0},
    {"lam": 0.05, "penalty_factor": {"town": 0}},
    {"lam": 0.05, "penalty_factor": {"town": 0}, "groups": "categories"},
    {"lam": 0.001, "l1_ratio": 0, "refit": True},
    {"lam": 0.001, "groups": "categories", "refit": True},
]


def fit(frame, response, **options):
    model = fe.fit(frame, response, tol=1e-8, **options)
    return model.refitted or model


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{"lam": 0.02}, {"lam": 0.02, "l1_ratio": 0.5}, *UNPENALIZED])
def test_renaming_levels_changes_no_prediction(family, options):
    response, names = outcome(SIGNAL, family, np.random.default_rng(1)), {"a": "z", "f": "w"}
    new = pd.concat((FRAME, FRAME.assign(town="new", sex="other")))
    first, second = (
        fit(FRAME.replace(each), response, family=family, **options).predict(
            new.replace(each), unseen="ignore"
        )
        for each in ({}, names)
    )
    assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox", "multigaussian"])
@pytest.mark.parametrize("options", UNPENALIZED)
def test_without_a_penalty_the_first_level_is_the_reference(family, options):
    response = outcome(SIGNAL, family, np.random.default_rng(1))
    model = fit(FRAME, response, family=family, **options)
    coded = fit(FRAME, response, family=family, categories="reference", **options)
    assert model.unique and not model.coef[..., 0].any()
    assert_allclose(model.coef[..., 1:], coded.coef, atol=1e-6)
    assert fe.validate(model, FRAME, response).ok


def test_without_an_intercept_one_column_keeps_all_its_levels():
    frame = FRAME.assign(shift=np.array(list("uvw"))[np.arange(300) % 3])
    model = fe.fit(frame, y, 0, fit_intercept=False)
    assert model.unique and np.flatnonzero(model.coef == 0).tolist() == [6, 8]
    assert_allclose(model.predict(frame), fe.fit(frame, y, 0).predict(frame))


def test_two_levels_without_an_intercept_and_beside_one_without_weight():
    sexes = pd.DataFrame({"sex": ["f", "m"] * 5})
    assert_allclose(fe.fit(sexes, [10, 20] * 5, 0, fit_intercept=False).coef, [10, 20])
    options, frame = {"lam": 0.5, "l1_ratio": 0}, FRAME.assign(sex=["x", *FRAME["sex"][1:]])
    weighted, dropped = (
        fit(frame, y, sample_weight=np.arange(300) > 0, **options),
        fit(frame[1:], y[1:], **options),
    )
    assert_allclose(*(each.predict(frame, unseen="ignore") for each in (weighted, dropped)))


@pytest.mark.parametrize("options", [*UNPENALIZED, {"lam": 0.01, "categories": "reference"}])
def test_beside_a_reference_an_unseen_level_has_the_average_effect(options):
    weights = np.linspace(1, 3, 300)
    model, row = fit(FRAME, y, sample_weight=weights, **options), FRAME.iloc[[0] * 300]
    average = np.average(model.predict(row.assign(town=FRAME["town"].to_numpy())), weights=weights)
    assert_allclose(model.predict(row.assign(town="new"), unseen="ignore"), average)


def test_under_a_penalty_an_unseen_level_has_no_effect_and_one_warning():
    path, new = fe.fit_path(FRAME, y, lambdas=[0.2, 0.1], refit=True), FRAME.copy()
    new.loc[:2, "town"], new.loc[0, "sex"] = ["p", "q", "q"], "x"
    with pytest.warns(fe.DataWarning, match="'town'.*'p', 'q'.* 3 of 300.*'sex'.*'x'") as caught:
        path.predict(new)
    assert len(caught) == 1 and caught[0].filename == __file__
    idle = TOWNS[np.flatnonzero(path[1].coef[:5] == 0)[0]]
    for model in (path[1], path[1].refitted, path[1].relaxed(0.5)):
        predicted = model.predict(FRAME.assign(town="new"), unseen="ignore")
        assert_allclose(predicted, model.predict(FRAME.assign(town=idle)))


@pytest.mark.parametrize(
    "options", [{}, {"penalty_factor": {"town": 0}}, {"gamma": 0, "l1_ratio": 0}]
)
def test_a_level_that_a_fold_lacks_is_predicted_as_by_a_separate_fit(options):
    ids = np.where(FRAME["town"] == "a", 0, np.arange(300) % 3)
    cv = fe.cross_validate(
        FRAME, y, ids, lambdas=[0.02], keep_predictions=True, tol=1e-9, **options
    )
    options = {**options, "lam": 0.02}
    options["refit"] = options.pop("gamma", 1) == 0
    separate, weighted = (
        fit(FRAME[ids != 0], y[ids != 0], **options),
        fit(FRAME, y, sample_weight=ids != 0, **options),
    )
    for model in (separate, weighted):
        assert_allclose(
            model.predict(FRAME[ids == 0], unseen="ignore"), cv.predictions[ids == 0, 0], atol=1e-7
        )


DAYS = np.array(["2020-01-01", "2020-06-01", "2021-01-01"], "M8[D]")


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([1, 2, 3], ["1", "2", "3"]),
        (["01", "2.5", "7"], [1.0, 2.5, 7.0]),
        (np.float32([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3]),
        ([False, True, True], ["FALSE", "TRUE", "TRUE"]),
        (DAYS.astype("M8[ns]"), DAYS.astype("M8[s]")),
        (DAYS.astype("M8[ns]"), DAYS.tolist()),
        (DAYS.tolist(), DAYS.astype(str)),
        (pd.DatetimeIndex(DAYS, tz="UTC"), DAYS.astype("M8[us]")),
        (
            pd.DatetimeIndex(DAYS, tz="UTC"),
            pd.DatetimeIndex(DAYS, tz="UTC").tz_convert(datetime.timezone.min),
        ),
    ],
)
def test_known_levels_are_found_when_their_type_changes(fitted, given):
    frame, stream = pd.DataFrame({"c": pd.Categorical(fitted)}), io.BytesIO()
    model = fe.fit(frame, [1, 2, 4], 0)
    model.save(stream)
    for each in (model, fe.load(stream)):
        assert_allclose(
            each.predict(pd.DataFrame({"c": given}), unseen="error"), model.predict(frame)
        )


def test_dates_are_named_as_dates_and_different_texts_stay_different():
    model = fe.fit(pd.DataFrame({"c": pd.Categorical(DAYS.astype("M8[ns]"))}), [1, 2, 4], 0)
    assert model.feature_names == tuple(f"c = {day}" for day in DAYS)
    model.predict(pl.DataFrame({"c": DAYS}), unseen="error")
    with pytest.raises(ValueError, match="level '01'"):
        fe.fit(pl.DataFrame({"c": ["1", "2", "x"]}), [1, 2, 4], 0).predict(
            pl.DataFrame({"c": ["01"]}), unseen="error"
        )
