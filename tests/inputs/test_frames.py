import dask.dataframe as dd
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
NAMES = ("age", "colour = blue", "colour = green", "colour = red", "größe $x$ <b>", "smokes")
ENCODED = np.column_stack(
    (X[:, 0], COLOUR[:, None] == ["blue", "green", "red"], X[:, 1], X[:, 2] > 0)
)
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
        assert fe.fit(frame, y, 0.01, categories="reference").feature_names == (
            "c = green",
            "c = blue",
        )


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
    assert model.table()["term"].tolist() == ["intercept", "x", f"zip = {frame['zip'][0]}"]


def test_options_by_name():
    frame = pd.DataFrame(DATA)
    named = fe.fit(frame, y, 0.1, penalty_factor={"colour": 0}, upper_bounds={"colour = red": 0.0})
    placed = fe.fit(ENCODED, y, 0.1, penalty_factor=[1, 0, 0, 0, 1, 1], upper_bounds={3: 0.0})
    assert_allclose(named.coef, placed.coef)
    series = pd.Series({"smokes": 0.0, "age": 5.0})
    assert fe.fit(frame, y, 0.1, penalty_factor=series) == fe.fit(
        frame, y, 0.1, penalty_factor=dict(series)
    )


def test_groups_by_category_and_by_name():
    expected = fe.fit(
        ENCODED, y, 0.02, groups=[0, 1, 1, 1, 2, 3], penalty_factor=[0, 3**0.5, 1, 1], tol=1e-9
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
        model.predict(frame.assign(colour="pink"), unseen="error")
    with pytest.raises(ValueError, match="duplicate columns named 'age'"):
        fe.fit(frame[["age", "age"]], y, 0.1)
    with pytest.raises(ValueError, match=r"duplicate features.*'colour = red'"):
        fe.fit(frame.assign(**{"colour = red": 1}), y, 0.1)
    for name in ("y", "sample_weight", "offset", "folds", "fold_groups"):
        with pytest.raises(ValueError, match=f"index of {name} is a reordering"):
            fe.cross_validate(frame, **{"y": y, name: pd.Series(np.arange(60) % 12)[::-1]})


@backends
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "NA"] * 20, "numbers as text: row 2 is 'NA'"),
        ([str(i % 7) for i in range(59)] + ["#DIV/0!"], "numbers as text: row 59"),
        ([f"Wed, {1 + i % 28:02} Jan 2020" for i in range(60)], "dates as text: row 0"),
        (["01234", "90210"] * 30, "numbers as text: row 0"),
        ([f"{i}.5" for i in range(59)] + ["5,210.4"], "numbers as text: row 59 is '5,210.4'"),
        ([str(i % 15) for i in range(59)] + ["ten"], "numbers as text: row 59 is 'ten'"),
        ([f"2021-{1 + i % 5:02}-{1 + i % 8:02}" for i in range(60)], "dates as text: row 0"),
        ([f"{1 + i % 8} Jan {2000 + i % 5}" for i in range(60)], "dates as text: row 0"),
        ([f"P{i % 58}x" for i in range(60)], "58 different values in 60 rows"),
    ],
)
def test_text_that_is_no_category_is_refused_unless_declared(frame, cells, message):
    with pytest.raises(ValueError, match=f"column 'c'.*{message}.*declare it a category"):
        fe.fit(frame({"c": cells}), y, 0.1)
    assert fe.fit(pd.DataFrame({"c": pd.Categorical(cells)}), y, 0.1).feature_names


@pytest.mark.parametrize(
    "levels", [["1", "2", "3+"], [1, 2, "3+"], [*map(str, range(1, 23)), "X", "Y"]]
)
def test_levels_that_are_partly_numbers_are_a_category(levels):
    model = fe.fit(pd.DataFrame({"c": levels * 5}), np.arange(5 * len(levels)), 0.1)
    assert len(model.feature_names) == len(levels)


