"""Vector instructions on small integers, which LLVM seldom finds by itself, in portable form.

The main one multiplies int16 entries and adds them in pairs.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

from .lanes import address_of, call_llvm, intrinsic

SHORTS = 32  # entries that `load_shorts` reads
SQUARE = 16  # the side of what `transpose_square` moves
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


@intrinsic
def sum_products_widely(_: Any, sums: Any) -> Any:
    """Slower, but the total may pass the range of an int32."""
    wide = ir.VectorType(ir.IntType(64), _SUMS.count)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.add.v{wide.count}i64"
        return call_llvm(builder, name, wide.element, builder.sext(values[0], wide))

    return types.int64(_sums), write


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def transpose_square(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """SQUARE rows of as many bytes, from and to these flat places in two 2-D arrays."""
    row, half = ir.VectorType(ir.IntType(8), SQUARE), SQUARE // 2
    orders = [
        ir.VectorType(ir.IntType(32), SQUARE)(
            [first + i // 2 + i % 2 * SQUARE for i in range(SQUARE)]
        )
        for first in (0, half)
    ]

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(kind: Any, array: Any, first: Any, r: int) -> Any:
            width = builder.extract_value(
                context.make_array(kind)(context, builder, array).shape, 1
            )
            index = builder.add(first, builder.mul(width, width.type(r)))
            return address_of(context, builder, kind, (array, index), row)

        rows = [
            builder.load(address(source, values[0], values[1], r), align=1) for r in range(SQUARE)
        ]
        for _ in range(4):  # interleaving the two halves four times over transposes them
            pairs = zip(rows[:half], rows[half:])
            rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in orders]
        for r in range(SQUARE):
            builder.store(rows[r], address(target, values[2], values[3], r), align=1)

    return types.void(source, types.intp, target, types.intp), write
