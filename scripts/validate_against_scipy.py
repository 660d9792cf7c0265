"""Run `fastenet.validate` over a range of problems, and print the table."""

import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import fastenet as fe

sys.path.insert(0, str(Path(__file__).parents[1] / "asv_bench"))
from benchmarks.problems import synthetic

CASES = {
    "tall": ((2000, 50), {}),
    "wide": ((100, 2000), {}),
    "very wide": ((100, 100_000), {}),
    "correlated": ((100, 2000, "equi 0.9"), {}),
    "sparse": ((200, 2000), {}),
    "elastic net": ((100, 2000, "AR 0.9"), {"l1_ratio": 0.3}),
    "ridge": ((100, 500), {"l1_ratio": 0}),
    "bounded": ((100, 500), {"lower_bounds": 0, "upper_bounds": 0.05}),
    "groups": ((100, 500), {"groups": np.arange(500) // 5}),
    **{
        family: ((150, 400, "AR 0.5", family), {"family": family})
        for family in ("binomial", "poisson", "gamma", "cox", "multinomial", "multigaussian")
    },
}


def main():
    reports = []
    for name, (shape, options) in CASES.items():
        X, y = synthetic(*shape)
        X = sparse.csc_array(X * (X > 1.5)) if name == "sparse" else X
        reports.append(vars(fe.validate(fe.fit_path(X, y, **options)[50], X, y)))
    columns = {key: [each[key] for each in reports] for key in reports[0]}
    print(
        fe.Table(
            "The middle lambda of each path, against L-BFGS-B", {"problem": list(CASES), **columns}
        )
    )
    sys.exit(not all(columns["ok"]))


if __name__ == "__main__":
    main()
