"""The Cox proportional hazards model. Here `y` has three rows: time, event and stratum."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from .._kernels import risk_sets
from .._kernels.risk_sets import Blocks, RiskSets
from .._typing import Array
from .protocol import Curvature, Family, Loss, require


class Cox(Family):
    """Minus the log partial likelihood, with Efron's or Breslow's treatment of tied times."""

    ignores_shift = True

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
        require(time >= 0, time, self, "(time, event) with no negative time")
        if not y[1] @ weights:
            raise ValueError("y has no events, so family 'cox' has nothing to fit")

    def strata(self, y: Array) -> Array:
        return y[1:]

    def bind(self, y: Array, weights: Array) -> "PartialLikelihood":
        return PartialLikelihood(y, weights, self.ties == "efron")


class PartialLikelihood(Loss):
    def __init__(self, y: Array, weights: Array, efron: bool) -> None:
        self.time, event, self.stratum = y
        order = np.lexsort((event, -self.time, self.stratum))
        order = order[weights[order] > 0]
        opens = np.diff(self.stratum[order], prepend=-1) != 0
        starts = np.flatnonzero(opens | (np.diff(self.time[order], prepend=-1) != 0))
        self.blocks = Blocks(
            order, np.append(starts, order.size), opens[starts], event > 0, weights.copy(), efron
        )
        self.observed = weights * event

    def _evaluate(self, eta: Array) -> tuple[float, RiskSets]:
        n, count = self.time.size, self.blocks.starts.size - 1
        sets = RiskSets(
            np.zeros(n), np.zeros(n), np.empty(count), np.empty(count), np.zeros((count, 5))
        )
        return risk_sets.evaluate(self.blocks, np.ascontiguousarray(eta[0]), sets), sets

    def value(self, eta: Array) -> float:
        return self._evaluate(eta)[0]

    def residual(self, eta: Array) -> Array:
        return (self.observed - self._evaluate(eta)[1].expected)[None]

    def curvature(self, eta: Array) -> Curvature:
        return _RiskSetCurvature(self.blocks, self._evaluate(eta)[1])

    def saturated(self) -> float:
        order, starts = self.blocks.order, self.blocks.starts[:-1]
        weight = np.add.reduceat(self.observed[order], starts)
        count = np.add.reduceat(self.blocks.event[order].astype(float), starts)
        weight, count = weight[count > 0], count[count > 0]
        ties = gammaln(count + 1) / count - np.log(count) if self.blocks.efron else 0.0
        return float(weight @ (np.log(weight) + ties))

    def event_times(self) -> tuple[Array, Array]:
        """The stratum and time of each block that has an event, in rising order."""
        rows = self.blocks.order[self.blocks.starts[1:] - 1]  # events come last in a block
        rows = rows[self.blocks.event[rows]]
        rising = np.lexsort((self.time[rows], self.stratum[rows]))
        return self.stratum[rows[rising]].astype(np.int64), self.time[rows[rising]]

    def log_hazards(self, eta: Array) -> Array:
        """The log of the baseline hazard's jump at each of `event_times`."""
        sets = self._evaluate(eta)[1]
        rows, has_event = self.blocks.order[self.blocks.starts[:-1]], sets.sums[:, 0] > 0
        jumps = np.log(sets.sums[has_event, 0]) - sets.log_total[has_event]
        return jumps[np.lexsort((self.time[rows[has_event]], self.stratum[rows[has_event]]))]

    def concordance(self, eta: Array) -> float:
        """Harrell's C, with pairs weighted by the product of their weights. NaN without pairs."""
        ranks = np.unique(eta, return_inverse=True)[1] + 1
        agreeing, comparable = risk_sets.concordance(self.blocks, ranks, np.zeros(ranks.max() + 1))
        return agreeing / comparable if comparable else np.nan


class _RiskSetCurvature(Curvature):
    """Its `diagonal` is the expected events, which bound the whole Hessian from above."""

    def __init__(self, blocks: Blocks, sets: RiskSets) -> None:
        self.blocks, self.sets = blocks, sets
        super().__init__(sets.expected[None])

    def curve(self, vectors: Array, responses: Array, k: int) -> Array:
        out = np.zeros(vectors.shape[::-1])
        scratch = np.zeros((2, self.blocks.starts.size, len(vectors)))
        risk_sets.curve(self.blocks, self.sets, np.ascontiguousarray(vectors.T), scratch, out)
        # A trace of the bound keeps columns that no risk set tells apart from a negative pivot.
        return np.add(out.T, 1e-12 * self.diagonal * vectors, order="C")
