"""AIC, BIC and extended BIC (Chen and Chen, 2008) along a path."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from .._families.log_link import Tweedie
from .._inputs.options import Options, number, takes_options
from .._inputs.request import read_request
from .._results.selection import InformationCriteria
from .._solver.leverage import degrees_of_freedom
from .session import opened


@takes_options
def information_criteria(
    X: Any, y: ArrayLike, *, ebic_gamma: float = 1.0, **options: Unpack[Options]
) -> InformationCriteria:
    """Score each lambda by -2 log likelihood plus a charge for its degrees of freedom, `df`.

    With n observations, AIC charges 2 df n / (n - df - 1), its small-sample form. BIC charges
    df log n, and extended BIC adds 2 ebic_gamma log(p choose active). Whole weights count as
    repeated rows. Where the dispersion is unknown, the first term is n log(deviance / n).

    That term falls without bound as a wide fit saturates, so all three are inf where df > n / 2.
    """
    request, ebic_gamma = read_request(X, y, options), number(ebic_gamma, "ebic_gamma", 0, 1, "[]")
    spec, family = request.spec, request.spec.family
    with opened(request) as session:
        trace = session.trace(request.grid())
        path, df = session.path(trace, spec), degrees_of_freedom(trace)
    rows = request.observations()
    deviance = 2 * (
        np.array([point.loss for point in trace.points]) - trace.problem.loss.saturated()
    )
    n = rows * (spec.n_responses - (family.is_classifier and family.is_multiple))
    misfit = rows * deviance
    if family.is_quadratic or (isinstance(family, Tweedie) and family.power > 1):
        misfit = n * np.log(
            np.maximum(deviance / spec.n_responses, 1e-14 * deviance.max() + 1e-300)
        )
    if family.ignores_shift:  # events are what informs a partial likelihood
        n = max(rows * float(trace.problem.weights @ spec.y[1]), 2.0)
    is_penalized, unit_of = spec.is_penalized, spec.group_of
    p, active = (
        is_penalized.sum(),
        np.array([is_penalized[np.unique(unit_of[m.active])].sum() for m in path]),
    )
    active = np.minimum(active, p / 2)  # past the middle, the count of models would fall again
    models = gammaln(p + 1) - gammaln(active + 1) - gammaln(p - active + 1)
    room = n / 2 * min(np.count_nonzero(request.weights) / rows, 1)  # repeated rows add none
    is_wide = unit_of.size * spec.n_responses > room
    misfit[is_wide & (np.maximum.accumulate(df) > max(room, df[0]))] = np.inf
    bic = misfit + df * np.log(n)
    aic = misfit + 2 * df * n / np.maximum(n - df - 1, 1e-9)
    return InformationCriteria(path, df, aic, bic, bic + 2 * ebic_gamma * models)
