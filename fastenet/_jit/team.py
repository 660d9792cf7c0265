"""Parallel loops inside kernels, at under a microsecond a loop.

Waking a thread costs about as much as one lambda's scan, so helpers wait in `serve`, watching an
int64 array: the mailbox. The caller works on the pieces too, and waits only for those that a helper
has begun, so a loop finishes even if no helper ever comes.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types

from .._typing import Array
from .compiler import helper, inlined, kernel, signed
from .lanes import intrinsic

# The counters that change have a cache line each.
HELPERS, DISMISSED, _JOB, _ARGUMENTS, _COUNT, _PIECES, _LEFT, _LAST, _DONE = (
    0,
    1,
    8,
    9,
    10,
    11,
    16,
    17,
    32,
)
MAILBOX_SIZE = 48
_WORK_PER_PIECE = 12_000  # multiplications: a few microseconds
SHARED = 20  # divides the work of a loop over data that the caller keeps changing in its own cache
_PATIENCE = 4_000  # idle looks at the mailbox: a millisecond or two
_JOB_TYPES = types.int64, types.int64, types.int64

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# Linked by name, because a function pointer in a kernel would defeat the cache.
binding.add_symbol("fastenet_yield", ctypes.cast(_yield, ctypes.c_void_p).value)
_give_way = types.ExternalFunction("fastenet_yield", types.int32())


def _atomic(operation: str) -> Any:
    def declare(_: Any, mailbox: Any, index: Any, value: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(mailbox)(context, builder, values[0]).data
            address = builder.gep(data, [values[1]])
            if operation == "read":
                return builder.load_atomic(address, "acquire", 8)
            return builder.atomic_rmw(operation, address, values[2], "seq_cst")

        return types.int64(mailbox, types.intp, types.int64), write

    return intrinsic(declare)


_read, _add, _swap = _atomic("read"), _atomic("add"), _atomic("xchg")


@intrinsic
def _addresses(typing: Any, function: Any, arguments: Any) -> Any:
    """Of a job that calls function(*arguments, start, stop), and of `arguments` on the stack."""
    call = typing.resolve_function_type(function, (*arguments, *_JOB_TYPES[1:]), {})
    result = types.UniTuple(types.int64, 2)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = cgutils.alloca_once_value(builder, values[1])
        prototype = context.call_conv.get_function_type(types.none, _JOB_TYPES)
        job = ir.Function(builder.module, prototype, builder.module.get_unique_name("job"))
        job.linkage = "internal"
        body = ir.IRBuilder(job.append_basic_block())
        address, *bounds = context.call_conv.get_arguments(job)
        unpacked = cgutils.unpack_tuple(body, body.load(body.inttoptr(address, packed.type)))
        context.get_function(function, call)(body, (*unpacked, *bounds))
        context.call_conv.return_native_none(body)
        return context.make_tuple(
            builder, result, [builder.ptrtoint(each, ir.IntType(64)) for each in (job, packed)]
        )

    return result(function, arguments), write


@intrinsic
def _run(_: Any, job: Any, arguments: Any, start: Any, stop: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        calls = context.call_conv
        target = builder.inttoptr(
            values[0], calls.get_function_type(types.none, _JOB_TYPES).as_pointer()
        )
        status, _ = calls.call_function(builder, target, types.none, _JOB_TYPES, values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            calls.return_status_propagate(builder, status)

    return types.void(types.int64, *_JOB_TYPES), write


@helper
def _run_piece(mailbox: Array, piece: int) -> None:
    count, pieces = mailbox[_COUNT], mailbox[_PIECES]
    _run(mailbox[_JOB], mailbox[_ARGUMENTS], count * piece // pieces, count * (piece + 1) // pieces)
    _add(mailbox, _DONE, 1)


@helper
def _share(mailbox: Array, job: int, arguments: int, count: int, work: float) -> None:
    most = (mailbox[HELPERS] + 1) * (8 if work > 0 else 1)
    pieces = min(min(int(abs(work) / _WORK_PER_PIECE), count), most)
    if pieces < 2 or mailbox[HELPERS] == 0:
        _run(job, arguments, 0, count)
        return
    mailbox[_JOB], mailbox[_ARGUMENTS], mailbox[_COUNT], mailbox[_PIECES] = (
        job,
        arguments,
        count,
        pieces,
    )
    mailbox[_LAST], mailbox[_DONE] = pieces, 0
    _swap(mailbox, _LEFT, pieces)
    piece = 0
    # The caller goes from the front and helpers from the back, so data stays in the same cache.
    while _add(mailbox, _LEFT, -1) > 0:
        _run_piece(mailbox, signed(piece))
        piece += 1
    while _read(mailbox, _DONE, 0) < pieces:
        _give_way()


@inlined
def in_parallel(
    mailbox: Array, function: Any, arguments: tuple[Any, ...], count: int, work: float
) -> None:
    """Call function(*arguments, start, stop) over range(count); `work` counts multiplications.

    A negative `work` asks for just one piece a thread, where each piece has a fixed cost.
    """
    job, packed = _addresses(function, arguments)
    _share(mailbox, job, packed, count, np.float64(work))


@kernel
def serve(mailbox: Array) -> None:
    """Help until dismissed or idle for long. Giving way keeps this harmless on a busy machine."""
    idle = 0
    while idle < _PATIENCE and not _read(mailbox, DISMISSED, 0):
        if _read(mailbox, _LEFT, 0) > 0 and _add(mailbox, _LEFT, -1) > 0:
            _run_piece(mailbox, _add(mailbox, _LAST, -1) - 1)
            idle = 0
        else:
            idle += 1
            _give_way()
