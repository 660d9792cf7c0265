"""Seeded problems that mix every option, family and storage. Run it for a long search:

NUMBA_BOUNDSCHECK=1 python tests/random_problems.py 0 3000 [harsh]
"""

import sys
import tempfile
import time
import traceback
import warnings

import numpy as np
import oracle
from scipy import linalg, sparse

import fastenet as fe

FIRST_VARIED = 100_000  # the first seed with more models, so that known problems stay as they are
FIRST_RESTATED = 200_000  # the first with overlapping groups, or from summary statistics


def _matrix(rng):
    n = int(rng.choice([8, 20, 50, 120, 300]))
    p = int(rng.choice([1, 3, 12, 40, 150, 400, 900], p=[0.05, 0.1, 0.2, 0.25, 0.2, 0.12, 0.08]))
    rho = rng.choice([0, 0.5, 0.98])
    noise = rng.standard_t(rng.choice([2, 50]), (n, p))
    X = np.sqrt(1 - rho) * noise + np.sqrt(rho) * rng.standard_normal((n, 1))
    if rng.random() < 0.4:
        X *= rng.random((n, p)) < rng.choice([1 / n, 0.05, 0.4])
    if rng.random() < 0.25:
        X[:, rng.integers(p, size=p // 3)] = (
            rng.choice([-1, 1]) * X[:, rng.integers(p, size=p // 3)]
        )
    return X


def _realistic(X, rng):
    """A third of the columns become ones that real tables have. Their means ignore their scale."""
    n, X = len(X), X.copy()
    kinds = (
        lambda z: 2010 + np.round(4 * np.tanh(z)),  # a year
        lambda z: np.round(4e4 * np.exp(np.clip(z, -4, 4))),  # an income
        lambda z: 1.0 * (np.argsort(np.argsort(z)) >= n - max(n // 50, 1)),  # a rare flag
        lambda z: 37 + 0.3 * np.tanh(z),  # a body temperature
        lambda z: 1e-3 * np.exp(np.tanh(z)),  # a rate
    )
    for j in np.flatnonzero(rng.random(X.shape[1]) < 1 / 3):
        X[:, j] = kinds[rng.integers(len(kinds))](X[:, j])
    return X


def _stored(X, rng, file):
    """X as the oracle sees it, as fastenet does, and any option that this needs."""
    kind = rng.choice(
        ["C", "F", "float32", "int8", "sparse", "memmap", "dask"],
        p=[0.2, 0.1, 0.1, 0.15, 0.25, 0.15, 0.05],
    )
    if kind == "int8":
        X = np.clip(np.round(2 * X), -128, 127).astype(np.int8)
    elif rng.random() < 0.4:
        X = _realistic(X, rng)
    elif rng.random() < 0.5:
        shift = 5 * rng.normal(size=X.shape[1]) * X.std(axis=0) * (kind != "sparse")
        X = (X + shift) * 10 ** rng.uniform(-1.5, 1.5, X.shape[1])
    X = X.astype(np.float32) if kind == "float32" else X
    if kind == "memmap":
        mapped = np.memmap(file, float, "w+", shape=X.shape, order=rng.choice(["C", "F"]))
        mapped[:] = X
        return X, mapped, {"memory_budget": max(2**20, 15 * X.nbytes)}
    if kind == "dask":
        import dask.array

        return (
            X,
            dask.array.from_array(X, chunks=[1 + size // rng.integers(1, 4) for size in X.shape]),
            {},
        )
    return X, {"sparse": sparse.csr_array, "F": np.asfortranarray}.get(kind, np.asarray)(X), {}


def _options(n, p, family, rng):
    options = {"family": family, "l1_ratio": rng.choice([1, 1, 1, 0.95, 0.5, 0.05, 0])}
    is_joint = family == "multigaussian"
    if family == "multinomial" and rng.random() < 0.3:
        options["family"], is_joint = fe.families.Multinomial(grouped=True), True
    if family == "poisson" and rng.random() < 0.3:
        options["family"] = fe.families.Tweedie(rng.uniform(1.1, 1.9))
    if family == "cox":
        options["ties"] = rng.choice(["efron", "breslow"])
        options["strata"] = rng.integers(rng.choice([1, 3]), size=n)
    options |= {name: rng.random() < 0.75 for name in ("standardize", "fit_intercept")}
    if rng.random() < 0.4:
        skewed = rng.lognormal(sigma=2, size=n)
        options["sample_weight"] = (skewed if rng.random() < 0.4 else rng.exponential(size=n)) * (
            (rng.random(n) < 0.8) | (np.arange(n) < 6)
        )
    if rng.random() < 0.3:
        options["offset"] = rng.normal(size=n)
    units = p
    if rng.random() < 0.2:
        options["groups"] = rng.integers(max(p // rng.choice([2, 8]), 1), size=p)
        units = np.unique(options["groups"]).size
    elif rng.random() < 0.3 and not is_joint:
        options["lower_bounds"] = rng.choice([-np.inf, -0.2, 0, 0.01], p, p=[0.3, 0.3, 0.38, 0.02])
        options["upper_bounds"] = np.maximum(
            options["lower_bounds"], rng.choice([np.inf, 0.3, 0], p)
        )
    if rng.random() < 0.35:
        factor = options["penalty_factor"] = rng.uniform(0.2, 3, units)
        factor[1:][rng.random(units - 1) < 0.1] = np.inf
        factor[np.isinf(factor) & (options.get("lower_bounds", 0) > 0)] = 1
        if units > 2 and family.endswith("gaussian"):  # elsewhere a free column may separate
            factor[-1] = 0
    return options


def _vary_the_model(y, options, rng):
    """Now and then: start times, another loss or another penalty. Returns `y`."""
    family = options["family"]
    if family == "cox" and rng.random() < 0.5:
        start = y[:, 0] - rng.choice([0.5, 1, 3, 1000], len(y))
        y = np.column_stack((start, y))
    elif family == "poisson" and rng.random() < 0.6:
        options["family"] = fe.families.NegativeBinomial(rng.choice([0.2, 3, 1e4, None]))
    elif family == "gaussian" and rng.random() < 0.3:
        options["family"] = fe.families.Huber(rng.choice([0.1, 1, 30, None]))
        y = y + rng.standard_cauchy(len(y))
    is_grouped = (
        "groups" in options
        or family == "multigaussian"
        or getattr(family, "joins_responses", False)
    )
    if options["l1_ratio"] > 0 and rng.random() < 0.6:
        if is_grouped:
            options["within_groups"] = rng.choice([0.05, 0.5, 0.95, 1])
        else:
            options |= {
                "penalty": rng.choice(["mcp", "scad"]),
                "concavity": rng.choice([None, 2.2, 20]),
            }
    return y


def _with_overlaps(X, stored, y, options, extra, rng):
    """Some columns join a further group. Returns the fit, X and the options, all on the copies."""
    labels = np.unique(options["groups"], return_inverse=True)[1]
    members = {
        g: np.flatnonzero((labels == g) | (rng.random(labels.size) < 2 / labels.size))
        for g in range(labels.max() + 1)
    }
    path = fe.fit_path(stored, y, **options | extra | {"groups": fe.Overlapping(members)})
    latent = path.on_copies()
    columns = np.append(np.arange(labels.size), [] if latent is path else path.setup.copies)
    columns = columns.astype(int)
    groups = labels if latent is path else latent.setup.groups
    assert all(sorted(columns[groups == g]) == list(own) for g, own in members.items())
    by_copy = latent.coef.toarray()
    assert np.allclose(path.coef.toarray(), by_copy @ np.eye(labels.size)[columns])
    return latent, X[:, columns], options | {"groups": groups}


def _from_summary(X, y, options, rng):
    """Blocks of columns get rows of their own. Returns the fit, and the rows that it stands for."""
    blocks = np.array_split(X.astype(float), min(rng.choice([1, 2, 5]), X.shape[1]), axis=1)
    X, y = linalg.block_diag(*blocks), np.tile(y, len(blocks))
    C = [block.T @ block / y.size for block in blocks]
    forms = C, linalg.block_diag(*C), sparse.block_diag(C)
    about_rows = "family", "standardize", "fit_intercept", "sample_weight", "offset"
    options = {name: value for name, value in options.items() if name not in about_rows}
    path = fe.fit_covariance(forms[rng.integers(3)], X.T @ y / y.size, **options)
    return path, X, y, options | {"standardize": False, "fit_intercept": False}


def check(seed, is_harsh=False):
    """A harsh problem has realistic columns and no intercept, so is all but collinear."""
    rng = np.random.default_rng(seed)
    X, family = _matrix(rng), str(rng.choice(["gaussian"] * 3 + list(oracle.FAMILIES)))
    y, options = oracle.outcome(X, family, rng), _options(*X.shape, family, rng)
    tol = options["tol"] = rng.choice([1e-4, 1e-4, 1e-7])
    options["n_lambdas"], options["lambda_min_ratio"] = (
        rng.choice([2, 8, 25]),
        rng.choice([0.1, 0.01, 0.002]),
    )
    with tempfile.NamedTemporaryFile() as file:
        if is_harsh:
            X = stored = _realistic(X, rng)
            options["fit_intercept"], extra = False, {}
        else:
            X, stored, extra = _stored(X, rng, file)
        if seed >= FIRST_VARIED:
            y = _vary_the_model(y, options, rng)
        if "groups" in options and not np.ptp(X[:6], axis=0).all():
            options["fit_intercept"] = True  # a constant column in a group is refused otherwise
        with warnings.catch_warnings():  # such a claim is checked below
            warnings.filterwarnings("ignore", ".*below the rounding error of a gradient.$")
            warnings.filterwarnings("ignore", ".*lets large coefficients grow freely")
            try:
                if seed >= FIRST_RESTATED and options["family"] == "gaussian" and seed % 2:
                    path, X, y, options = _from_summary(X, y, options, rng)
                elif seed >= FIRST_RESTATED and "groups" in options:
                    path, X, options = _with_overlaps(X, stored, y, options, extra, rng)
                else:
                    path = fe.fit_path(stored, y, **options, **extra)
            except ValueError as error:
                # exp(350) squared overflows. A refusal is right only if the bounds force that.
                forced = X @ np.maximum(options.get("lower_bounds", np.zeros(X.shape[1])), 0)
                if "overflows" in str(error) and np.abs(forced).max() > 350:
                    return
                raise
    assert len(path) == options["n_lambdas"]
    assert np.isfinite(oracle.dense(path)).all() and np.isfinite(path.deviance_ratio).all()
    for i in {0, len(path) // 2, len(path) - 1, path.kkt_violation.argmax()}:
        found = oracle.violation(path[i], X, y, **options)
        allowed = max(1.01 * tol + 1e-8, oracle.rounding_floor(path[i], X, **options))
        if "penalty" in options and options["l1_ratio"] == 1 and path.deviance_ratio[i] > 0.9:
            # Separated outcomes then have no finite optimum, and the miss must only be reported.
            can_separate = family in ("cox", "binomial", "multinomial", "poisson")
            allowed = max(allowed, 1.01 * path.kkt_violation[i] * can_separate)
        assert max(found, path.kkt_violation[i]) <= allowed, (i, found, path.kkt_violation[i])


if __name__ == "__main__":
    warnings.simplefilter("error", fe.ConvergenceWarning)
    warnings.simplefilter("error", RuntimeWarning)
    failures = 0
    for seed in range(*map(int, sys.argv[1:3])):
        try:
            start = time.perf_counter()
            check(seed, "harsh" in sys.argv)
            if time.perf_counter() - start > 3:
                print(f"seed {seed} took {time.perf_counter() - start:.0f} s", flush=True)
        except Exception as error:
            failures += 1
            where = traceback.extract_tb(error.__traceback__)[-1]
            print(f"seed {seed}: {where.name}:{where.lineno} {error!r:.150}", flush=True)
    sys.exit(failures > 0)
