"""Loops that compile far sooner than their NumPy forms."""

from .._jit.compiler import helper
from .._typing import Array


@helper
def sum_of(vector: Array) -> float:
    total = 0.0
    for i in range(vector.size):
        total += vector[i]
    return total


@helper
def shift(vector: Array, amount: float) -> None:
    for i in range(vector.size):
        vector[i] += amount


@helper
def copy(source: Array, target: Array) -> None:
    for i in range(source.size):
        target[i] = source[i]
