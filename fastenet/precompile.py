"""Compile fastenet's kernels ahead of time, on all cores: `python -m fastenet.precompile`.

Each feature is tried on small simulated data of several shapes, which take different routes.
"""

import argparse
import contextlib
import multiprocessing
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import fastenet as fe

from ._jit.objects import compile_all_methods
from ._kernels.moments import dense_moments
from ._runtime.runtime import default_threads

_SHAPES = (100, 6000), (60, 8), (9000, 40)  # wide, tiny and tall
_SHORT: dict[str, Any] = {"n_lambdas": 20, "n_threads": 2, "progress": False}


def _paths(
    outcome: str = "gaussian", store: Callable[[Any], Any] = np.asarray, **options: Any
) -> None:
    for n, p in _SHAPES:
        X, y = fe.datasets.simulate(n, p, family=outcome)
        own = {"family": outcome, **_SHORT, **options}
        if "groups" in own:
            own["groups"] = own["groups"](p)
        for each in X, np.asfortranarray(X):
            fe.fit_path(store(each), y, **own)[-1].predict(store(each))


def _residual_updates(outcome: str = "gaussian", **options: Any) -> None:
    """With many more active columns than rows."""
    X, y = fe.datasets.simulate(100, 3000, family=outcome)
    fe.fit_path(X, y, family=outcome, l1_ratio=0.01, **_SHORT, **options)


def _as_sparse(X: Any) -> Any:
    return sparse.csr_array(X * (X > 1.5))


def _crowded_sparse(outcome: str) -> None:
    X = sparse.random_array((1500, 4000), density=0.004, rng=0)
    y = fe.datasets.simulate(1500, 3, family=outcome)[1]
    fe.fit_path(X, y, family=outcome, n_lambdas=50, n_threads=2, progress=False)


def _dtype(kind: type) -> None:
    def store(X: Any) -> Any:
        return X.astype(kind)

    for outcome in "gaussian", "binomial", "cox":
        _paths(outcome, store)
    for shape in (100, 25_000), (60_000, 40):  # too large to be read as float64
        for outcome in "gaussian", "binomial":
            X, y = fe.datasets.simulate(*shape, family=outcome)
            fe.fit_path(store(X), y, family=outcome, **_SHORT)


def _covariates() -> None:
    for store in np.asarray, _as_sparse:
        for n, p in _SHAPES:
            X, y = fe.datasets.simulate(n, p)
            fe.fit_path(store(X[:, 2:]), y, covariates=X[:, :2], **_SHORT)


def _start_stop() -> None:
    X, y = fe.datasets.simulate(family="cox")
    fe.fit_path(X, (y[:, 0] / 2, *y.T), family="cox", **_SHORT)


def _workflow() -> None:
    for outcome in "gaussian", "binomial", "cox":
        X, y = fe.datasets.simulate(family=outcome)
        cv = fe.cross_validate(X, y, 3, family=outcome, refit=True, patience=5, **_SHORT)
        fe.assess(cv, X, y)
        fe.information_criteria(X, y, family=outcome, **_SHORT)
        fe.fit_path(X, y, family=outcome, l1_ratio=0, **_SHORT)
    X, y = fe.datasets.simulate()
    fe.leave_one_out(X, y, **_SHORT)
    fe.fit_path(X, y, lambdas="knots", progress=False)
    fe.debias(X, y, [0], progress=False)


def _summary_statistics() -> None:
    X, y = fe.datasets.simulate(400, 100)
    for store in np.asarray, sparse.csc_array, np.float32:
        fe.fit_covariance(store(X.T @ X / 400), y @ X / 400, **_SHORT)


