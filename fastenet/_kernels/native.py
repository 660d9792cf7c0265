"""What kernels borrow from below Numba: SciPy's BLAS on a sub-matrix, and the prefetch hint."""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic

_BYTES = ir.IntType(8).as_pointer()
_INT = ir.IntType(32)


def _blas(name: str) -> Any:
    """A BLAS routine that takes one tuple: letters as `ord`, matrices as views of their corner.

    It is linked by name, because a function pointer in a kernel would defeat the cache.
    """
    symbol = f"fastenet_{name}"
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_blas", name))

    def declare(typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            pointers = []
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[0])):
                if isinstance(kind, types.Array):
                    pointer = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    pointer = cgutils.alloca_once_value(builder, builder.trunc(value, _INT))
                else:
                    pointer = cgutils.alloca_once_value(builder, value)
                pointers.append(builder.bitcast(pointer, _BYTES))
            prototype = ir.FunctionType(ir.VoidType(), [_BYTES] * len(pointers))
            builder.call(
                cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers
            )

        return types.void(arguments), generate

    return intrinsic(declare)


dsyrk, dtrsm, dtrsv = _blas("dsyrk"), _blas("dtrsm"), _blas("dtrsv")


def _declare_prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), _BYTES)
        prototype = ir.FunctionType(ir.VoidType(), [_BYTES, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.intp), generate


# prefetch(array, flat_offset) never faults, so the offset may lie past the array's end.
prefetch: Any = intrinsic(_declare_prefetch)
