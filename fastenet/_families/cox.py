"""The Cox proportional hazards model. `y` has the rows time, event, stratum and perhaps start."""

from typing import Any

import numpy as np
import scipy

from .._typing import Array
from .protocol import Family, NothingToFitError, require
from .risk_sets import PartialLikelihood, RiskOrder
from .start_stop import StartStopLikelihood


class Cox(Family):
    """For survival times. The loss is minus the log partial likelihood.

    Parameters
    ----------
    ties : str, default "efron"
        The rule for tied times: "efron" or "breslow".

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate(family="cox")
    >>> fe.fit(X, y, 0.2, family=fe.families.Cox("breslow")).active
    array([0, 1, 2])
    """

    is_survival = ignores_shift = True
    is_sum_over_rows, ratio_name = False, "hazard_ratio"

    def __init__(self, ties: str = "efron") -> None:
        if ties not in ("efron", "breslow"):
            raise ValueError(f"ties must be 'efron' or 'breslow'; got {ties!r}")
        self.ties = ties

    def parameters(self) -> dict[str, Any]:
        return {"ties": self.ties}

    def loss(self, y: Array, eta: Array) -> Array:
        raise TypeError("The partial likelihood is no sum over rows")

    gradient = curvature = loss

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)

    def check(self, y: Array, weights: Array) -> None:
        time, event = y[:1], y[1:2]
        require((event == 0) | (event == 1), event, self, "(time, event) with events of 0 or 1")
        if len(y) == 3:
            require(time >= 0, time, self, "(time, event) with no negative time")
        elif (is_empty := y[3] >= y[0]).any():
            row = is_empty.argmax()
            raise ValueError(
                f"y's start must be before its stop; row {row} has the start {y[3, row]:g} and the "
                f"stop {y[0, row]:g}"
            )
        if not y[1] @ weights:
            raise NothingToFitError("y has no events, so family 'cox' has nothing to fit")

    def strata(self, y: Array) -> Array:
        return y[1:3]

    def information(self, y: Array, counts: Array) -> float:
        """Only events inform a partial likelihood."""
        return max(float(counts @ y[1]), 2.0)

    def identified(self, eta: Array) -> Array:
        return eta - eta.mean(axis=1, keepdims=True)

    def observed(self, y: Array) -> Array:
        return y[[0, 1] if len(y) == 3 else [3, 0, 1]].T

    def bind(self, y: Array, weights: Array) -> PartialLikelihood:
        kind = PartialLikelihood if len(y) == 3 else StartStopLikelihood
        return kind(y, weights, self.ties == "efron")

    def saturated(self, y: Array, weights: Array) -> float:
        rows = RiskOrder(y, weights)
        weight = np.add.reduceat((weights * y[1])[rows.order], rows.starts[:-1])
        count = np.add.reduceat(y[1][rows.order], rows.starts[:-1])
        weight, count = weight[count > 0], count[count > 0]
        ties = (
            scipy.special.gammaln(count + 1) / count - np.log(count)
            if self.ties == "efron"
            else 0.0
        )
        return float(weight @ (np.log(weight) + ties))

    def baseline_hazard(self, y: Array, weights: Array, etas: Any) -> tuple[Array, ...]:
        (time, event, stratum), loss = y[:3], self.bind(y, weights)
        last_rows = loss.rows.order[loss.rows.starts[1:] - 1]  # events come last in a tie
        ties = np.flatnonzero(event[last_rows])
        ties = ties[np.lexsort((time[last_rows[ties]], stratum[last_rows[ties]]))]
        log_jumps = []
        for eta in etas():
            loss.evaluate(np.ascontiguousarray(eta[None]))
            hazard, total, reference = (
                loss.ties[name][ties] for name in ("hazard", "total", "reference")
            )
            log_jumps.append(np.log(hazard / total) - reference)
        return stratum[last_rows[ties]].astype(np.int64), time[last_rows[ties]], np.array(log_jumps)

    def concordance(self, y: Array, weights: Array, etas: Array) -> Array:
        """Pairs are weighted by the product of their weights. NaN without pairs."""
        rows = RiskOrder(y, weights)
        if len(y) > 3:
            rows.follow_starts(y)
        ranks = (np.unique(each, return_inverse=True)[1] for each in etas)
        return np.array([rows.concordance(each + 1, np.zeros(each.max() + 2)) for each in ranks])
