"""What every fitting call does around the solver: check X, build paths, and warn once."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._families.cox import PartialLikelihood
from .._inputs.arrays import LARGEST
from .._inputs.request import Request
from .._results.hazard import Hazard
from .._results.path import Path
from .._results.setup import Setup
from .._runtime.warnings import ConvergenceWarning, warn
from .._solver.engine import Engine
from .._solver.path import Grid, Trace
from .._solver.problem import Point, Sample, Specification
from .._solver.solution import linear_predictor, to_solution, widen
from .._typing import Array


class Session:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.engine = Engine(request.X.data, request.spec.is_centred, request.runtime)
        self.violations: list[float] = []
        self.separated: list[float] = []

    def within(self, request: Request) -> "Session":
        """For other weights on the same X."""
        session = copy.copy(self)
        session.request = request
        return session

    def samples(self, grid: Grid, masks: Array | None = None) -> list[Sample]:
        """The sample of all rows, followed by that of each row of `masks`."""
        request = self.request
        weights = request.weights[None]
        if masks is not None:
            weights = np.vstack((weights, masks * weights))
        samples = self.engine.samples(weights, request.spec, grid)
        is_fine = (np.abs(samples[0].mean) <= LARGEST) & (samples[0].deviation <= LARGEST)
        if not is_fine.all():
            request.X.refuse_column(int(is_fine.argmin()))
        return samples

    def note(self, trace: Trace) -> None:
        """Remember what `opened` will warn of."""
        if not trace.points:
            raise ValueError(
                f"More than max_active={self.request.spec.max_active} columns are active at the "
                "first lambda. Raise max_active, or use a larger lambda."
            )
        finite = [each for each in trace.refits if each.lam not in trace.separated]
        self.violations.append(np.max([each.violation for each in trace.points + finite]))
        self.separated += trace.separated

    def setup(self, spec: Specification, scale: Array) -> Setup:
        return Setup(
            spec.family,
            self.request.X.encoding,
            self.request.classes,
            spec.offset is not None,
            spec.l1_ratio,
            spec.standardize,
            spec.fit_intercept,
            spec.penalty_factor,
            spec.groups,
            spec.lower,
            spec.upper,
            spec.tol,
            scale,
        )

    def path(self, trace: Trace, spec: Specification) -> Path:
        self.note(trace)
        refit = self._path(trace, spec, trace.refits, None) if trace.refits else None
        refit = refit and replace(refit, setup=replace(refit.setup, gamma=0.0))
        return self._path(trace, spec, trace.points, refit)

    def _path(
        self, trace: Trace, spec: Specification, points: list[Point], refit: Path | None
    ) -> Path:
        solution, loss, hazard = to_solution(trace, points), trace.problem.loss, None
        if isinstance(loss, PartialLikelihood):
            etas = linear_predictor(trace, solution, None)[0]
            hazard = Hazard(
                *loss.event_times(), np.array([loss.log_hazards(eta[None]) for eta in etas])
            )
        lambdas, coef, intercept, ratio, violation, unique, scale = widen(trace, solution)
        coef.sort_indices()
        setup = self.setup(spec, scale)
        return Path(setup, lambdas, coef, intercept, ratio, violation, unique, hazard, refit)

    def trace(self, grid: Grid) -> Trace:
        """The one fit on all rows."""
        job = self.request.spec, self.samples(grid)[0]
        return self.engine.solve([job], grid, lambda _, trace: trace)[0]


@contextlib.contextmanager
def opened(request: Request) -> Iterator[Session]:
    with request.running():
        session = Session(request)
        yield session
    faults, worst = [], np.max(session.violations, initial=0.0)
    if not worst <= request.spec.tol:
        faults.append(
            f"kkt_violation reached {worst:.1e}, above tol={request.spec.tol:g}. If lambda or tol "
            "is tiny, rounding error allows no better."
        )
    if session.separated:
        faults.append(
            f"At lambda {max(session.separated):.4g}, columns without penalty (refitted, or with "
            "penalty_factor 0) separate some outcomes, so their coefficients have no finite "
            "optimum. Such fits stop early, and have unique=False."
        )
    if faults:
        warn(" ".join(faults), ConvergenceWarning)
