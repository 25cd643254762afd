"""Runs kernels on every core, and stops them.

Kernels release the GIL, so plain threads are enough. A long kernel calls `checkpoint` every few
milliseconds: the main thread then handles Ctrl-C, and work ends that is cancelled or over its memory budget.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import TypeVar

from peerd.errors import CancelledError, InputError
from peerd.kernels.budget import current_budget

Task = TypeVar("Task")
Done = TypeVar("Done")

# Each thread has buffers of its own, and more threads than cores gain nothing.
_MAX_THREADS = 32

_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def checkpoint() -> None:
    for stop in _stops.get():
        if stop.is_set():
            raise CancelledError("the work was cancelled")
    if budget := current_budget():
        budget.check()


@contextmanager
def stopped_by(stop: threading.Event) -> Iterator[None]:
    """Kernels started inside raise `CancelledError` soon after `stop` is set."""
    token = _stops.set((*_stops.get(), stop))
    try:
        yield
    finally:
        _stops.reset(token)


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Kernels started inside use `count` threads; None changes nothing."""
    if count is not None and count < 1:
        raise InputError(f"--threads must be at least 1, not {count}")
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def thread_count() -> int:
    """What was asked for, capped at `_MAX_THREADS` or the number of cores, whichever is higher."""
    chosen = _threads.get() or _threads_in_environment() or _cores()
    return chosen if chosen <= _MAX_THREADS else min(chosen, max(_MAX_THREADS, _cores()))


def _threads_in_environment() -> int | None:
    setting = os.environ.get("PEERD_THREADS")
    if setting and not (setting.isdecimal() and int(setting)):
        raise InputError(f"PEERD_THREADS must be a whole number above 0, not {setting!r}")
    return int(setting) if setting else None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(total: int, min_size: int, per_thread: int = 1) -> list[tuple[int, int]]:
    """Splits range(total) into `per_thread` ranges per thread, or fewer so that each has `min_size` elements."""
    pieces = max(1, min(thread_count() * per_thread, total // max(min_size, 1)))
    return list(pairwise(total * piece // pieces for piece in range(pieces + 1)))


def on_threads(work: Callable[[], object], count: int) -> None:
    """Calls `work` on up to `count` threads, this one included. The first failure stops the rest and is raised."""
    stop = threading.Event()
    failures: list[BaseException] = []

    def guarded() -> None:
        try:
            with stopped_by(stop), using_threads(1):
                work()
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    workers = []
    try:
        # If the system allows no more threads, those that started do all the work.
        with suppress(RuntimeError):
            for _ in range(count - 1):
                worker = threading.Thread(target=copy_context().run, args=(guarded,))
                worker.start()
                workers.append(worker)
        guarded()
        for worker in workers:
            worker.join()
    finally:
        stop.set()
    if failures:
        raise failures[0]


def map_tasks(work: Callable[[Task], Done], tasks: Iterable[Task]) -> list[Done]:
    """`[work(task) for task in tasks]`, on every core."""
    queue = list(enumerate(tasks))[::-1]
    if len(queue) == 1:
        return [work(queue[0][1])]
    done: dict[int, Done] = {}

    def run_tasks() -> None:
        while True:
            checkpoint()
            try:
                position, task = queue.pop()
            except IndexError:
                return
            done[position] = work(task)

    on_threads(run_tasks, min(thread_count(), len(queue)))
    return [done[position] for position in range(len(done))]
