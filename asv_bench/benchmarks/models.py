"""The less common models as functions of (n, p). scripts/compare_models.py times their peers."""

import functools
from typing import NamedTuple

import numpy as np

import fastenet as fe

from . import problems

THETA, DELTA, WITHIN, GROUP_SIZE, BLOCK = 2.0, 0.7, 0.5, 10, 500


class Task(NamedTuple):
    """X is standardized, or is the blocks of a covariance matrix."""

    X: object
    y: np.ndarray
    options: dict

    def fit(self, **changes):
        call = fe.fit_covariance if isinstance(self.X, list) else fe.fit_path
        return call(self.X, self.y, **self.options | changes)


def _rows(n, p, family="gaussian"):
    X, y = problems.synthetic(n, p, family=family)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def _depth(n, p):
    return {"lambda_min_ratio": 0.05 if n < p else 0.01}


def concave(penalty, n, p):
    return Task(*_rows(n, p), {"penalty": penalty, **_depth(n, p)})


def huber(n, p):
    X, y = _rows(n, p)
    y += 0.2 * np.random.default_rng(1).standard_t(2, n)
    return Task(X, y, {"family": fe.families.Huber(DELTA), **_depth(n, p)})


def negative_binomial(n, p):
    (X, signal), rng = _rows(n, p), np.random.default_rng(1)
    y = 1.0 * rng.poisson(rng.gamma(THETA, np.exp(1 + signal) / THETA))
    return Task(X, y, {"family": fe.families.NegativeBinomial(THETA), **_depth(n, p)})


def sparse_groups(n, p):
    groups = {"groups": np.arange(p) // GROUP_SIZE, "within_groups": WITHIN}
    return Task(*_rows(n, p), groups | _depth(n, p))


def start_stop(n, p):
    X, y = _rows(n, p, "cox")
    start = y[:, 0] * np.random.default_rng(1).uniform(-1, 0.8, n).clip(0)
    return Task(X, np.column_stack((start, y)), {"family": "cox", **_depth(n, p)})


def ld_blocks(n, p):
    """Up to 20 different blocks in linkage, in turn, with statistics as from 100 n samples."""
    rng, size = np.random.default_rng(0), min(BLOCK, p)
    kinds = [
        np.corrcoef(problems.design(2 * size, size, "AR 0.9", rng).T)
        for _ in range(min(p // size, 20))
    ]
    roots, blocks = list(map(np.linalg.cholesky, kinds)), [kinds[k % 20] for k in range(p // size)]
    effects = rng.standard_normal(p) * (rng.random(p) < max(0.01, 5 / p))
    effects *= np.sqrt(0.5) / np.linalg.norm(effects)
    c = [
        C @ own + roots[k % 20] @ rng.standard_normal(size) / np.sqrt(100 * n)
        for k, (C, own) in enumerate(zip(blocks, effects.reshape(-1, size)))
    ]
    return Task(blocks, np.concatenate(c), {"lambda_min_ratio": 0.05})


MODELS = {
    "MCP": functools.partial(concave, "mcp"),
    "SCAD": functools.partial(concave, "scad"),
    "Huber": huber,
    "sparse groups": sparse_groups,
    "negative binomial": negative_binomial,
    "start-stop Cox": start_stop,
    "covariance": ld_blocks,
}
