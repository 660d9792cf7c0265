"""X beyond memory with its missing values filled in, a block at a time as it is read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from ..dense import with_nan_for_missing
from .block import ArrayBlock
from .blocks import Blocks, Strip, runs


def filled(values: Array, fills: Array) -> Array:
    values = with_nan_for_missing(values)
    return np.where(np.isnan(values), fills, values)


def sums_and_counts(values: Array) -> Array:
    """Of each column's finite values, (2, p)."""
    values = with_nan_for_missing(values)
    is_known = np.isfinite(values)
    return np.array([values.sum(axis=0, dtype=float, where=is_known), is_known.sum(axis=0)])


def _read_sums(block: ArrayBlock, *_: Any) -> Array:
    return sums_and_counts(block.values)


def sums_and_counts_of_blocks(blocks: Blocks) -> Array:
    return np.hstack(blocks.visit(Strip(_read_sums, np.add), None, lambda _: ()))


@dataclass(frozen=True)
class _OnFilled:
    """A task whose `own` argument comes with the fills of its columns."""

    task: Strip

    def read(self, block: ArrayBlock, rows: slice, shared: Any, own: tuple[Any, Array]) -> Any:
        return self.task.read(ArrayBlock(filled(block.values, own[1])), rows, shared, own[0])

    def finish(self, merged: Any, own: tuple[Any, Array]) -> Any:
        return self.task.finish(merged, own[0])


@dataclass(frozen=True)
class _FilledColumns:
    """What `[:, columns]` reads."""

    X: Any
    fills: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def __getitem__(self, key: tuple[slice, Any]) -> Array:
        return filled(np.asarray(self.X[key]), self.fills[key[1]])


class ImputedBlocks(Blocks):
    def __init__(self, source: Blocks, fills: Array) -> None:
        super().__init__(_FilledColumns(source.X, fills), source.runtime, np.dtype(float))
        self.source, self.fills = source, fills
        self.row_edges, self.column_edges = source.row_edges, source.column_edges

    def _visit(self, task: Strip, shared: Any, owns: dict[int, Any]) -> list[Any]:
        columns, wrapped = runs(self.column_edges), _OnFilled(task)
        owns = {j: (own, self.fills[columns[j]]) for j, own in owns.items()}
        return self.source._visit(Strip(wrapped.read, task.merge, wrapped.finish), shared, owns)
