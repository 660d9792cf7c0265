"""Stability selection on complementary half-samples (Shah and Samworth, 2013)."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.options import GRID_OPTIONS, FitOptions, integer, number, refuse, takes_options
from .._inputs.request import read_request
from .._results.stability import StabilitySelection
from .._solver.engine import Job
from .._solver.path import Grid, Trace
from .._solver.solution import to_solution
from .._typing import Array
from .folds import generator, make_folds
from .nuisance import opened_with_family
from .stability_depth import default_q

_UNUSED = *GRID_OPTIONS, "max_active", "refit"
_AT_ONCE = 20  # half-samples whose moments are held together
_GRID = Grid(None, 96, 1e-7)  # each path ends long before, once q columns are in


def _first_to_enter(trace: Trace, groups: Array, is_penalized: Array, q: int) -> Array:
    """Up to q groups. Of those that enter at the same lambda, the largest come first."""
    solution = to_solution(trace, trace.points)
    coef = solution.latent.tocoo()
    columns = coef.col % groups.size
    sizes = np.abs(coef.data)
    if trace.problem.spec.standardize:
        sizes *= solution.deviation[trace.problem.originals_of(columns)]
    order = groups[columns[np.lexsort((-sizes, coef.row))]]
    order = order[np.sort(np.unique(order, return_index=True)[1])]
    return order[is_penalized[order]][:q]


@takes_options(without=_UNUSED)
def stability_selection(
    X: Any,
    y: ArrayLike,
    *,
    threshold: float = 0.75,
    q: int | None = None,
    n_subsamples: int = 100,
    fold_groups: ArrayLike | None = None,
    seed: int | np.random.Generator | None = 0,
    **options: Unpack[FitOptions],
) -> StabilitySelection:
    """Find how often each column is among the first to enter the path on half of the rows.

    Among p columns or groups, the expected number of false selections is at most
    q^2 / ((2 threshold - 1) p). That assumes independent rows, exchangeable noise columns, and a
    fit that selects no worse than chance.

    Parameters
    ----------
    threshold : float
        The share of the half-samples in which a column must appear to be selected.
    q : int
        How many columns each half-sample takes. None is the most that keeps the bound at 1. If
        more columns than that stand clear of the noise, it makes room for them.
    n_subsamples : int
        The number of half-samples, which come in complementary pairs.

    Returns
    -------
    StabilitySelection
        The frequencies, and the selected columns.

    Examples
    --------
    >>> import fastenet as fe
    >>> X, y = fe.datasets.simulate()
    >>> fe.stability_selection(X, y).selected
    array([0, 1, 2])
    """
    refuse(options, _UNUSED, "in stability_selection, where q decides how far each path goes")
    request, rng = read_request(X, y, options), generator(seed)
    threshold, spec = number(threshold, "threshold", 0.5, 1, "(]"), request.spec
    if integer(n_subsamples, "n_subsamples", 2) % 2:
        raise ValueError(f"n_subsamples must be even, as they come in pairs; got {n_subsamples}")
    if spec.l1_ratio == 0:
        raise ValueError("l1_ratio must be above 0, as ridge selects nothing")
    request.grid()
    groups, is_penalized = spec.unit_of, spec.is_selectable
    p = int(is_penalized.sum())
    if q is not None and integer(q, "q", 1) > p:
        raise ValueError(f"q must be at most the {p} penalized columns or groups; got {q}")
    affordable = int(request.runtime.memory_budget / (16 * groups.size)) - 1
    at_once = max(min(_AT_ONCE, affordable), 1)
    halves = make_folds(request, 2, fold_groups, n_subsamples // 2, rng)
    counts = np.zeros(is_penalized.size)
    with opened_with_family(request, halves.groups) as session:
        spec = session.request.spec
        q = default_q(session, _GRID, threshold, halves.groups) if q is None else int(q)

        def finish(_: int, trace: Trace) -> Array:
            session.note(trace)
            return _first_to_enter(trace, groups, is_penalized, q)

        half_spec = replace(spec, enough_units=q + int((spec.unit_factor == 0).sum()))
        for start in range(0, len(halves.train), at_once):
            samples = session.samples(_GRID, halves.train[start : start + at_once])[1:]
            for chosen in session.engine.solve(
                [Job(half_spec, each).fittable() for each in samples], _GRID, finish
            ):
                counts[chosen] += 1
        frequency = np.where(spec.unit_factor == 0, 1.0, counts / len(halves.train))[groups]
        p_columns = request.X.data.shape[1]
        if spec.original is not None:  # a column counts as often as the steadiest of its groups
            np.maximum.at(frequency, spec.original, frequency.copy())
        bound = q * q / ((2 * threshold - 1) * p)
        setup = session.setup_without_fit()
        return StabilitySelection(setup, frequency[:p_columns], threshold, q, bound, n_subsamples)
