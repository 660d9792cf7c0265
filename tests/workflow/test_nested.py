import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import FAMILIES, problem

import fastenet as fe


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_gains_on_a_signal(family):
    X, y = problem(400, 10, family, rho=0)
    result = fe.nested_cross_validate(X, y, 3, family=family, n_lambdas=20)
    assert result.gain == pytest.approx(result.baseline - result.score) and result.gain > 0
    assert len(result.predictions) == 400 and np.isfinite(result.predictions).all()
    assert len(result.to_frame()) == 3 and "gain" in repr(result)
    result.save(file := io.BytesIO())
    assert fe.load(file) == result


def test_each_fold_is_predicted_without_its_own_outcomes():
    X, y = problem(90, 200)
    ids = np.arange(90) % 3
    result = fe.nested_cross_validate(X, y, ids, l1_ratio=1.0)
    assert result.score == pytest.approx(np.mean((y - result.predictions) ** 2))
    for fold, lam in enumerate(result.lambdas):
        model = fe.fit(X[ids != fold], y[ids != fold], lam)
        assert_allclose(result.predictions[ids == fold], model.predict(X[ids == fold]), atol=1e-6)
    spoilt = fe.nested_cross_validate(X, np.where(ids == 0, 100 * X[:, 9], y), ids)
    assert_allclose(spoilt.predictions[ids == 0], result.predictions[ids == 0], atol=1e-9)


def test_on_pure_noise_the_nested_score_is_at_chance_and_the_best_of_a_search_is_not():
    options = {"family": "binomial", "metric": "auc", "n_lambdas": 20}
    nested, best, y = [], [], np.arange(50) % 2
    for seed in range(20):
        X = np.random.default_rng(seed).standard_normal((50, 300))
        nested.append(fe.nested_cross_validate(X, y, 5, **options).score)
        best.append(fe.cross_validate(X, y, 5, **options).mean.max())
    assert abs(np.mean(nested) - 0.5) < 0.05 and np.mean(best) > np.mean(nested) + 0.04


def test_the_baseline_is_the_covariates_alone():
    clinical, y = problem(200, 4, "cox")
    genes, ids = np.random.default_rng(1).standard_normal((200, 500)), np.arange(200) % 5
    options = {"family": "cox", "metric": "concordance"}
    alone = fe.cross_validate(clinical, y, ids, lambdas=[0], **options).mean[0]
    options |= {"covariates": clinical, "n_lambdas": 10, "lambda_min_ratio": 0.3}
    cv = fe.cross_validate(genes, y, ids, **options)
    nested = fe.nested_cross_validate(genes, y, ids, **options)
    assert cv.baseline == pytest.approx(alone) == nested.baseline and cv.null_mean == 0.5
    assert f"unpenalized columns alone: {alone:.6g}" in repr(cv)
    assert "unpenalized columns alone" in cv.plot().get_legend_handles_labels()[1]
    assert nested.gain < 2 * nested.gain_se


def test_the_inner_folds_keep_fold_groups_together():
    rng, person = np.random.default_rng(0), np.arange(40).repeat(3)
    X, y = rng.standard_normal((40, 200))[person], rng.standard_normal(40)[person]
    result = fe.nested_cross_validate(X, y, 4, fold_groups=person, rule="1se")
    assert np.median(result.n_active) < 5  # copies in both parts would ask for about 30


def test_mixing_relaxing_repeats_and_one_split():
    X, y = problem(90, 30)
    result = fe.nested_cross_validate(X, y, 3, l1_ratio=[0.5, 1], gamma=[0, 1], repeats=2)
    assert result.predictions.shape == result.fold_ids.shape == (2, 90)
    one = fe.nested_cross_validate(X, y, [(np.arange(60), np.arange(60, 90))])
    assert one.se == pytest.approx(np.std((y - one.predictions)[60:] ** 2, ddof=1) / 30**0.5)


def test_a_refit_that_would_not_be_scored_is_refused():
    with pytest.raises(ValueError, match="gamma=0"):
        fe.nested_cross_validate(*problem(), refit=True)
