import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, problem, worst_violation
from scipy.special import kl_div
from sklearn.linear_model import lars_path

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")


@pytest.mark.parametrize("shape", [(60, 25), (40, 1500)])
def test_knots_match_lars(shape):
    X, y = problem(*shape, rho=0.7)
    path = fe.fit_path(X, y, lambdas="knots")
    alphas, _, coef = lars_path(
        (X - X.mean(0)) / X.std(0), y - y.mean(), method="lasso", max_iter=5000
    )
    assert_allclose(path.lambdas, alphas, atol=1e-9)
    assert_allclose(path.coef.toarray() * X.std(0), coef.T, atol=1e-7)
    events = path.events()
    assert_allclose(events["lambda"], path.lambdas[:-1])
    assert "leaves" in events["event"] and events["column"][0] == path[1].active[0]


def test_knots_with_options_and_duplicates_are_linear_in_between():
    X, y = problem(30, 1200)
    X[:, 5], factor = X[:, 1], np.linspace(0, 2, 1200) ** 0.1
    factor[5], options = factor[1], {"sample_weight": np.arange(30) % 4, "penalty_factor": factor}
    path = fe.fit_path(X, y, lambdas="knots", **options)
    assert worst_violation(list(path)[:-1:5], X, y, **options) < 1e-8
    between = fe.fit_path(X, y, lambdas=(path.lambdas[1:] + path.lambdas[:-1]) / 2, **options)
    assert_allclose(
        2 * between.predict(X), path.predict(X)[:, 1:] + path.predict(X)[:, :-1], atol=1e-7
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.4}, {"groups": np.arange(30) // 3}])
def test_leave_one_out_is_near_the_true_one(family, options):
    X, y = problem(120, 30, family)
    options = {**options, "family": family, "sample_weight": np.linspace(1, 2, 120)}
    loo = fe.leave_one_out(X, y, n_lambdas=6, lambda_min_ratio=0.05, **options)
    true = fe.cross_validate(X, y, np.arange(120), lambdas=loo.lambdas, **options)
    assert_allclose(loo.mean, true.mean, rtol=0.06)
    assert_allclose(loo.se, true.se, rtol=0.2)
    assert loo.null_mean == pytest.approx(true.null_mean, rel=1e-3)


@pytest.mark.parametrize("p", [10, 80])
def test_leave_one_out_is_exact_for_ridge(p):
    X, y = problem(30, p)
    options = {"l1_ratio": 0, "standardize": False}
    errors = [
        y[i] - fe.fit(np.delete(X, i, 0), np.delete(y, i), 0.5 * 30 / 29, **options).predict(X[[i]])
        for i in range(30)
    ]
    assert fe.leave_one_out(X, y, lambdas=[0.5], **options).mean[0] == pytest.approx(
        np.mean(np.square(errors))
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_saturated_fits_are_never_chosen(family):
    for seed in range(6):
        X, y = problem(50, 600, family, seed, rho=0)
        y = np.random.default_rng(seed).permutation(y)
        options = {"family": family, "lambda_min_ratio": 1e-4, "n_lambdas": 40}
        loo = fe.leave_one_out(X, y, **options)
        assert np.isinf(loo.mean[loo.path.n_active > 35]).all() and np.isinf(loo.mean[-1])
        assert loo.model().active.size <= 35 and np.isfinite(loo.mean[0])
        assert fe.information_criteria(X, y, **options).model().active.size <= 1


def test_information_criteria():
    X, y = problem(100, 10)
    result = fe.information_criteria(X, y, l1_ratio=0.3, n_lambdas=8)
    Z = (X - X.mean(0)) / X.std(0)
    for i, model in enumerate(result.path):
        gram = Z[:, model.active].T @ Z[:, model.active] / 100
        df = 1 + np.trace(np.linalg.solve(gram + 0.7 * model.lam * np.eye(len(gram)), gram))
        misfit = 100 * np.log(np.mean((y - model.predict(X)) ** 2))
        expected = df, misfit + 200 * df / (99 - df), misfit + df * np.log(100)
        assert (result.df[i], result.aic[i], result.bic[i]) == pytest.approx(expected)
    assert result.ebic[0] == result.bic[0] and (result.ebic[1:] > result.bic[1:]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_ebic_finds_the_signal_in_wide_data(family):
    X, y = problem(1200, 1500, family, rho=0)
    result = fe.information_criteria(X, y, family=family, n_lambdas=25, lambda_min_ratio=0.2)
    active = result.model().active
    assert (active < 4).sum() >= 3 and active.size < 12
    if family not in ("multigaussian", "multinomial"):
        assert_allclose(result.df, result.path.n_active + (family != "cox"), atol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_stability_selection(family):
    X, y = problem(400, 500, family, rho=0)
    frame = pd.DataFrame(X).add_prefix("g")
    result = fe.stability_selection(frame, y, family=family, n_subsamples=20)
    assert {"g0", "g1", "g2", "g3"} >= set(result.selected_names) and result.selected.size >= 3
    assert (
        result.false_selection_bound == pytest.approx(result.q**2 / 250)
        and result.false_selection_bound <= 1
    )
    assert result.frequency.sum() == pytest.approx(result.q)
    assert result == fe.stability_selection(frame, y, family=family, n_subsamples=20, n_threads=1)


def test_stability_selection_of_groups_beside_a_free_column():
    X, y = problem(200, 100, rho=0)
    result = fe.stability_selection(
        X, y, groups=np.arange(100) // 2, penalty_factor={49: 0}, n_subsamples=10
    )
    assert (result.selected.tolist(), result.forced.tolist()) == ([0, 1, 2, 3], [98, 99])
    assert "In every fit, and not tested: x98, x99" in repr(result)
    assert result.to_frame()["forced"].tolist() == [False] * 98 + [True] * 2


def test_the_adaptive_lasso_is_sparser_and_less_biased():
    X, y = problem(200, 300, rho=0)
    adaptive, plain = (
        fe.adaptive_lasso(X, y, 5).model("1se"),
        fe.cross_validate(X, y, 5).model("1se"),
    )
    assert set(range(4)) <= set(adaptive.active)
    assert np.abs(adaptive.coef[:4]).sum() > np.abs(plain.coef[:4]).sum()
    assert fe.validate(adaptive, X, y).ok
    assert set(range(4)) <= set(fe.adaptive_lasso(X, y, lam=0.01).active)


def test_the_pilot_never_sees_held_out_rows():
    """On noise, a pilot on all rows would make the cross-validated error look small."""
    rng = np.random.default_rng(0)
    cv = fe.adaptive_lasso(
        rng.standard_normal((50, 400)), rng.standard_normal(50), 5, pilot_l1_ratio=0, power=2
    )
    assert cv.mean.min() > 0.85 * cv.null_mean


def test_knots_with_identical_unpenalized_columns():
    X, y = problem(30, 4)
    path = fe.fit_path(np.c_[X[:, 0], X], y, lambdas="knots", penalty_factor=[0, 0, 1, 1, 1])
    expected = fe.fit_path(X, y, lambdas="knots", penalty_factor=[0, 1, 1, 1])
    assert_allclose(path.predict(np.c_[X[:, 0], X]), expected.predict(X), atol=1e-8)


def test_repeated_rows_do_not_hide_saturation():
    X, y = problem(60, 200)
    assert (
        fe.information_criteria(X, y[::-1], sample_weight=np.full(60, 2)).model().active.size <= 30
    )


def test_stability_selection_beside_a_dominant_column():
    X, y = problem(500, 200, rho=0)
    assert set(fe.stability_selection(X, y + 1e3 * X[:, 9], n_subsamples=10).selected) >= {
        0,
        1,
        2,
        3,
        9,
    }


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox", "multinomial"])
def test_the_default_q_makes_room_for_clear_columns_and_not_for_noise(family):
    X, y = problem(1500, 12, family, rho=0)
    result = fe.stability_selection(X, y, family=family, n_subsamples=20)
    # In this draw, column 2 has about the same effect on every class.
    assert result.selected.tolist() == ([0, 1, 3] if family == "multinomial" else [0, 1, 2, 3])
    assert result.false_selection_bound == pytest.approx(result.q**2 / 6)
    assert fe.stability_selection(X, y[::-1], family=family, n_subsamples=20).q == 2


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
def test_the_default_q_finds_nothing_among_rare_flags_and_rare_outcomes(family):
    rng, selected = np.random.default_rng(3), 0
    for _ in range(5):
        X = rng.binomial(2, 0.02, (1000, 50))
        y = rng.lognormal(sigma=2, size=1000) if family == "gaussian" else rng.random(1000) < 0.02
        selected += fe.stability_selection(X, y, family=family, n_subsamples=40).selected.size
    assert selected <= 5


def rare_levels(family):
    """Many levels have one row, or two."""
    rng = np.random.default_rng(1)
    level = np.r_[np.arange(12), np.arange(12, 18).repeat(2), rng.integers(18, 30, 176)]
    X = pd.DataFrame({"x": rng.normal(size=200), "level": pd.Categorical(level)})
    eta = X["x"].to_numpy() + 2 * rng.normal(size=30)[level]
    return X, eta + rng.normal(size=200) if family == "gaussian" else rng.poisson(
        np.exp(1 + eta / 3)
    )


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.5}, {"categories": "reference"}, {"groups": "categories"}]
)
def test_leave_one_out_at_a_leverage_of_one(family, options):
    X, y = rare_levels(family)
    loo = fe.leave_one_out(X, y, family=family, n_lambdas=8, lambda_min_ratio=0.01, **options)
    true = fe.cross_validate(X, y, np.arange(200), family=family, lambdas=loo.lambdas, **options)
    assert_allclose(loo.mean, true.mean, rtol=0.08)


def test_leave_one_out_without_a_penalty_on_a_column_of_one_row():
    X, y = problem(40, 3)
    X = np.c_[X, np.arange(40) == 7]
    true = fe.cross_validate(X, y, np.arange(40), lambdas=[0])
    assert_allclose(fe.leave_one_out(X, y, lambdas=[0]).mean, true.mean, rtol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "cox", "multigaussian"])
