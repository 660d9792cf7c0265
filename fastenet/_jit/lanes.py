"""A vector register of float64 as a Numba type, for loops that LLVM would not vectorize well.

`load` and `store` move WIDTH entries of a contiguous 1-D array. Lanes add, subtract and multiply.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import extending
from numba.core import cgutils, types

WIDTH = 8 if binding.get_host_cpu_features().get("avx512f") else 4
_VECTOR, _INT = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)
_FLAGS = ("reassoc", "contract")


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _define_operator(function: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _lanes if left == right == _lanes else None

    extending.type_callable(function)(lambda context: typer)
    extending.lower_builtin(function, _lanes, _lanes)(
        lambda context, builder, _, values: getattr(builder, instruction)(*values, flags=_FLAGS)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def intrinsic(declare: Any) -> Any:
    """`declare` takes the argument types, and returns the signature and a writer of LLVM code."""
    return extending.intrinsic(declare)


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Any) -> Any:
    assert kind.layout == "C", "vector loads need contiguous entries"
    array = context.make_array(kind)(context, builder, values[0])
    if context.enable_boundscheck:
        for index in (values[1], builder.add(values[1], values[1].type(vector.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [values[1]]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    prototype = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, name), arguments, **flags
    )


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, _VECTOR), align=8)

    return _lanes(array, types.intp), write


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, _VECTOR), align=8)

    return types.void(array, types.intp, _lanes), write


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))

    return _lanes(types.float64), write


@intrinsic
def total(_: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{WIDTH}f64", ir.DoubleType()(-0.0)
        return _call(builder, name, ir.DoubleType(), zero, values[0], fastmath=_FLAGS)

    return types.float64(_lanes), write


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """A hint that never faults, so the flat offset may lie past the array's end."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), write
