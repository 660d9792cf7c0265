"""What the solver needs to know of a frame's categorical columns.

A column's indicators sum to one, as the intercept does. A penalty settles how they share the fit.
Where nothing penalizes them, the first level is held at zero as their reference.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array


class Category(NamedTuple):
    codes: Array  # each row's level
    indicators: Array  # each level's column of X, or -1 for a first level that has none


class Levels:
    """The categories under one sample's weights. A level without weight is absent from it."""

    def __init__(self, categories: tuple[Category, ...], weights: Array) -> None:
        self.categories = categories
        self.shares = [
            np.bincount(each.codes, weights, each.indicators.size) for each in categories
        ]
        self.present = [
            each.indicators[shares > 0] for each, shares in zip(categories, self.shares)
        ]

    def complete_sets(self, is_unpenalized: Array, has_intercept: bool) -> list[Array]:
        """The indicators of each column that needs a reference, which comes first.

        Without an intercept, the first such column takes its place and needs none.
        """
        sets = [each for each in self.present if each[0] >= 0 and is_unpenalized[each].all()]
        return sets if has_intercept else sets[1:]

    def pairs(self) -> list[Array]:
        """The indicators of each column of which the sample has just two levels, with one each."""
        return [each for each in self.present if each.size == 2 and each[0] >= 0]

    def unseen_effects(self, coef: sparse.csr_array, is_unpenalized: Array) -> Array:
        """What a level that the sample lacks adds to the predictor, (rows of `coef`, categories).

        That is 0, as for a level that the penalty left out, unless 0 stands for a reference level.
        Then it is the column's average effect. `is_unpenalized` is shaped like `coef`.
        """
        effects = np.zeros((coef.shape[0], len(self.categories)))
        coef = coef.tocsc()
        for c, (category, present) in enumerate(zip(self.categories, self.present)):
            shares, is_coded = self.shares[c], category.indicators >= 0
            average = coef[:, category.indicators[is_coded]] @ shares[is_coded]
            if is_coded.all():
                average *= is_unpenalized[:, present].all(axis=1)
            effects[:, c] = average
        return effects

    def has_absent_level(self, rows: Array | slice) -> Array:
        """(rows, categories): whether the sample lacks each row's level."""
        parts = [
            shares[each.codes[rows]] == 0 for each, shares in zip(self.categories, self.shares)
        ]
        return np.column_stack(parts)
