"""Time the scikit-learn classes beside the originals, and other calls beside a yardstick."""

import argparse
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from compare_peers import problems, replace_section
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import roc_auc_score

import fastenet as fe
from fastenet import sklearn as ours
from fastenet._inputs.frames import encode_to_fit


def best_time(call):
    times = []
    while not times or (sum(times) < 2 and len(times) < 500):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def estimators():
    wide, tall = problems.synthetic(200, 5000), problems.synthetic(50_000, 500)
    wider = problems.synthetic(500, 20_000)
    calls = [
        ("`LassoCV`", wide, lambda m, X, y: m.LassoCV().fit(X, y)),
        ("`LassoCV`", wider, lambda m, X, y: m.LassoCV().fit(X, y)),
        ("`lasso_path`", wide, lambda m, X, y: m.lasso_path(X, y)),
        ("`lasso_path`", wider, lambda m, X, y: m.lasso_path(X, y)),
    ]
    for X, y in (wider, tall):
        top = np.abs((y - y.mean()) @ X).max() / len(y)
        calls += [
            (
                f"`Lasso`, alpha {share} of the first",
                (X, y),
                lambda m, X, y, a=share * top: m.Lasso(a).fit(X, y),
            )
            for share in (0.5, 0.01)
        ]
    small = load_diabetes(return_X_y=True)
    calls += [
        (f"`Lasso({a})`", small, lambda m, X, y, a=a: m.Lasso(a).fit(X, y)) for a in (1.0, 0.01)
    ]
    calls += [("`LassoCV`", small, lambda m, X, y: m.LassoCV().fit(X, y))]
    for name, (X, y), call in calls:
        yield (
            f"{name}, {len(X):,} x {X.shape[1]:,}",
            partial(call, ours, X, y),
            "scikit-learn",
            partial(call, theirs, X, y),
        )
    mine, other = (each.Lasso(0.05).fit(*wider) for each in (ours, theirs))
    yield (
        "`Lasso.predict`, 500 x 20,000",
        partial(mine.predict, wider[0]),
        "scikit-learn",
        partial(other.predict, wider[0]),
    )


def single_fits():
    """One lambda of another family. The peers get the same objective, at their own tolerance."""
    import glum

    rng = np.random.default_rng(0)
    shares = 1 / np.arange(10, 50_010)  # of words in documents
    words = rng.choice(shares.size, (20_000, 40), p=shares / shares.sum())
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 40)))
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # for liblinear
    effects = rng.standard_normal(X.shape[1]) * (rng.random(X.shape[1]) < 0.2)
    y = X @ effects + rng.logistic(size=len(words)) > np.median(X @ effects)
    for C in (0.1, 1.0):
        mine = ours.LogisticElasticNet(1 / (C * len(y)))
        other = theirs.LogisticRegression(C=C, l1_ratio=1, solver="liblinear")
        name = f"`LogisticElasticNet`, sparse 20,000 x 50,000, C {C:g}"
        yield name, partial(mine.fit, X, y), "liblinear", partial(other.fit, X, y)
    indicators, y = problems.factors(200_000)
    frame = pd.DataFrame(indicators.indices.reshape(len(y), -1)).add_prefix("f").astype("category")
    frame["age"], frame["value"] = rng.standard_normal((2, len(y)))
    for lam in (1e-3, 1e-5):
        mine = partial(fe.fit, frame, y, lam, family="poisson", standardize=False)
        other = glum.GeneralizedLinearRegressor(family="poisson", alpha=lam, l1_ratio=1)
        name = f"`fit`, Poisson, a frame of 200,000 rows and 300 levels, lambda {lam:g}"
        yield name, mine, "glum", partial(other.fit, frame, y)


def logistic():
    shapes = (200, 5000, 2), (500, 20_000, 2), (50_000, 100, 2), (5000, 2000, 2), (20_000, 200, 5)
    data = [load_breast_cancer(return_X_y=True)]
    for n, p, classes in shapes:
        X, y = problems.synthetic(n, p, seed=1)
        data.append((X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))))
    for X, y in data:
        calls = [("ridge", "LogisticRegression", {}), ("ridge, CV", "LogisticRegressionCV", {})]
        if y.max() == 1:
            calls += [("lasso", "LogisticRegression", {"penalty": "l1", "solver": "liblinear"})]
        for title, name, parameters in calls:
            mine, other = (getattr(each, name)(**parameters).fit for each in (ours, theirs))
            title += f", {len(X):,} x {X.shape[1]:,}" + f", {y.max() + 1} classes" * int(
                y.max() > 1
            )
            yield title, partial(mine, X, y), "scikit-learn", partial(other, X, y)


