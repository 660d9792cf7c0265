"""A fit on .bed files equals the one on their mean-imputed float64 dosages."""

import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import FAMILIES, dense, outcome
from plink_files import draw_calls, imputed, write

import fastenet as fe
from fastenet._solver.inner.gram import Gram
from fastenet._solver.out_of_core.basis import rounded_basis

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
TIGHT = {"n_lambdas": 12, "lambda_min_ratio": 0.1, "tol": 1e-9}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    calls = draw_calls(103, 1500)
    calls[:, 7], calls[:, 8], calls[1:, 9] = np.nan, 1.0, np.nan
    return write(tmp_path_factory.mktemp("plink") / "study", calls)


def response(study, family="gaussian"):
    return outcome(study.dosages[:, ::300] - 1, family, np.random.default_rng(1))


@pytest.mark.parametrize("weights", [None, np.arange(103) % 4], ids=["plain", "weighted"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(study, family, weights):
    y, options = response(study, family), {"family": family, "sample_weight": weights, **TIGHT}
    path, expected = fe.fit_path(study.X, y, **options), fe.fit_path(study.dosages, y, **options)
    assert_allclose(path.lambdas, expected.lambdas, rtol=1e-12)
    assert_allclose(dense(path), dense(expected), atol=1e-6)
    assert_allclose(path.predict(study.X), expected.predict(study.dosages), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_folds_with_covariates(study, family):
    y, age = response(study, family), np.random.default_rng(2).normal(50, 9, (103, 2))
    options = {"family": family, "folds": 4, "max_active": 25, **TIGHT}
    cv = fe.cross_validate(study.X, y, covariates=age, **options)
    expected = fe.cross_validate(
        np.c_[age, study.dosages], y, penalty_factor={0: 0, 1: 0}, **options
    )
    assert_allclose(cv.mean, expected.mean, rtol=1e-6)
    assert fe.validate(cv.path[-1], study.X, y, covariates=age).ok


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0.02},
        {"l1_ratio": 0},
        {"refit": True},
        {"solver": "cd"},
        {"groups": np.arange(1500) // 3},
        {"fit_intercept": False, "standardize": False, "lower_bounds": 0},
        {"memory_budget": 2**20},
    ],
    ids=str,
)
def test_other_routes(study, options):
    y = response(study)
    path, expected = (fe.fit_path(X, y, **options, **TIGHT) for X in (study.X, study.dosages))
    assert_allclose(dense(path.refitted or path), dense(expected.refitted or expected), atol=1e-6)


def test_the_other_calls(study):
    y, both = response(study), (study.X, study.dosages)
    assert_allclose(*(fe.fit(X, y, budget=1.5).coef for X in both), atol=1e-8)
    assert_allclose(*(fe.leave_one_out(X, y, **TIGHT).mean for X in both))
    assert_allclose(*(fe.stability_selection(X, y, n_subsamples=4).frequency for X in both))
    assert_allclose(*(fe.adaptive_lasso(X, y, lam=0.01).coef for X in both), atol=1e-7)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(3, 70), st.integers(1, 400), st.floats(0, 0.6), st.booleans())
def test_any_shape_and_selection(n, p, missing, selects):
    calls, rng = draw_calls(n, p, n, missing), np.random.default_rng(p)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        X = write(f"{folder}/study", calls).X
        if selects:
            rows, columns = rng.permutation(n)[: max(n // 2, 3)], rng.permutation(p)[: 1 + p // 2]
            X, calls = X.select(rows, columns), calls[np.ix_(rows, columns)]
        assert_allclose(X.dosages(), imputed(calls))
        y = rng.standard_normal(len(calls))
        path, expected = (
            fe.fit_path(each, y, l1_ratio=0.5, **TIGHT) for each in (X, imputed(calls))
        )
        assert_allclose(dense(path), dense(expected), atol=1e-6)


def test_more_samples_than_one_run_of_integer_sums(tmp_path):
    study = write(tmp_path / "long", draw_calls(9001, 300))
    y = study.dosages[:, :5].sum(axis=1) + 50 * (np.arange(9001) < 4500)
    assert_allclose(
        *(dense(fe.fit_path(X, y, **TIGHT)) for X in (study.X, study.dosages)), atol=1e-8
    )


def test_one_gram_matrix_serves_all_batches(study, monkeypatch):
    made, construct = [], Gram.__init__
    monkeypatch.setattr(Gram, "__init__", lambda *a, **k: made.append(1) or construct(*a, **k))
    fe.fit_path(study.X, response(study))
    assert len(made) == 1


def test_a_basis_rebuilds_smooth_residuals_from_a_few_within_its_bound():
    rng = np.random.default_rng(0)
    weights, ends = rng.lognormal(size=200) * (rng.random(200) < 0.9), rng.standard_normal((3, 200))
    residuals = np.linspace(0, 1, 30)[:, None] ** np.arange(3) @ ends * weights
    basis = rounded_basis(residuals, weights, np.full(30, 0.01))
    columns = rng.standard_normal((200, 500))
    columns /= np.sqrt(weights @ columns**2)
    error = (basis.mixing @ basis.vectors - residuals) @ columns
    assert len(basis.vectors) == 3 and basis.errors.max() < 0.01
    assert (np.abs(error) <= basis.errors[:, None]).all()
