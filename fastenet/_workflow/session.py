"""What every fitting call does around the solver: check X, build paths, and warn once."""

import contextlib
import copy
from collections.abc import Iterator

import numpy as np

from .._inputs.arrays import LARGEST
from .._inputs.request import Request
from .._results.diagnostics import Diagnostics
from .._results.hazard import Hazard
from .._results.path import Path
from .._results.setup import Setup
from .._solver.engine import Engine, Job
from .._solver.path import Grid, Trace
from .._solver.problem import Sample, Specification
from .._solver.solution import (
    Solution,
    linear_predictor,
    link_center,
    to_solution,
    unseen_effects,
    with_sorted_indices,
)
from .._typing import Array
from .faults import Faults


class Session:
    def __init__(self, request: Request, faults: Faults | None = None) -> None:
        self.request = request
        self.engine = Engine(request.X.data, request.spec, request.runtime)
        self.faults = faults or Faults()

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
        self.require_points(len(trace.points))
        self.faults.note(trace)

    def require_points(self, count: int) -> None:
        if not count:
            raise ValueError(
                f"More than max_active={self.request.spec.max_active} columns are active at the "
                "first lambda, with any that have no penalty. Raise max_active, or use a "
                "larger lambda."
            )

    def setup(
        self, spec: Specification, deviation: Array, is_used: Array, gamma: float = 1.0
    ) -> Setup:
        """`deviation` is that of the used columns, and 0 for the others."""
        p, groups, request = deviation.size, spec.groups, self.request
        return Setup(
            family=spec.family,
            encoding=request.encoding(is_used),
            classes=request.classes,
            has_offset=spec.offset is not None,
            l1_ratio=spec.l1_ratio,
            standardize=spec.standardize,
            fit_intercept=spec.fit_intercept,
            penalty_factor=spec.penalty_factor,
            groups=None if groups is None else groups[:p],
            lower_bounds=spec.lower[:p],
            upper_bounds=spec.upper[:p],
            tol=spec.tol,
            scale=deviation if spec.standardize else 1.0 * is_used,
            deviation=None if spec.standardize else deviation,
            fills=request.X.fills,
            gamma=gamma,
            penalty=request.options["penalty"],
            concavity=spec.concavity,
            within_groups=spec.within_groups,
            group_names=request.group_names,
            copies=None if spec.original is None else spec.original[p:],
            copy_groups=None if spec.original is None else spec.group_of[p:],
        )

    def setup_without_fit(self) -> Setup:
        """For a result that has no coefficients."""
        p = self.request.X.data.shape[1]
        return self.setup(self.request.spec, np.zeros(p), np.zeros(p, bool))

    def path(self, trace: Trace, spec: Specification) -> Path:
        self.note(trace)
        solution, refit = to_solution(trace, trace.points), None
        if trace.refits:
            refit = self._path(trace, spec, to_solution(trace, trace.refits), selected=solution)
        return self._path(trace, spec, solution, refit=refit)

    def _path(
        self,
        trace: Trace,
        spec: Specification,
        solution: Solution,
        selected: Solution | None = None,
        refit: Path | None = None,
    ) -> Path:
        """With `selected`, the solution is the refit of that one."""
        problem, points = trace.problem, (selected is not None and trace.refits) or trace.points
        hazard = spec.family.baseline_hazard(
            problem.y, problem.weights, lambda: linear_predictor(trace, solution, None)[0]
        )
        counts = {name: points.summary[name].copy() for name in Diagnostics.COUNTS}
        return Path(
            setup=self.setup(
                spec, solution.deviation, solution.is_used, gamma=1.0 if selected is None else 0.0
            ),
            lambdas=solution.lambdas,
            flat_coef=with_sorted_indices(solution.coef),
            flat_intercept=solution.intercept,
            link_center=link_center(trace.problem, solution),
            unseen_effect=unseen_effects(trace.problem, solution, selected),
            deviance_ratio=solution.deviance_ratio,
            kkt_violation=solution.violation,
            unique=solution.unique,
            hazard=None
            if hazard is None
            else Hazard(hazard[0], hazard[1], hazard[2], self.request.in_days),
            diagnostics=Diagnostics(lambdas=solution.lambdas, route=trace.route, **counts),
            refitted=refit,
            latent_coef=None if spec.original is None else with_sorted_indices(solution.latent),
        )

    def trace(self, grid: Grid, warm_start: Array | None = None) -> Trace:
        """The one fit on all rows."""
        job = Job(self.request.spec, self.samples(grid)[0], warm_start)
        return self.engine.solve([job], grid, lambda _, trace: trace)[0]


@contextlib.contextmanager
def opened(request: Request, faults: Faults | None = None) -> Iterator[Session]:
    """A session, at whose end one warning reports any fit that fell short."""
    with request.running():
        session = Session(request, faults)
        yield session
    session.faults.warn()
