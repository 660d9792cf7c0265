"""`enet_path` and `lasso_path`."""

from typing import Any

from sklearn.utils import check_array

from .._docstrings import documented
from .._inputs import arrays
from ._base import X_CHECKS, result_dtype, safe_to_convert
from ._glossary import METHODS, PARAMETERS
from ._parameters import by_position, check_parameters, to_grid
from ._solve import make_request, solve

_SOLVER_PARAMETERS = {
    "tol": 1e-4,
    "max_iter": 1000,
    "sample_weight": None,
    "standardize": False,
    "penalty_factor": None,
    "refit": False,
}
_ALGORITHM_ONLY = {"random_state", "selection", "do_screening"}


@documented(PARAMETERS | METHODS)
def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """scikit-learn's `enet_path`: the elastic net at many strengths, without an intercept.

    Parameters
    ----------
    y : array-like
        The outcomes. Two dimensions give the multi-task path.
    n_alphas : int
        The length of the automatic grid, if `alphas` is None.
    Xy : array-like
        Only steers scikit-learn's algorithm, and changes nothing here.
    coef_init : array-like
        Coefficients to start from.
    return_n_iter : bool
        Also return the rounds at each strength.
    **params : keywords
        `tol`, `max_iter`, `sample_weight`, `standardize`, `penalty_factor` or `refit`.

    Returns
    -------
    alphas : ndarray
        The strengths, in decreasing order.
    coefs : ndarray
        The coefficients, with the strengths on the last axis.
    dual_gaps : ndarray
        The duality gap at each strength.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import enet_path
    >>> X, y = simulate()
    >>> alphas, coefs, gaps = enet_path(X, y, alphas=20)
    >>> coefs.shape
    (300, 20)
    """
    unknown = params.keys() - _SOLVER_PARAMETERS.keys() - _ALGORITHM_ONLY
    if unknown:
        raise ValueError(f"Unexpected parameters in params: {sorted(unknown)}")
    if alphas is None:
        alphas = 100 if n_alphas is None else n_alphas
    own = {
        "l1_ratio": l1_ratio,
        "eps": eps,
        "alphas": alphas,
        "positive": positive,
        "verbose": verbose,
    }
    parameters = {
        **_SOLVER_PARAMETERS,
        **params,
        **own,
        "fit_intercept": False,
        "precompute": precompute,
    }
    check_parameters(parameters, "enet_path")
    parameters["penalty_factor"] = by_position(
        parameters["penalty_factor"], getattr(X, "columns", None)
    )
    X = check_array(safe_to_convert(X), **X_CHECKS)
    y = check_array(safe_to_convert(y), accept_sparse=True, ensure_2d=False)
    y = y.toarray() if hasattr(y, "toarray") else y
    if y.ndim > 1 and positive:
        raise ValueError("positive=True is not allowed for multi-output (y.ndim != 1)")
    family = "gaussian" if y.ndim == 1 else "multigaussian"
    request = make_request(X, y, parameters, parameters["sample_weight"], family=family)
    guess = None if coef_init is None else arrays.finite(coef_init, "coef_init")
    fitted = solve(request, to_grid(alphas, eps, l1_ratio), parameters["tol"], guess)
    coefs = fitted.coef.transpose(1, 2, 0).astype(result_dtype(X), copy=False)
    result = fitted.alphas, coefs[0] if y.ndim == 1 else coefs, fitted.gaps
    return (*result, fitted.n_iter) if return_n_iter else result


@documented(METHODS)
def lasso_path(X: Any, y: Any, **parameters: Any) -> tuple[Any, ...]:
    """scikit-learn's `lasso_path`, which is `enet_path` at l1_ratio=1.

    Parameters
    ----------
    **parameters : keywords
        Those of `enet_path`.

    Returns
    -------
    alphas, coefs, dual_gaps : ndarray
        As from `enet_path`.

    Examples
    --------
    >>> from fastenet.datasets import simulate
    >>> from fastenet.sklearn import lasso_path
    >>> X, y = simulate()
    >>> lasso_path(X, y, alphas=[0.3])[1].nonzero()[0]
    array([0, 1, 2])
    """
    return enet_path(X, y, l1_ratio=1.0, **parameters)
