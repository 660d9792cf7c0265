"""`fit_path` and `fit`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import GRID_OPTIONS, FitOptions, Options, number, refuse, takes_options
from .._inputs.request import Request, read_request
from .._results.path import Model, Path
from .._solver.path import Grid
from .nuisance import opened_with_family


def _solve(request: Request, grid: Grid) -> Path:
    with opened_with_family(request) as session:
        return session.path(session.trace(grid), session.request.spec)


@takes_options()
def fit_path(X: Any, y: ArrayLike, **options: Unpack[Options]) -> Path:
    """Fit the elastic net at each lambda of a decreasing grid.

    The automatic grid starts at the smallest lambda that sets every penalized coefficient to zero.

    Returns
    -------
    Path
        One `Model` for each lambda.

    See Also
    --------
    cross_validate : Fits the path and chooses a lambda.
    fit : Fits one lambda.

    Notes
    -----
    Let u be the weights over their sum, a the `l1_ratio`, v the penalty factors, and s the
    columns' standard deviations. With eta = offset + b0 + X b, each fit minimizes::

        sum_i u_i loss(y_i, eta_i) + lam sum_j v_j (a |s_j b_j| + (1 - a) / 2 (s_j b_j)^2)

    The Gaussian loss is (y - eta)^2 / 2.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> path = fe.fit_path(X, y)
    >>> path.coef.shape
    (100, 300)
    >>> path[20].active
    array([0, 1, 2])
    """
    request = read_request(X, y, options)
    return _solve(request, request.grid())


def one_lambda(lam: float, options: FitOptions) -> Grid:
    refuse(options, GRID_OPTIONS, "for one lambda; see fit_path")
    return Grid.of(np.array([number(lam, "lam", 0)]))


@takes_options(without=GRID_OPTIONS)
def fit(
    X: Any,
    y: ArrayLike,
    lam: float | None = None,
    *,
    budget: float | None = None,
    **options: Unpack[FitOptions],
) -> Model:
    """Fit the objective of `fit_path` at one lambda.

    Parameters
    ----------
    lam : float
        The strength of the penalty. 0 gives the fit without a penalty.
    budget : float
        In place of `lam`: a bound on the sum of the absolute standardized coefficients, each times
        its penalty factor. A group counts by its norm. If the bound does not bind, lambda is 0.

    Returns
    -------
    Model
        The coefficients, with their certificate.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> model = fe.fit(X, y, lam=0.3)
    >>> model.coef[:4].round(1)
    array([0.7, 0.6, 0.6, 0. ])
    """
    request = read_request(X, y, options)
    if (lam is None) == (budget is None):
        raise TypeError("fit takes exactly one of lam and budget. cross_validate can choose lam.")
    grid = one_lambda(0.0 if lam is None else lam, options)
    if budget is not None:
        refuse(options, ["penalty"], "with budget, as a local optimum's size can jump past it")
        grid = Grid(budget=number(budget, "budget", 0))
    return Model(_solve(request, grid))
