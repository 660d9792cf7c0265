import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FAMILIES, dense, problem, worst_violation
from scipy import sparse
from sklearn.linear_model import TweedieRegressor

import fastenet as fe


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1), (1.0, 2.0)])
def test_binomial_labels_of_any_type(labels):
    X, y = problem(family="binomial")
    model = fe.fit(X, np.array(labels)[y], 0.05, family="binomial")
    assert_allclose(model.coef, fe.fit(X, y, 0.05, family="binomial").coef)
    assert_allclose(model.predict(X), 1 / (1 + np.exp(-model.predict(X, kind="link"))))
    assert_array_equal(
        model.predict(X, kind="class"), np.array(labels)[1 * (model.predict(X) > 0.5)], strict=True
    )


def test_proportions_with_weights_equal_the_trials():
    X, _ = problem(30, 5)
    trials, successes = 3 + np.arange(30) % 3, np.arange(30) % 4
    outcomes = np.concatenate([np.arange(n) < k for n, k in zip(trials, successes)])
    options = {"family": "binomial", "tol": 1e-9, "n_lambdas": 5}
    grouped = fe.fit_path(X, successes / trials, sample_weight=trials, **options)
    assert_allclose(
        dense(grouped), dense(fe.fit_path(X.repeat(trials, 0), outcomes, **options)), atol=1e-8
    )


def test_multinomial_shapes_and_labels():
    X, y = problem(family="multinomial")
    labels = pd.Categorical.from_codes(y, ["low", "mid", "high"])
    path = fe.fit_path(X, labels, family="multinomial", n_lambdas=7)
    assert (path.coef.shape, path.intercept.shape, path.predict(X).shape) == (
        (7, 3, 25),
        (7, 3),
        (60, 7, 3),
    )
    assert path[3].classes.tolist() == ["low", "mid", "high"]
    assert_allclose(path.predict(X).sum(axis=2), 1)
    assert_array_equal(path[-1].predict(X, kind="class"), labels)


def test_tweedie_agrees_with_scikit_learn():
    X, y = problem(200, 5, "poisson")
    model = fe.fit(
        X, y, 0.1, family=fe.families.Tweedie(1.4), l1_ratio=0, standardize=False, tol=1e-9
    )
    other = TweedieRegressor(power=1.4, alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(model.coef, other.coef_, atol=1e-8)
    assert model.deviance_ratio == pytest.approx(other.score(X, y))
    assert fe.validate(model, X, y).ok


@pytest.mark.parametrize("family", FAMILIES)
def test_wide_paths_run_to_saturation(family):
    X, y = problem(40, 400, family)
    path = fe.fit_path(X, y, family=family, n_lambdas=15, lambda_min_ratio=1e-4)
    assert len(path) == 15 and path.deviance_ratio[-1] > 0.95
    assert worst_violation([path[7], path[-1]], X, y, family=family) <= 1.01e-4


@pytest.mark.parametrize("family", FAMILIES)
def test_residual_updates_agree_with_the_gram_matrix(family):
    X, y = problem(50, 500, family)
    options = {"family": family, "l1_ratio": 0.01, "n_lambdas": 4, "tol": 1e-7}
    small = fe.fit_path(sparse.csr_array(X), y, memory_budget=2**20, **options)
    assert_allclose(dense(small), dense(fe.fit_path(X, y, **options)), atol=1e-6)


def test_separable_classes_have_a_finite_optimum():
    X, _ = problem(40, 3)
    y = 1 * (X[:, 0] > np.median(X[:, 0]))
    model = fe.fit(X, y, 1e-9, family="binomial")
    assert worst_violation([model], X, y, family="binomial") < 1e-3
    assert_array_equal(model.predict(X, kind="class"), y)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "cox"])
