"""The solver's entry point: X in any storage, and any number of problems on it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._design.registry import open_design, read_columns
from .._design.repeated import RepeatedDesign
from .._runtime.runtime import Runtime
from .._typing import Array
from .out_of_core.batches import Batches
from .out_of_core.candidates import Candidates
from .path import Grid, Trace, solve_path
from .plan import path_seconds, response_bytes, wants_whole_gram
from .problem import Problem, Sample, Specification
from .staged import Monitor, StagedPath, advance_in_memory, run_together

Result = TypeVar("Result")


class Job(NamedTuple):
    spec: Specification
    sample: Sample
    warm_start: Array | None = None  # coefficients in the caller's units

    def fittable(self) -> "Job":
        """Without the classes that this sample lacks."""
        is_present = self.spec.family.present_responses(self.spec.y, self.sample.weights)
        return (
            self if is_present is None else Job(self.spec.with_responses(is_present), self.sample)
        )


class Engine:
    def __init__(self, X: Any, spec: Specification, runtime: Runtime) -> None:
        self.runtime, self.design = runtime, open_design(X, spec.is_centred, runtime)
        self.X = X
        if spec.original is not None:
            self.design = RepeatedDesign(self.design, spec.original)

    def read(self, indices: Array) -> Array:
        """X[:, indices] as a dense array."""
        distinct, places = np.unique(indices, return_inverse=True)
        return read_columns(self.X, distinct)[:, places]

    def samples(self, weights: Array, spec: Specification, grid: Grid) -> list[Sample]:
        """One pass over X for all the rows of `weights`."""
        design, count = self.design, len(weights)
        self.runtime.require(
            16.0 * count * design.shape[1], f"The moments of {count:,} samples", "use fewer folds"
        )
        if design.held is None:
            self.runtime.require(
                response_bytes(design.shape, spec),
                f"Fitting {spec.n_responses:,} classes or responses",
                "fit fewer of them",
            )
        weights = weights / weights.max(axis=1, keepdims=True)
        weights /= weights.sum(axis=1, keepdims=True)
        will_scan = not wants_whole_gram(design, spec, grid.depth)
        mean, deviation = design.moments(weights, will_scan)
        deviation[deviation <= spec.resolution * np.minimum(np.abs(mean), 1e300)] = 0.0
        return list(map(Sample, weights, mean, deviation))

    def solve(
        self,
        jobs: list[Job],
        grid: Grid,
        finish: Callable[[int, Trace], Result],
        first_leads: bool = False,
        monitor: Monitor | None = None,
    ) -> list[Result]:
        """Each job's trace goes to `finish`, so that few are alive at once.

        With `first_leads`, the other jobs use the lambdas at which the first was solved. A
        `monitor` may then end them all early.
        """
        design, runtime = self.design, self.runtime
        runtime.expect(len(jobs) * grid.count)
        candidates = design.held and Candidates(design, [job[:2] for job in jobs], grid)
        needs_passes = candidates is not None and candidates.is_outside().any()
        if needs_passes or monitor is not None:
            room, paths = runtime.memory_budget / (2 * len(jobs)), []
            for job in jobs:
                paths.append(StagedPath(design, job.spec, job.sample, grid, room))
                paths[-1].rest()
            advance = Batches(candidates, paths).advance if needs_passes else advance_in_memory
            traces = run_together(paths, advance, first_leads, monitor)
            return [finish(i, trace) for i, trace in enumerate(traces)]

        def solve(job: Job, grid: Grid) -> Trace:
            return solve_path(Problem(design, job.spec, job.sample), grid, job.warm_start)

        results = []
        if first_leads:
            trace = solve(jobs[0], grid)
            results.append(finish(0, trace))
            grid = Grid(trace.points.lambdas, depth=grid.depth)
        return results + runtime.map(
            lambda i: finish(i, solve(jobs[i], grid)),
            range(len(results), len(jobs)),
            path_seconds(design),
        )
