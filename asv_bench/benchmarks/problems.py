"""The benchmark problems, and a measure of accuracy that shares nothing with the solver."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit, ndtri, softmax


def design(n, p, correlation, rng):
    """Row-major. `correlation` is "equi 0.5" (between all columns) or "AR 0.9" (a chain)."""
    kind, rho = correlation.split()[0], float(correlation.split()[1])
    X = rng.standard_normal((n, p))
    if kind == "equi":
        X *= np.sqrt(1 - rho)
        X += np.sqrt(rho) * rng.standard_normal((n, 1))
    else:
        X[:, 1:] *= np.sqrt(1 - rho**2)
        for row in X:
            row[:] = lfilter([1], [1, -rho], row)
    return X


def response(X, family, rng, responses=4):
    """50 standard-normal effects. A Gaussian y has a signal-to-noise ratio of 3 and variance 1."""
    n, p = X.shape
    count = responses if family.startswith("multi") else 1
    signal = X[:, rng.choice(p, min(50, p), replace=False)] @ rng.standard_normal(
        (min(50, p), count)
    )
    signal = (signal - signal.mean(axis=0)) / signal.std(axis=0)
    if family == "multinomial":
        return (2 * signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    if family.endswith("gaussian"):
        y = signal + rng.standard_normal(signal.shape) / np.sqrt(3)
        return np.squeeze(y / y.std(axis=0))
    signal = signal[:, 0]
    if family == "binomial":
        return 1.0 * (rng.random(n) < expit(2 * signal))
    if family == "poisson":
        return 1.0 * rng.poisson(np.exp(signal))
    if family == "gamma":
        return rng.gamma(2, np.exp(signal) / 2)
    failure, censoring = rng.exponential(np.exp(-signal)), rng.exponential(2, n)
    return np.column_stack((np.minimum(failure, censoring), failure <= censoring))


def synthetic(n, p, correlation="AR 0.5", family="gaussian", seed=0, responses=4):
    rng = np.random.default_rng(seed)
    X = design(n, p, correlation, rng)
    return X, response(X, family, rng, responses)


def with_ties(y):
    """Survival times on a grid of about 50 values."""
    return np.column_stack((np.ceil(15 * y[:, 0] / y[:, 0].mean()), y[:, 1]))


def factors(n, seed=0):
    """Six sparse factors with 300 skewed levels in all, and claim counts."""
    rng, blocks = np.random.default_rng(seed), []
    for levels in (5, 10, 25, 40, 70, 150):
        shares = 1 / np.arange(1, levels + 1)
        codes = rng.choice(levels, n, p=shares / shares.sum())
        blocks.append(sparse.csr_array((np.ones(n), (np.arange(n), codes)), (n, levels)))
    X = sparse.hstack(blocks, format="csr")
    effects = 0.3 * rng.standard_normal(300) * (rng.random(300) < 0.3)
    return X, 1.0 * rng.poisson(np.exp(X @ effects - 1))


def genotypes(n, p, seed=0):
    """int8 dosages from two haplotypes in linkage, and a trait with 300 effects."""
    rng = np.random.default_rng(seed)
    cuts = ndtri(rng.uniform(0.05, 0.5, p))
    X = sum((design(n, p, "AR 0.9", rng) < cuts).astype(np.int8) for _ in range(2))
    signal = X[:, rng.choice(p, min(300, p), replace=False)] @ rng.standard_normal(min(300, p))
    y = signal / signal.std() + rng.standard_normal(n)
    return X, y / y.std()


def real(folder, name, family="gaussian"):
    """From `folder`/`name`.npz, which holds `X` or the parts of a CSC matrix, `y` and `label`."""
    file = np.load(Path(folder) / f"{name}.npz")
    if "X" in file:
        X = np.ascontiguousarray(file["X"])
    else:
        X = sparse.csc_array((file["data"], file["indices"], file["indptr"]), shape=file["shape"])
    if family == "multinomial":
        return X, np.digitize(file["y"], np.quantile(file["y"], [0.2, 0.4, 0.6, 0.8]))
    if family == "binomial":
        return X, 1.0 * (file["label"] if "label" in file else file["y"] > np.median(file["y"]))
    return X, file["y"] / file["y"].std()


def standardized(X):
    """Column-major float64 with deviation 1, and the deviations. Sparse X is not centred."""
    X = X.astype(float)
    if sparse.issparse(X):
        scale = np.sqrt((X * X).mean(axis=0) - X.mean(axis=0) ** 2)
        scale[scale == 0] = 1
        return (X @ sparse.diags_array(1 / scale)).tocsc(), scale
    X = np.asfortranarray(X - X.mean(axis=0))
    scale = X.std(axis=0)
    scale[scale == 0] = 1
    X /= scale
    return X, scale


def _efron_residual(time, event, eta):
    _, tie = np.unique(time, return_inverse=True)
    risk, failures = np.exp(eta - eta.max()), np.sort(tie[event > 0])
    at_risk, failing = np.cumsum(np.bincount(tie, risk)[::-1])[::-1], np.bincount(tie, risk * event)
    fraction = (np.arange(failures.size) - failures.searchsorted(failures)) / np.bincount(failures)[
        failures
    ]
    inverse = 1 / (at_risk[failures] - fraction * failing[failures])
    hazard, spared = (
        np.bincount(failures, each, at_risk.size) for each in (inverse, fraction * inverse)
    )
    return event - risk * (np.cumsum(hazard)[tie] - event * spared[tie])


def _residual(family, y, eta):
    """Minus n times the loss's gradient in `eta`, of shape (L, K, n)."""
    if family == "cox":
        return np.array([[_efron_residual(*y.T, each[0])] for each in eta])
    if family == "multinomial":
        return np.eye(eta.shape[1])[y].T - softmax(eta, axis=1)
    if family == "gamma":
        return y * np.exp(-eta) - 1
    return y.T - {"binomial": expit, "poisson": np.exp}.get(family, np.asarray)(eta)


