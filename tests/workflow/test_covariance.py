"""Paths from summary statistics."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import problem
from scipy import linalg, sparse

import fastenet as fe

TIGHT = {"n_lambdas": 12, "lambda_min_ratio": 0.05, "tol": 1e-9}


def summary(X, y):
    return X.T @ X / len(X), X.T @ y / len(X)


def blocks(sizes, seed=0):
    rng = np.random.default_rng(seed)
    matrices = [np.corrcoef(problem(2 * m + 5, m, seed=m)[0].T).reshape(m, m) for m in sizes]
    return matrices, 0.1 * rng.standard_normal(sum(sizes))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.3, "penalty_factor": {1: 0, 2: np.inf}, "lower_bounds": -0.1},
        {"solver": "cd"},
        {"groups": np.arange(300) // 3, "within_groups": 0.3},
        {"penalty": "mcp", "concavity": 50},
        {"refit": True, "max_active": 20},
        {"l1_ratio": 0.01, "memory_budget": 2**20},
    ],
    ids=str,
)
def test_it_is_the_fit_on_the_rows(options):
    X, y = problem(70, 300)
    path = fe.fit_covariance(*summary(X, y), **options, **TIGHT)
    expected = fe.fit_path(X, y, standardize=False, fit_intercept=False, **options, **TIGHT)
    assert fe.validate(path[-1], *summary(X, y)).ok
    path, expected = path.refitted or path, expected.refitted or expected
    assert_allclose(path.coef.toarray(), expected.coef.toarray(), atol=1e-6)
    assert_allclose(path.deviance_ratio / np.mean(y**2), expected.deviance_ratio, atol=1e-7)


@pytest.mark.parametrize("shrink", [0, 0.3])
def test_every_form_of_c(shrink):
    matrices, c = blocks([200, 1, 30, 290, 7])
    C, order = linalg.block_diag(*matrices), np.random.default_rng(0).permutation(c.size)
    expected = fe.fit_covariance(
        (1 - shrink) * C + shrink * np.eye(c.size), c, **TIGHT
    ).coef.toarray()
    for form in matrices, list(map(sparse.coo_array, matrices)), sparse.csr_array(C), C.tolist():
        assert_allclose(
            fe.fit_covariance(form, c, shrink=shrink, **TIGHT).coef.toarray(), expected, atol=1e-8
        )
    shuffled = fe.fit_covariance(
        sparse.csc_array(C[np.ix_(order, order)]), c[order], shrink=shrink, **TIGHT
    )
    assert_allclose(shuffled.coef.toarray(), expected[:, order], atol=1e-8)
    groups = np.arange(c.size) % 100
    assert_allclose(
        *(
            fe.fit_covariance(each, c, groups=groups, **TIGHT).coef.toarray()
            for each in (C, matrices)
        ),
        atol=1e-7,
    )


def test_a_long_band_and_many_blocks_form_nothing_square():
    p, (matrices, _) = 12_000, blocks([100])
    c, band = (
        np.random.default_rng(0).normal(0, 0.1, p),
        sparse.diags_array([0.4, 1, 0.4], offsets=[-1, 0, 1], shape=(p, p)),
    )
    for C in band, matrices * 120:
        fe.fit_covariance(C, c, **TIGHT)  # compiles
        tracemalloc.start()
        path = fe.fit_covariance(C, c, **TIGHT)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2 * p * p and fe.validate(path[6], C, c).ok


def test_an_unbounded_objective_names_shrink():
    X, _ = problem(20, 60)
    c, singular = np.random.default_rng(0).normal(size=60), np.corrcoef(X.T)
    band = sparse.diags_array([0.7, 1, 0.7], offsets=[-1, 0, 1], shape=(900, 900))
    for C, own, cause in [
        (singular, c, "outside the range"),
        (singular * (np.abs(singular) > 0.4), c, "indefinite"),
        (band, np.ones(900), "indefinite"),
        (np.diag([1.0, 0.0]), [1, 1], "not zero where C is"),
    ]:
        with pytest.raises(ValueError, match=f"unbounded.*{cause}.*shrink"):
            fe.fit_covariance(C, own)
        assert fe.fit_covariance(C, own, shrink=0.8).kkt_violation.max() < 1e-4


def test_a_second_summary_chooses_lambda():
    X, y = problem(400, 100)
    X, y, names = (
        (X - X.mean(0)) / X.std(0),
        (y - y.mean()) / y.std(),
        [f"rs{j}" for j in range(100)],
    )
    (C, c), (other_C, other_c) = summary(X[:150], y[:150]), summary(X[150:], y[150:])
    path = fe.fit_covariance(C, pd.Series(c, names), shrink=0.05)
    other = pd.DataFrame(other_C, names, names).iloc[::-1, ::-1], pd.Series(other_c, names)
    choice, predictions = fe.tune_covariance(path, *other, n=250), path[1:].predict(X[150:])
    assert_allclose(choice.mean[1:], y[150:] @ predictions / np.sqrt(250 * (predictions**2).sum(0)))
    assert {"rs0", "rs1", "rs2", "rs3"} <= set(choice.model("1se").table()["term"])
    choice.save(file := io.BytesIO())
    assert fe.load(file) == choice and choice.lambda_1se > choice.lambda_min > path.lambdas[-1]


@pytest.mark.parametrize(
    ("C", "options", "cause"),
    [
        ([[1, 0.5], [0, 1]], {}, "not symmetric"),
        ([[1, np.nan], [np.nan, 1]], {}, "missing"),
        (np.eye(3), {}, "one value for each"),
        (np.ones((2, 3)), {}, "square"),
        (np.eye(2), {"shrink": 2}, "shrink"),
        (np.eye(2), {"family": "binomial"}, "no rows"),
    ],
)
def test_refusals(C, options, cause):
    with pytest.raises(ValueError, match=cause):
        fe.fit_covariance(C, [1, 1], **options)


def test_names_are_matched_everywhere():
    frames = [pd.DataFrame([[1, 0.5], [0.5, 1]], list(n), list(n)) for n in ("ab", "cd")]
    c = pd.Series({"a": 0.3, "b": 0.2, "c": 0.1, "d": -0.1})
    path = fe.fit_covariance(frames, c[list("acbd")], lambdas=[0.15, 0.01])
    assert_allclose(path[1].coef, [0.26, 0.06, 0.18, -0.18])
    assert fe.validate(path[1], frames[::-1], c[::-1]).ok
    whole = fe.tune_covariance(path[:1], frames, c).mean
    assert_allclose(fe.tune_covariance(path[:1], frames[0], c[:2]).mean, whole)
    with pytest.raises(ValueError, match="lack columns of the fit: 'c', 'd'"):
        fe.tune_covariance(path, frames[0], c[:2])
    path[0].write_scores(file := io.StringIO(), dict(zip("dcba", "ACGT")))
    assert file.getvalue().splitlines()[1].split()[:2] == ["a", "T"]


def test_a_column_that_is_left_out_cannot_make_c_indefinite():
    C = [[1, 1.01], [1.01, 1]]
    path = fe.fit_covariance(C, [0.3, 0.1], penalty_factor=[1, np.inf], lambdas=[0.1])
    assert_allclose(path[0].coef, [0.2, 0])
