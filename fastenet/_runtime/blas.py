"""Hold BLAS to one thread while fastenet runs its own, as two pools spin against each other.

Some libraries have one limit for the process (OpenBLAS), and others one for each thread (MKL). A
limit for the process is lifted when the last of several overlapping calls ends.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks)
from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.RLock()
_running: dict[object, int] = {}  # each call in progress, and its thread
_process_limits: dict[Any, int] = {}  # what to restore after the last of them
_is_process_wide: dict[Any, bool] = {}


@functools.cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set(limits: dict[Any, int]) -> None:
    for library, count in limits.items():
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()  # so that another thread may lift the limit


def _limit() -> dict[Any, int]:
    """Set every library to one thread, and return the earlier limits of this thread alone."""
    counts = {library: library.num_threads for library in _libraries()}
    earlier = {library: count for library, count in counts.items() if count != 1}
    _set(dict.fromkeys(earlier, 1))
    own = {}
    for library, count in earlier.items():
        if library not in _is_process_wide and library.num_threads == 1:
            with ThreadPoolExecutor(1) as other:
                _is_process_wide[library] = other.submit(library.get_num_threads).result() == 1
        if _is_process_wide.get(library):
            _process_limits.setdefault(library, count)
        else:
            own[library] = count
    return own


def _restore_if_idle() -> None:
    if not _running:
        _set(_process_limits)
        _process_limits.clear()


def limit_worker() -> None:
    """For a thread that ends before the call that started it, and so has nothing to restore."""
    with _lock:
        _limit()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    call, own = object(), {}
    try:
        with _lock:
            _running[call] = threading.get_ident()
            own = _limit()
        yield
    finally:
        with _lock:
            _running.pop(call, None)
            _set(own)
            _restore_if_idle()


def _forget_other_threads() -> None:
    """A forked child has only the thread that forked, so the calls of the others never end."""
    global _lock
    _lock = threading.RLock()
    for call, thread in list(_running.items()):
        if thread != threading.get_ident():
            del _running[call]
    if _process_limits:
        _restore_if_idle()


if sys.platform != "win32":
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_forget_other_threads,
    )
