import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracle import problem

import fastenet as fe

X, y = problem(60, 3)
COLOUR = np.array(["red", "blue", "green"])[np.arange(60) % 3]
DATA = {"age": X[:, 0], "colour": COLOUR.tolist(), "größe $x$ <b>": X[:, 1], "smokes": X[:, 2] > 0}
NAMES = ("age", "colour = green", "colour = red", "größe $x$ <b>", "smokes")
ENCODED = np.column_stack((X[:, 0], COLOUR == "green", COLOUR == "red", X[:, 1], X[:, 2] > 0))
backends = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@backends
def test_categories_become_indicators_and_predict_aligns_by_name(frame):
    model = fe.fit(frame(DATA), frame({"y": y})["y"], 0.001)
    assert model.feature_names == NAMES
    assert_allclose(model.coef, fe.fit(ENCODED, y, 0.001).coef)
    shuffled = frame({"extra": [None] * 2} | {name: DATA[name][:2] for name in reversed(DATA)})
    assert_allclose(model.predict(shuffled), model.predict(ENCODED[:2]))


@backends
def test_numeric_frames(frame):
    data = {"a": X[:, 0].astype(np.float32), "b": (X[:, 1] * 1e9).astype(int), "c": X[:, 2] > 0}
    model = fe.fit(frame(data), y, 0.01)
    assert_allclose(model.coef, fe.fit(np.column_stack(list(data.values())), y, 0.01).coef)


def test_the_first_declared_level_is_the_reference():
    levels = ["unused", "red", "green", "blue"]
    ordered = pd.DataFrame({"c": pd.Categorical(COLOUR, levels)})
    for frame in (
        ordered,
        pa.table(ordered),
        pl.DataFrame({"c": pl.Series(COLOUR, dtype=pl.Enum(levels))}),
    ):
        assert fe.fit(frame, y, 0.01).feature_names == ("c = green", "c = blue")


def test_nullable_object_and_sparse_columns_and_integer_names():
    whole = np.round(X)
    frame = pd.DataFrame(whole).astype({0: "Int64", 1: object, 2: "Float32"})
    for each in (
        frame,
        pd.DataFrame(whole).astype(pd.SparseDtype(float, 0)),
        pd.DataFrame(whole).convert_dtypes(dtype_backend="pyarrow"),
    ):
        model = fe.fit(each, y, 0.01, penalty_factor={2: 0})
        assert_allclose(model.coef, fe.fit(whole, y, 0.01, penalty_factor=[1, 1, 0]).coef)
        assert_allclose(model.predict(each[[2, 0, 1]]), model.predict(whole))


def test_a_category_with_many_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"zip": pd.Categorical(rng.integers(3000, size=9000)), "x": rng.random(9000)}
    )
    response = frame["x"] + (frame["zip"] == frame["zip"][0]) * 9
    model = fe.fit(frame, response, 0.01)
    assert model.table()["term"].tolist() == ["intercept", f"zip = {frame['zip'][0]}", "x"]


def test_options_by_name():
    frame = pd.DataFrame(DATA)
    named = fe.fit(frame, y, 0.1, penalty_factor={"colour": 0}, upper_bounds={"colour = red": 0.0})
    placed = fe.fit(ENCODED, y, 0.1, penalty_factor=[1, 0, 0, 1, 1], upper_bounds={2: 0.0})
    assert_allclose(named.coef, placed.coef)
    series = pd.Series({"smokes": 0.0, "age": 5.0})
    assert fe.fit(frame, y, 0.1, penalty_factor=series) == fe.fit(
        frame, y, 0.1, penalty_factor=dict(series)
    )


def test_groups_by_category_and_by_name():
    expected = fe.fit(
        ENCODED, y, 0.02, groups=[0, 1, 1, 2, 3], penalty_factor=[0, 2**0.5, 1, 1], tol=1e-9
    ).coef
    for groups in ("categories", {"colour": "c"}):
        model = fe.fit(
            pd.DataFrame(DATA), y, 0.02, groups=groups, penalty_factor={"age": 0}, tol=1e-9
        )
        assert_allclose(model.coef, expected, atol=1e-8)


@backends
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": [1.0] * 5 + [None] * 55}, "missing.*column 'age', row 5"),
        ({"smokes": [True] * 5 + [None] * 55}, "missing.*column 'smokes', row 5"),
        ({"colour": ["red"] * 5 + [None] * 55}, "'colour' has a missing.*row 5"),
        ({"age": np.arange(60).astype("datetime64[ms]")}, "'age' has type"),
    ],
)
def test_bad_columns_in_fit_and_predict(frame, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fe.fit(frame(DATA | change), y, 0.1)
    with pytest.raises((ValueError, TypeError), match=message):
        fe.fit(frame(DATA), y, 0.1).predict(frame(DATA | change))


def test_other_refusals():
    frame = pd.DataFrame(DATA)
    model = fe.fit(frame, y, 0.1)
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        model.predict(frame.drop(columns="age"))
    with pytest.raises(ValueError, match="'colour' has the level 'pink'"):
        model.predict(frame.assign(colour="pink"))
    with pytest.raises(ValueError, match="duplicate columns named 'age'"):
        fe.fit(frame[["age", "age"]], y, 0.1)
    with pytest.raises(ValueError, match=r"duplicate features.*'colour = red'"):
        fe.fit(frame.assign(**{"colour = red": 1}), y, 0.1)
    for name in ("y", "sample_weight", "offset", "folds", "fold_groups"):
        with pytest.raises(ValueError, match=f"index of {name} is a reordering"):
            fe.cross_validate(frame, **{"y": y, name: pd.Series(np.arange(60) % 12)[::-1]})
