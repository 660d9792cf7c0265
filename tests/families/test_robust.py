"""The negative binomial, Huber's loss, and binomial counts."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import dense, problem, worst_violation
from scipy import stats

import fastenet as fe
from fastenet._workflow import nuisance
from fastenet.families import Huber, NegativeBinomial

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")


def wide(kind, seed=0, n=300, p=1000):
    """theta is 2, and the errors' deviation is 2 apart from a few outliers."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if kind is Huber:
        return X, 3 * X[:, :3].sum(axis=1) + rng.normal(0, 2, n) + 100 * (rng.random(n) < 0.03)
    return X, rng.poisson(rng.gamma(2, np.exp(1.5 + 0.5 * X[:, :3].sum(axis=1)) / 2))


def test_the_negative_binomial_loss_is_minus_the_log_likelihood():
    y, eta = np.arange(6.0), np.linspace(-2, 3, 6)
    assert_allclose(
        NegativeBinomial(1.7).loss(y, eta), -stats.nbinom.logpmf(y, 1.7, 1.7 / (1.7 + np.exp(eta)))
    )
    assert_allclose(
        NegativeBinomial(1.7).saturated_loss(y),
        -stats.nbinom.logpmf(y, 1.7, 1.7 / (1.7 + y)),
        atol=1e-14,
    )


@pytest.mark.parametrize(
    ("family", "limit"), [(NegativeBinomial(1e9), "poisson"), (Huber(1e6), "gaussian")]
)
def test_the_limits(family, limit):
    X, y = problem(family=limit)
    assert_allclose(
        *(dense(fe.fit_path(X, y, family=f, n_lambdas=9, tol=1e-8)) for f in (family, limit)),
        atol=1e-5,
    )


@pytest.mark.parametrize("family", [NegativeBinomial(2), Huber(1.5)], ids=str)
def test_the_whole_workflow(family):
    X, y = wide(type(family), n=80, p=200)
    cv = fe.cross_validate(X, y, 4, family=family, refit=True, max_active=15)
    assert worst_violation(cv.path, X, y, family=family) < 1e-4
    assert fe.validate(cv.path[-1], X, y).ok and fe.validate(cv.path[8].refitted, X, y).ok
    cv.save(file := io.BytesIO())
    assert fe.load(file) == cv and (np.diff(cv.path.deviance_ratio) > -1e-6).all()


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_huber_has_no_unit_of_its_own(unit):
    X, y = wide(Huber, n=80, p=200)
    expected = fe.fit_path(X, y, family=Huber(2), n_lambdas=9, tol=1e-8)
    path = fe.fit_path(X, unit * y, family=Huber(2 * unit), n_lambdas=9, tol=1e-8)
    assert_allclose(dense(path) / unit, dense(expected), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_estimates_do_not_overfit_wide_data(seed):
    theta = fe.fit(*wide(NegativeBinomial, seed), 0.01, family=NegativeBinomial()).family.theta
    delta = fe.fit(*wide(Huber, seed), 0.01, family="huber").family.delta
    assert 1.2 < theta < 2.6 and 0.85 < delta / (1.345 * 2) < 1.35


def test_each_fold_estimates_from_its_own_rows(monkeypatch):
    (X, y), seen, estimate = wide(Huber, n=60, p=20), [], nuisance.estimate_family
    monkeypatch.setattr(
        nuisance,
        "estimate_family",
        lambda s, g: seen.append(s.request.weights > 0) or estimate(s, g),
    )
    cv = fe.cross_validate(X, y, np.arange(60) % 3, family=Huber())
    assert np.array_equal(seen, [np.arange(60) % 3 != f for f in (-1, 0, 1, 2)])
    assert f"delta {cv.model().family.delta}" in repr(cv)


@pytest.mark.parametrize(
    "call", [fe.leave_one_out, fe.information_criteria, fe.stability_selection, fe.adaptive_lasso]
)
def test_the_other_calls_estimate_too(call):
    assert (
        call(*wide(NegativeBinomial, n=50, p=8), family=NegativeBinomial()).setup.family.theta > 0
    )


def test_successes_and_failures():
    X, _ = problem()
    rng = np.random.default_rng(0)
    trials = rng.integers(0, 9, 60)
    wins = rng.binomial(trials, 1 / (1 + np.exp(-X[:, 0])))
    model = fe.fit(X, np.c_[wins, trials - wins], 0.02, family="binomial", tol=1e-9)
    rows = np.r_[np.arange(60).repeat(wins), np.arange(60).repeat(trials - wins)]
    expected = fe.fit(X[rows], np.arange(rows.size) < wins.sum(), 0.02, family="binomial", tol=1e-9)
    assert_allclose(model.coef, expected.coef, atol=1e-7)
    assert fe.validate(model, X, np.c_[wins, trials - wins]).ok
    with pytest.raises(ValueError, match="negative"):
        fe.fit(X, np.c_[wins, -trials], 0.02, family="binomial")


@pytest.mark.parametrize("value", [0, -1, np.inf, "2"])
def test_a_parameter_must_be_positive(value):
    for kind in Huber, NegativeBinomial:
        with pytest.raises(ValueError, match="positive number"):
            kind(value)


def test_a_gross_outlier_does_not_empty_the_chosen_model():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 20))
    y = np.where(np.arange(120), X[:, 0] + X[:, 1] + rng.standard_normal(120), 999)
    assert fe.information_criteria(X, y, family="huber").model().active.tolist() == [0, 1]
    for call in fe.cross_validate, fe.leave_one_out:
        assert call(X, y, family="huber").model("1se").coef[:2].min() > 0.4


def test_the_pilot_with_few_groups():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 20))
    y = rng.poisson(rng.gamma(10, np.exp(1.5 * X[:, 0] + 2) / 10))
    cv = fe.cross_validate(X, y, 3, family="negativebinomial", fold_groups=np.arange(120) % 3)
    assert 5 < cv.model().family.theta < 20


def test_the_pilot_keeps_together_what_given_folds_do():
    rng, person = np.random.default_rng(0), np.arange(40).repeat(3)
    X = rng.standard_normal((40, 200))
    y = X[:, 0] + rng.standard_normal(40)
    cv = fe.cross_validate(X[person], y[person], person % 4, family="huber")
    assert 0.9 < cv.model().family.delta < 2.5


def test_successes_and_failures_as_a_tuple():
    X, (wins, losses) = problem(30, 3)[0], np.random.default_rng(0).poisson(3, (2, 30))
    expected = fe.fit(X, np.c_[wins, losses], 0.01, family="binomial")
    assert fe.fit(X, (wins, losses), 0.01, family="binomial") == expected
