import itertools
import os
import signal
import threading
from contextvars import Context
from functools import partial

import numpy as np
import pytest

import peerd
from peerd.errors import CancelledError
from peerd.kernels.parallel import map_tasks, stopped_by, thread_count, using_threads
from peerd.kernels.streaming import stream_tasks


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    with using_threads(4):
        yield
    assert set(threading.enumerate()) <= before


def count_up_to(task, emit):
    for number in range(task):
        emit((task, number))


def test_streams_keep_their_order():
    tasks = [40, 0, 3, 0, 0, 100, 1]
    first = stream_tasks(count_up_to, tasks, ahead=2)
    second = stream_tasks(lambda piece, emit: emit(piece), first, ahead=3)
    assert list(second) == [(task, number) for task in tasks for number in range(task)]


def test_an_endless_stream_runs_only_a_little_ahead_and_stops_when_closed():
    emitted = []
    stream = stream_tasks(lambda task, emit: (emitted.append(task), emit(task)), itertools.count(), ahead=5)
    assert list(itertools.islice(stream, 100)) == list(range(100))
    stream.close()
    assert len(emitted) < 120


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_tasks(lambda task: 1 / task, [3, 2, 1, 0, 4])
    with pytest.raises(ZeroDivisionError):
        list(stream_tasks(lambda task, emit: emit(1 / task), [3, 2, 1, 0, 4], ahead=1))


def mine_without_end():
    """Very many itemsets to search, and none to report."""
    baskets = np.random.default_rng(0).random((3000, 120)) < 0.9
    peerd.mine(baskets, min_count=150, target="maximal", max_len=20)


def test_a_kernel_stops_when_told():
    stop = threading.Event()
    (timer := threading.Timer(0.2, stop.set)).start()
    with stopped_by(stop), pytest.raises(CancelledError):
        mine_without_end()
    timer.join()


def test_ctrl_c_stops_a_kernel(request):
    # A shell starts background jobs with Ctrl-C ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    (timer := threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        mine_without_end()
    timer.join()


def allow_threads(count, monkeypatch):
    start, allowed = threading.Thread.start, iter(range(count))

    def start_or_fail(thread):
        if next(allowed, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_fail)


@pytest.mark.parametrize("allowed", [0, 1])
def test_tasks_run_on_the_threads_that_can_start(allowed, monkeypatch):
    allow_threads(allowed, monkeypatch)
    assert map_tasks(abs, range(0, -9, -1)) == list(range(9))


def test_a_stream_needs_one_thread(monkeypatch):
    allow_threads(1, monkeypatch)
    assert list(stream_tasks(count_up_to, [1, 2], ahead=1)) == [(1, 0), (2, 0), (2, 1)]
    with pytest.raises(peerd.PeerdError, match="cannot start a thread"):
        list(stream_tasks(count_up_to, [1, 2], ahead=1))


def test_the_number_of_threads_is_capped(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    with using_threads(100_000):
        assert thread_count() == 32
    monkeypatch.setenv("PEERD_THREADS", "100000")
    assert Context().run(thread_count) == 32
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96))
    assert Context().run(thread_count) == 96
