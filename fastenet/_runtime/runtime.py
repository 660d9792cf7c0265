"""The threads, memory budget and progress bar of one public call."""

import contextlib
import functools
import itertools
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numba
import numpy as np

from .._jit import compiler
from .._jit.team import Team
from . import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 150e-6  # seconds of work that repay waking one
_PROGRESS_DELAY = 2.0
_COMPILING = (
    "fastenet is compiling code for this kind of fit. That happens once; "
    "`python -m fastenet.precompile` does it ahead of time."
)
_MOST_HELPERS = 15  # the loops inside kernels are too short to feed more


def default_threads() -> int:
    """The usable cores, within each limit that the user or a process pool has set."""
    from joblib import cpu_count  # slow to import, and small fits never ask

    limits = [cpu_count(), numba.config.NUMBA_NUM_THREADS]
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        limits.append(int(outermost))
    # `get_num_threads` would start Numba's own pool, which does not survive a fork. While that is
    # not running, `threading_layer` raises, and nobody has called `set_num_threads`.
    with contextlib.suppress(ValueError):
        numba.threading_layer()
        limits.append(numba.get_num_threads())
    return min(limits)


class Runtime:
    """Threads live no longer than the call, so a later fork inherits none."""

    def __init__(self, n_threads: int | None, memory_budget: float, progress: bool | str) -> None:
        self.memory_budget = memory_budget
        self._requested, self._progress = n_threads, progress
        self._cleanup = contextlib.ExitStack()
        self._show_from = (
            time.monotonic() + {"auto": _PROGRESS_DELAY, True: 0, False: np.inf}[progress]
        )
        self._lock = threading.Lock()
        self._cancelled = self._busy = self._has_said_compiling = False
        self._done = self._total = 0
        self._bar: Any = None
        self._start_worker: Callable[[], object] | None = None
        self.team = Team()

    @contextlib.contextmanager
    def running(self, serial_blas: bool = True) -> Iterator["Runtime"]:
        """BLAS is held to one thread, as its pools would spin against ours."""
        with self._cleanup:
            if serial_blas:
                self._cleanup.enter_context(blas.one_thread())
                self._start_worker = blas.limit_worker
            compiler.watchers.append(self._say_compiling)
            try:
                yield self
            finally:
                compiler.watchers.remove(self._say_compiling)
                self._cancelled = True
                self.team.helpers, self.team.start_thread = 0, None

    @functools.cached_property
    def n_threads(self) -> int:
        return self._requested or default_threads()

    @functools.cached_property
    def _pool(self) -> ThreadPoolExecutor:
        pool = ThreadPoolExecutor(self.n_threads, "fastenet", self._start_worker)
        self._cleanup.callback(pool.shutdown, cancel_futures=True)
        return pool

    def enlist(self) -> None:
        """From now on, keep helpers on call for the loops inside kernels."""
        if not self._busy:
            self.team.start_thread = self._pool.submit
            self.team.helpers = min(self.n_threads - 1, _MOST_HELPERS)

    @contextlib.contextmanager
    def _threads_taken(self) -> Iterator[None]:
        """While jobs run side by side, each works alone."""
        helpers, self.team.helpers, self._busy = self.team.helpers, 0, True
        yield
        self.team.helpers, self._busy = helpers, False

    def split(self, job: Callable[[int, int], object], count: int, seconds: float) -> None:
        """Call job(start, stop) over range(count), in threads if about `seconds` of work merit it.

        Pieces are short, so that Ctrl-C is seen between them.
        """
        if seconds < 2 * _WORTH_A_THREAD:
            job(0, count)
            return
        threads = 1 if self._busy else min(self.n_threads, int(seconds / _WORTH_A_THREAD))
        size = -(-count // (threads * (1 + int(seconds / 0.05))))
        starts = iter(range(0, count, size))

        def work() -> None:
            for start in starts:
                self.advance(0)
                job(start, min(start + size, count))

        self.map(lambda _: work(), range(threads), seconds)

    def map(
        self, job: Callable[[Item], Result], items: Sequence[Item], seconds: float
    ) -> list[Result]:
        """Run jobs of about `seconds` each side by side, with one thread a job."""
        if len(items) <= 1 or seconds < _WORTH_A_THREAD or self._busy or self.n_threads == 1:
            return [job(item) for item in items]
        with self._threads_taken():
            return list(self._pool.map(job, items))

    @contextlib.contextmanager
    def ahead(self, items: Iterator[Item]) -> Iterator[Iterator[Item]]:
        """The same items, which another thread works out while this one uses them."""
        if self._busy or self.n_threads == 1:
            yield items
            return
        ready: queue.SimpleQueue[list[Item]] = queue.SimpleQueue()  # an empty list ends them
        is_wanted = True

        def produce() -> None:
            try:
                for item in itertools.takewhile(lambda _: is_wanted, items):
                    ready.put([item])
            finally:
                ready.put([])

        def consume() -> Iterator[Item]:
            yield from itertools.chain.from_iterable(iter(ready.get, []))
            producer.result()  # an error counts only if its item was wanted

        with self._threads_taken():
            producer = self._pool.submit(produce)
            try:
                yield consume()
            finally:
                is_wanted = False
                wait([producer])

    def require(self, size: float, purpose: str, remedy: str) -> None:
        if size > self.memory_budget:
            raise ValueError(
                f"{purpose} needs {size / 2**20:,.0f} MiB, more than memory_budget "
                f"({self.memory_budget / 2**20:,.0f} MiB). Raise memory_budget, or {remedy}."
            )

    def expect(self, steps: int) -> None:
        self._total += steps

    def advance(self, steps: int = 1) -> None:
        """Count solved lambdas. This is also where other threads learn of an interruption."""
        if self._cancelled:
            raise CancelledError
        self._done += steps
        if time.monotonic() >= self._show_from:
            with self._lock:
                self._show_progress()

    @property
    def _has_audience(self) -> bool:
        """Whether progress is to be shown: if asked for, or else in a terminal or a notebook."""
        if self._progress != "auto":
            return bool(self._progress)
        return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())

    def _say_compiling(self) -> None:
        if not self._has_said_compiling and self._has_audience:
            from tqdm import tqdm

            self._has_said_compiling = True
            tqdm.write(_COMPILING, sys.stderr)  # above any bar

    def _show_progress(self) -> None:
        if self._bar is None:
            from tqdm.auto import tqdm

            bar = tqdm(
                total=self._total, desc="fastenet", unit="lambda", disable=not self._has_audience
            )
            self._bar = self._cleanup.enter_context(bar)
        self._bar.total = max(self._total, self._done)
        self._bar.update(self._done - self._bar.n)
