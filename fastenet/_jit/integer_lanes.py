"""Dot products of small integers, which processors multiply and add in pairs.

LLVM finds that instruction only for one narrow sum at a time. These spell it out in portable form.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

from .lanes import address_of, call_llvm, intrinsic

SHORTS = 32  # entries that `load_shorts` reads
_SHORTS, _SUMS = ir.VectorType(ir.IntType(16), SHORTS), ir.VectorType(ir.IntType(32), SHORTS // 2)


class _IntegerLanes(types.Type):
    def __init__(self, vector: Any) -> None:
        self.vector = vector
        super().__init__(f"v{vector.count}i{vector.element.width}")


_shorts, _sums = _IntegerLanes(_SHORTS), _IntegerLanes(_SUMS)
extending.register_model(_IntegerLanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, kind.vector)
)


@intrinsic
def load_shorts(_: Any, array: Any, index: Any) -> Any:
    """From an int8 or int16 array."""
    stored = ir.VectorType(ir.IntType(array.dtype.bitwidth), SHORTS)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(address_of(context, builder, array, values, stored), align=1)
        return vector if stored == _SHORTS else builder.sext(vector, _SHORTS)

    return _shorts(array, types.intp), write


@intrinsic
def no_products(_: Any) -> Any:
    return _sums(), lambda *_: _SUMS(None)


@intrinsic
def add_products(_: Any, sums: Any, left: Any, right: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.VectorType(_SUMS.element, SHORTS)
        products = builder.mul(builder.sext(values[1], wide), builder.sext(values[2], wide))
        even, odd = (
            builder.shuffle_vector(products, products, _SUMS(list(range(first, SHORTS, 2))))
            for first in (0, 1)
        )
        return builder.add(values[0], builder.add(even, odd))

    return _sums(_sums, _shorts, _shorts), write


@intrinsic
def sum_products(_: Any, sums: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, f"llvm.vector.reduce.add.{_sums}", _SUMS.element, values[0])

    return types.int32(_sums), write
