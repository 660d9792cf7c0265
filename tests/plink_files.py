"""Small PLINK files, written by bed-reader, with the dosages that they stand for."""

from typing import NamedTuple

import numpy as np
from bed_reader import to_bed

import fastenet as fe


class Study(NamedTuple):
    X: fe.Genotypes
    calls: np.ndarray  # NaN for missing

    @property
    def dosages(self):
        return imputed(self.calls)


def imputed(calls):
    means = np.nansum(calls, axis=0) / np.maximum((~np.isnan(calls)).sum(axis=0), 1)
    return np.where(np.isnan(calls), means, calls)


def draw_calls(n, p, seed=0, missing=0.05):
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, rng.uniform(0.05, 0.95, p), (n, p)).astype(float)
    calls[:, 1::2] = np.where(rng.random((n, p // 2)) < 0.6, calls[:, : p - 1 : 2], calls[:, 1::2])
    calls[rng.random((n, p)) < missing] = np.nan
    return calls


def write(prefix, calls, **properties):
    n, p = calls.shape
    usual = {
        "iid": [f"s{i}" for i in range(n)],
        "sid": [f"rs{j}" for j in range(p)],
        "allele_1": ["A"] * p,
        "allele_2": ["G"] * p,
    }
    to_bed(f"{prefix}.bed", np.ascontiguousarray(calls), usual | properties)
    return Study(fe.read_plink(prefix), calls)
