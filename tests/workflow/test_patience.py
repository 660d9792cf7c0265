"""`patience` gives the start of the full cross-validation, and solves no more than that."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import problem

import fastenet as fe
from fastenet._solver.staged import StagedPath

GRID = {"n_lambdas": 40, "tol": 1e-8}


def expected_length(loss, patience):
    ends = [i + 1 for i in range(len(loss)) if i - loss[: i + 1].argmin() >= patience]
    return min(ends, default=len(loss))


@pytest.mark.parametrize("patience", [1, 4, 100])
@pytest.mark.parametrize("store", [np.asarray, da.from_array])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_it_ends_so_many_lambdas_after_the_best(family, store, patience):
    X, y = problem(70, 500, family)
    full = fe.cross_validate(X, y, 4, family=family, **GRID)
    cv = fe.cross_validate(store(X), y, 4, family=family, patience=patience, **GRID)
    assert_allclose(cv.mean, full.mean[: expected_length(full.mean, patience)], rtol=1e-5)


def test_one_split_and_a_score_that_is_better_when_higher(monkeypatch):
    X, y = problem(200, 300, "binomial")
    options = {"folds": [(np.arange(120), np.arange(120, 200))], "family": "binomial", **GRID}
    full, solved, accept = fe.cross_validate(X, y, metric="auc", **options), [], StagedPath.accept
    monkeypatch.setattr(
        StagedPath, "accept", lambda path, new: solved.extend(new) or accept(path, new)
    )
    cv = fe.cross_validate(X, y, metric="auc", patience=5, **options)
    assert len(cv.path) == cv.curve.index("min") + 6 < 40 and len(solved) == 2 * len(cv.path)
    assert_allclose(cv.mean, full.mean[: len(cv.path)])


def test_with_refits_several_mixings_and_max_active():
    X, y = problem(70, 300)
    options = {"l1_ratio": [0.5, 1], "gamma": [0, 1], **GRID}
    cv, full = fe.cross_validate(X, y, patience=6, **options), fe.cross_validate(X, y, **options)
    assert_allclose(cv.model().coef, full.model().coef, atol=1e-7)
    with pytest.warns(fe.GridWarning, match="max_active"):
        assert fe.cross_validate(X, y, patience=6, max_active=2).path.n_active.max() <= 2
    assert len(fe.adaptive_lasso(X, y, 3, patience=2).path) < 100


def test_lambdas_above_the_first_entry_do_not_count():
    X, y = problem(70, 100)
    options = {"lambdas": np.geomspace(100, 0.01, 80)}
    assert (
        fe.cross_validate(X, y, patience=6, **options).lambda_min
        == fe.cross_validate(X, y, **options).lambda_min
    )


def test_refusals():
    X, y = problem()
    for options in {"patience": 0}, {"patience": 3, "lambdas": "knots"}:
        with pytest.raises(ValueError, match="patience"):
            fe.cross_validate(X, y, **options)
