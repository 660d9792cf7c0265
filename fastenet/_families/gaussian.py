"""Squared error, for one response or several."""

from .._jit.objects import inlined_method
from .._typing import Array
from .loss import RowLoss
from .protocol import CompiledFamily


class SquaredError(RowLoss):
    @inlined_method
    def term(self, y: float, eta: float) -> tuple[float, float, float]:
        return 0.5 * (y - eta) ** 2, eta - y, 1.0

    @inlined_method
    def floored(self, curvature: float, slope: float) -> float:
        return curvature


class Gaussian(CompiledFamily):
    """For numbers. The loss is (y - eta)^2 / 2.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.fit(X, y, 0.3, family=fe.families.Gaussian()) == fe.fit(X, y, 0.3)
    True
    """

    is_quadratic = has_free_dispersion = True

    def compiled(self, y: Array, weights: Array) -> RowLoss:
        return SquaredError(y, weights)

    def saturated(self, y: Array, weights: Array) -> float:
        return 0.0


class MultiGaussian(Gaussian):
    """For several numbers a row. A column is selected for all responses or for none.

    The loss is half the squared distance between y and eta.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="multigaussian")
    >>> fe.fit(X, y, 0.5, family=fe.families.MultiGaussian()).coef.shape
    (3, 300)
    """

    is_multiple = joins_responses = True
