"""What a result remembers of its call, and how it reads new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._design.product import first_bad_column
from .._families.protocol import Family
from .._inputs.arrays import one_a_row
from .._inputs.encoding import Encoding
from .._inputs.labels import places_in
from .._inputs.matrix import Matrix, read_new_matrix
from .._inputs.options import choice
from .._runtime.runtime import Runtime
from .._runtime.warnings import DataWarning, warn
from .._typing import Array
from .value import Value


@dataclass(frozen=True, eq=False)
class Setup(Value, saved_as="Setup"):
    """`scale` holds s_j for the columns that are ever active. `gamma` is 0 for a refit."""

    family: Family
    encoding: Encoding | None
    classes: Array | None
    has_offset: bool
    l1_ratio: float
    standardize: bool
    fit_intercept: bool
    penalty_factor: Array
    groups: Array | None
    lower_bounds: Array
    upper_bounds: Array
    tol: float
    scale: Array
    gamma: float = 1.0

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return None if self.encoding is None else self.encoding.feature_names

    def names(self, columns: Any) -> list[str]:
        known = self.feature_names
        return [f"x{j}" if known is None else known[j] for j in columns]

    def describe(self) -> str:
        mixing = {1: "lasso", 0: "ridge"}.get(
            self.l1_ratio, f"elastic net (l1_ratio {self.l1_ratio:g})"
        )  # type: ignore[call-overload]
        form = {1: "", 0: "refitted "}.get(self.gamma, f"relaxed (gamma {self.gamma:g}) ")  # type: ignore[call-overload]
        return f"{form}{self.family.name} {'' if self.groups is None else 'group '}{mixing}"

    def read(self, X: Any, unseen: str, runtime: Runtime) -> Matrix:
        """New rows, checked. `unseen` says what to do about a level that the fit never saw."""
        choice(unseen, "unseen", ("warn", "ignore", "error"))
        matrix, p = read_new_matrix(X, runtime, self.encoding), self.scale.size
        if matrix.data.shape[1] != p:
            raise ValueError(f"X has shape {matrix.data.shape}, but the model has {p} columns")
        bad = first_bad_column(matrix.data)
        if bad is not None:
            matrix.refuse_column(bad)
        if matrix.doubts and unseen == "error":
            raise ValueError(" ".join(matrix.doubts))
        if matrix.doubts and unseen == "warn":
            rule = "Such a level is predicted as one with no effect of its own."
            warn(" ".join([*matrix.doubts, rule]), DataWarning)
        return matrix

    def read_strata(self, matrix: Matrix, strata: Any) -> Array:
        """Each row's place among a Cox fit's strata."""
        n = matrix.data.shape[0]
        if (strata is None) != (self.classes is None):
            raise ValueError("strata must be given if, and only if, the model was fitted with them")
        if self.classes is None:
            return np.zeros(n, int)
        codes = places_in(self.classes, matrix.aligned(strata, "strata"), "strata")
        return one_a_row(codes, "strata", n)

    def from_link(self, eta: Array, kind: str) -> Array:
        """From a linear predictor of shape (K, L, n)."""
        if kind == "class":
            assert self.classes is not None
            return self.classes[eta.argmax(axis=0) if len(eta) > 1 else (eta[0] > 0) * 1].T
        values = eta if kind == "link" else self.family.mean(eta)
        return values.T if self.family.is_multiple else values[0].T
