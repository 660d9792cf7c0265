"""The answers of R glmnet 5.0, tightly converged, on 34 small synthetic problems."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastenet as fe

FOLDER = Path(__file__).parents[1] / "glmnet_reference"
NAMES = sorted(file.stem for file in FOLDER.glob("*.npz"))
EXTRAS = "sample_weight", "offset", "penalty_factor", "lower_bounds", "upper_bounds"
storages = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])


def read(name):
    case = dict(np.load(FOLDER / f"{name}.npz"))
    options = json.loads(str(case["options"])) | {key: case[key] for key in EXTRAS if key in case}
    return case, options | {"lambdas": case["lambdas"], "tol": 1e-8}


@storages
@pytest.mark.parametrize("name", NAMES)
def test_path(name, storage):
    case, options = read(name)
    path = fe.fit_path(storage(case["X"]), case["y"], **options)
    atol = 1e-6 if name.startswith("gaussian") else 1e-5
    assert_allclose(path.coef.toarray(), case["coef"], rtol=0, atol=atol)
    assert_allclose(path.intercept, case["intercept"], rtol=0, atol=atol)
    assert_allclose(path.deviance_ratio, case["deviance_ratio"], rtol=0, atol=atol)
    assert path.kkt_violation.max() <= 1e-8


@pytest.mark.parametrize("name", NAMES)
def test_scipy_agrees(name):
    case, options = read(name)
    model = fe.fit_path(case["X"], case["y"], **options)[7]
    rows = {key: case[key] for key in ("sample_weight", "offset") if key in case}
    report = fe.validate(model, case["X"], case["y"], **rows)
    assert report.ok
    assert report.objective == pytest.approx(report.reference_objective, abs=1e-9)
    assert report.max_coef_difference < 1e-4
    assert report.duality_gap < 1e-6


@storages
@pytest.mark.parametrize("name", [name for name in NAMES if "_cv" in name])
@pytest.mark.filterwarnings("ignore::fastenet.GridWarning")
def test_cross_validation(name, storage):
    case, options = read(name)
    cv = fe.cross_validate(storage(case["X"]), case["y"], case["fold_ids"], **options)
    assert_allclose(cv.mean, case["cv_mean"], rtol=1e-6)
    assert_allclose(cv.se, case["cv_se"], rtol=1e-5)
    assert (cv.lambda_min, cv.lambda_1se) == (case["lambda_min"], case["lambda_1se"])
    assert (cv.fold_ids == case["fold_ids"]).all()


@storages
def test_refit(storage):
    case, options = read("gaussian_relaxed")
    refit = fe.fit_path(storage(case["X"]), case["y"], refit=True, **options).refitted
    assert_allclose(refit.coef.toarray(), case["relaxed_coef"], rtol=0, atol=1e-6)
    assert_allclose(refit.intercept, case["relaxed_intercept"], rtol=0, atol=1e-6)
