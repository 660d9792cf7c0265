"""Vector registers as Numba types, for loops that LLVM would not vectorize well.

`load` and `store` move WIDTH entries of a contiguous float64 array, or SINGLES of a float32 one.
Lanes have the four arithmetic operators, in which a plain number stands for itself in every lane.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils

# Those that Numba compiles for, and that name a cache file. They need not be this processor's.
_FEATURES = config.CPU_FEATURES
_FEATURES = binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
WIDTH = 8 if "+avx512f" in _FEATURES else 4
SINGLES = 16  # one cache line; LLVM uses several registers where they are narrower
_INT = ir.IntType(32)
_FLAGS = ("reassoc", "contract")


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, is_double = dtype, dtype == types.float64
        entry, count = (ir.DoubleType(), WIDTH) if is_double else (ir.FloatType(), SINGLES)
        self.vector = ir.VectorType(entry, count)
        super().__init__(f"v{count}f{dtype.bitwidth}")


_LANES_OF = {dtype: _Lanes(dtype) for dtype in (types.float64, types.float32)}
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, kind.vector)
)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    """`value` as lanes."""
    if isinstance(kind, _Lanes):
        return value
    entry = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(lanes.vector(None), entry, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes.vector.count)(None))


def _define_binary(function: Any, combine: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, _Lanes)), None)

    def write(context: Any, builder: Any, call: Any, values: Any) -> Any:
        pairs = zip(values, call.args)
        return combine(
            builder, *(_spread(context, builder, *each, call.return_type) for each in pairs)
        )

    extending.type_callable(function)(lambda context: typer)
    for kinds in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        extending.lower_builtin(function, *kinds)(write)


def maximum(left: Any, right: Any) -> Any:
    """Lane by lane. A NaN on the right is passed on."""


def minimum(left: Any, right: Any) -> Any:
    """Lane by lane. A NaN on the right is passed on."""


_define_binary(operator.add, lambda builder, *pair: builder.fadd(*pair, flags=_FLAGS))
_define_binary(operator.iadd, lambda builder, *pair: builder.fadd(*pair, flags=_FLAGS))
_define_binary(operator.sub, lambda builder, *pair: builder.fsub(*pair, flags=_FLAGS))
_define_binary(operator.mul, lambda builder, *pair: builder.fmul(*pair, flags=_FLAGS))
_define_binary(operator.truediv, lambda builder, *pair: builder.fdiv(*pair))
_define_binary(
    maximum, lambda builder, *pair: builder.select(builder.fcmp_ordered(">", *pair), *pair)
)
_define_binary(
    minimum, lambda builder, *pair: builder.select(builder.fcmp_ordered("<", *pair), *pair)
)


def intrinsic(declare: Any) -> Any:
    """`declare` takes the argument types, and returns the signature and a writer of LLVM code."""
    return extending.intrinsic(declare)


def address_of(context: Any, builder: Any, kind: Any, values: Any, vector: Any) -> Any:
    assert kind.layout == "C", "vector loads need contiguous entries"
    array = context.make_array(kind)(context, builder, values[0])
    if context.enable_boundscheck:
        for index in (values[1], builder.add(values[1], values[1].type(vector.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [values[1]]), vector.as_pointer())


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    prototype = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, name), arguments, **flags
    )


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """From integers, the lanes are float32."""
    is_coded = isinstance(array.dtype, types.Integer)
    lanes = _LANES_OF[types.float32 if is_coded else array.dtype]
    stored = ir.VectorType(ir.IntType(array.dtype.bitwidth), SINGLES) if is_coded else lanes.vector

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(address_of(context, builder, array, values, stored), align=1)
        return builder.sitofp(vector, lanes.vector) if is_coded else vector

    return lanes(array, types.intp), write


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    lanes = _LANES_OF[array.dtype]

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address_of(context, builder, array, values, lanes.vector), align=4)

    return types.void(array, types.intp, lanes), write


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same float in every lane."""
    lanes = _LANES_OF[value]

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, lanes)

    return lanes(value), write


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, entry = f"llvm.vector.reduce.fadd.{lanes}", lanes.vector.element
        return call_llvm(builder, name, entry, entry(-0.0), values[0], fastmath=_FLAGS)

    return lanes.dtype(lanes), write


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, given: builder.extract_element(
        *given
    )


@intrinsic
def any_nonzero(_: Any, lanes: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, zeros = ir.IntType(lanes.vector.count), lanes.vector(None)
        flags = builder.bitcast(builder.fcmp_ordered("!=", values[0], zeros), bits)
        return builder.icmp_unsigned("!=", flags, bits(0))

    return types.boolean(lanes), write


@intrinsic
def flat(_: Any, table: Any) -> Any:
    """A contiguous table as one vector. `ravel` would need Numba's runtime."""
    vector = types.Array(table.dtype, 1, "C")

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = context.make_array(table)(context, builder, values[0])
        result, size = context.make_array(vector)(context, builder), given.itemsize
        context.populate_array(
            result,
            data=given.data,
            shape=[given.nitems],
            strides=[size],
            itemsize=size,
            meminfo=None,
        )
        return result._getvalue()

    return vector(table), write


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """A hint that never faults, so the flat offset may lie past the array's end."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), write
