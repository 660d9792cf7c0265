"""Objects that Python and compiled code share."""

import numpy as np
import pytest

from fastenet._jit.objects import (
    Compiled,
    Floats,
    Replaceable,
    Specialized,
    in_python,
    inlined_method,
    method,
)


class Stack(Compiled):
    size: int
    total: float
    is_used: bool
    values: Replaceable[Floats]

    def __init__(self, limit=100):
        self.values, self.limit = np.empty(0), limit

    @in_python
    def grow(self, needed: int) -> None:
        if needed > self.limit:
            raise MemoryError(needed)
        self.values = np.resize(self.values, 2 * needed) if self.size else np.empty(2)

    @inlined_method
    def convert(self, value):
        return value

    @method
    def push(self, value: float) -> None:
        if self.size == self.values.size:
            self.grow(self.size + 1)
        self.values[self.size] = self.convert(value)
        self.size, self.total, self.is_used = self.size + 1, self.total + value, True


class Squares(Stack):
    @inlined_method
    def convert(self, value):
        return value * value


class Feeder(Compiled):
    stack: Stack
    source: Specialized[np.ndarray]

    def __init__(self, stack, source):
        self.stack, self.source = stack, source

    @method
    def feed(self) -> int:
        for value in self.source:
            self.stack.push(value)
        return self.stack.size


@pytest.mark.parametrize("dtype", [np.float64, np.int8])
@pytest.mark.parametrize(("kind", "power"), [(Stack, 1), (Squares, 2)])
def test_kernels_find_overrides_change_fields_and_see_replaced_arrays(kind, power, dtype):
    stack = kind()
    assert Feeder(stack, np.arange(9, dtype=dtype)).feed() == 9
    assert stack.values[:9].tolist() == [k**power for k in range(9)]
    assert (stack.size, stack.total, stack.is_used) == (9, 36.0, True)


def test_an_exception_in_python_passes_through_the_kernels():
    stack = Stack(limit=5)
    with pytest.raises(MemoryError, match="7"):
        Feeder(stack, np.ones(9)).feed()
    assert stack.size == 6


@pytest.mark.parametrize("values", [np.zeros(4, np.float32), np.zeros(8)[::2], np.zeros((2, 2))])
def test_an_array_that_a_kernel_would_misread_is_refused(values):
    with pytest.raises(TypeError, match="values must be"):
        Stack().values = values