@pytest.mark.parametrize("p", [10, 300])
def test_only_the_ratios_of_precision_weights_matter_to_the_criteria(family, p):
    X, y = problem(80, p, family)
    days, options = 20 + np.arange(80) * 37 % 300, {"family": family, "n_lambdas": 8}
    whole, other = (
        fe.information_criteria(X, y, sample_weight=each, **options) for each in (days, days / 365)
    )
    assert_allclose(whole.ebic, other.ebic, rtol=1e-3)


def test_trials_and_exposure_count_in_full():
    X, _ = problem(50, 5)
    trials, rng = np.arange(10, 60), np.random.default_rng(0)
    counts, options = rng.binomial(trials, 0.3), {"lambdas": [0.02, 0.01], "tol": 1e-9}
    rates = fe.information_criteria(
        X, counts / trials, family="poisson", sample_weight=trials, **options
    )
    mean = rates.path.predict(X) * trials[:, None]
    deviance = 2 * kl_div(counts[:, None], mean).sum(axis=0)
    assert_allclose(rates.bic, deviance + rates.df * np.log(50))
    shares = fe.information_criteria(
        X, counts / trials, family="binomial", sample_weight=trials, **options
    )
    mean = shares.path.predict(X) * trials[:, None]
    deviance = kl_div(counts[:, None], mean) + kl_div(
        (trials - counts)[:, None], trials[:, None] - mean
    )
    assert_allclose(shares.bic, 2 * deviance.sum(axis=0) + shares.df * np.log(50))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_frequency_weights_repeat_rows(family):
    X, y = problem(60, 6, family)
    counts, options = 1 + np.arange(60) % 3, {"family": family, "n_lambdas": 6, "tol": 1e-9}
    weighted = fe.information_criteria(
        X, y, sample_weight=counts, frequency_weights=True, **options
    )
    repeated = fe.information_criteria(X.repeat(counts, 0), y.repeat(counts), **options)
    assert_allclose([weighted.aic, weighted.ebic], [repeated.aic, repeated.ebic])


@pytest.mark.parametrize(
    "call", [fe.cross_validate, fe.leave_one_out, fe.information_criteria, fe.adaptive_lasso]
)
def test_a_best_score_that_max_active_cuts_off_is_reported(call):
    X, y = problem(300, 40, rho=0)
    with pytest.warns(fe.GridWarning, match="max_active=2"):
        call(X, y, max_active=2)