@pytest.mark.parametrize("pair", [("Oslo", "oslo"), ("Oslo", "Oslo "), ("é", "e\u0301")])
def test_two_spellings_are_named_in_x_y_and_strata(pair):
    labels = [*pair, "Graz"] * 20
    for arguments in (
        {"X": pl.DataFrame({"c": labels})},
        {"y": labels, "family": "multinomial"},
        {"y": (np.arange(60), np.ones(60)), "family": "cox", "strata": labels},
    ):
        with pytest.warns(fe.DataWarning) as caught:
            fe.fit(**{"X": X, "y": y, "lam": 0.1} | arguments)
        assert len(caught) == 1 and all(repr(each) in str(caught[0].message) for each in pair)


@pytest.mark.parametrize("encoding", ["mask", "encode"])
def test_a_null_in_an_arrow_dictionary_is_refused_everywhere(encoding):
    labels = pa.chunked_array([pa.array(["a", "b", None] * 20).dictionary_encode(encoding)])
    numbers = pa.chunked_array([pa.array([1.0, 2.0, None] * 20).dictionary_encode(encoding)])
    for arguments in (
        {"X": pa.table({"c": labels})},
        {"X": pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(labels)})},
        {"y": labels, "family": "binomial"},
        {"y": numbers},
        {"y": pa.table({"u": numbers, "v": y}), "family": "multigaussian"},
        {"y": (np.arange(60), np.ones(60)), "family": "cox", "strata": labels},
        {"fold_groups": labels, "folds": 2},
        {"sample_weight": numbers},
    ):
        with pytest.raises(ValueError, match=r"missing value.*row 2"):
            fe.cross_validate(**{"X": X, "y": y} | arguments)


def test_nothing_with_names_is_read_by_position():
    frame, backwards = pd.DataFrame(X, columns=list("abc")), pd.Series(y)[::-1]
    with pytest.raises(TypeError, match="Dask frame"):
        fe.fit(frame, y, 0.1).predict(dd.from_pandas(frame, 2))
    with pytest.raises(ValueError, match="index of y is a reordering"):
        fe.fit(frame, dd.from_pandas(backwards, 2, sort=False), 0.1)
    with pytest.raises(ValueError, match="index of offset is a reordering of the index of y"):
        fe.fit(X, pd.Series(y), 0.1, offset=backwards)
    for rows in ([frame.iloc[0, ::-1]], pl.DataFrame(frame).to_struct()):
        with pytest.raises(TypeError, match="labels are not read"):
            fe.fit(frame, y, 0.1).predict(rows)
    with pytest.raises(TypeError, match="'c' holds labels"):
        fe.fit(X, y, 0.1).predict(frame.assign(c=["u", "v"] * 30))
    cox = fe.fit(frame, (np.arange(60), np.ones(60)), 0.1, family="cox", strata=np.arange(60) % 2)
    with pytest.raises(ValueError, match="index of strata"):
        cox.predict(frame, kind="survival", strata=1 * (backwards > 0))
    both, options = frame[["a", "b"]], {"lam": 0.1, "family": "multigaussian"}
    assert fe.fit(X, 2 * both, offset=both[["b", "a"]], **options) == fe.fit(
        X, 2 * both, offset=both, **options
    )


@pytest.mark.parametrize("option", ["penalty_factor", "upper_bounds", "groups"])
def test_a_name_given_twice_is_refused(option):
    with pytest.raises(ValueError, match=f"{option} gives two values for 'age'"):
        fe.fit(pd.DataFrame(DATA), y, 0.1, **{option: pd.Series([1, 2], ["age", "age"])})


def test_a_level_overrides_its_column_in_either_order():
    factors = [("colour = red", 3), ("colour", 0.5)]
    first, second = (
        fe.fit(pd.DataFrame(DATA), y, 0.1, penalty_factor=dict(each))
        for each in (factors, factors[::-1])
    )
    assert first == second and first.setup.penalty_factor[1:4].tolist() == [0.5, 0.5, 3]


def test_sparse_columns_of_mixed_types():
    frame = pd.get_dummies(pd.Series(COLOUR), sparse=True)
    frame["x"] = pd.arrays.SparseArray(X[:, 0] * (X[:, 1] > 0), fill_value=0.0)
    assert_allclose(fe.fit(frame, y, 0.05).coef, fe.fit(frame.sparse.to_dense(), y, 0.05).coef)
