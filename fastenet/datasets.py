"""Simulated data, for examples and first trials."""

import numpy as np

from ._inputs.options import choice, integer
from ._typing import Array

__all__ = ["simulate"]

_FAMILIES = "gaussian", "binomial", "poisson", "gamma", "cox", "multinomial", "multigaussian"


def simulate(
    n_rows: int = 200, n_columns: int = 300, *, family: str = "gaussian", seed: int = 0
) -> tuple[Array, Array]:
    """Draw independent normal columns, of which only the first three affect the outcome.

    Their coefficients are 1, or 0.5 for "poisson" and "gamma". With "multinomial" and
    "multigaussian", each acts on one of three classes or responses, with a coefficient of 2.

    Parameters
    ----------
    n_rows : int, default 200
        The number of rows.
    n_columns : int, default 300
        The number of columns, at least 3.
    family : str, default "gaussian"
        Or "binomial", "poisson", "gamma", "cox", "multinomial" or "multigaussian".
    seed : int, default 0
        Fixes the draw.

    Returns
    -------
    X : ndarray
        The columns.
    y : ndarray
        The outcomes. For "cox", a table of times and events.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(50, 1000, family="cox")
    >>> X.shape, y.shape
    ((50, 1000), (50, 2))
    """
    choice(family, "family", _FAMILIES)
    rng, n = np.random.default_rng(integer(seed, "seed", 0)), integer(n_rows, "n_rows", 1)
    X = rng.standard_normal((n, integer(n_columns, "n_columns", 3)))
    eta = X[:, :3].sum(axis=1)
    if family == "cox":
        failure, censoring = rng.exponential(np.exp(-eta)), rng.exponential(4.0, n)
        return X, np.column_stack((np.minimum(failure, censoring), failure < censoring))
    draws = {
        "gaussian": lambda: eta + rng.standard_normal(n),
        "binomial": lambda: (eta > rng.logistic(size=n)).astype(int),
        "poisson": lambda: rng.poisson(np.exp(eta / 2)),
        "gamma": lambda: rng.gamma(2.0, np.exp(eta / 2) / 2),
        "multinomial": lambda: (2 * X[:, :3] + rng.gumbel(size=(n, 3))).argmax(axis=1),
        "multigaussian": lambda: 2 * X[:, :3] + rng.standard_normal((n, 3)),
    }
    return X, draws[family]()
