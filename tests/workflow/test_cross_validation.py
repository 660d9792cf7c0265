import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FAMILIES, problem
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, RepeatedKFold, TimeSeriesSplit

import fastenet as fe

pytestmark = pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
IDS = np.arange(60) % 4


def by_hand(X, y, cv, gamma=1.0, **options):
    """Held-out predictions from separate fits on copies of the training rows."""
    out = np.empty((len(y), cv.lambdas.size))
    for fold in range(4):
        test = fold == IDS
        path = fe.fit_path(X[~test], y[~test], lambdas=cv.lambdas, refit=gamma < 1, **options)
        out[test] = (path.relaxed(gamma) if gamma < 1 else path).predict(X[test])
    return out


@pytest.mark.parametrize("p", [10, 900])
@pytest.mark.parametrize("gamma", [1.0, 0.3, 0.0])
def test_folds_equal_separate_fits(p, gamma):
    X, y = problem(60, p)
    X[:, 5], X[0, 6] = IDS == 0, 1e4  # constant in one training set; wild in one test set
    cv = fe.cross_validate(X, y, IDS, gamma=gamma, n_lambdas=12, keep_predictions=True)
    expected = by_hand(X, y, cv, gamma)
    assert_allclose(cv.predictions, expected, atol=1e-6)
    assert_allclose(cv.mean, ((expected - y[:, None]) ** 2).mean(axis=0), rtol=1e-6)
    assert cv.null_mean == pytest.approx(
        np.mean([(y[f == IDS] - y[f != IDS].mean()) ** 2 for f in range(4)])
    )


def test_absolute_error_and_a_users_metric():
    X, y = problem()
    cv = fe.cross_validate(X, y, IDS, metric="mae", n_lambdas=8)
    assert_allclose(cv.mean, np.abs(by_hand(X, y, cv) - y[:, None]).mean(axis=0))
    own = fe.cross_validate(
        X, y, IDS, n_lambdas=8, metric=lambda y, fit, w: np.average(abs(y - fit), weights=w)
    )
    assert_allclose(own.mean, cv.mean)


def test_auc_and_error_rate():
    X, y = problem(family="binomial")
    options = {
        "family": "binomial",
        "n_lambdas": 8,
        "lambda_min_ratio": 0.05,
        "keep_predictions": True,
    }
    auc, error = (fe.cross_validate(X, y, IDS, metric=each, **options) for each in ("auc", "error"))
    expected = [
        np.mean([roc_auc_score(y[f == IDS], each[f == IDS]) for f in range(4)])
        for each in auc.predictions.T
    ]
    assert_allclose(auc.mean, expected)
    assert auc.lambda_min == auc.lambdas[auc.mean.argmax()] <= auc.lambda_1se
    assert_allclose(error.mean, ((error.predictions > 0.5) != y[:, None]).mean(axis=0))


def test_concordance():
    X, y = problem(family="cox")
    strata, weights = np.arange(60) // 30, np.linspace(1, 2, 60)
    options = {
        "family": "cox",
        "strata": strata,
        "sample_weight": weights,
        "n_lambdas": 4,
        "lambda_min_ratio": 0.1,
    }
    cv = fe.cross_validate(X, y, IDS, metric="concordance", keep_predictions=True, **options)
    time, event = y.T
    outlives = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = np.outer(weights * event, weights) * outlives * (strata[:, None] == strata)
    for fold, scores in enumerate(cv.fold_scores):
        own = pairs * np.outer(fold == IDS, fold == IDS)
        agree = [(own * (1 + np.sign(risk[:, None] - risk)) / 2).sum() for risk in cv.predictions.T]
        assert_allclose(scores, agree / own.sum())


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_beats_its_intercept(family):
    X, y = problem(150, 12, family)
    cv = fe.cross_validate(
        X, y, 4, family=family, n_lambdas=12, lambda_min_ratio=0.02, gamma=[0, 1]
    )
    assert cv.mean.min() < cv.null_mean
    assert len(cv.predict(X)) == 150


