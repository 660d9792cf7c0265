"""The decorators through which everything is compiled."""

import contextlib
import gc
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import extending
from numba.core import event

from .cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])
# An unsigned index spares the test for a negative one. `signed(0)` is no literal, for which Numba
# would compile the callee once more.
unsigned, signed = cast(Callable[[Any], int], np.uint64), cast(Callable[[Any], int], np.int64)


def _private(name: str, default: Any) -> Any:
    """A name in `numba.core` that fastenet can do without, should a later Numba drop it."""
    try:
        return operator.attrgetter(f"core.{name}")(numba)
    except AttributeError:
        return default


# Reassociation lets sums vectorize and, unlike full fastmath, keeps NaN and inf meaningful.
_FLAGS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Without Numba's runtime, slicing an array in a hot loop costs no reference count. The option is
# private, and everything runs without it.
if _private("registry.cpu_target.options._nrt", None) is not None:
    _FLAGS["_nrt"] = False


_numba_lock = _private("compiler_lock.global_compiler_lock", contextlib.nullcontext())
# A child that is forked while another thread compiles would wait for Numba's lock for ever.
_fork_lock = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_fork_lock.acquire,
        after_in_parent=_fork_lock.release,
        after_in_child=_fork_lock.release,
    )


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Hold Numba's compiler lock, with compiling switched on.

    NUMBA_DISABLE_JIT is for debugging one's own code. Our kernels have no interpreted form.
    """
    with _fork_lock, _numba_lock:
        was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        collects = gc.isenabled()
        gc.disable()  # it would search Numba's many small objects again and again
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = was_disabled
            if collects:
                gc.enable()


#: Each of these is called when a kernel is not in the cache, just before it is compiled.
watchers: list[Callable[[], None]] = []


class _TellWatchers(event.Listener):
    def on_start(self, _: Any) -> None:
        for watcher in watchers.copy():
            watcher()

    def on_end(self, _: Any) -> None:
        pass


@compiling()
def kernel(function: Function) -> Function:
    """Compile an entry point: callable from Python, cached on disk, and free of the GIL."""
    compiled = numba.njit(nogil=True, **_FLAGS)(function)
    load_or_compile = compiled.compile

    def compile_watched(signature: Any) -> Any:
        with compiling(), event.install_listener("numba:compile", _TellWatchers()):
            return load_or_compile(signature)

    compiled.compile = compile_watched
    enable_cache(compiled)
    return cast(Function, compiled)


@compiling()
def helper(function: Function, forceinline: bool = False) -> Function:
    """Compile a function that only kernels call."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, forceinline=forceinline, **_FLAGS)(function)
    )


@compiling()
def inlined(function: Function) -> Function:
    """A helper for an inner loop, or with one caller, which would otherwise optimize it again."""
    return cast(Function, numba.njit(inline="always")(function))


def job(function: Function) -> Function:
    """A helper for `in_parallel`, or part of one. As a plain function it suits the cache."""
    return cast(Function, extending.register_jitable(**_FLAGS)(function))


def by_coding(for_number: Function, for_pair: Function) -> Function:
    """A helper that is the first or the second, as its last argument is a number or a tuple."""

    def either(value: Any, coding: Any) -> Any:
        raise NotImplementedError

    def choose(value: Any, coding: Any) -> Any:
        return for_pair if isinstance(coding, numba.types.BaseTuple) else for_number

    extending.overload(either, jit_options=_FLAGS | {"forceinline": True}, strict=False)(choose)
    return cast(Function, either)
