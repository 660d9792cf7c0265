"""Exact conversions of the penalty's strength and mixing from and to other conventions.

Each takes one strength or an array of them. The order of arguments and of results is always the
strength, then the mixing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._docstrings import documented
from ._families.gaussian import Gaussian
from ._families.protocol import Family
from ._families.registry import find_family
from ._inputs import arrays
from ._inputs.options import number

__all__ = [
    "Penalty",
    "from_glmnet",
    "from_sklearn",
    "from_textbook",
    "to_glmnet",
    "to_sklearn",
    "to_textbook",
]

_STRENGTH = "float or array-like", "The strength of the penalty, or several."
_MIXING = "float", "The share of the lasso term, from 0 to 1."
_GLOSSARY = {
    "lam": _STRENGTH,
    "strength": _STRENGTH,
    "mixing": _MIXING,
    "l1_ratio": _MIXING,
    "y": ("array-like", "The response, by whose deviation glmnet divides a Gaussian ridge term."),
    "fit": (
        "keywords",
        "Whichever of `family`, `sample_weight`, `offset`, `fit_intercept` and `penalty_factor` "
        "the fit uses.",
    ),
    "ridge_rows": (
        "float",
        "Only for `Ridge`, which sums its loss where `Lasso` averages it: the number of rows, or "
        "their total weight. Pass `l1_ratio=0` with it.",
    ),
    "n": ("float", "The number of rows."),
}


class Penalty(NamedTuple):
    """A strength and a mixing, in either convention.

    Attributes
    ----------
    lam : float or ndarray
        The strength: glmnet's `lambda`, or scikit-learn's `alpha`.
    l1_ratio : float
        The mixing: glmnet's `alpha`, or scikit-learn's `l1_ratio`.

    Examples
    --------
    >>> import fastenet as fe
    >>> lam, l1_ratio = fe.conventions.from_sklearn(0.5, 0.3)
    """

    lam: Any
    l1_ratio: float


def _rescaled(strength: ArrayLike, mixing: float, l1_by: float, l2_by: float) -> Penalty:
    mixing = number(mixing, "the mixing", 0, 1, "[]")
    values = arrays.finite(strength, "the strength")
    if (values < 0).any():
        raise ValueError(f"the strength must be in [0, inf); got {values.min():g}")
    total = mixing * l1_by + (1 - mixing) * l2_by
    return Penalty((values * total)[()], mixing * l1_by / total)


def _glmnet_scales(
    mixing: float,
    y: Any = None,
    *,
    family: str | Family = "gaussian",
    sample_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
) -> tuple[float, float]:
    """What glmnet divides the L1 and the ridge term by."""
    factor = 1.0
    if penalty_factor is not None:  # glmnet counts a column that is left out as 1
        factor = float(np.nan_to_num(np.asarray(penalty_factor, float), posinf=1.0).mean())
    if type(find_family(family, None)) is not Gaussian or mixing == 1:
        return factor, factor
    if y is None:
        raise ValueError("y is needed, as glmnet divides a Gaussian ridge term by its deviation")
    residual = arrays.finite(y, "y").ravel() - (0.0 if offset is None else np.ravel(offset))
    residual -= np.average(residual, weights=sample_weight) if fit_intercept else 0.0
    return factor, factor * float(np.sqrt(np.average(residual**2, weights=sample_weight)))


@documented(_GLOSSARY)
def from_glmnet(lam: ArrayLike, mixing: float = 1.0, y: Any = None, **fit: Any) -> Penalty:
    """Convert from glmnet's `lambda` and `alpha`.

    Returns
    -------
    Penalty
        fastenet's `lam` and `l1_ratio`.

    Examples
    --------
    >>> import fastenet as fe
    >>> fe.conventions.from_glmnet(1.0, 0.5, y=[-4, 4]).l1_ratio
    0.8
    """
    l1, l2 = _glmnet_scales(mixing, y, **fit)
    return _rescaled(lam, mixing, 1 / l1, 1 / l2)


@documented(_GLOSSARY)
def to_glmnet(lam: ArrayLike, l1_ratio: float = 1.0, y: Any = None, **fit: Any) -> Penalty:
    """Convert to glmnet's `lambda` and `alpha`.

    Returns
    -------
    Penalty
        glmnet's `lambda` and `alpha`, in that order.

    Examples
    --------
    >>> import fastenet as fe
    >>> fe.conventions.to_glmnet(1.0, 0.5, y=[-4, 4]).l1_ratio
    0.2
    """
    return _rescaled(lam, l1_ratio, *_glmnet_scales(l1_ratio, y, **fit))


@documented(_GLOSSARY)
def from_sklearn(
    strength: ArrayLike, l1_ratio: float = 1.0, *, ridge_rows: float | None = None
) -> Penalty:
    """Convert from scikit-learn's `alpha`. Then fit with `standardize=False`, as it does.

    Returns
    -------
    Penalty
        fastenet's `lam` and `l1_ratio`.

    Examples
    --------
    >>> import fastenet as fe
    >>> float(fe.conventions.from_sklearn(10, 0, ridge_rows=100).lam)
    0.1
    """
    return _rescaled(strength, l1_ratio, 1.0, 1 / _ridge_rows(l1_ratio, ridge_rows))


@documented(_GLOSSARY)
def to_sklearn(
    lam: ArrayLike, l1_ratio: float = 1.0, *, ridge_rows: float | None = None
) -> Penalty:
    """Convert to scikit-learn's `alpha`, for a fit with `standardize=False`.

    Returns
    -------
    Penalty
        scikit-learn's `alpha` and `l1_ratio`.

    Examples
    --------
    >>> import fastenet as fe
    >>> float(fe.conventions.to_sklearn(0.1, 0, ridge_rows=100).lam)
    10.0
    """
    return _rescaled(lam, l1_ratio, 1.0, _ridge_rows(l1_ratio, ridge_rows))


def _ridge_rows(l1_ratio: float, rows: float | None) -> float:
    if rows is not None and l1_ratio != 0:
        raise ValueError("ridge_rows applies only to l1_ratio=0")
    return 1.0 if rows is None else number(rows, "ridge_rows", 0, ends="()")


@documented(_GLOSSARY)
def from_textbook(strength: ArrayLike, mixing: float = 1.0, *, n: float) -> Penalty:
    """Convert from ``RSS + strength * (mixing * sum |b| + (1 - mixing) * sum b^2)``.

    Returns
    -------
    Penalty
        fastenet's `lam` and `l1_ratio`.

    Examples
    --------
    >>> import fastenet as fe
    >>> float(fe.conventions.from_textbook(100, n=50).lam)
    1.0
    """
    return _rescaled(strength, mixing, 0.5 / number(n, "n", 0, ends="()"), 1 / n)


@documented(_GLOSSARY)
def to_textbook(lam: ArrayLike, l1_ratio: float = 1.0, *, n: float) -> Penalty:
    """Convert to the strength and the mixing that `from_textbook` takes.

    Returns
    -------
    Penalty
        That strength and that mixing.

    Examples
    --------
    >>> import fastenet as fe
    >>> float(fe.conventions.to_textbook(1.0, n=50).lam)
    100.0
    """
    return _rescaled(lam, l1_ratio, 2 * number(n, "n", 0, ends="()"), n)
