"""One pass over X beyond memory, which checks many residuals of many problems at once."""

from typing import NamedTuple

import numpy as np

from ..._design.blocks import Blocks, Strip
from ..._design.dense import in_memory
from ..._typing import Array
from ..problem import Problem


class Thresholds(NamedTuple):
    """By response and column: what turns a raw product into a score, and the variable's group."""

    up: Array
    down: Array
    group: Array | None  # None where each variable is its own
    group_sizes: Array | None

    @classmethod
    def of(cls, problem: Problem) -> "Thresholds":
        shape, scale = (problem.n_responses, problem.p), problem.scaling.inverse_scale
        weights = problem.penalty.score_weights()
        up = weights.up.reshape(shape) * scale
        down = up if weights.down is weights.up else weights.down.reshape(shape) * scale
        if weights.group_of is None:
            return cls(up, down, None, None)
        group = weights.group_of.reshape(shape)
        return cls(up, down, group, np.bincount(weights.group_of)[group])

    def cut(self, run: slice) -> "Thresholds":
        up = self.up[:, run]
        down = up if self.down is self.up else self.down[:, run]
        if self.group is None or self.group_sizes is None:
            return Thresholds(up, down, None, None)
        return Thresholds(up, down, self.group[:, run], self.group_sizes[:, run])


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
    for levels, (up, down, group, sizes) in zip(share.levels, share.thresholds):
        gradient = products[start : start + levels.size * len(up)].reshape(levels.size, *up.shape)
        start += levels.size * len(up)
        ratio = np.abs(gradient) * up if down is up else np.maximum(gradient * up, -gradient * down)
        ratio /= levels[:, None, None]
        split: Array = np.empty(0, np.int64)
        partial: Array = np.empty((levels.size, 0))
        if group is not None and sizes is not None:
            ids, first, place, counts = np.unique(group, True, True, True)
            squares = np.array([np.bincount(place.ravel(), each.ravel() ** 2) for each in ratio])
            is_whole = counts == sizes.ravel()[first]
            ratio = np.sqrt(squares * is_whole)[:, place.reshape(group.shape)]
            split, partial = ids[~is_whole], squares[:, ~is_whole]
        worst = ratio.max(axis=(1, 2), where=share.is_outside, initial=0.0)
        summaries.append((worst, ratio.max(axis=(0, 1)), split, partial))
    return summaries


def _join(query: Query, pieces: tuple[tuple[Array, ...], ...], is_outside: Array) -> Answer:
    worst, scores, split, partial = zip(*pieces)
    outside, by_column = np.max(worst, axis=0), np.concatenate(scores)
    ids, place = np.unique(np.concatenate(split), return_inverse=True)
    group = query.thresholds.group
    if ids.size and group is not None:
        ratio = np.sqrt([np.bincount(place, each) for each in np.concatenate(partial, axis=1)])
        is_open = np.isin(ids, group[:, is_outside])
        outside = np.maximum(outside, ratio.max(axis=1, where=is_open, initial=0.0))
        by_group = np.zeros(group.max() + 1)
        by_group[ids] = ratio.max(axis=0)
        by_column = np.maximum(by_column, by_group[group].max(axis=0))
    return Answer(outside, by_column)
