"""Threads, forks, interrupts and the compiled cache."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from numba.extending import overload_method
from oracle import problem
from threadpoolctl import threadpool_info

import fastenet as fe
from fastenet._runtime import blas

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or rlimit")
DATA = """
import numpy as np, fastenet as fe
X = np.random.default_rng(0).random((200, 9000))
y = X[:, 0] + X[:, 1]
"""


def start(code, folder=None, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    text = process.communicate(timeout=200)[0]
    assert process.returncode == 0
    return text.strip()


def test_concurrent_calls_agree_and_restore_blas():
    X, y = problem(150, 8000)
    expected, before = fe.fit_path(X, y), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: fe.fit_path(X, y, n_threads=2) == expected, range(8)))
    assert threadpool_info() == before


@needs_posix
def test_a_fork_after_a_fit():
    code = """
import multiprocessing, sys
def job(_): return fe.cross_validate(X, y, 3, n_lambdas=5, n_threads=2)
first = job(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(job, range(2)) == [first, first])
print({"sklearn", "matplotlib", "dask"} & set(sys.modules))
"""
    assert output(start(DATA + code)) == "True\nset()"


@pytest.mark.parametrize(
    "call", ["fe.fit_path(X, y, n_lambdas=10**6)", "fe.cross_validate(X, y, 200, n_threads=2)"]
)
@needs_posix
def test_ctrl_c_stops_the_fit_and_its_threads(call):
    code = f"""
import os, signal, threading
fe.fit_path(X, y)
timer = threading.Timer(0.4, os.kill, (os.getpid(), {int(signal.SIGINT)}))
timer.start()
try:
    while True: {call}
except KeyboardInterrupt:
    timer.join()
    print(threading.active_count())
"""
    assert output(start(DATA + code)) == "1"


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(
        Path(fe.__file__).parent,
        tmp_path / "fastenet",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    return tmp_path


MOMENTS = """
import numpy as np
from fastenet._kernels import moments
out = np.empty((2, 1))
column = np.arange(2), np.arange(1), np.full(1, 6, "{}")
moments.sparse_moments(*column, np.full(2, 0.5), np.empty(2), out)
print(out[0, 0], len(moments.sparse_moments.stats.cache_hits))
"""


def test_cold_processes_share_a_cache_that_follows_every_kernel(copy):
    cache = {"NUMBA_CACHE_DIR": str(copy / "cache")}
    for expected in ("3.0", "3.0 1"):
        processes = [start(MOMENTS.format(dtype), copy, **cache) for dtype in ("f8", "f4", "i1")]
        assert all(output(each).startswith(expected) for each in processes)
    change_a_callee(copy)  # in another file than its caller
    assert output(start(MOMENTS.format("f8"), copy, **cache)) == "0.0 0"


def test_without_a_writable_cache(copy):
    blocker = copy / "fastenet/_kernels/__pycache__"
    blocker.touch()  # a file where the folder should be stops even root
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocker))
    assert output(start(MOMENTS.format("f8"), copy, **nowhere)) == "3.0 0"


def test_a_cache_that_cannot_be_written_is_still_read(copy):
    """As in a container image that root built. Root can write anywhere, so the test is mocked."""
    read_only = """
import tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse
"""
    for folder in "", str(copy / "cache"):
        assert output(start(MOMENTS.format("f8"), copy, NUMBA_CACHE_DIR=folder)) == "3.0 0"
        again = start(read_only + MOMENTS.format("f8"), copy, NUMBA_CACHE_DIR=folder)
        assert output(again) == "3.0 1"


@pytest.mark.parametrize(
    ("progress", "is_terminal", "lines"),
    [(True, False, 1), ("auto", True, 1), ("auto", False, 0), (False, True, 0)],
)
def test_a_call_that_compiles_says_so_once(progress, is_terminal, lines, tmp_path):
    code = f"""
import io, sys, numpy as np
from fastenet._kernels.symmetric import is_symmetric
from fastenet._runtime.runtime import Runtime
sys.stderr = io.StringIO()
sys.stderr.isatty = lambda: {is_terminal}
with Runtime(1, 1e9, {progress!r}).running():
    is_symmetric(np.eye(2), 0.0), is_symmetric(np.eye(2, dtype="f4"), 0.0)
print(sys.stderr.getvalue().count("fastenet is compiling"))
"""
    for expected in lines, 0:  # the second process finds them in the cache
        assert output(start(code, NUMBA_CACHE_DIR=str(tmp_path))) == str(expected)


def test_after_precompiling_a_feature_compiles_nothing():
    command = [sys.executable, "-m", "fastenet.precompile", "binomial", "gaussian"]
    assert "binomial" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    code = """
