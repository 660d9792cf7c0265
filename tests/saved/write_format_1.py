"""Write one file of each result type, and its answers. Run it with commit 6a3c8fa installed.

The tests import `answers` from here, and check that today's fastenet predicts the same from them.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import fastenet as fe

FOLDER = Path(__file__).parent / "format_1"


def frame():
    rows = np.arange(60)
    return pd.DataFrame(
        {
            "year": 2000 + rows * 7 % 11,
            "dose": np.cos(rows),
            "colour": np.array(["red", "blue", "green"])[rows % 3],
            "smokes": np.array(["no", "yes"])[rows // 2 % 2],
            "day": pd.Categorical(pd.to_datetime(rows % 4, unit="D").as_unit("ns")),
            "band": pd.cut(np.sin(3 * rows), [-1, 0, 0.5, 1]),
        }
    )


def results():
    X, rng = frame(), np.random.default_rng(0)
    signal = X["dose"] + (X["colour"] == "red") + X["day"].cat.codes / 3 + (X["year"] - 2005) / 9
    y, short = signal + rng.normal(size=60), {"n_lambdas": 6, "lambda_min_ratio": 0.02}
    survival = rng.exponential(np.exp(-signal)), rng.random(60) < 0.8
    classes = np.array(["low", "mid", "high"])[np.digitize(y, [0.3, 1.3])]
    responses = pd.DataFrame({"u": y, "v": signal})
    return {
        "path": fe.fit_path(X, y, refit=True, **short),
        "model": fe.fit(X, y > 1, 0.02, family="binomial", penalty_factor={"colour": 0}),
        "relaxed": fe.fit(X, y, 0.05, refit=True).relaxed(0.5),
        "cox": fe.fit_path(X, survival, family="cox", strata=np.arange(60) % 2, **short),
        "multinomial": fe.fit_path(X, classes, family="multinomial", **short),
        "multigaussian": fe.fit(X, responses, 0.05, family="multigaussian", groups="categories"),
        "tweedie": fe.fit(X, np.exp(y), 0.05, family=fe.families.Tweedie(1.3)),
        "cv": fe.cross_validate(
            X, y, 3, l1_ratio=[0.5, 1], gamma=[0, 1], keep_predictions=True, **short
        ),
        "cv_auc": fe.cross_validate(X, y > 1, 3, family="binomial", metric="auc", **short),
        "leave_one_out": fe.leave_one_out(X, y, **short),
        "criteria": fe.information_criteria(X, y, **short),
        "stability": fe.stability_selection(X, y, q=2, n_subsamples=10),
        "validation": fe.validate(fe.fit(X, y, 0.1), X, y),
    }


def answers(result):
    """The numbers that a user would take from a result."""
    if isinstance(result, fe.Validation):
        return result.table()["value"]
    if isinstance(result, fe.StabilitySelection):
        return result.frequency
    if hasattr(result, "model"):
        result = result.model()
    predicted = result.predict(frame())
    if result.setup.family.name == "cox":
        curves = result.predict(frame(), kind="survival", times=[0.4], strata=np.arange(60) % 2)
        return np.stack((predicted, curves[..., 0]))
    return predicted


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    written = results()
    for name, result in written.items():
        result.save(FOLDER / f"{name}.fastenet")
    np.savez_compressed(FOLDER / "answers.npz", **{k: answers(v) for k, v in written.items()})
