"""Loops inside kernels that threads share."""

import threading

import numpy as np
import pytest

from fastenet._jit.compiler import job, kernel
from fastenet._jit.team import Team, in_parallel


@job
def _count(visits, start, stop):
    for i in range(start, stop):
        visits[i] += 1


@kernel
def count_visits(team, visits, loops, work, is_coarse):
    for _ in range(loops):
        in_parallel(team, _count, (visits,), visits.size, work, is_coarse)


@pytest.mark.parametrize("is_coarse", [False, True])
@pytest.mark.parametrize("size", [0, 1, 7, 10_001])
@pytest.mark.parametrize("helpers", [0, 1, 5])
def test_every_index_is_visited_once_a_loop(helpers, size, is_coarse):
    threads, visits = [], np.zeros(size, np.int64)

    def start(serve):
        threads.append(threading.Thread(target=serve))
        threads[-1].start()

    team = Team(start)
    team.helpers = helpers
    count_visits(team, visits, 2000, 1e9, is_coarse)
    team.helpers = 0
    for thread in threads:
        thread.join()
    assert (visits == 2000).all() and len(threads) >= (helpers if size > 1 else 0)


def test_a_loop_ends_if_no_helper_comes_and_a_short_one_calls_none():
    calls, visits = [], np.zeros(100, np.int64)
    team = Team(calls.append)
    team.helpers = 3
    count_visits(team, visits, 5, 100.0, False)
    assert not calls
    count_visits(team, visits, 5, 1e9, False)
    assert len(calls) == 3 and (visits == 10).all()


def test_helpers_that_left_for_lack_of_work_are_called_again():
    calls, visits = [], np.zeros(100, np.int64)
    team = Team(calls.append)
    team.helpers = 1
    for expected in (1, 2):
        count_visits(team, visits, 1, 1e9, False)
        assert len(calls) == expected
        calls[-1]()  # serves until its patience ends
