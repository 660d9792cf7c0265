"""What a family provides, and the form in which the solver uses it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._typing import Array


class Curvature:
    """The loss's Hessian in eta. This one is diagonal; `diagonal` has one row a response."""

    def __init__(self, diagonal: Array) -> None:
        self.diagonal = diagonal

    def curve(self, vectors: Array, responses: Array, k: int) -> Array:
        """Response k of the Hessian times each vector, which lies in its own response."""
        curved = vectors * self.diagonal[k]
        if len(self.diagonal) > 1:
            curved[responses != k] = 0.0
        return curved


class Loss(ABC):
    """A family's loss on given responses and weights that sum to 1. `eta` is (K, n)."""

    @abstractmethod
    def value(self, eta: Array) -> float: ...

    @abstractmethod
    def residual(self, eta: Array) -> Array:
        """Minus the gradient in eta."""

    @abstractmethod
    def curvature(self, eta: Array) -> Curvature: ...

    @abstractmethod
    def saturated(self) -> float:
        """The infimum of `value`."""


class Family(ABC):
    """A convex loss, summed over rows. Subclass it and pass an instance as `family=`.

    Define `loss`, `gradient` and `curvature`. They receive `y` and the linear predictor `eta` as
    arrays that broadcast, and work entry by entry. The other methods have defaults.
    """

    #: Whether the loss is (y - eta)^2 / 2, whose one Gram matrix serves the whole path.
    is_quadratic = False
    #: Whether `y` holds classes. They decide `predict(kind="class")` and stratify the folds.
    is_classifier = False
    #: Whether there are several linear predictors, and whether a column enters all as one.
    is_multiple = False
    joins_responses = False
    #: Whether adding a constant to eta changes nothing, so that there is no intercept.
    ignores_shift = False
    #: Whether the mean fixes the variance. A weight then counts trials or exposure. Otherwise it is
    #: a precision, of which only the ratios matter.
    has_known_dispersion = False
    #: Whether the deviance is the misfit in units of a dispersion that has to be estimated.
    has_free_dispersion = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def loss(self, y: Array, eta: Array) -> Array:
        """The loss of each row."""

    @abstractmethod
    def gradient(self, y: Array, eta: Array) -> Array:
        """The first derivative of `loss` in eta."""

    @abstractmethod
    def curvature(self, y: Array, eta: Array) -> Array:
        """The second derivative of `loss` in eta, or a positive stand-in for it."""

    def mean(self, eta: Array) -> Array:
        """The inverse link, for `predict(kind="response")`."""
        return eta

    def link(self, mean: Array) -> Array:
        """The link. It only gives the intercept its starting value."""
        return mean

    def saturated_loss(self, y: Array) -> Array:
        """The least `loss` that each row can have, from which deviance is measured."""
        return np.zeros(y.shape)

    def check(self, y: Array, weights: Array) -> None:  # noqa: B027
        """Raise ValueError if the rows of positive weight cannot be fitted."""

    def strata(self, y: Array) -> Array | None:
        """Labels that random folds should spread evenly: one a row, or several rows of them."""
        return None

    def present_responses(self, y: Array, weights: Array) -> Array | None:
        """A mask of the responses that these weights can fit, or None if they can fit all."""
        return None

    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments, as a saved file keeps them."""
        return {}

    def bind(self, y: Array, weights: Array) -> Loss:
        return RowLoss(self, y, weights)


class RowLoss(Loss):
    def __init__(self, family: Family, y: Array, weights: Array) -> None:
        self.family, self.y, self.weights = family, y, weights

    def value(self, eta: Array) -> float:
        return float(np.sum(self.family.loss(self.y, eta) @ self.weights))

    def residual(self, eta: Array) -> Array:
        return self.family.gradient(self.y, eta) * -self.weights

    def curvature(self, eta: Array) -> Curvature:
        # Where the loss is all but linear, a floor keeps Newton's step within the search's reach.
        floor = 1e-8 * np.abs(self.family.gradient(self.y, eta)) + 1e-200
        return Curvature(np.maximum(self.family.curvature(self.y, eta), floor) * self.weights)

    def saturated(self) -> float:
        return float(np.sum(self.family.saturated_loss(self.y) @ self.weights))


def require(holds: Array, y: Array, family: Family, rule: str) -> None:
    """Refuse the first row of `y` that breaks a family's rule."""
    if not holds.all():
        k, row = np.argwhere(~holds)[0]
        raise ValueError(f"y must be {rule} for family {family.name!r}; row {row} is {y[k, row]:g}")
