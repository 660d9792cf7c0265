import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import problem
from scipy import sparse, special, stats

import fastenet as fe


def sparse_truth(family, seed, n=150, p=200):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    X[:, 1:] = 0.87 * X[:, 1:] + 0.5 * X[:, :-1]
    coef = np.where(np.arange(p) % 70 == 0, 1.0, 0.0)
    if family == "binomial":
        return X, rng.random(n) < special.expit(X @ coef), coef
    return X, X @ coef + rng.standard_normal(n), coef


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_intervals_cover_a_sparse_truth(family):
    covered, columns = [], [0, 70, 140, 1, 69, 71, 30, 100, 180]
    for seed in range(40):
        X, y, coef = sparse_truth(family, seed)
        result = fe.debias(X, y, columns, family=family)
        covered.append((result.lower <= coef[columns]) & (coef[columns] <= result.upper))
    assert np.mean(covered, axis=0).reshape(3, 3).mean(axis=1).min() >= 0.88  # se 0.02


def test_on_tall_data_it_is_least_squares():
    X, y = problem(400, 12)
    weights = np.linspace(0.5, 2, 400)
    root, full = np.sqrt(weights), np.column_stack((np.ones(400), X))
    coef, (squares,), *_ = np.linalg.lstsq(full * root[:, None], y * root)
    se = np.sqrt(squares / 387 * np.linalg.inv(full.T * weights @ full).diagonal())
    result = fe.debias(X, y, sample_weight=weights)
    assert_allclose(result.estimate, coef[1:], atol=1e-6)
    assert_allclose(result.se, se[1:], rtol=0.2)


def test_names_tests_and_files():
    X, y, _ = sparse_truth("binomial", 0, 300)
    frame = pd.DataFrame(X).add_prefix("g").assign(site=list("abc") * 100)
    result = fe.debias(frame, y, family="binomial")
    table = result.to_frame()
    assert set(table["term"][table["q_value"] < 0.05]) == {"g0", "g70", "g140"}
    assert_allclose(table["odds_ratio_lower"], np.exp(table["lower"]))
    assert_allclose(result.p_value, 2 * stats.norm.sf(abs(result.estimate) / result.se))
    some = fe.debias(frame, y, ["g70", "site"], family="binomial", level=0.9)
    assert some.names == ["g70", "site = b", "site = c"] and "90% intervals" in repr(some)
    assert_allclose(some.estimate, result.estimate[[70, -2, -1]], atol=1e-6)
    some.save(file := io.BytesIO())
    assert fe.load(file) == some


@pytest.mark.parametrize("store", [sparse.csc_array, da.from_array, np.asfortranarray])
def test_storage_and_units_change_nothing(store):
    X, y, _ = sparse_truth("gaussian", 0)
    plain, other = fe.debias(X, y, [0, 5]), fe.debias(store(1e3 * X + 2020), 7 * y, [0, 5])
    assert_allclose(other.estimate * 1e3 / 7, plain.estimate, atol=1e-5)
    assert_allclose(other.p_value, plain.p_value, rtol=1e-3)


@pytest.mark.parametrize("p", [10, 200])
def test_nothing_is_claimed_for_a_copied_or_a_constant_column(p):
    X, y = problem(100, p)
    X[:, 5], X[:, 6] = X[:, 0], 3.0
    result = fe.debias(X, y, [0, 5, 6, 1])
    assert result.p_value[:3].tolist() == [1, 1, 1] and result.p_value[3] < 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "poisson"}, "'gaussian' or 'binomial'"),
        ({"l1_ratio": 0.5}, "l1_ratio cannot be used"),
        ({"columns": ["age"]}, "age"),
        ({"columns": [1], "penalty_factor": {1: np.inf}}, "leaves out"),
        ({"level": 95}, "level"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fe.debias(*problem(family="poisson"), **options)


def test_skewed_weights_keep_the_coverage():
    covered = []
    for seed in range(60):
        X, y, _ = sparse_truth("gaussian", seed)
        weights = np.random.default_rng(seed).lognormal(0, 1.2, 150)
        result = fe.debias(X, y, [0, 70, 140], sample_weight=weights)
        covered.append((result.lower <= 1) & (result.upper >= 1))
    assert np.mean(covered) >= 0.9


def test_the_scale_of_the_weights_changes_nothing_for_labels():
    X, y, _ = sparse_truth("binomial", 0)
    plain, scaled = (
        fe.debias(X, y, [0], family="binomial", sample_weight=np.full(150, w)) for w in (1, 1 / 150)
    )
    assert_allclose([scaled.estimate, scaled.se], [plain.estimate, plain.se], rtol=1e-6)


def test_a_year_beside_its_square():
    rng = np.random.default_rng(0)
    year = rng.integers(2010, 2021, 2000) * 1.0
    y = 0.05 * (year - 2015) ** 2 + rng.standard_normal(2000)
    result = fe.debias(np.column_stack((year, year**2)), y)
    assert result.estimate[1] == pytest.approx(np.polyfit(year - 2015, y, 2)[0], rel=1e-3)
    assert result.p_value.max() < 1e-20


def test_imputation_is_warned_of():
    with pytest.warns(fe.DataWarning, match="falsely discovered"):
        fe.debias(*problem(), missing="impute")
