"""What a result remembers of its call, and prediction, which needs just that and coefficients."""

from dataclasses import dataclass
from typing import Any

from scipy import sparse

from .._design.product import first_bad_column, multiply
from .._families.protocol import Family
from .._inputs.frames import Encoding
from .._inputs.matrix import read_matrix
from .._inputs.options import DEFAULTS, choice
from .._inputs.response import read_offset
from .._runtime.runtime import Runtime
from .._typing import Array
from .value import Value


@dataclass(frozen=True, eq=False)
class Setup(Value):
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

    def predict(
        self, coef: sparse.csr_array, intercept: Array, X: Any, offset: Any, kind: str
    ) -> Array:
        """From `coef` (L, K * p) and `intercept` (L, K), an array (n, L) or (n, L, K)."""
        choice(kind, "kind", ("response", "link", "class"))
        if kind == "class" and not self.family.is_classifier:
            raise ValueError(f"kind='class' needs a family with classes, not {self.family.name!r}")
        if self.has_offset and offset is None:
            raise ValueError("This model was fitted with an offset, so predict needs offset too")
        (count, responses), p = intercept.shape, self.scale.size
        runtime = Runtime(None, DEFAULTS["memory_budget"], False)
        matrix = read_matrix(X, runtime, self.encoding)
        if matrix.data.shape[1] != p:
            raise ValueError(f"X has shape {matrix.data.shape}, but the model has {p} columns")
        if responses > 1:
            coef = coef.reshape((count * responses, p)).tocsr()
        with runtime.running(serial_blas=False):
            bad = first_bad_column(matrix.data)
            if bad is not None:
                matrix.refuse_column(bad)
            eta = multiply(matrix.data, coef).reshape(-1, count, responses)
        eta += intercept
        offsets = read_offset(matrix, offset, responses)
        return self.from_link(eta.T if offsets is None else eta.T + offsets[:, None], kind)

    def from_link(self, eta: Array, kind: str) -> Array:
        """From a linear predictor of shape (K, L, n)."""
        if kind == "class":
            assert self.classes is not None
            return self.classes[eta.argmax(axis=0) if len(eta) > 1 else (eta[0] > 0) * 1].T
        values = eta if kind == "link" else self.family.mean(eta)
        return values.T if self.family.is_multiple else values[0].T
