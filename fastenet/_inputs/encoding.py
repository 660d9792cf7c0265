"""How a frame's columns become features: numbers as they are, and categories as indicators."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._typing import Array
from .labels import as_names


@dataclass(frozen=True, eq=False)
class Encoding:
    """A frame's column names, and the levels of the categorical ones.

    `categories` is the option of that name, or "every" if even two levels have an indicator each,
    as without an intercept. `weightless` has, by column, the places of the levels
    that occurred only in rows without weight, of which the fit knows nothing.

    The first `n_covariates` columns are covariates. `unnamed` lists which of "covariates" and "X"
    came without names, and so is matched by position. Genotypes have their alleles, and the `means`
    that stand for missing calls, each with one entry a column of X.
    """

    columns: tuple[str, ...]
    levels: dict[str, Array]
    categories: str
    weightless: dict[str, Array] = field(default_factory=dict)
    n_covariates: int = 0
    unnamed: tuple[str, ...] = ()
    counted_alleles: Array | None = None
    other_alleles: Array | None = None
    means: Array | None = None

    def part(self, name: str) -> "Encoding | None":
        """That of "covariates" or of "X" alone, if it had names."""
        if name in self.unnamed:
            return None
        if not self.n_covariates:
            return self
        own = slice(self.n_covariates, None) if name == "X" else slice(self.n_covariates)
        others = set(self.columns[: self.n_covariates])
        levels = {
            key: each for key, each in self.levels.items() if (key in others) != (name == "X")
        }
        return replace(self, columns=self.columns[own], levels=levels, n_covariates=0, unnamed=())

    def narrowed(self, needed: Array) -> tuple["Encoding", Array]:
        """That of the columns behind the `needed` features, and the places of all its features."""
        owners = np.arange(len(self.columns)).repeat(self.widths)
        kept = np.unique(owners[needed])
        columns = tuple(self.columns[k] for k in kept)
        levels = {name: self.levels[name] for name in columns if name in self.levels}
        return replace(self, columns=columns, levels=levels), np.flatnonzero(np.isin(owners, kept))

    def _first_coded(self, name: str) -> int:
        """The first level of a column that has an indicator."""
        return int(
            self.categories == "reference"
            or (self.categories == "all" and len(self.levels[name]) < 3)
        )

    @cached_property
    def widths(self) -> Array:
        """How many features each column becomes. A lone level keeps one, of zeros."""
        if not self.levels:
            return np.ones(len(self.columns), int)
        coded = {name: len(each) - self._first_coded(name) for name, each in self.levels.items()}
        return np.array([max(coded.get(name, 1), 1) for name in self.columns])

    @cached_property
    def starts(self) -> Array:
        """Each column's first feature."""
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def indicators(self) -> dict[str, Array]:
        """For each categorical column, each level's feature, or -1 for a level that has none."""
        start = dict(zip(self.columns, self.starts)) if self.levels else {}
        features = {}
        for name, levels in self.levels.items():
            places = np.arange(len(levels)) - self._first_coded(name)
            features[name] = np.where(places < 0, -1, start[name] + places)
        return features

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if not self.levels:
            return self.columns
        names: list[str] = []
        for name, width in zip(self.columns, self.widths):
            if name in self.levels:
                names += [f"{name} = {each}" for each in as_names(self.levels[name])[-width:]]
            else:
                names.append(name)
        return tuple(names)


def places_of_columns(names: Sequence[str], needed: Sequence[str]) -> list[int]:
    """Where the columns that a model needs are, among the `names` of a new X."""
    place = dict(zip(names, range(len(names))))
    for name in needed:
        if name not in place:
            raise ValueError(f"X lacks the column {name!r}, which the model uses")
    return [place[name] for name in needed]
