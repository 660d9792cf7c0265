"""One pass over X beyond memory, which checks many residuals of many problems at once."""

from typing import NamedTuple

import numpy as np

from .._design.blocks import Blocks, Strip
from .._design.dense import in_memory
from .._kernels.screening import Singles
from .._typing import Array
from .problem import Problem


class Thresholds(NamedTuple):
    """By response and column: what turns a raw product into a score, and the variable's unit."""

    up: Array
    down: Array
    unit: Array | None  # None where each variable is its own
    unit_sizes: Array | None

    @classmethod
    def of(cls, problem: Problem) -> "Thresholds":
        units, shape = problem.penalty.units, (problem.n_responses, problem.p)
        scale = problem.scaling.inverse_scale
        if isinstance(units, Singles):
            up = units.up.reshape(shape) * scale
            return cls(
                up, up if units.down is units.up else units.down.reshape(shape) * scale, None, None
            )
        sizes, unit = np.diff(units.starts), np.empty(units.members.size, np.int64)
        unit[units.members] = np.repeat(np.arange(sizes.size), sizes)
        unit = unit.reshape(shape)
        up = units.inverse_threshold[unit] * scale
        return cls(up, up, unit, sizes[unit])

    def cut(self, run: slice) -> "Thresholds":
        up = self.up[:, run]
        down = up if self.down is self.up else self.down[:, run]
        if self.unit is None or self.unit_sizes is None:
            return Thresholds(up, down, None, None)
        return Thresholds(up, down, self.unit[:, run], self.unit_sizes[:, run])


class Query(NamedTuple):
    residuals: Array  # (lambdas, K, n)
    levels: Array
    thresholds: Thresholds


class Answer(NamedTuple):
    """Scores over levels: the worst outside the candidates by lambda, and the worst by column."""

    outside: Array
    by_column: Array


class _Share(NamedTuple):
    """What the task on one run of columns needs."""

    center: Array
    is_outside: Array
    levels: list[Array]
    thresholds: list[Thresholds]


def check_all(
    blocks: Blocks, queries: list[Query], center: Array, is_outside: Array
) -> list[Answer]:
    """Any `center` will do with an intercept, as each residual then sums to zero.

    It only needs to keep a huge mean from costing precision.
    """
    vectors = np.concatenate([query.residuals.reshape(-1, blocks.shape[0]) for query in queries])
    levels = [query.levels for query in queries]

    def share(run: slice) -> _Share:
        return _Share(
            center[run], is_outside[run], levels, [each.thresholds.cut(run) for each in queries]
        )

    parts = blocks.visit(Strip(_products, np.add, _summarize), vectors, share)
    return [_join(query, pieces, is_outside) for query, pieces in zip(queries, zip(*parts))]


def _products(block: Array, rows: slice, vectors: Array, share: _Share) -> Array:
    return in_memory(block).products(np.ascontiguousarray(vectors[:, rows]), share.center)


def _summarize(products: Array, share: _Share) -> list[tuple[Array, ...]]:
    """Reduce on the worker. Only groups that reach into another run send their partial sums."""
    summaries: list[tuple[Array, ...]] = []
    start = 0
    for levels, (up, down, unit, sizes) in zip(share.levels, share.thresholds):
        gradient = products[start : start + levels.size * len(up)].reshape(levels.size, *up.shape)
        start += levels.size * len(up)
        ratio = np.abs(gradient) * up if down is up else np.maximum(gradient * up, -gradient * down)
        ratio /= levels[:, None, None]
        split: Array = np.empty(0, np.int64)
        partial: Array = np.empty((levels.size, 0))
        if unit is not None and sizes is not None:
            ids, first, place, counts = np.unique(unit, True, True, True)
            squares = np.array([np.bincount(place.ravel(), each.ravel() ** 2) for each in ratio])
            is_whole = counts == sizes.ravel()[first]
            ratio = np.sqrt(squares * is_whole)[:, place.reshape(unit.shape)]
            split, partial = ids[~is_whole], squares[:, ~is_whole]
        worst = ratio.max(axis=(1, 2), where=share.is_outside, initial=0.0)
        summaries.append((worst, ratio.max(axis=(0, 1)), split, partial))
    return summaries


def _join(query: Query, pieces: tuple[tuple[Array, ...], ...], is_outside: Array) -> Answer:
    worst, scores, split, partial = zip(*pieces)
    outside, by_column = np.max(worst, axis=0), np.concatenate(scores)
    ids, place = np.unique(np.concatenate(split), return_inverse=True)
    unit = query.thresholds.unit
    if ids.size and unit is not None:
        ratio = np.sqrt([np.bincount(place, each) for each in np.concatenate(partial, axis=1)])
        is_open = np.isin(ids, unit[:, is_outside])
        outside = np.maximum(outside, ratio.max(axis=1, where=is_open, initial=0.0))
        by_unit = np.zeros(unit.max() + 1)
        by_unit[ids] = ratio.max(axis=0)
        by_column = np.maximum(by_column, by_unit[unit].max(axis=0))
    return Answer(outside, by_column)
