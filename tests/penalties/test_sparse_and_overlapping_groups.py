"""The sparse-group lasso, and groups that share columns."""

import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, problem, worst_violation
from scipy import sparse

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
TIGHT = {"n_lambdas": 8, "lambda_min_ratio": 0.08, "tol": 1e-9}
STORES = [np.asarray, sparse.csr_array, da.from_array]


@pytest.mark.parametrize("family", FAMILIES)
def test_sparse_groups_meet_the_conditions(family):
    X, y = problem(60, 120, family)
    options = {
        "family": family,
        "groups": np.arange(120) // 6,
        "within_groups": 0.6,
        "l1_ratio": 0.9,
    }
    path = fe.fit_path(X, y, **options, **TIGHT)
    assert worst_violation(path, X, y, **options) < 1e-8 and path.n_active[0] == 0
    assert fe.fit(X, y, 0.999 * path.lambdas[0], **options).active.size
    report = fe.validate(path[4], X, y)
    assert report.ok and report.max_coef_difference < 1e-4


@pytest.mark.parametrize("store", STORES)
def test_the_two_ends_of_within_groups(store):
    X, y = problem(60, 900)
    groups = np.arange(900) // 5
    for share, expected in (1, {}), (1e-12, {"groups": groups}):
        path = fe.fit_path(store(X), y, groups=groups, within_groups=share, **TIGHT)
        assert_allclose(dense(path), dense(fe.fit_path(X, y, **expected, **TIGHT)), atol=1e-6)


MEMBERS = {f"path {g}": list(range(3 * g, 3 * g + 7)) for g in range(10)}
COPIED = np.r_[np.concatenate(list(MEMBERS.values())), 34:40]
LABELS = np.r_[np.arange(10).repeat(7), 10:16]


def added_up(path):
    coef = path.coef.toarray().reshape(len(path), -1, COPIED.size)
    return coef @ np.eye(40)[COPIED]


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("family", FAMILIES)
def test_overlapping_groups_are_the_fit_on_copies(family, store):
    X, y = problem(60, 40, family)
    options = {"family": family, "standardize": family != "gaussian", "l1_ratio": 0.9, **TIGHT}
    path = fe.fit_path(store(X), y, groups=fe.Overlapping(MEMBERS), **options)
    expected = fe.fit_path(X[:, COPIED], y, groups=LABELS, **options)
    assert_allclose(path.coef.toarray().reshape(8, -1, 40), added_up(expected), atol=1e-6)
    assert_allclose(path.predict(X), expected.predict(X[:, COPIED]), 1e-5, 1e-6)
    assert fe.validate(path[5], store(X), y).ok


def test_overlapping_groups_in_the_whole_workflow():
    X, y = problem(80, 40)
    age, groups = np.random.default_rng(0).normal(size=80), fe.Overlapping(MEMBERS)
    options = {"covariates": age, "within_groups": 0.2, **TIGHT}
    cv = fe.cross_validate(X, y, 4, groups=groups, refit=True, **options)
    assert_allclose(
        cv.mean, fe.cross_validate(X[:, COPIED], y, 4, groups=LABELS, **options).mean, 1e-6
    )
    model = cv.path[4]
    design = np.c_[np.ones(80), np.c_[age, X][:, model.active]]
    assert model.refitted.unique and fe.validate(model.refitted, X, y, covariates=age).ok
    assert_allclose(model.refitted.coef[model.active], np.linalg.lstsq(design, y)[0][1:], atol=1e-7)
    cv.save(file := io.BytesIO())
    assert fe.load(file) == cv and "path 0" in repr(fe.load(file).path[4].relaxed(0.5))
    limit = cv.path.n_active[5]
    assert fe.fit_path(X, y, groups=groups, max_active=limit, **options).n_active[-1] == limit
    few = {"n_subsamples": 10, "q": 3}
    by_copy = fe.stability_selection(X[:, COPIED], y, groups=LABELS, **few).frequency
    by_column = fe.stability_selection(X, y, groups=groups, **few).frequency
    assert_allclose(by_column, (by_copy[:, None] * np.eye(40)[COPIED]).max(axis=0))
    for call in fe.information_criteria, fe.leave_one_out, fe.adaptive_lasso:
        assert set(range(4)) <= set(call(X, y, groups=groups).model().active)


def test_a_grouped_fit_prints_and_plots_by_group():
    X, y = problem(60, 5)
    frame = pd.DataFrame(X, columns=list("abcde"))
    groups = fe.Overlapping({"$one$": ["a", "b"], "two": {"b", "c", "d"}})
    path = fe.fit_path(frame, y, groups=groups, penalty_factor={"e": np.inf})
    assert list(path[-1].table()["group"]) == ["", "$one$", "$one$, two", "two", "two"]
    assert path.table()["n_groups"][-1] == 2
    assert {text.get_text() for text in path.plot(Figure().subplots()).texts} == {"$one$", "two"}
    with pytest.raises(ValueError, match="'z', which is not a column"):
        fe.fit(frame, y, 0.1, groups=fe.Overlapping({"one": ["a", "z"]}))


def test_selection_within_groups_counts_columns():
    X, y = problem(100, 200, rho=0)
    options = {"groups": np.arange(200) // 20, "within_groups": 1}
    within, plain = (fe.stability_selection(X, y, n_subsamples=20, **o) for o in (options, {}))
    assert_allclose(within.frequency, plain.frequency, atol=0.051)
    within, plain = (fe.information_criteria(X, y, **o, **TIGHT) for o in (options, {}))
    assert_allclose(within.ebic, plain.ebic, 1e-5)


def test_a_dict_of_lists_points_to_overlapping():
    with pytest.raises(TypeError, match="Overlapping"):
        fe.fit(*problem(30, 4), 0.1, groups={"a": [0, 1], "b": [2, 3]})
