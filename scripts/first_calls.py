"""Time each feature's first call in a new process, on an empty cache and after precompiling."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from compare_peers import replace_section

SETUP = """
import time, numpy as np
from scipy import sparse
X = np.random.default_rng(1).standard_normal((200, 5000))
y = X[:, :50].sum(axis=1)
thin = sparse.csr_array(X * (X > 1))
start = time.perf_counter()
import fastenet as fe
imported = time.perf_counter()
{}
print(imported - start, time.perf_counter() - imported)
"""
CALLS = {
    "a first path": "fe.fit_path(X, y)",
    "cross-validation": "fe.cross_validate(X, y)",
    "the refit": "fe.fit_path(X, y, refit=True)",
    "elastic net": "fe.fit_path(X, y, l1_ratio=0.3)",
    "tall X": "fe.fit_path(X.T, X[0] + X[1] ** 2)",
    "float32": "fe.fit_path(X.astype('f4'), y)",
    "float32 above 8 MiB": "fe.fit_path(np.tile(X.astype('f4'), 3), y)",
    "int8": "fe.fit_path(X.astype('i1'), y)",
    "sparse X": "fe.fit_path(thin, y)",
    "covariates": "fe.fit_path(X[:, 2:], y, covariates=X[:, :2])",
    "groups": "fe.fit_path(X, y, groups=np.arange(5000) // 5)",
    "MCP": "fe.fit_path(X, y, penalty='mcp')",
    "binomial": "fe.fit_path(X, y > 0, family='binomial')",
    "Poisson": "fe.fit_path(X, abs(y).round(), family='poisson')",
    "Cox": "fe.fit_path(X, (np.exp(y / 9), y > -5), family='cox')",
    "multinomial": "fe.fit_path(X, np.digitize(y, [-3, 3]), family='multinomial')",
    "several responses": "fe.fit_path(X, np.column_stack((y, X[:, 0])), family='multigaussian')",
    "`debias`": "fe.debias(X, y, [0, 1]).p_value",
}


def seconds(call, cache):
    """Of the import, and of the call."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", SETUP.format(call)]
    return list(map(float, subprocess.check_output(command, env=environment).split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, help="the docs folder, to rewrite its table")
    arguments = parser.parse_args()
    lines = ["| feature | first call, cold | after precompiling |", "| --- " * 3 + "|"]
    with tempfile.TemporaryDirectory() as folder:
        first, whole = Path(folder, "first"), Path(folder, "whole")
        command = [sys.executable, "-m", "fastenet.precompile"]
        printed = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(whole)})
        for number, (name, call) in enumerate(CALLS.items()):
            cache = shutil.copytree(first, Path(folder, str(number))) if number else first
            cold, (importing, warm) = seconds(call, cache)[1], seconds(call, whole)
            lines.append(f"| {name} | {cold:.1f} | {warm:.2f} |")
            print(lines[-1], flush=True)
        size = sum(file.stat().st_size for file in whole.rglob("*.kernel"))
    total = printed.splitlines()[-1].split()[0].decode()
    lines += [
        "",
        f"The import takes {importing:.1f} s more. Precompiling takes {total} s, and writes "
        f"{size / 1e6:.0f} MB.",
    ]
    print(lines[-1])
    if arguments.docs:
        replace_section(arguments.docs / "benchmarks.md", "first calls", "\n".join(lines))


if __name__ == "__main__":
    main()
