"""Threads, forks, interrupts and the compiled cache."""

import os
import shutil
import signal
import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from oracle import problem
from threadpoolctl import threadpool_info

import fastenet as fe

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
    callee = copy / "fastenet/_kernels/vectors.py"  # another file than that of its caller
    callee.write_text(callee.read_text().replace("total += vector[i]", "total += 2 * vector[i]"))
    assert output(start(MOMENTS.format("f8"), copy, **cache)) == "0.0 0"


def test_without_a_writable_cache(copy):
    blocker = copy / "fastenet/_kernels/__pycache__"
    blocker.touch()  # a file where the folder should be stops even root
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocker))
    assert output(start(MOMENTS.format("f8"), copy, **nowhere)) == "3.0 0"


def test_a_users_own_numba_tuples_are_left_alone():
    Own = namedtuple("Own", "score update")
    assert numba.njit(lambda own: own.score + own.update)(Own(1, 2)) == 3
