"""One pass over X beyond memory, which bounds the gradients of many lambdas and problems."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._design.beyond_memory.block import Block, Products, add_products
from ..._design.beyond_memory.blocks import Blocks, Strip
from ..._design.columns import Scaling
from ..._typing import Array
from ..problem import Problem
from .basis import Basis, exact_basis, rounded_basis

_SLACK = 0.08  # of a typical threshold: the error that is allowed in a gradient


class Thresholds(NamedTuple):
    """By response and column: what turns a gradient into a score, and the variable's group."""

    scaling: Scaling
    up: Array
    down: Array
    group: Array | None  # None where each variable is its own
    group_sizes: Array | None
    offset: Array | None = None

    @classmethod
    def of(cls, problem: Problem) -> "Thresholds":
        shape, weights = (problem.n_responses, problem.p), problem.penalty.score_weights()
        up = weights.up.reshape(shape)
        down = up if weights.down is weights.up else weights.down.reshape(shape)
        if weights.group_of is None:
            return cls(problem.scaling, up, down, None, None)
        group = weights.group_of.reshape(shape)
        offset = None if weights.offset is None else weights.offset.reshape(shape)
        return cls(problem.scaling, up, down, group, np.bincount(weights.group_of)[group], offset)

    def cut(self, run: slice) -> "Thresholds":
        scaling, up = Scaling(*(each[run] for each in self.scaling)), self.up[:, run]
        down = up if self.down is self.up else self.down[:, run]
        if self.group is None or self.group_sizes is None:
            return Thresholds(scaling, up, down, None, None)
        offset = None if self.offset is None else self.offset[:, run]
        return Thresholds(scaling, up, down, self.group[:, run], self.group_sizes[:, run], offset)

    def typical_weight(self) -> float:
        """What an equal error in all gradients adds to the usual group's score."""
        weights = np.maximum(self.up, self.down)
        weights = weights if self.group_sizes is None else weights * np.sqrt(self.group_sizes)
        return float(np.median(weights[weights > 0])) if weights.any() else 1.0


@dataclass(frozen=True)
class Query:
    residuals: Array  # (lambdas, K, n)
    levels: Array
    thresholds: Thresholds
    bases: list[Basis]  # one a response

    @classmethod
    def of(cls, problem: Problem, residuals: Array, levels: Array, is_exact: bool) -> "Query":
        thresholds = Thresholds.of(problem)
        allowed = _SLACK * levels / thresholds.typical_weight()
        bases = [
            exact_basis(each) if is_exact else rounded_basis(each, problem.weights, allowed)
            for each in residuals.swapaxes(0, 1)
        ]
        return cls(residuals[-1:].copy(), levels, thresholds, bases)


class Answer(NamedTuple):
    """Upper bounds on scores over levels: the worst outside by lambda, and the worst by column."""

    outside: Array
    by_column: Array


class _Share(NamedTuple):
    """What the task on one run of columns needs. A basis has only the sums of its vectors here."""

    center: Array
    is_outside: Array
    queries: list[Query]


def check_all(
    blocks: Blocks, queries: list[Query], center: Array, is_outside: Array
) -> list[Answer]:
    """`center` only needs to keep a huge mean from costing precision.

    The arrays may begin with covariates, which `blocks` lacks.
    """
    if not is_outside.any():
        return [Answer(np.zeros(each.levels.size), np.zeros(center.size)) for each in queries]
    vectors = np.concatenate([basis.vectors for query in queries for basis in query.bases])
    first = center.size - blocks.shape[1]
    light = [
        replace(
            query,
            residuals=np.empty(0),
            bases=[each._replace(vectors=each.vectors.sum(axis=1)) for each in query.bases],
        )
        for query in queries
    ]

    def share(run: slice) -> _Share:
        own = slice(first + run.start, first + run.stop)
        cut = [replace(each, thresholds=each.thresholds.cut(own)) for each in light]
        return _Share(center[own], is_outside[own], cut)

    parts = blocks.visit(Strip(_products, add_products, _summarize), vectors, share)
    return [_join(query, pieces, is_outside, first) for query, pieces in zip(queries, zip(*parts))]


def _products(block: Block, rows: slice, vectors: Array, share: _Share) -> Products:
    return block.products(vectors[:, rows], share.center)


def _ratios(query: Query, products: list[Array], error: Array, center: Array) -> Array:
    """(lambdas, K, columns): the most that each variable's own score over the level can be."""
    (own_center, inverse_scale), up, down = query.thresholds[:3]
    ratios = np.empty((query.levels.size, *up.shape))
    for k, (basis, values) in enumerate(zip(query.bases, products)):
        values = (values - np.outer(basis.vectors, own_center - center)) * inverse_scale
        gradient = (basis.mixing / query.levels[:, None]) @ values
        doubt = (basis.errors / query.levels)[:, None]
        if error.any():
            doubt = doubt + np.outer(basis.norms / query.levels, error * inverse_scale)
        if down is up:
            np.multiply(np.abs(gradient, out=gradient) + doubt, up[k], out=ratios[:, k])
        else:
            ratios[:, k] = np.maximum((doubt + gradient) * up[k], (doubt - gradient) * down[k])
    offset = query.thresholds.offset
    return ratios if offset is None else np.maximum(ratios - offset, 0.0)


def _summarize(products: Products, share: _Share) -> list[tuple[Array, ...]]:
    """Reduce on the worker. Only groups that reach into another run send their partial sums."""
    summaries: list[tuple[Array, ...]] = []
    sizes = [basis.vectors.size for query in share.queries for basis in query.bases]
    values = iter(np.split(products.values, np.cumsum(sizes)))
    for query in share.queries:
        ratio = _ratios(query, [next(values) for _ in query.bases], products.error, share.center)
        group, sizes_of = query.thresholds.group, query.thresholds.group_sizes
        split: Array = np.empty(0, np.int64)
        partial: Array = np.empty((query.levels.size, 0))
        if group is not None and sizes_of is not None:
            ids, first, place, counts = np.unique(group, True, True, True)
            squares = np.array([np.bincount(place.ravel(), each.ravel() ** 2) for each in ratio])
            is_whole = counts == sizes_of.ravel()[first]
            ratio = np.sqrt(squares * is_whole)[:, place.reshape(group.shape)]
            split, partial = ids[~is_whole], squares[:, ~is_whole]
        by_column = ratio.max(axis=(0, 1))
        ratio *= share.is_outside
        summaries.append((ratio.max(axis=(1, 2)), by_column, split, partial))
    return summaries


def _join(
    query: Query, pieces: tuple[tuple[Array, ...], ...], is_outside: Array, first: int
) -> Answer:
    worst, scores, split, partial = zip(*pieces)
    outside, by_column = np.max(worst, axis=0), np.concatenate((np.zeros(first), *scores))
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