import sys; sys.stderr = sys.stdout
fe.cross_validate(X, y > 1, 3, family="binomial", progress=True)
"""
    printed = output(start(DATA + code))
    assert "lambda" in printed and "compiling" not in printed


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(999) + b[1998:]],
)
def test_a_damaged_cache_is_compiled_again(damage, tmp_path):
    assert output(start(MOMENTS.format("f8"), NUMBA_CACHE_DIR=str(tmp_path))) == "3.0 0"
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        file.write_bytes(damage(file.read_bytes()))
    for expected in ("3.0 0", "3.0 1"):
        assert output(start(MOMENTS.format("f8"), NUMBA_CACHE_DIR=str(tmp_path))) == expected


def change_a_callee(copy):
    callee = copy / "fastenet/_kernels/vectors.py"
    callee.write_text(callee.read_text().replace("total += vector[i]", "total += 2 * vector[i]"))


def test_an_upgrade_inside_a_zip_runs_no_old_kernel(copy):
    (copy / "empty").mkdir()
    places = {"PYTHONPATH": str(copy / "lib.zip"), "XDG_CACHE_HOME": str(copy / "cache")}
    for expected in ("3.0 0", "0.0 0"):
        shutil.make_archive(copy / "lib", "zip", copy, "fastenet")
        assert output(start(MOMENTS.format("f8"), copy / "empty", **places)) == expected
        change_a_callee(copy)


@needs_posix
def test_a_failed_write_neither_ends_the_fit_nor_revives_an_old_kernel(copy):
    assert output(start(MOMENTS.format("f8"), copy)) == "3.0 0"
    change_a_callee(copy)
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert (
        output(start(full_disk + MOMENTS.format("f8"), copy, PYTHONDONTWRITEBYTECODE="1"))
        == "0.0 0"
    )
    assert output(start(MOMENTS.format("f8"), copy)) == "0.0 0"


def test_fits_run_while_the_jit_is_off_for_other_code(tmp_path):
    code = (
        "import numba; f = lambda: 0; print(fe.fit(X[:, :3], y, 0.01).active, numba.njit(f) is f)"
    )
    process = start(DATA + code, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))
    assert output(process) == "[0 1] True"


@pytest.mark.parametrize(
    ("setting", "environment"),
    [("", {"OMP_NUM_THREADS": "1"}), ("import numba; numba.set_num_threads(1)", {})],
)
def test_the_users_thread_limits_are_respected(setting, environment):
    code = f"""{setting}
import threading
names = set()
def metric(y, fit, weights):
    names.update(each.name for each in threading.enumerate())
    return 0.0
fe.cross_validate(X, y, 3, n_lambdas=2, metric=metric)
print(names)
"""
    assert output(start(DATA + code, **environment)) == "{'MainThread'}"


class PerThreadBlas(threading.local):
    """As MKL is."""

    num_threads = 4

    def get_num_threads(self):
        return self.num_threads

    def set_num_threads(self, count):
        self.num_threads = count


def test_the_blas_limit_holds_in_workers_and_through_overlapping_calls(monkeypatch):
    X, y = problem(150, 8000)
    libraries, seen = [*blas._libraries(), PerThreadBlas()], set()
    monkeypatch.setattr(blas, "_libraries", lambda: libraries)
    before, (first_in, second_in) = threadpool_info(), (threading.Event() for _ in range(2))

    def call(entered, wait):
        def metric(*_):
            entered.set()
            wait()
            seen.update(each.num_threads for each in libraries)
            return 0.0

        fe.cross_validate(X, y, 2, n_lambdas=2, metric=metric, n_threads=2)
        return libraries[-1].num_threads

    with ThreadPoolExecutor(2) as pool:  # the call that set the limit ends first
        first = pool.submit(call, first_in, second_in.wait)
        first_in.wait()
        second = pool.submit(call, second_in, first.result)
        assert (first.result(), second.result()) == (4, 4)
    assert seen == {1} and threadpool_info() == before


@needs_posix
def test_a_child_forked_during_a_fit_has_its_blas_threads_back():
    code = """
import os, threading, threadpoolctl
counts = lambda: [each["num_threads"] for each in threadpoolctl.threadpool_info()]
before, inside, forked = counts(), threading.Event(), threading.Event()
def metric(*_):
    inside.set(), forked.wait()
    return 0.0
threading.Thread(target=lambda: fe.cross_validate(X, y, 2, n_lambdas=2, metric=metric)).start()
inside.wait()
if not os.fork():
    restored = counts() == before
    fe.fit(X, y, 0.1)
    print(restored, counts() == before, flush=True)
    os._exit(0)
os.wait(), forked.set()
"""
    assert output(start(DATA + code)) == "True True"


@pytest.mark.parametrize(
    "name", ["caching.FunctionCache", "registry.cpu_target", "compiler_lock.global_compiler_lock"]
)
def test_kernels_run_without_a_private_name(name, tmp_path):
    """Numba itself still needs the name, so it is hidden only while fastenet is imported."""
    module, attribute = name.split(".")
    code = f"""
import numba, numpy as np
from numba.core import {module} as module
kept = vars(module).pop("{attribute}")
from fastenet._kernels.transpose import transpose
module.{attribute} = kept
out = np.empty((2, 3))
transpose(np.arange(6.0).reshape(3, 2), 0, out)
print(out.ravel())
"""
    assert output(start(code, NUMBA_CACHE_DIR=str(tmp_path))) == "[0. 2. 4. 1. 3. 5.]"


def test_a_finished_call_leaves_no_cycle_that_holds_its_memory():
    X, y = problem(40, 200)
    fe.cross_validate(X, y, 3)
    gc.collect()
    gc.disable()
    try:
        kept = weakref.ref(X := X.copy())
        fe.cross_validate(X, y, 3)
        del X
        assert kept() is None
    finally:
        gc.enable()


def test_a_users_own_methods_on_numba_tuples_are_left_alone():
    Pair = namedtuple("Pair", "a b")
    overload_method(numba.types.BaseNamedTuple, "dot")(lambda pair, x: lambda pair, x: pair.a * x)
    assert numba.njit(lambda pair: pair.dot(2.0))(Pair(3.0, 1)) == 6


def test_a_users_own_numba_tuples_are_left_alone():
    Own = namedtuple("Own", "score update")
    assert numba.njit(lambda own: own.score + own.update)(Own(1, 2)) == 3


def test_the_vector_width_follows_the_processor_that_is_compiled_for():
    """A cache that was built for it may run on any other."""
    code = "from fastenet._jit.lanes import WIDTH; print(WIDTH)"
    assert output(start(code, NUMBA_CPU_FEATURES="+avx2,-avx512f")) == "4"
    assert output(start(code, NUMBA_CPU_FEATURES="+avx2,+avx512f")) == "8"
