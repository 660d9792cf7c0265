"""What a family provides. Other code asks it, and never tests which family it has."""

import numbers
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._typing import Array
from .loss import Loss, RowLoss
from .python_loss import PythonLoss


class NothingToFitError(ValueError):
    """The outcomes are valid, and can be scored, but they allow no fit."""


class Family(ABC):
    """A convex loss, summed over rows. Subclass it, and pass an instance as `family`.

    Define `loss`, `gradient` and `curvature`. They receive `y` and the linear predictor `eta` as
    arrays that broadcast, and work entry by entry. The other methods have defaults.

    Examples
    --------
    >>> import numpy as np, fastenet as fe
    >>> class LogCosh(fe.families.Family):
    ...     def loss(self, y, eta):
    ...         return np.logaddexp(eta - y, y - eta) - np.log(2)
    ...
    ...     def gradient(self, y, eta):
    ...         return np.tanh(eta - y)
    ...
    ...     def curvature(self, y, eta):
    ...         return 1 - np.tanh(eta - y) ** 2
    >>> X, y = fe.datasets.simulate()
    >>> fe.fit(X, y, lam=0.2, family=LogCosh()).active
    array([0, 1, 2])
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
    #: Whether the loss is a sum over rows, each of which can be scored or left out on its own.
    is_sum_over_rows = True
    #: Whether `y` holds times and events, in the rows that `cox.py` names.
    is_survival = False
    #: Whether columns without a penalty can drive the fit to infinity.
    can_separate = True
    #: What exp(coefficient) is called, if it means anything.
    ratio_name = ""
    #: Whether the loss expects outliers, and so has a `gross_deviance`.
    is_robust = False
    #: Whether a parameter is still unknown, so that a fit must first ask for `estimated`.
    needs_estimate = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def title(self) -> str:
        """For the heading of a table."""
        return self.name

    def __repr__(self) -> str:
        return self.title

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

    def estimated(self, y: Array, eta: Array, weights: Array) -> "Family":
        """The family with its parameter set from these held-out predictors."""
        raise NotImplementedError

    def saturated(self, y: Array, weights: Array) -> float:
        """The infimum of the whole loss."""
        return float(np.sum(self.saturated_loss(y) @ weights))

    def held_out_loss(self, y: Array, eta: Array) -> Array:
        """`loss`, bounded where one confident mistake would otherwise decide a score."""
        return self.loss(y, eta)

    def gross_deviance(self, y: Array, eta: Array) -> Array:
        """For each row, the deviance that an outlier has under every fit in eta (K, L, rows).

        It favours no fit, so it must not count as their uncertainty.
        """
        return np.zeros(y.shape[1])

    def information(self, y: Array, counts: Array) -> float:
        """The number of observations that rows with these counts hold, for information criteria."""
        return float(counts.sum() * self.free_predictors(len(y)))

    def free_predictors(self, n_responses: int) -> int:
        """Fewer than the responses if shifting all their predictors together changes nothing."""
        return n_responses

    def identified(self, eta: Array) -> Array:
        """The part of a predictor (K, n) that the loss depends on."""
        return eta

    def observed(self, y: Array) -> Array:
        """`y` as a user's metric receives it."""
        return y.T if self.is_multiple else y[0]

    def baseline_hazard(self, y: Array, weights: Array, etas: Any) -> tuple[Array, ...] | None:
        """For survival times: the strata and times of the events, and the log hazards there.

        `etas()` gives the predictors on the training rows, (L, n).
        """
        return None

    def concordance(self, y: Array, weights: Array, etas: Array) -> Array:
        """For survival times: Harrell's C for each row of `etas`."""
        raise NotImplementedError

    def bind(self, y: Array, weights: Array) -> Loss:
        return PythonLoss(self, y, weights)


class CompiledFamily(Family):
    """A family whose formulas are written once, in a `RowLoss`, and reach NumPy from there."""

    has_constant = False

    @abstractmethod
    def compiled(self, y: Array, weights: Array) -> RowLoss: ...

    def constant(self, y: Array) -> Array:
        """With `has_constant`, the part of each row's loss that the `RowLoss` leaves out."""
        raise NotImplementedError

    def bind(self, y: Array, weights: Array) -> Loss:
        formulas = "loss", "gradient", "curvature"
        if all(getattr(type(self), name) is getattr(CompiledFamily, name) for name in formulas):
            loss = self.compiled(y, weights)
            loss.constant = np.sum(self.constant(y) @ weights) if self.has_constant else 0.0
            return loss
        return super().bind(y, weights)  # a user's subclass has changed them

    def _evaluated(self, y: Array, eta: Array) -> tuple[RowLoss, tuple[int, ...]]:
        y, eta = np.broadcast_arrays(y, eta)
        flat = (len(eta) if self.is_multiple else 1, -1)
        loss = self.compiled(y.reshape(flat), np.ones(y.size // flat[0]))
        loss.evaluate(np.ascontiguousarray(eta.reshape(flat), float))
        return loss, eta.shape

    def loss(self, y: Array, eta: Array) -> Array:
        loss, shape = self._evaluated(y, eta)
        return (
            loss.terms.reshape(shape) + self.constant(y)
            if self.has_constant
            else loss.terms.reshape(shape)
        )

    def gradient(self, y: Array, eta: Array) -> Array:
        loss, shape = self._evaluated(y, eta)
        return -loss.residual.reshape(shape)

    def curvature(self, y: Array, eta: Array) -> Array:
        loss, shape = self._evaluated(y, eta)
        return loss.curvature.reshape(shape)


#: As in glmnet, a held-out probability counts as at least this.
LEAST_HELD_OUT_CHANCE = 1e-5


def require(holds: Array, y: Array, family: Family, rule: str) -> None:
    """Refuse the first row of `y` that breaks a family's rule."""
    if not holds.all():
        k, row = np.argwhere(~holds)[0]
        raise ValueError(f"y must be {rule} for family {family.name!r}; row {row} is {y[k, row]:g}")


def positive_or_none(value: Any, name: str) -> float | None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if value is not None and not (is_number and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number, or None to estimate it; got {value!r}")
    return None if value is None else float(value)
