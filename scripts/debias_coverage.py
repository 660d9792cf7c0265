"""How often the 95% intervals of `debias` hold the true coefficient, by simulation."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from compare_peers import replace_section
from scipy.special import expit

import fastenet as fe

COLUMNS = 500
ZEROS = 40  # that are tested in each draw: the effects' neighbours, and others at random
# Family, rows, correlation, the number of effects, and their size.
SPARSE = [
    (family, rows, correlation, 3, size)
    for family, rows, size in (("gaussian", 200, 0.5), ("binomial", 300, 1.0))
    for correlation in ("independent", "chained 0.5", "chained 0.9", "equal 0.5")
] + [("gaussian", 60, "chained 0.5", 3, 1.0)]
HARD = [
    ("gaussian", 200, "equal 0.5", 40, 0.3),
    ("gaussian", 200, "independent", 40, 0.5),
    ("gaussian", 200, "chained 0.99", 3, 0.5),
    ("gaussian", 60, "chained 0.9", 60, 1.0),
    ("gaussian", 200, "chained 0.9", 300, 0.1),
    ("binomial", 300, "independent", 20, 1.0),
    ("binomial", 80, "independent", 3, 2.0),
]


def draw_columns(rng, rows, correlation):
    kind, _, strength = correlation.partition(" ")
    X, rho = rng.standard_normal((rows, COLUMNS)), float(strength or 0)
    if kind == "equal":
        return np.sqrt(1 - rho) * X + np.sqrt(rho) * rng.standard_normal((rows, 1))
    for j in range(1, COLUMNS):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def simulate(rng, family, rows, correlation, count, size):
    """One draw's coverage of the zero and of the nonzero effects, and its median width."""
    X, coef = draw_columns(rng, rows, correlation), np.zeros(COLUMNS)
    effects = rng.choice(COLUMNS - 1, count, replace=False)
    coef[effects] = size
    eta = X @ coef
    y = eta + rng.standard_normal(rows) if family == "gaussian" else rng.random(rows) < expit(eta)
    asked = np.unique([*effects, *(effects + 1), *rng.choice(COLUMNS, ZEROS)])
    result, truth = fe.debias(X, y, asked, family=family), coef[asked]
    holds = (result.lower <= truth) & (truth <= result.upper)
    return (
        holds[truth == 0].mean(),
        holds[truth != 0].mean(),
        np.median(result.upper - result.lower),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", nargs="?", type=int, default=200)
    parser.add_argument("--docs", type=Path, help="the docs folder, to rewrite its tables")
    arguments, rng = parser.parse_args(), np.random.default_rng(1)
    warnings.simplefilter("ignore", fe.GridWarning)  # which some of the hard settings give
    titles = "family | rows | correlation | effects | zero effects | nonzero effects | width"
    for name, settings in ("sparse", SPARSE), ("hard", HARD):
        lines = [f"| {titles} |", "| --- " * 7 + "|"]
        for setting in settings:
            draws = [simulate(rng, *setting) for _ in range(arguments.draws)]
            cells = "| {} | {} | {} | {} of {:g} | {:.1%} | {:.1%} | {:.2f} |"
            lines.append(cells.format(*setting, *np.mean(draws, axis=0)))
        print("\n".join(lines), flush=True)
        if arguments.docs:
            replace_section(arguments.docs / "inference.md", name, "\n".join(lines))


if __name__ == "__main__":
    main()
