"""What a pass asks of one block of X."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..dense import in_memory
from ..protocol import Moments


class Products(NamedTuple):
    """Each column was read with an error whose Euclidean norm is at most its `error`."""

    values: Array  # (vectors, columns)
    error: Array


def add_products(first: Products, second: Products) -> Products:
    """Of two bands of rows."""
    return Products(first.values + second.values, np.hypot(first.error, second.error))


class Block(ABC):
    @abstractmethod
    def moments(self, weights: Array) -> Moments:
        """Under each row of `weights`, which sums to 1 or is zero."""

    @abstractmethod
    def products(self, vectors: Array, center: Array) -> Products:
        """vectors @ (X - center). For float64 vectors that is exact, and int16 ones are faster."""


class ArrayBlock(Block):
    def __init__(self, values: Array) -> None:
        self.values = values

    def moments(self, weights: Array) -> Moments:
        return in_memory(self.values).moments(weights, False)

    def products(self, vectors: Array, center: Array) -> Products:
        return Products(in_memory(self.values).products(vectors, center), np.zeros(center.size))
