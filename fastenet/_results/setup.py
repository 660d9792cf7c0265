"""What a result remembers of its call, and how it reads new rows."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._design.registry import first_bad_column
from .._families.protocol import Family
from .._inputs.arrays import one_a_row
from .._inputs.covariates import read_covariates, stack
from .._inputs.encoding import Encoding
from .._inputs.labels import as_names, places_in
from .._inputs.matrix import Matrix, read_new_genotypes, read_new_matrix
from .._inputs.options import choice
from .._inputs.plink import Genotypes
from .._inputs.response import require_strata_as_fitted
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
    penalty: str = "l1"
    concavity: float = np.inf
    within_groups: float = 0.0
    group_names: tuple[str, ...] = ()  # none in a file of format 1
    # With overlapping groups: the columns that are in further groups, and those groups.
    copies: Array | None = None
    copy_groups: Array | None = None
    shrink: float | None = None  # set by `fit_covariance` alone
    deviation: Array | None = None  # of the columns that are ever active, unless `scale` has it
    fills: Array | None = None  # with missing="impute": what a missing number becomes

    @property
    def is_unpenalized(self) -> Array:
        factor = self.penalty_factor
        return (factor if self.groups is None else factor[self.groups]) == 0

    @property
    def is_forced(self) -> Array:
        """Marks the columns that are in every fit: for want of a penalty, or by their bounds."""
        return self.is_unpenalized | (self.lower_bounds > 0) | (self.upper_bounds < 0)

    @property
    def baseline_name(self) -> str:
        if self.is_forced.any():
            return "unpenalized columns alone"
        has_intercept = self.fit_intercept and not self.family.ignores_shift
        return "intercept alone" if has_intercept else "no columns"

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return None if self.encoding is None else self.encoding.feature_names

    def names(self, columns: Any, /) -> list[str]:
        known = self.feature_names
        return [f"x{j}" if known is None else known[j] for j in columns]

    def on_copies(self) -> "Setup":
        """As if each copy of a shared column were a column of X, and none had a name."""
        if self.copies is None or self.groups is None or self.copy_groups is None:
            return self
        names, groups = (
            ("scale", "lower_bounds", "upper_bounds"),
            np.append(self.groups, self.copy_groups),
        )
        longer = {k: np.append(getattr(self, k), getattr(self, k)[self.copies]) for k in names}
        gone = dict.fromkeys(("encoding", "copies", "copy_groups", "deviation", "fills"))
        return replace(self, groups=groups, **gone, **longer)  # type: ignore[arg-type]

    def names_of_groups(self, groups: Any, /) -> list[str]:
        return [self.group_names[g] if self.group_names else f"group {g}" for g in groups]

    def find_traces(self, labels: Any) -> Array:
        """The groups or else the columns, by name or position. A category means all its levels."""
        count, encoding = self.penalty_factor.size, self.encoding
        names = (
            self.names(range(count)) if self.groups is None else self.names_of_groups(range(count))
        )
        known: dict[Any, Any] = {j: [j] for j in range(count)} if self.groups is None else {}
        if encoding is not None and self.groups is None:
            known |= {name: each[each >= 0] for name, each in encoding.indicators.items()}
        known |= {name: [j] for j, name in enumerate(names)}
        places = []
        for label in [labels] if isinstance(labels, str) else labels:
            if label not in known and str(label) not in known:
                what = "a column" if self.groups is None else "a group"
                raise ValueError(f"labels names {label!r}, which is not {what} of this fit")
            places += list(known[str(label) if str(label) in known else label])
        return np.array(list(dict.fromkeys(places)), int)

    def describe(self) -> str:
        mixing = {1: "lasso", 0: "ridge"}.get(
            self.l1_ratio, f"elastic net (l1_ratio {self.l1_ratio:g})"
        )  # type: ignore[call-overload]
        form = {1: "", 0: "refitted "}.get(self.gamma, f"relaxed (gamma {self.gamma:g}) ")  # type: ignore[call-overload]
        if self.penalty != "l1":
            ridge = f", l1_ratio {self.l1_ratio:g}" * (self.l1_ratio < 1)
            mixing = f"{self.penalty.upper()} (concavity {self.concavity:g}{ridge})"
        grouping = "sparse-group " if self.within_groups else "group " * (self.groups is not None)
        grouping = "overlapping " * (self.copies is not None) + grouping
        return f"{form}{self.family.title} {grouping}{mixing}{self._target}"

    def describe_family(self) -> str:
        """For a result that is not tied to one penalty."""
        return f"{self.family.title}{self._target}"

    @property
    def _target(self) -> str:
        if not self.family.is_classifier or self.family.is_multiple or self.classes is None:
            return ""
        return " for the chance of {1!r} against {0!r}".format(*as_names(self.classes))

    @property
    def n_covariates(self) -> int:
        """The number of features in front of X's own."""
        encoding = self.encoding
        return (
            0
            if encoding is None or not encoding.n_covariates
            else int(encoding.starts[encoding.n_covariates])
        )

    def _read_own(self, X: Any, needed: Array, unmatched: str, runtime: Runtime) -> Matrix:
        fitted, count = self.encoding and self.encoding.part("X"), self.n_covariates
        p, needed = self.scale.size - count, needed[needed >= count] - count
        if isinstance(X, Genotypes):
            matrix = read_new_genotypes(X, runtime, fitted, needed, unmatched == "mean")
        elif unmatched != "error":
            raise ValueError("unmatched applies only to genotypes from read_plink")
        else:
            fills = None if self.fills is None else self.fills[count:]
            matrix = read_new_matrix(X, runtime, fitted, needed, fills)
        if matrix.features is not None:
            needed = np.arange(matrix.features.size)
        elif matrix.data.shape[1] != p:
            besides = " besides its covariates" * (count > 0)
            raise ValueError(
                f"X has shape {matrix.data.shape}, but the model has {p} columns{besides}"
            )
        if (bad := first_bad_column(matrix.data, needed)) is not None:
            matrix.refuse_column(bad)
        return matrix

    def read(
        self,
        X: Any,
        covariates: Any,
        needed: Array,
        runtime: Runtime,
        unseen: str,
        unmatched: str = "error",
    ) -> Matrix:
        """New rows, checked, for a model that uses the `needed` columns. See `Path.predict`."""
        choice(unseen, "unseen", ("warn", "ignore", "error"))
        choice(unmatched, "unmatched", ("error", "mean"))
        if (covariates is None) != (self.n_covariates == 0):
            raise ValueError(
                "covariates must be given if, and only if, the model was fitted with them"
            )
        matrix = self._read_own(X, needed, unmatched, runtime)
        if self.encoding is not None and covariates is not None:
            matrix = matrix.indexed_by(covariates=covariates)
            fills = None if self.fills is None else self.fills[: self.n_covariates]
            fitted = self.encoding.part("covariates")
            read = functools.partial(read_new_matrix, runtime=runtime, fitted=fitted, fills=fills)
            front = read_covariates(matrix, covariates, read)
            if front.data.shape[1] != self.n_covariates:
                raise ValueError(
                    f"covariates has shape {front.data.shape}, but the fit had {self.n_covariates}"
                )
            matrix = stack(front, matrix, self.encoding)
        if matrix.doubts and unseen == "error":
            raise ValueError(" ".join(matrix.doubts))
        if matrix.doubts and unseen == "warn":
            rule = "Such a level is predicted as one with no effect of its own."
            warn(" ".join([*matrix.doubts, rule]), DataWarning)
        return matrix

    def read_strata(self, matrix: Matrix, strata: Any) -> Array:
        """Each row's place among a Cox fit's strata."""
        n = matrix.data.shape[0]
        require_strata_as_fitted(strata, self.classes)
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
