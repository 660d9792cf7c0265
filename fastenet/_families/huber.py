"""Huber's loss, for a response with outliers."""

from typing import Any

import numpy as np

from .._jit.objects import inlined_method
from .._typing import Array
from .loss import RowLoss
from .protocol import CompiledFamily, Family, positive_or_none

_EFFICIENT = 1.345  # deviations: the fit then keeps 95% of its efficiency on normal errors
_NORMAL_MAD = 0.6745
# Beyond delta the curvature is zero. This share of the majorizing one keeps a Hessian definite.
_TAIL_CURVATURE = 0.02


class HuberLoss(RowLoss):
    delta: float

    def __init__(self, y: Array, weights: Array, delta: float) -> None:
        super().__init__(y, weights)
        self.delta, self.smooth_scale = delta, 1e-4 * min(delta, np.abs(y).max() or delta)

    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        size = abs(eta - y)
        inner = min(size, self.delta)
        bend = 1.0 if size <= self.delta else _TAIL_CURVATURE * self.delta / size
        return inner * (size - 0.5 * inner), inner if eta > y else -inner, bend

    @inlined_method
    def floored(self, curvature: float, slope: float) -> float:
        return curvature


class Huber(CompiledFamily):
    """For numbers with outliers. The loss of a residual r is r^2 / 2, but linear beyond `delta`.

    Parameters
    ----------
    delta : float, optional
        By default, each fit takes 1.345 robust deviations of its out-of-fold residuals.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> y[0] = 1e6
    >>> fe.fit(X, y, 0.3, family=fe.families.Huber()).active
    array([0, 1, 2])
    """

    has_free_dispersion = is_robust = True
    can_separate = False

    def __init__(self, delta: float | None = None) -> None:
        self.delta = positive_or_none(delta, "delta")
        self.needs_estimate = delta is None

    @property
    def title(self) -> str:
        return f"Huber (delta {self.delta})"

    def parameters(self) -> dict[str, Any]:
        return {"delta": self.delta}

    def compiled(self, y: Array, weights: Array) -> RowLoss:
        if self.delta is None:
            raise ValueError("delta is not known before a fit; use model.family")
        return HuberLoss(y, weights, self.delta)

    def gross_deviance(self, y: Array, eta: Array) -> Array:
        assert self.delta is not None
        return 2 * self.delta * np.maximum(np.abs(y[0] - eta[0]).min(axis=0) - self.delta, 0.0)

    def estimated(self, y: Array, eta: Array, weights: Array) -> Family:
        def median(values: Array) -> float:
            return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

        residuals = (y - eta)[0]
        sizes = np.abs(residuals - median(residuals))
        deviation = median(sizes) / _NORMAL_MAD or np.average(sizes, weights=weights) or 1.0
        return Huber(float(f"{_EFFICIENT * deviation:.3g}"))
