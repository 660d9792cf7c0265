"""Time the less common models beside the peers that have them, and compare the answers."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from compare_peers import HERE, replace_section

import fastenet as fe

from benchmarks import models  # isort: skip  (compare_peers has put it on the path)

SHAPES = (500, 10_000), (200, 30)


def best_time(call):
    call()
    times = []
    while len(times) < 30 and sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name, shape, arguments):
    task, peer = models.MODELS[name](*shape), "skglm"
    command = [sys.executable, HERE / "peers/models.py"]
    if name == "covariance":
        peer, command[0] = "adelie", arguments.adelie_python
    elif name in ("negative binomial", "start-stop Cox"):
        peer, command = "glmnet", [arguments.rscript, HERE / "peers/models.R"]
    seconds, path = best_time(task.fit), task.fit(tol=1e-9)
    X, note = np.hstack(task.X) if name == "covariance" else task.X, ""
    with tempfile.TemporaryDirectory() as folder_name:
        folder, settings = (
            Path(folder_name),
            (models.THETA, models.DELTA, models.WITHIN, models.GROUP_SIZE),
        )
        saved = {"X": X.T, "y": task.y.T, "lambdas": path.lambdas, "shape": (*X.shape, *settings)}
        for file, values in saved.items():
            np.asarray(values, float).tofile(folder / file)
        subprocess.run([*command, folder, name], check=True)
        theirs, *coef = np.fromfile(folder / "answer")
        if (folder / "unpenalized").exists():
            gap = fe.fit(X, task.y, 0, family="cox").coef - np.fromfile(folder / "unpenalized")
            note = f"; `coxph` {np.abs(gap).max():.0e}"
    size = f"{shape[1]:,} columns" if name == "covariance" else "{:,} x {:,}".format(*shape)
    return (
        f"| {name}, {size} | {seconds:.3g} | {peer} | {theirs:.3g} | **{theirs / seconds:.1f}x** | "
        f"{np.abs(path[29].coef - coef).max():.0e}{note} |"
    )


def million_variants():
    task = models.ld_blocks(500, 1_000_000)
    start, path = time.perf_counter(), task.fit()
    seconds, active = time.perf_counter() - start, path.n_active[-1]
    return f"1,000,000 variants in blocks of 500 take {seconds:.1f} s, to {active:,} active."


def selection_study(repeats=50):
    """Ten effects of 0.5 among 1,000 chained columns on 200 rows, with errors of deviation 1."""
    lines = [
        "| penalty | bias of the true effects | false selections | true ones missed |",
        "| --- " * 4 + "|",
    ]
    for penalty in "l1", "mcp", "scad":
        results = []
        for rng in map(np.random.default_rng, range(repeats)):
            X = models.problems.design(200, 1000, "AR 0.5", rng)
            y = 0.5 * X[:, ::100].sum(axis=1) + rng.standard_normal(200)
            coef = fe.cross_validate(X, y, penalty=penalty, patience=10).model().coef
            found = np.count_nonzero(coef[::100])
            results.append((coef[::100].mean() - 0.5, np.count_nonzero(coef) - found, 10 - found))
        lines.append(
            "| `{}` | {:.3f} | {:.1f} | {:.2f} |".format(penalty, *np.mean(results, axis=0))
        )
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(models.MODELS))
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--adelie-python", default=sys.executable)
    parser.add_argument("--docs", type=Path, help="the docs folder, to rewrite its tables")
    arguments = parser.parse_args()
    lines = [
        "| problem | fastenet | peer | its seconds | lead | coefficients within |",
        "| --- " * 6 + "|",
    ]
    for name in arguments.models:
        for shape in SHAPES:
            lines.append(compare(name, shape, arguments))
            print(lines[-1], flush=True)
    if arguments.docs:
        table = "\n".join([*lines, "", million_variants()])
        replace_section(arguments.docs / "benchmarks.md", "models", table)
        replace_section(arguments.docs / "penalties.md", "concave", selection_study())


if __name__ == "__main__":
    main()