def reporting():
    from glum import GeneralizedLinearRegressorCV
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    for family in "gaussian", "binomial":
        X, y = fe.datasets.simulate(200, 2000, family=family)
        X[:, 1:] += 0.5 * X[:, :-1]
        path = partial(fe.fit_path, X, y, family=family)
        yield (
            f"`debias`, all of 200 x 2,000, {family}",
            partial(fe.debias, X, y, family=family),
            "one path",
            path,
        )
    cv = partial(fe.cross_validate, X, y, family=family)
    yield (
        "`nested_cross_validate` there",
        partial(fe.nested_cross_validate, X, y, family=family),
        "`cross_validate`",
        cv,
    )
    yield (
        'metric "roc_auc" there',
        partial(cv, metric="roc_auc"),
        'our own "auc"',
        partial(cv, metric="auc"),
    )
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    yield (
        '`missing="impute"` there',
        partial(fe.fit_path, holed, y, family=family, missing="impute"),
        "no gaps",
        path,
    )
    X, y = fe.datasets.simulate(100_000, 30, family="binomial")
    model = fe.fit(X, y, 0.01, family="binomial")
    chance = model.predict(X)
    yield (
        "`assess`, 100,000 rows",
        partial(fe.assess, model, X, y),
        "one `roc_auc_score`",
        partial(roc_auc_score, y, chance),
    )
    for n, p in (300, 20), (20_000, 50), (200, 2000):
        X, y = fe.datasets.simulate(n, p, family="poisson")
        other = GeneralizedLinearRegressorCV(
            family="poisson", l1_ratio=1, scale_predictors=True, min_alpha_ratio=0.01
        )
        mine = ours.GeneralizedElasticNetCV(family="poisson", eps=0.01)
        yield (
            f"`GeneralizedElasticNetCV`, Poisson, {n:,} x {p:,}",
            partial(mine.fit, X, y),
            "glum",
            partial(other.fit, X, y),
        )
        X, y = fe.datasets.simulate(n, p, family="cox")
        y = np.rec.fromarrays([y[:, 1] > 0, y[:, 0]], names="event,time")
        mine = ours.CoxElasticNet(0.05, ties="breslow", standardize=False)
        other = CoxnetSurvivalAnalysis(alphas=[0.05], l1_ratio=1.0)
        yield (
            f"`CoxElasticNet`, {n:,} x {p:,}",
            partial(mine.fit, X, y),
            "scikit-survival",
            partial(other.fit, X, y),
        )


def tools():
    X, y = problems.synthetic(500, 20_000)
    path, Z = partial(fe.fit_path, X, y), problems.standardized(X)[0]
    yield "`refit=True`", partial(path, refit=True), "one path", path
    for name, data, options in (
        ("`l1_ratio` 0.5", (X, y), {"l1_ratio": 0.5}),
        ("binomial", problems.synthetic(500, 20_000, family="binomial"), {"family": "binomial"}),
    ):
        own = partial(fe.fit_path, *data, **options)
        yield f"`refit=True`, {name}", partial(own, refit=True), "one path", own
    for call in (
        fe.leave_one_out,
        fe.information_criteria,
        fe.stability_selection,
        fe.cross_validate,
        fe.adaptive_lasso,
    ):
        yield f"`{call.__name__}`", partial(call, X, y), "one path", path
    lars = partial(theirs.lars_path, Z, y - y.mean(), method="lasso", max_iter=10**4)
    yield '`lambdas="knots"`', partial(path, lambdas="knots"), "`lars_path`", lars
    yield "row-major X", path, "column-major", partial(fe.fit_path, np.asfortranarray(X), y)
    yield "200,000 columns", partial(fe.fit_path, *problems.synthetic(500, 200_000)), "20,000", path
    yield (
        "500,000 x 200",
        partial(fe.fit_path, *problems.synthetic(500_000, 200)),
        "50,000 x 200",
        partial(fe.fit_path, *problems.synthetic(50_000, 200)),
    )
    fitted = path()
    yield (
        "`Path.predict`",
        partial(fitted.predict, X),
        "`X @ coef.T`, dense",
        partial(np.dot, X, fitted.coef.toarray().T),
    )
    X, y = problems.synthetic(1000, 100_000)
    yield (
        "a path on 1,000 x 100,000",
        partial(fe.fit_path, X, y),
        "one read of X",
        partial(np.dot, y, X),
    )
    yield (
        "`validate` there",
        partial(fe.validate, fe.fit(X, y, 0.03), X, y),
        "the fit",
        partial(fe.fit, X, y, 0.03),
    )
    columns = {f"x{j}": column for j, column in enumerate(np.ascontiguousarray(X.T))}
    for name, build in (("pandas", pd.DataFrame), ("polars", pl.DataFrame), ("Arrow", pa.table)):
        yield (
            f"converting it from {name}",
            partial(encode_to_fit, build(columns), "all"),
            "one copy",
            X.copy,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", default=["estimators", "single_fits", "logistic", "reporting", "tools"]
    )
    parser.add_argument("--docs", type=Path, help="the docs folder, to rewrite its tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for suite in arguments.suites:
        lines = [
            "| call | seconds | yardstick | its seconds | time as a multiple of it |",
            "| --- " * 5 + "|",
        ]
        for name, call, yardstick, other in globals()[suite]():
            call()
            mine, reference = best_time(call), best_time(other)
            ratio = (
                f"{mine / reference:.2f}"
                if mine > reference / 1.5
                else f"1 / {reference / mine:.1f}"
            )
            lines.append(f"| {name} | {mine:.3g} | {yardstick} | {reference:.3g} | {ratio} |")
            print(lines[-1], file=sys.stderr, flush=True)
        if arguments.docs:
            replace_section(arguments.docs / "benchmarks.md", suite, "\n".join(lines))


if __name__ == "__main__":
    main()
