"""AIC, BIC and extended BIC (Chen and Chen, 2008) along a path."""

from typing import Any, Unpack

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._inputs.options import Options, flag, number, takes_options
from .._inputs.request import read_request
from .._results.criteria import InformationCriteria
from .._solver.solution import linear_predictor, to_solution
from .._solver.special.leverage import degrees_of_freedom
from .grid_checks import warn_of_max_active
from .nuisance import opened_with_family


@takes_options()
def information_criteria(
    X: Any,
    y: ArrayLike,
    *,
    ebic_gamma: float = 1.0,
    frequency_weights: bool = False,
    **options: Unpack[Options],
) -> InformationCriteria:
    """Score each lambda by AIC, BIC and extended BIC.

    Each is -2 log likelihood plus a charge for the degrees of freedom, df. With n observations, AIC
    charges 2 df n / (n - df - 1) and BIC charges df log n. On wide data, all three are infinite
    once df passes n / 2.

    Parameters
    ----------
    ebic_gamma : float
        Extended BIC adds 2 ebic_gamma log(p choose active) to BIC.
    frequency_weights : bool
        Whether a weight counts identical rows. Otherwise it is a Poisson rate's exposure, a
        proportion's trials, and for other families a precision.

    Returns
    -------
    InformationCriteria
        The three scores, and the best model by each.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.information_criteria(X, y).model("ebic").active
    array([0, 1, 2])
    """
    request, ebic_gamma = read_request(X, y, options), number(ebic_gamma, "ebic_gamma", 0, 1, "[]")
    spec, family = request.spec, request.spec.family
    weights, stored_rows = request.weights, np.count_nonzero(request.weights)
    rows = weights.sum() if flag(frequency_weights, "frequency_weights") else stored_rows
    if frequency_weights and rows < 2:
        raise ValueError(f"frequency_weights needs weights that count rows; they sum to {rows:g}")
    with opened_with_family(request) as session:
        spec = session.request.spec
        trace = session.trace(request.grid())
        path, df = session.path(trace, spec), degrees_of_freedom(trace)
        deviance = 2 * (trace.points.summary["loss"] - trace.problem.saturated)
        if family.is_robust:
            eta = linear_predictor(trace, to_solution(trace, trace.points), None)
            deviance -= spec.family.gross_deviance(spec.y, eta) @ trace.problem.weights
    n = family.information(spec.y, weights if frequency_weights else 1.0 * (weights > 0))
    misfit = (weights.sum() if family.has_known_dispersion else rows) * deviance
    if family.has_free_dispersion:
        misfit = n * np.log(
            np.maximum(deviance / spec.n_responses, 1e-14 * deviance.max() + 1e-300)
        )
    is_penalized, unit_of = spec.is_selectable, spec.unit_of
    p = is_penalized.sum()
    active = np.array([is_penalized[np.unique(unit_of[m.active])].sum() for m in path.on_copies()])
    active = np.minimum(active, p / 2)  # past the middle, the count of models would fall again
    models = (
        scipy.special.gammaln(p + 1)
        - scipy.special.gammaln(active + 1)
        - scipy.special.gammaln(p - active + 1)
    )
    room = n / 2 * min(stored_rows / rows, 1)  # repeated rows add none
    is_wide = unit_of.size * spec.n_responses > room
    misfit[is_wide & (np.maximum.accumulate(df) > max(room, df[0]))] = np.inf
    bic = misfit + df * np.log(n)
    aic = misfit + 2 * df * n / np.maximum(n - df - 1, 1e-9)
    ebic = bic + 2 * ebic_gamma * models
    if trace.hit_max_active and len(path) - 1 in (bic.argmin(), ebic.argmin()):
        warn_of_max_active(path.lambdas, spec.max_active)
    return InformationCriteria(path, df, aic, bic, ebic)
