"""The columns of an X beyond memory that are held in memory, and problems on just those."""

from dataclasses import replace

import numpy as np

from ..._design.blocks import Blocks
from ..._design.dense import DenseDesign
from ..._typing import Array
from ..points import Point
from ..problem import Problem, Sample, Specification


class Candidates:
    """The columns in memory. All problems share them, and a kept column is not fetched again."""

    def __init__(self, blocks: Blocks, groups: Array | None) -> None:
        self.blocks, self.groups = blocks, groups
        n, p = blocks.shape
        self.column_bytes = n * blocks.dtype.itemsize
        affordable = int(blocks.runtime.memory_budget / 16 // self.column_bytes)
        self.usual = min(affordable, max(p // 20, 256))
        self.columns, self.values = np.empty(0, np.int64), np.empty((0, n), blocks.dtype)

    def choose(self, is_needed: Array, priority: Array | None) -> None:
        """Hold the needed columns and then those of highest priority, always in whole groups."""
        wanted = is_needed.copy()
        if priority is not None:
            count = min(max(self.usual, 3 * int(is_needed.sum()) // 2 + 8), wanted.size)
            wanted[np.argpartition(np.where(is_needed, np.inf, priority), -count)[-count:]] = True
        if self.groups is not None:
            wanted = np.isin(self.groups, self.groups[wanted])
        count = int(wanted.sum())
        self.blocks.runtime.require(
            2 * count * self.column_bytes,
            f"Holding the {count:,} columns that may be active",
            "set max_active (ridge, lambda 0 and knots hold every column regardless)",
        )
        if count > len(self.columns):
            values = np.empty((count, self.blocks.shape[0]), self.blocks.dtype)
            values[: len(self.values)] = self.values
            self.values = values
            self.columns = np.append(self.columns, np.full(count - len(self.columns), -1))
        entering = np.setdiff1d(np.flatnonzero(wanted), self.columns)
        is_free = (self.columns < 0) | ~wanted[self.columns]
        places = np.flatnonzero(is_free)[np.argsort(self.columns[is_free] >= 0, kind="stable")]
        places = places[: entering.size]
        if entering.size:
            self.blocks.fetch(entering, self.values, places)
        self.columns = self.columns.copy()
        self.columns[places] = entering
        self.design = DenseDesign(self.values.T, self.blocks.runtime)
        self.is_outside = np.ones(wanted.size, bool)
        self.is_outside[self.columns] = False
        self.is_whole = np.ones(len(self.columns), bool)
        if self.groups is not None:  # what is left of a replaced group takes no part
            self.is_whole = ~np.isin(self.groups[self.columns], self.groups[self.is_outside])
            self.is_outside[self.columns[~self.is_whole]] = True

    def problem(self, spec: Specification, sample: Sample) -> Problem:
        columns, groups, factor = self.columns, None, spec.penalty_factor
        if spec.groups is None:
            factor = factor[columns]
        else:
            present, groups = np.unique(spec.groups[columns], return_inverse=True)
            factor = factor[present]
            factor[groups[~self.is_whole]] = np.inf
        bounds = {"lower": spec.lower[columns], "upper": spec.upper[columns]}
        name = spec.column_name
        spec = replace(spec, column_name=lambda j: name(int(columns[j])))
        spec = replace(spec, penalty_factor=factor, groups=groups, max_active=None, **bounds)  # type: ignore[arg-type]
        return Problem(
            self.design,
            spec,
            Sample(sample.weights, sample.mean[columns], sample.deviation[columns]),
        )

    def to_whole(self, point: Point) -> Point:
        active = np.flatnonzero(point.coef)
        response, place = np.divmod(point.variables[active], len(self.columns))
        variables = response * self.blocks.shape[1] + self.columns[place]
        return point._replace(variables=variables, coef=point.coef[active])

    def to_held(self, points: list[Point]) -> list[Point]:
        p, count = self.blocks.shape[1], len(self.columns)
        place = np.empty(p, np.int64)
        place[self.columns] = np.arange(count)
        return [
            each._replace(variables=each.variables // p * count + place[each.variables % p])
            for each in points
        ]
