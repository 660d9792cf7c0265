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
from sklearn.datasets import load_diabetes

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
    parser.add_argument("suites", nargs="*", default=["estimators", "single_fits", "tools"])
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
