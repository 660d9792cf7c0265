"""The Cox model's baseline hazard, and survival curves from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.survival import read_durations
from .._typing import Array
from .value import Value


@dataclass(frozen=True, eq=False)
class Hazard(Value, saved_as="Hazard"):
    """`log_jumps` has a row for each lambda, and a column for each stratum's each event time.

    `in_days` says that the fit's times were timedeltas.
    """

    strata: Array
    times: Array
    log_jumps: Array
    in_days: bool = False

    def at(self, index: Any) -> "Hazard":
        return replace(self, log_jumps=self.log_jumps[index])

    def survival(self, eta: Array, times: Any, codes: Array) -> Array:
        """From `eta` (n, L), the chances (n, L, T) of outliving each time in each row's stratum."""
        times, in_days = read_durations(np.unique(self.times) if times is None else times, "times")
        if in_days and not self.in_days:
            raise ValueError(
                "times are timedeltas, but the fit's times were numbers of no known unit"
            )
        times = times.ravel()
        out = np.empty((*eta.shape, times.size))
        for code in np.unique(codes):
            own = self.strata == code
            jumps = np.pad(self.log_jumps[:, own], ((0, 0), (1, 0)), constant_values=-np.inf)
            steps = np.searchsorted(self.times[own], times, side="right")
            log_hazard = np.logaddexp.accumulate(jumps, axis=1)[:, steps]
            total = eta[codes == code, :, None] + log_hazard
            out[codes == code] = np.exp(-np.exp(np.minimum(total, 700.0)))
        return out
