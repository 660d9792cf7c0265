"""Does stability selection keep to its bound? The argument is the number of draws (100)."""

import sys
from pathlib import Path

import numpy as np

import fastenet as fe

sys.path.insert(0, str(Path(__file__).parents[1] / "asv_bench"))
from benchmarks.problems import design

TRUE = np.arange(5) * 200


def draw(correlation, effect, rng):
    X = design(200, 1000, correlation, rng)
    result = fe.stability_selection(X, effect * X[:, TRUE].sum(axis=1) + rng.standard_normal(200))
    found = np.isin(result.selected, TRUE)
    return result.false_selection_bound, (~found).sum(), found.sum()


def main(draws=100):
    rng = np.random.default_rng(0)
    cases = [("AR 0", 0.0), ("AR 0", 0.5), ("equi 0.5", 0.5), ("AR 0.9", 0.5)]
    means = np.array(
        [np.mean([draw(*case, rng) for _ in range(int(draws))], axis=0) for case in cases]
    )
    columns = dict(zip(("correlation", "effect"), zip(*cases))) | dict(
        zip(("bound", "false", "true, of 5"), means.T)
    )
    print(fe.Table(f"Mean selections over {draws} draws of 200 x 1,000", columns))


if __name__ == "__main__":
    main(*sys.argv[1:])
