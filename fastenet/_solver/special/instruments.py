"""Each column's residual from its regression on all the others, for the debiased lasso."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import linalg, sparse

from ..._design.columns import Scaling
from ..._families.gaussian import Gaussian
from ..._typing import Array
from ..engine import Engine, Job
from ..path import Grid, Trace
from ..plan import gram_limit
from ..problem import Sample, Specification

Result = TypeVar("Result")
#: Of a column's place, the column, and its instrument. That is None if the other columns explain
#: all of it.
Use = Callable[[int, Array, Array | None], Result]

_NOISE_SHARE = 0.8  # lambda over the residual's deviation, in units of sqrt(log(p) / n)
_STEP = 0.8  # between lambdas
# A residual below this share of its column's deviation counts as zero. Least squares is exact
# enough for a smaller share, which a year beside its square needs.
_EXPLAINED, _EXPLAINED_BY_LEAST_SQUARES = 1e-3, 1e-5
_ROWS_PER_COLUMN = 2  # from here on, the regressions are least squares
_ENTRIES_AT_ONCE = 2**21


def find_instruments(
    engine: Engine,
    spec: Specification,
    weights: Array,
    asked: Array,
    use: Use[Result],
    note: Callable[[Trace], None],
) -> list[Result]:
    """`use` each of the `asked` columns. `note` is shown each path, to report any fault."""
    design, p = engine.design, int(np.isfinite(spec.penalty_factor).sum())
    sample = engine.samples(weights[None], spec, Grid())[0]
    norm = sample.deviation if spec.is_centred else np.hypot(sample.mean, sample.deviation)
    scaling = Scaling(sample.mean * spec.is_centred, 1 / np.where(norm > 0, norm, np.inf))
    is_tall = _ROWS_PER_COLUMN * p <= np.count_nonzero(weights) and design.held is None
    if is_tall and p <= gram_limit(design):
        regress, least = _least_squares(engine, spec, sample, scaling), _EXPLAINED_BY_LEAST_SQUARES
    else:
        regress, least = _scaled_lasso(engine, spec, sample, scaling, note), _EXPLAINED
    results: list[Result] = []
    # Each regression has arrays for the rows and for the columns.
    for part in np.array_split(asked, -(-asked.size * sum(design.shape) // _ENTRIES_AT_ONCE)):
        columns = engine.read(part).T - scaling.center[part, None]
        columns *= norm[part, None] > 0
        for j, column, residual in zip(part, columns, regress(part, columns) if part.size else ()):
            size = np.sqrt(sample.weights @ residual**2)
            results.append(use(j, column, residual if size > least else None))
    return results


Regress = Callable[[Array, Array], list[Array]]  # residuals of the columns, at unit scale


def _least_squares(
    engine: Engine, spec: Specification, sample: Sample, scaling: Scaling
) -> Regress:
    """All regressions are rows of one inverse."""
    design, kept = engine.design, np.flatnonzero(np.isfinite(spec.penalty_factor))
    gram = design.gram(kept, scaling, sample.weights, spec.y)[: kept.size, : kept.size]
    factor = linalg.cho_factor(gram + 1e-12 * np.eye(kept.size))

    def regress(part: Array, _: Array) -> list[Array]:
        is_own = kept[:, None] == part
        rows = linalg.cho_solve(factor, 1.0 * is_own)
        coef = np.zeros((part.size, design.shape[1]))
        coef[:, kept] = (rows / (rows * is_own).sum(axis=0)).T * scaling.inverse_scale[kept]
        return list((design.multiply(sparse.csr_array(coef), None) - coef @ scaling.center).T)

    return regress


def _scaled_lasso(
    engine: Engine,
    spec: Specification,
    sample: Sample,
    scaling: Scaling,
    note: Callable[[Trace], None],
) -> Regress:
    """Each path ends where lambda is a fixed share of its own residual (Sun and Zhang, 2012)."""
    factor = np.where(spec.is_selectable, 1.0, spec.penalty_factor)
    rows = 1 / (sample.weights @ sample.weights)  # as many of equal weight would be as precise
    share = min(_NOISE_SHARE * np.sqrt(np.log(max(factor.size, 3)) / rows), 0.5)
    lambdas = share * _STEP ** np.arange(0.5, np.log(_EXPLAINED / 2) / np.log(_STEP))
    plain = replace(spec, family=Gaussian(), offset=None, max_active=None, noise_share=share)

    def finish(_: int, trace: Trace) -> Array:
        note(trace)
        problem = trace.problem
        return (problem.y - problem.eta(trace.points[-1]))[0]

    def regress(part: Array, columns: Array) -> list[Array]:
        jobs = []
        for j, column in zip(part, columns):
            own, y = factor.copy(), column[None] * scaling.inverse_scale[j]
            own[j] = np.inf
            jobs.append(Job(replace(plain, y=y, penalty_factor=own), sample))
        return engine.solve(jobs, Grid(lambdas, lambdas.size), finish)

    return regress