@contextlib.contextmanager
def _plink_files(n: int, p: int) -> Iterator[fe.Genotypes]:
    """Random 2-bit codes, a quarter of which mean a missing call."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        stem = Path(folder, "study")
        stem.with_suffix(".bed").write_bytes(
            b"l\x1b\x01" + np.random.default_rng(0).bytes(n // 4 * p)
        )
        stem.with_suffix(".bim").write_text("".join(f"1 rs{j} 0 {j} A C\n" for j in range(p)))
        stem.with_suffix(".fam").write_text("".join(f"f id{i} 0 0 0 0\n" for i in range(n)))
        yield fe.read_plink(stem)


def _genotypes() -> None:
    with _plink_files(400, 20_000) as X:
        covariates, y = fe.datasets.simulate(400, 3)
        for family, outcome in ("gaussian", y), ("binomial", y > 0):
            for given in None, covariates:
                cv = fe.cross_validate(
                    X, outcome, 2, family=family, patience=3, covariates=given, **_SHORT
                )
                cv.path.predict(X, covariates=given)


def _many_classes() -> None:
    X, y = fe.datasets.simulate(3000, 30)
    fe.fit_path(X, np.digitize(y, np.linspace(-3, 3, 14)), family="multinomial", **_SHORT)


def _memory_maps() -> None:
    X, y = fe.datasets.simulate(200, 6000)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for kind in "float64", "float32", "int8":
            np.save(file := Path(folder, f"{kind}.npy"), X.astype(kind))
            fe.fit_path(
                np.load(file, mmap_mode="r"), y, memory_budget=2**24, max_active=30, **_SHORT
            )


def _fours(p: int) -> Any:
    return np.arange(p) // 4


def _overlapping(p: int) -> fe.Overlapping:
    return fe.Overlapping({j: [j, j + 1, j + 2] for j in range(0, p - 2, 2)})


#: Neighbours share little code, so that processes seldom compile the same kernel at once.
FEATURES: dict[str, Callable[[], None]] = {
    "gaussian": _paths,
    "sparse": partial(_paths, store=_as_sparse),
    "binomial": partial(_paths, "binomial"),
    "groups": partial(_paths, groups=_fours),
    "cox": partial(_paths, "cox"),
    "summary statistics": _summary_statistics,
    "genotypes": _genotypes,
    "float32": partial(_dtype, np.float32),
    "multinomial": partial(_paths, "multinomial"),
    "int8": partial(_dtype, np.int8),
    "crowded": _residual_updates,
    "covariates": _covariates,
    "crowded sparse": partial(_crowded_sparse, "gaussian"),
    "crowded groups": partial(_residual_updates, groups=_fours(3000)),
    "crowded sparse binomial": partial(_crowded_sparse, "binomial"),
    "multigaussian": partial(_paths, "multigaussian"),
    "crowded multinomial": partial(_residual_updates, "multinomial"),
    "sparse binomial": partial(_paths, "binomial", _as_sparse),
    "crowded sparse multinomial": partial(_crowded_sparse, "multinomial"),
    "sparse with groups": partial(_paths, store=_as_sparse, groups=_fours),
    "grouped multinomial": partial(_paths, "multinomial", family=fe.families.Multinomial(True)),
    "many classes": _many_classes,
    "memory maps": _memory_maps,
    "poisson": partial(_paths, "poisson"),
    "gamma": partial(_paths, "gamma"),
    "tweedie": partial(_paths, "poisson", family=fe.families.Tweedie()),
    "negative binomial": partial(_paths, "poisson", family=fe.families.NegativeBinomial(2)),
    "huber": partial(_paths, family=fe.families.Huber(1)),
    "start-stop cox": _start_stop,
    "mcp": partial(_paths, penalty="mcp"),
    "scad": partial(_paths, penalty="scad"),
    "within groups": partial(_paths, groups=_fours, within_groups=0.5),
    "overlapping groups": partial(_paths, groups=_overlapping),
    "solver cd": partial(_paths, solver="cd"),
    "cross-validation and the other calls": _workflow,
}


def _compile(name: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # the fits themselves are of no interest
        FEATURES[name]()
    compile_all_methods()
    return name


def main() -> None:
    parser = argparse.ArgumentParser("python -m fastenet.precompile", description=__doc__)
    parser.add_argument("features", nargs="*", help=f"only these, of: {', '.join(FEATURES)}")
    names, start = parser.parse_args().features or list(FEATURES), time.perf_counter()
    if unknown := set(names) - FEATURES.keys():
        parser.error(f"there is no feature {min(unknown)!r}; see --help")
    try:
        tempfile.TemporaryFile(dir=dense_moments.stats.cache_path or "\0").close()  # type: ignore[attr-defined]
    except (OSError, ValueError):
        sys.exit("There is no writable folder for the cache. Set NUMBA_CACHE_DIR to one.")
    workers = min(default_threads(), len(names))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for name in pool.map(_compile, names):
            print(f"{time.perf_counter() - start:4.0f} s  {name}", flush=True)


if __name__ == "__main__":
    main()