def test_several_ratios_and_gammas_share_the_folds():
    X, y = problem()
    cv = fe.cross_validate(X, y, l1_ratio=[0.2, 1], gamma=[0, 1], n_lambdas=10)
    for curve in cv.curves:
        alone = fe.cross_validate(X, y, l1_ratio=curve.l1_ratio, gamma=curve.gamma, n_lambdas=10)
        assert_allclose(curve.mean, alone.mean)
    assert cv.mean.min() == min(curve.mean.min() for curve in cv.curves)
    expected = fe.fit(X, y, cv.lambda_min, l1_ratio=cv.l1_ratio, refit=True).relaxed(cv.gamma)
    assert_allclose(cv.model().coef, expected.coef, atol=1e-8)


@pytest.mark.parametrize("shape", [(120, 6000), (6000, 120)])
def test_results_depend_on_the_seed_and_not_on_threads(shape):
    X, y = problem(*shape)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, many, other = (
        fe.cross_validate(X, y, 4, n_lambdas=20, **each)
        for each in ({"n_threads": 1}, {"n_threads": 3}, {"seed": 1})
    )
    assert one == many != other
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_grouped_repeated_and_stratified_folds():
    X, y = problem()
    families = np.array(list("abcdefghijkl")).repeat(5)
    for folds in (4, GroupKFold(4)):
        ids = fe.cross_validate(X, y, folds, fold_groups=families, n_lambdas=3).fold_ids
        assert np.ptp(ids.reshape(12, 5), axis=1).max() == 0 and set(ids) == {0, 1, 2, 3}
    for how in (
        {"folds": 4, "repeats": 3},
        {"folds": RepeatedKFold(n_splits=4, n_repeats=3, random_state=0)},
    ):
        cv = fe.cross_validate(X, y, n_lambdas=3, **how)
        assert cv.fold_ids.shape == (3, 60) and (cv.fold_ids[0] != cv.fold_ids[1]).any()
        assert_allclose(fe.cross_validate(X, y, cv.fold_ids, n_lambdas=3).se, cv.se)
    ids = fe.cross_validate(X, np.arange(60) < 5, 5, family="binomial", lambdas=[0.1]).fold_ids
    assert sorted(ids[:5]) == [0, 1, 2, 3, 4]


def test_a_splitter_may_leave_rows_out_of_training():
    X, y = problem()
    cv = fe.cross_validate(X, y, TimeSeriesSplit(3), lambdas=[0.1], keep_predictions=True)
    assert_allclose(cv.predictions[15:30, 0], fe.fit(X[:15], y[:15], 0.1).predict(X[15:30]))
    assert (cv.fold_ids[:15] == -1).all()


def test_a_grid_that_ends_too_soon():
    X, y = problem(200, 8)
    cv = fe.cross_validate(X, y, lambda_min_ratio=0.5, n_lambdas=10)
    assert cv.lambda_min < 0.1 * cv.lambdas[0]
    assert_allclose(np.diff(np.log(cv.lambdas)), np.log(0.5) / 9)
    with pytest.warns(fe.GridWarning, match="last of the grid"):
        assert fe.cross_validate(X, y, lambdas=cv.lambdas[:10]).lambdas.size == 10


def test_max_active_applies_to_the_fit_on_all_rows():
    X, y = problem(60, 200)
    assert_array_equal(
        fe.cross_validate(X, y, max_active=8).lambdas, fe.fit_path(X, y, max_active=8).lambdas
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 61}, "more than the 60 rows"),
        ({"folds": 1}, "folds must be at least 2"),
        ({"folds": np.zeros(60)}, "Fold 0 has no training rows"),
        ({"folds": IDS[1:]}, "60 rows"),
        ({"folds": IDS, "repeats": 2}, "repeats needs"),
        ({"folds": IDS, "y": IDS == 2, "family": "binomial"}, "fold 2, y has only one class"),
        ({"metric": "auc"}, "metric, for family 'gaussian'"),
        ({"gamma": 0, "refit": False}, "refit=False"),
    ],
)
def test_refusals(arguments, message):
    X, y = problem()
    with pytest.raises(ValueError, match=message):
        fe.cross_validate(**{"X": X, "y": y, **arguments})


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_the_size_of_y_changes_no_choice(factor):
    X, y = problem()
    for call in (fe.cross_validate, fe.leave_one_out):
        assert call(X, y * factor).lambda_1se / factor == pytest.approx(call(X, y).lambda_1se)
