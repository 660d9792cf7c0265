"""missing="impute", the columns that `predict` needs, scalar offsets, and formulaic's matrices."""

import io

import dask.array as da
import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracle import problem
from scipy import sparse

import fastenet as fe

X, y = problem(80, 6)
HOLED = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
FILLED = np.where(np.isnan(HOLED), np.nanmean(HOLED, axis=0), X)
NAMES = list("abcdef")
STORAGES = {
    "array": np.asarray,
    "masked": np.ma.masked_invalid,
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, chunks=(30, 4)),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "nullable": lambda X: pd.DataFrame(X, columns=NAMES).astype("Float64"),
    "polars": lambda X: pl.DataFrame(X, NAMES, orient="row").fill_nan(None),
    "arrow": lambda X: pa.Table.from_pandas(pd.DataFrame(X, columns=NAMES)),
}


@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_a_number_becomes_the_mean_of_the_fit(store):
    given = store(HOLED.copy())
    with pytest.raises(ValueError, match=r"missing=.impute"):
        fe.fit(given, y, 0.01)
    model, expected = fe.fit(given, y, 0.01, missing="impute"), fe.fit(FILLED, y, 0.01)
    assert_allclose(model.coef, expected.coef, atol=1e-9)
    model.save(file := io.BytesIO())
    assert_allclose(fe.load(file).predict(store(HOLED[:9])), expected.predict(FILLED[:9]))
    assert fe.validate(model, given, y).ok
    with pytest.raises(ValueError, match=r"missing=.impute"):  # so the caller's data are untouched
        fe.fit(given, y, 0.01)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_a_label_becomes_a_level(convert, dtype):
    site = pd.Series(["u", "v", None, "w"] * 20, dtype=dtype)
    frame, response = convert(pd.DataFrame({"x": X[:, 0], "site": site})), y + 9 * site.isna()
    model = fe.fit(frame, response, 0.01, missing="impute")
    named = pd.DataFrame({"x": X[:, 0], "site": ["u", "v", "none", "w"] * 20})
    assert model.table()["term"][1] == "site = (missing)"
    assert_allclose(model.predict(frame), fe.fit(named, response, 0.01).predict(named), atol=1e-8)


def test_covariates_are_imputed_but_no_outcome_or_infinity():
    model = fe.fit(HOLED[:, 2:], y, 0.01, covariates=HOLED[:, :2], missing="impute")
    expected = fe.fit(FILLED, y, 0.01, penalty_factor={0: 0, 1: 0})
    assert_allclose(model.predict(HOLED[:, 2:], covariates=HOLED[:, :2]), expected.predict(FILLED))
    with pytest.raises(ValueError, match="y has"):
        fe.fit(X, HOLED[:, 0], 0.01, missing="impute")
    with pytest.raises(ValueError, match="inf"):
        fe.fit(np.nan_to_num(HOLED, nan=np.inf), y, 0.01, missing="impute")
    empty = np.column_stack((X, np.full(80, np.nan)))
    assert fe.fit(empty, y, 0.01, missing="impute").coef[-1] == 0


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_predict_needs_only_the_columns_that_the_model_uses(convert):
    frame = pd.DataFrame(X, columns=NAMES).assign(site=list("uvwx") * 20)
    path = fe.fit_path(frame, y)
    model, expected = path[5], path.predict(frame)
    used = [NAMES[j] for j in model.active]
    assert 0 < len(used) < 5
    assert_allclose(model.predict(convert(frame[used[::-1]].assign(site=np.nan))), expected[:, 5])
    assert_allclose(path[0].predict(convert(frame[["site"]])), expected[:, 0])
    with pytest.raises(ValueError, match=f"lacks the column '{used[0]}'"):
        model.predict(convert(frame.drop(columns=used[0])))


def test_a_scalar_offset():
    X, y = problem(family="poisson")
    model = fe.fit(X, y, 0.1, family="poisson", offset=2.0)
    assert model.intercept + 2 == pytest.approx(fe.fit(X, y, 0.1, family="poisson").intercept)
    assert_allclose(model.predict(X, offset=0), model.predict(X, offset=np.zeros(60)))


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse"])
def test_formulaic_keeps_its_names(output):
    frame = pd.DataFrame(X, columns=NAMES).assign(site=list("uvwx") * 20, y=y)
    response, matrix = formulaic.model_matrix("y ~ a * site + np.exp(b / 9)", frame, output=output)
    plain = pd.DataFrame(formulaic.model_matrix("a * site + np.exp(b / 9)", frame))
    model, expected = fe.fit(matrix, response, 0.01), fe.fit(plain, y, 0.01)
    assert model.feature_names == tuple(plain.columns) and "a:site[T.v]" in model.feature_names
    new = matrix.model_spec.get_model_matrix(frame[:7])
    assert_allclose(model.predict(new), expected.predict(plain[:7]), atol=1e-8)
