"""SciPy's LAPACK, callable from kernels without allocating."""

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from .lanes import intrinsic

_INT = ir.IntType(32)


def _routine(name: str, letters: str) -> Any:
    """A function of the tuple of the arguments that lie between the letters and `info`.

    It returns `info`. Linking by name keeps the kernels that call it in the cache.
    """
    symbol = f"fastenet_{name}"
    binding.add_symbol(
        symbol, extending.get_cython_function_address("scipy.linalg.cython_lapack", name)
    )

    @intrinsic
    def routine(_: Any, arguments: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointers = [cgutils.alloca_once_value(builder, ir.IntType(8)(ord(c))) for c in letters]
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[0])):
                if isinstance(kind, types.Array):
                    pointers.append(context.make_array(kind)(context, builder, value).data)
                else:
                    pointers.append(cgutils.alloca_once_value(builder, builder.trunc(value, _INT)))
            pointers.append(cgutils.alloca_once_value(builder, _INT(0)))
            prototype = ir.FunctionType(ir.VoidType(), [each.type for each in pointers])
            builder.call(
                cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers
            )
            return builder.load(pointers[-1])

        return types.int32(arguments), write

    return routine


#: dposv((n, 1, matrix, n, x, n)) solves a positive definite system in place.
dposv = _routine("dposv", "L")
#: dsyevd((n, matrix, n, values, work, work.size, indices, indices.size)) leaves the eigenvectors
#: in the matrix's rows.
dsyevd = _routine("dsyevd", "VL")
#: dpotrf((n, matrix, n)) leaves R in the upper triangle, where R'R is the matrix. LAPACK reads
#: the array by columns, and so calls that the lower one.
dpotrf = _routine("dpotrf", "L")
#: The same in float32.
spotrf = _routine("spotrf", "L")
