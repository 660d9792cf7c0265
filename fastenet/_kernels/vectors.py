"""Loops that compile far sooner than their NumPy forms."""

from .._jit.compiler import helper, signed, unsigned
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


@helper
def fill(vector: Array, value: float) -> None:
    for i in range(vector.size):
        vector[i] = value


@helper
def extrapolate(current: Array, previous: Array, momentum: float) -> None:
    """Move on by this multiple of the change since `previous`, which takes the old values."""
    for i in range(current.size):
        value = current[i]
        current[i] = value + momentum * (value - previous[i]) if momentum else value
        previous[i] = value


@helper
def shuffle(order: Array, seed: int) -> int:
    """Fisher and Yates's shuffle, on Knuth's linear congruential generator. Returns its state."""
    state = unsigned(seed)
    for i in range(1, order.size):
        state = state * unsigned(6364136223846793005) + unsigned(1442695040888963407)
        j = (state >> unsigned(32)) * unsigned(i + 1) >> unsigned(32)
        order[i], order[j] = order[j], order[i]
    return signed(state)