@pytest.mark.parametrize("spread", [0, 8])
def test_huge_offsets(family, spread):
    X, y = problem(family=family)
    options = {"family": family, "offset": 900 + spread * np.cos(np.arange(60))}
    path = fe.fit_path(X, y, n_lambdas=6, lambda_min_ratio=0.05, **options)
    assert worst_violation(path, X, y, **options) <= 1.01e-4


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_the_size_of_y_changes_only_the_intercept(family, factor):
    X, y = problem(family=family)
    plain, scaled = (
        fe.fit_path(X, each, family=family, n_lambdas=5, tol=1e-7) for each in (y, y * factor)
    )
    assert_allclose(scaled.coef.toarray(), plain.coef.toarray(), atol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_strata(ties):
    X, y = problem(family="cox")
    options = {"family": "cox", "ties": ties, "strata": np.array(list("abc") * 20)}
    model = fe.fit(X, (y[:, 0], y[:, 1] > 0), 0.05, **options)
    assert worst_violation([model], X, y, **options) <= 1.01e-4
    assert fe.validate(model, X, y, strata=options["strata"]).ok


def test_survival_curves_follow_breslows_estimator():
    X, y = problem(family="cox")
    strata, times = np.arange(60) % 2, np.array([0, 1, 2.5, 9, 1e3])
    model = fe.fit(X, y, 0.05, family="cox", ties="breslow", strata=strata)
    curves, risk = model.predict(X, kind="survival", times=times, strata=strata), model.predict(X)
    for i in (0, 1):
        time, event = y[strata == i].T
        jumps = event / ((time[:, None] <= time) @ risk[strata == i])
        assert_allclose(curves[i], np.exp(-risk[i] * ((time <= times[:, None]) @ jumps)))
    with pytest.raises(ValueError, match="strata must be given"):
        model.predict(X, kind="survival")


class LogCosh(fe.families.Family):
    def loss(self, y, eta):
        return np.logaddexp(y - eta, eta - y) - np.log(2)

    def gradient(self, y, eta):
        return np.tanh(eta - y)

    def curvature(self, y, eta):
        return 1 - np.tanh(eta - y) ** 2


def test_a_users_own_family(tmp_path):
    X, y = problem()
    y[0] = 1e4
    model = fe.cross_validate(X, y, 3, family=LogCosh(), n_lambdas=10, lambda_min_ratio=0.05).path[
        5
    ]
    assert fe.validate(model, X, y).ok and np.abs(model.coef).max() < 2
    model.save(tmp_path / "saved")
    assert_allclose(fe.load(tmp_path / "saved", family=LogCosh()).predict(X), model.predict(X))
    assert_allclose(fe.load(tmp_path / "saved").coef, model.coef)
    with pytest.raises(ValueError, match="needs your family 'logcosh'"):
        fe.load(tmp_path / "saved").predict(X)


def test_multinomial_intercepts_stay_put_when_one_class_has_all_the_weight():
    X, y = problem(50, 2, "multinomial")
    options = {"family": "multinomial", "sample_weight": np.where(y == 0, 1e3, 1e-4)}
    path = fe.fit_path(X, y, n_lambdas=5, lambda_min_ratio=0.01, **options)
    assert np.abs(path.intercept).max() < 50 and worst_violation(path, X, y, **options) <= 1.01e-4


def test_unpenalized_columns_that_separate():
    X, y = problem(family="binomial")
    options = {"family": "binomial", "penalty_factor": {0: 0}}
    with pytest.raises(ValueError, match="penalty_factor 0 separate"):
        fe.fit_path(np.c_[y, X], y, **options)
    with pytest.warns(fe.ConvergenceWarning, match="no finite optimum"):
        model = fe.fit(np.c_[y * (np.arange(60) < 9), X], y, 0.05, **options)
    assert not model.unique and np.isfinite(model.coef).all()


def test_a_class_without_weight_is_dropped_with_its_rows():
    X, y = problem(family="multinomial")
    model = fe.fit(
        X,
        np.where(np.arange(60) < 3, -1, y),
        0.05,
        family="multinomial",
        sample_weight=np.arange(60) > 2,
    )
    assert_allclose(
        model.predict(X), fe.fit(X[3:], y[3:], 0.05, family="multinomial").predict(X), atol=1e-5
    )


@pytest.mark.parametrize("offset", [0, 900])
def test_cox_risks_are_relative_to_the_training_mean(offset):
    X, y = problem(family="cox")
    X[:, 0] += 2015
    weights, offsets = np.linspace(1, 3, 60), offset + np.cos(np.arange(60))
    model = fe.fit(X, y, 0.05, family="cox", sample_weight=weights, offset=offsets, refit=True)
    for each in (model, model.refitted, model.relaxed(0.4)):
        link = each.predict(X, offsets, "link")
        assert_allclose(link, X @ each.coef + offsets)
        assert_allclose(each.predict(X, offsets), np.exp(link - np.average(link, weights=weights)))


def test_separation_names_the_columns():
    X, y = problem(family="binomial")
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(leak=y * (np.arange(60) < 9))
    with pytest.warns(fe.ConvergenceWarning, match="no finite optimum: 'leak'\\."):
        fe.fit(frame, y, 0.05, family="binomial", penalty_factor={"leak": 0, "a": 0})
    with pytest.raises(ValueError, match=r"without bound \('leak'\)"):
        fe.fit(frame, y, 0, family="binomial")
