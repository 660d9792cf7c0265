"""`covariates` and `feature_names`."""

import io

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem
from scipy import sparse

import fastenet as fe
from fastenet._inputs import covariates

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
TIGHT = {"n_lambdas": 8, "lambda_min_ratio": 0.1, "tol": 1e-9}
FREE = {0: 0, 1: 0}
C = np.random.default_rng(5).normal([2010, 0], [3, 1e-3], (60, 2))  # no narrow dtype holds these


@pytest.fixture(autouse=True)
def keeps_the_parts_apart(monkeypatch):
    monkeypatch.setattr(covariates, "_SMALL_ENTRIES", 0)


def test_a_small_x_is_simply_joined(monkeypatch):
    X, y = problem()
    expected = fe.fit(X, y, 0.1, covariates=C)
    monkeypatch.undo()
    assert_allclose(fe.fit(X, y, 0.1, covariates=C).coef, expected.coef, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "store", [np.asarray, sparse.csr_array, da.from_array], ids=["int8", "sparse", "dask"]
)
def test_every_family_and_storage(family, store):
    X, y = problem(60, 400, family)
    X = np.int8(3 * X)
    path = fe.fit_path(store(X), y, family=family, covariates=C, **TIGHT)
    expected = fe.fit_path(np.c_[C, X], y, family=family, penalty_factor=FREE, **TIGHT)
    assert_allclose(path.lambdas, expected.lambdas, rtol=1e-6)
    assert_allclose(path.predict(store(X), covariates=C), expected.predict(np.c_[C, X]), 1e-5, 1e-6)
    assert fe.validate(path[4], store(X), y, covariates=C).ok


@pytest.mark.parametrize(
    ("p", "options"),
    [(5, {}), (400, {"l1_ratio": 0}), (400, {"refit": True}), (900, {"l1_ratio": 0.005})],
    ids=str,
)
def test_other_routes(p, options):
    X, y = problem(60, p)
    path = fe.fit_path(X, y, covariates=C, **options, **TIGHT)
    expected = fe.fit_path(np.c_[C, X], y, penalty_factor=FREE, **options, **TIGHT)
    assert_allclose(dense(path.refitted or path), dense(expected.refitted or expected), 1e-6, 1e-6)


def test_options_for_each_column_speak_of_x():
    X, y = problem(60, 6)
    both, free = np.c_[C, X], [-np.inf] * 2
    model = fe.fit(X, -y, 0.1, covariates=C, lower_bounds=0, penalty_factor={1: np.inf})
    expected = fe.fit(both, -y, 0.1, lower_bounds=free + [0] * 6, penalty_factor=FREE | {3: np.inf})
    assert_allclose(model.coef, expected.coef, atol=1e-9)
    assert_allclose(
        fe.fit(X, y, 0.1, covariates=C, groups=[0, 0, 0, 1, 1, 1], tol=1e-9).coef,
        fe.fit(
            both, y, 0.1, groups=[8, 9, 0, 0, 0, 1, 1, 1], penalty_factor={8: 0, 9: 0}, tol=1e-9
        ).coef,
        1e-5,
        1e-7,
    )
    assert fe.fit(X, y, 0.1, covariates=C, penalty_factor=[0, 0] + [1] * 6) == fe.fit(
        X, y, 0.1, covariates=C
    )
    with pytest.raises(ValueError, match="covariates are free"):
        fe.fit(X, y, 0.1, covariates=C, penalty_factor=[1] * 8)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_with_categories(frame):
    X, y = problem(60, 30)
    columns = {"age": C[:, 0], "centre": np.array(list("abc") * 20)}
    names = [f"gene{j}" for j in range(30)]
    cv = fe.cross_validate(X, y, covariates=frame(columns), feature_names=names, **TIGHT)
    whole = pd.DataFrame(columns | dict(zip(names, X.T)))
    expected = fe.cross_validate(whole, y, penalty_factor={"age": 0, "centre": 0}, **TIGHT)
    assert cv.path.feature_names == expected.path.feature_names
    assert_allclose(cv.mean, expected.mean)
    cv.save(file := io.BytesIO())
    found = fe.load(file).predict(whole.iloc[:, ::-1], covariates=whole)
    assert_allclose(found, expected.predict(whole))


def test_refusals():
    X, y = problem(60, 6)
    model, bad = fe.fit(X, y, 0.1, covariates=C), C.copy()
    bad[7, 1] = np.nan
    for call, cause in [
        (lambda: model.predict(X), "covariates must be given"),
        (lambda: fe.fit(X, y, 0.1).predict(X, covariates=C), "covariates must be given"),
        (lambda: model.predict(X, covariates=C[:, :1]), "covariates has shape"),
        (lambda: fe.fit(X, y, 0.1, covariates=bad), "covariates has a missing.*column 1, row 7"),
        (lambda: fe.fit(X, y, 0.1, covariates=C[1:]), "covariates must have a row"),
        (lambda: fe.fit(X, pd.Series(y), 0.1, covariates=pd.DataFrame(C)[::-1]), "reordering"),
        (lambda: fe.fit(pd.DataFrame(X), y, 0.1, covariates=pd.DataFrame(C)), "both have a column"),
        (lambda: fe.fit(X, y, 0.1, feature_names=["a"]), "one name for each"),
        (lambda: fe.fit(X, y, 0.1, feature_names=list("abcdea")), "duplicate"),
        (lambda: fe.fit(pd.DataFrame(X), y, 0.1, feature_names=list("abcdef")), "names of its own"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array, da.from_array])
def test_feature_names(store):
    X, y = problem(60, 4)
    model = fe.fit(
        store(X), y, 0.1, feature_names=np.array(list("abcd")), penalty_factor={"b": np.inf}
    )
    assert set(model.table()["term"]) == {"intercept", "a", "c", "d"}
    assert_allclose(
        model.predict(pd.DataFrame(X, columns=list("abcd"))[list("dcba")]), model.predict(X)
    )
