"""Parallel loops inside kernels, at under a microsecond a loop.

Waking a thread costs about as much as one lambda's scan, so helpers wait in `serve`, watching a
few shared counters. The caller works on the pieces too, and waits only for those that a helper
has begun, so a loop finishes even if no helper ever comes.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types

from .compiler import inlined
from .lanes import intrinsic
from .objects import Compiled, Ints, in_python, inlined_method, method

# Places in `Team.counters`. Those that several threads change have a cache line each.
_UNCLAIMED, _LAST_CLAIMED, _DONE, _PRESENT = 8, 9, 24, 40
_COUNTERS = 56
_COST_PER_PIECE = 12_000  # multiplications: a few microseconds
_PIECES_PER_THREAD = 8
#: Divides the cost of a loop over data that the caller keeps changing in its own cache.
SHARED = 20
_PATIENCE = 4_000  # looks for work before a helper leaves: a millisecond or two
_JOB_TYPES = types.int64, types.int64, types.int64

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# Linked by name, because a function pointer in a kernel would defeat the cache.
binding.add_symbol("fastenet_yield", ctypes.cast(_yield, ctypes.c_void_p).value)
_give_way = types.ExternalFunction("fastenet_yield", types.int32())


def _atomic(operation: str) -> Any:
    def declare(_: Any, counters: Any, index: Any, value: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(counters)(context, builder, values[0]).data
            address = builder.gep(data, [values[1]])
            if operation == "read":
                return builder.load_atomic(address, "acquire", 8)
            return builder.atomic_rmw(operation, address, values[2], "seq_cst")

        return types.int64(counters, types.intp, types.int64), write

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


class Team(Compiled):
    """The helpers of one call. They start at the first loop that is worth sharing.

    Setting `helpers` to 0 sends them away. Any number of threads may then use the team at once.
    """

    helpers: int
    counters: Ints
    # The loop in progress.
    job: int
    arguments: int
    count: int
    pieces: int

    def __init__(self, start_thread: Callable[[Callable[[], None]], object] | None = None) -> None:
        self.start_thread, self.counters = start_thread, np.zeros(_COUNTERS, np.int64)

    @in_python
    def recall(self) -> None:
        """Start threads in the place of those that have left."""
        assert self.start_thread is not None
        for _ in range(self.helpers - self.counters[_PRESENT]):
            self.arrive()
            self.start_thread(self.serve)

    @method
    def arrive(self) -> None:
        _add(self.counters, _PRESENT, 1)

    @method
    def serve(self) -> None:
        """Help until dismissed or long idle. Yielding keeps this harmless on a busy machine."""
        idle = 0
        while idle < _PATIENCE and self.helpers > 0:
            if _read(self.counters, _UNCLAIMED, 0) > 0 and _add(self.counters, _UNCLAIMED, -1) > 0:
                self.run_piece(_add(self.counters, _LAST_CLAIMED, -1) - 1)
                idle = 0
            else:
                idle += 1
                _give_way()
        _add(self.counters, _PRESENT, -1)

    @inlined_method
    def run_piece(self, piece: int) -> None:
        count, pieces = self.count, self.pieces
        _run(self.job, self.arguments, count * piece // pieces, count * (piece + 1) // pieces)
        _add(self.counters, _DONE, 1)

    @method
    def share(self, job: int, arguments: int, count: int, cost: float, is_coarse: bool) -> None:
        most = (self.helpers + 1) * (1 if is_coarse else _PIECES_PER_THREAD)
        pieces, counters = min(min(int(cost / _COST_PER_PIECE), count), most), self.counters
        if pieces < 2 or self.helpers == 0:
            _run(job, arguments, 0, count)
            return
        if _read(counters, _PRESENT, 0) < self.helpers:
            self.recall()
        self.job, self.arguments, self.count, self.pieces = job, arguments, count, pieces
        counters[_LAST_CLAIMED], counters[_DONE] = pieces, 0
        _swap(counters, _UNCLAIMED, pieces)
        piece = 0
        # The caller goes from the front and helpers from the back, so data stays in the same cache.
        while _add(counters, _UNCLAIMED, -1) > 0:
            self.run_piece(piece)
            piece += 1
        while _read(counters, _DONE, 0) < pieces:
            _give_way()


@inlined
def in_parallel(
    team: Team,
    function: Any,
    arguments: tuple[Any, ...],
    count: int,
    cost: float,
    is_coarse: bool,
) -> None:
    """Call function(*arguments, start, stop) over range(count); `cost` counts multiplications.

    `is_coarse` asks for just one piece a thread, where each piece has a fixed cost.
    """
    job, packed = _addresses(function, arguments)
    team.share(job, packed, count, cost, is_coarse)
