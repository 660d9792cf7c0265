"""Which rows train and score, and what the scores' errors and ties decide."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import problem
from sklearn.model_selection import GroupShuffleSplit, PredefinedSplit, ShuffleSplit

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
ROWS = np.arange(200)
SHORT = {"n_lambdas": 5, "lambda_min_ratio": 0.1}


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "cox"])
@pytest.mark.parametrize("call", [fe.cross_validate, fe.adaptive_lasso])
def test_rows_that_no_pair_names_change_nothing(call, family):
    X, y = problem(200, 10, family)
    other_X, other_y = X.copy(), y.copy()
    other_X[150:], other_y[150:] = 7 * X[:50], 5 if family == "multinomial" else y[:50]
    first, second = (
        call(*data, [(ROWS[:100], ROWS[100:150])], family=family, tol=1e-8, **SHORT)
        for data in ((X, y), (other_X, other_y))
    )
    assert_allclose(first.path.predict(X), second.path.predict(X), atol=1e-6)


def test_one_split_has_the_standard_error_of_its_rows_or_groups():
    X, y = problem(200, 10)
    cv = fe.cross_validate(X, y, [(ROWS[:120], ROWS[120:])], keep_predictions=True, **SHORT)
    assert_allclose(cv.se, ((cv.predictions - y[:, None])[120:] ** 2).std(axis=0, ddof=1) / 80**0.5)
    split = GroupShuffleSplit(1, test_size=0.4, random_state=0)
    single, fourfold = (
        fe.cross_validate(X.repeat(k, 0), y.repeat(k), split, fold_groups=ROWS.repeat(k), **SHORT)
        for k in (1, 4)
    )
    assert_allclose(fourfold.se, single.se)


@pytest.mark.parametrize(
    ("family", "metric"), [("binomial", "auc"), ("cox", "concordance"), ("cox", "deviance")]
)
def test_that_error_is_the_spread_over_new_test_rows(family, metric):
    X, y = problem(4200, 6, family)
    results = [
        fe.cross_validate(
            X, y, [(ROWS, ROWS[:100] + start)], family=family, metric=metric, lambdas=[0.03]
        )
        for start in range(200, 4200, 100)
    ]
    spread = np.std([each.mean for each in results], ddof=1)
    assert np.mean([each.se for each in results]) == pytest.approx(spread, rel=0.3)


def test_overlapping_test_sets_do_not_shrink_the_error():
    X, y = problem(200, 10)
    shuffled = fe.cross_validate(X, y, ShuffleSplit(100, test_size=0.1, random_state=0), **SHORT)
    assert_allclose(shuffled.se, fe.cross_validate(X, y, 200, **SHORT).se, rtol=0.3)


def test_fold_id_minus_one_always_trains():
    X, y = problem(200, 10)
    ids = ROWS % 4 - 1
    cv = fe.cross_validate(X, y, ids, **SHORT)
    assert cv == fe.cross_validate(X, y, PredefinedSplit(ids), **SHORT)
    assert_array_equal(cv.fold_ids, ids)


@pytest.mark.parametrize("groups", [None, ROWS // 4])
@pytest.mark.parametrize(
    "family", ["binomial", "multinomial", "poisson", "cox", fe.families.Tweedie()], ids=str
)
def test_rare_outcomes_are_spread_over_the_folds(family, groups):
    X, is_rare = problem(200, 3)[0], np.isin(ROWS, [0, 4, 8, 12, 16])
    y = {"cox": (ROWS, is_rare), "multinomial": np.where(is_rare, 2, ROWS % 2)}.get(family, is_rare)
    options = {"strata": ROWS % 7} if family == "cox" else {}
    for seed in range(5):
        cv = fe.cross_validate(
            X, y, 5, family=family, fold_groups=groups, seed=seed, lambdas=[1], **options
        )
        assert sorted(cv.fold_ids[is_rare]) == [0, 1, 2, 3, 4]
        assert np.ptp(np.bincount(cv.fold_ids)) <= 8


@pytest.mark.parametrize("folds", [4, ROWS % 4])
def test_a_class_with_one_row_is_fitted_but_not_scored(folds):
    X, y = problem(200, 5, "multinomial")
    y = np.r_[-1, y[1:]]
    with pytest.warns(fe.DataWarning, match=r"never trains on \(row 0\)"):
        cv = fe.cross_validate(X, y, folds, family="multinomial", keep_predictions=True, **SHORT)
    assert_allclose(cv.mean, -2 * np.log(cv.predictions[ROWS[1:], :, y[1:] + 1]).mean(axis=0))
    assert not cv.predictions[0, :, 0].any() and cv.model().classes.size == 4
    assert fe.stability_selection(X, y, family="multinomial", n_subsamples=4).frequency.any()
    with pytest.warns(fe.DataWarning):
        assert fe.adaptive_lasso(X, y, folds, family="multinomial", **SHORT).model().active.size


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_a_single_case_always_trains(family):
    y = (ROWS, ROWS == 9) if family == "cox" else ROWS == 9
    with pytest.warns(fe.DataWarning, match="Row 9 is never held out"):
        cv = fe.cross_validate(problem(200, 3)[0], y, family=family, **SHORT)
    assert np.flatnonzero(cv.fold_ids == -1).tolist() == [9] and np.isfinite(cv.mean).all()


@pytest.mark.parametrize("cases", [[0, 1, 2], [0, 10, 199]])
def test_folds_without_a_score_are_reported(cases):
    ids, y = np.where(ROWS < 199, ROWS % 10, -1), np.isin(ROWS, cases)
    lost = sorted(set(range(10)) - set(ids[cases]))
    with pytest.warns(fe.DataWarning, match=f"AUC is undefined in {len(lost)} of 10 folds"):
        cv = fe.cross_validate(problem(200, 3)[0], y, ids, family="binomial", metric="auc", **SHORT)
    assert cv.unscored_folds.tolist() == lost and "folds have no score" in repr(cv)
    assert np.isfinite(cv.se).all() and cv.se.any()


@pytest.mark.parametrize("metric", ["auc", "error"])
@pytest.mark.parametrize("rule", ["min", "1se"])
def test_ties_go_to_the_lower_deviance(metric, rule):
    X, is_case = problem(40, 200, rho=0)[0], np.arange(40) < 11
    X[is_case, :3] += 25
    options = {"family": "binomial", "l1_ratio": [0.5, 1], "n_lambdas": 30}
    cv, plain = (
        fe.cross_validate(X, is_case, metric=each, **options) for each in (metric, "deviance")
    )
    assert cv.l1_ratio == plain.l1_ratio
    assert_allclose(cv.curve.tie_break.mean, plain.mean[:30])
    assert cv.predict(X, rule)[is_case].min() > 0.9