def violation(Z, y, lambdas, coef, intercept, l1_ratio=1.0, family="gaussian", group_size=1):
    """The worst KKT violation over its threshold, for `coef` (L, K, p) on standardized Z."""
    count, responses, p = coef.shape
    eta = (coef.reshape(-1, p) @ Z.T).reshape(count, responses, -1) + intercept[:, :, None]
    residual = _residual(family, y, eta).reshape(-1, Z.shape[0])
    lam = lambdas[:count, None, None] * np.sqrt(group_size)
    pull = (residual @ Z).reshape(coef.shape) / Z.shape[0] / lam - (1 - l1_ratio) * coef
    if l1_ratio == 0:
        return float(np.abs(pull).max() / np.abs(coef).max())
    size = responses if family == "multigaussian" else group_size
    pull, coef = (each.transpose(0, 2, 1).reshape(-1, size) for each in (pull / l1_ratio, coef))
    norm = np.linalg.norm(coef, axis=1)
    distance = np.linalg.norm(pull - coef / np.maximum(norm, 1e-300)[:, None], axis=1)
    return float(np.where(norm > 0, distance, distance - 1).max())


def write_plink(prefix, n, p, effects=1000, seed=0):
    """Write genotypes in linkage with 1% missing, and return a trait whose heritability is 0.5.

    Each run of 50 variants is a chain: a haplotype keeps its last allele with a chance of 0.8.
    """
    rng, width, run = np.random.default_rng(seed), (n + 3) // 4, 50

    def pool(chance):
        bits = np.packbits(rng.random(8 * (width + 2**20)) < chance)
        return np.lib.stride_tricks.sliding_window_view(bits, width)

    def draw(rows, count):
        return rows[rng.integers(len(rows), size=count)]

    alleles, is_new, is_missing = [*map(pool, (0.05, 0.1, 0.2, 0.3, 0.5))], pool(0.2), pool(0.01)
    causal, signal = np.sort(rng.choice(p, effects, replace=False)), np.zeros(n)
    with open(f"{prefix}.bed", "wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, p, 20 * run):
            codes, haplotypes = np.empty((20, run, width), np.uint8), 0
            for j in range(run):
                fresh, mask = draw(alleles[rng.integers(5)], 20), draw(is_new, 20) if j else 255
                haplotypes = (haplotypes & (255 ^ mask)) | (fresh & mask)
                first, second, lost = (
                    haplotypes & 85,
                    haplotypes >> 1 & 85,
                    draw(is_missing, 20) & 85,
                )
                codes[:, j] = (85 ^ (first | second)) | lost | (85 ^ (first & second | lost)) << 1
            codes = codes.reshape(-1, width)[: p - start]
            bed.write(codes.tobytes())
            for own in codes[causal[(causal >= start) & (causal < start + len(codes))] - start]:
                calls = (own[:, None] >> np.arange(0, 8, 2) & 3).ravel()[:n]
                signal += rng.standard_normal() * np.array([2, 0.5, 1, 0])[calls]
    Path(f"{prefix}.bim").write_text("".join(f"1 rs{j} 0 {j + 1} A G\n" for j in range(p)))
    Path(f"{prefix}.fam").write_text("".join(f"f{i} s{i} 0 0 0 -9\n" for i in range(n)))
    y = signal / signal.std() + rng.standard_normal(n)
    return y / y.std()
