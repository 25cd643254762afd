"""Runs kernels on every core, and stops them.

Kernels release the GIL, so plain threads are enough. A long kernel calls `checkpoint` every few
milliseconds: that lets Ctrl-C in on the main thread and ends work that was told to stop.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import TypeVar

from peerd.errors import CancelledError, InputError

Task = TypeVar("Task")
Done = TypeVar("Done")

_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def checkpoint() -> None:
    for stop in _stops.get():
        if stop.is_set():
            raise CancelledError("the work was cancelled")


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
    if chosen := _threads.get():
        return chosen
    if setting := os.environ.get("PEERD_THREADS"):
        if not setting.isdecimal() or not int(setting):
            raise InputError(f"PEERD_THREADS must be a whole number above 0, not {setting!r}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(total: int, least: int, per_thread: int = 1) -> list[tuple[int, int]]:
    """Cuts range(total) into `per_thread` spans a thread, or fewer so that each has `least` elements."""
    pieces = max(1, min(thread_count() * per_thread, total // max(least, 1)))
    return list(pairwise(total * piece // pieces for piece in range(pieces + 1)))


def on_threads(work: Callable[[], object], count: int) -> None:
    """Calls `work` on `count` threads, this one included. The first failure stops the rest and is raised."""
    stop = threading.Event()
    failures: list[BaseException] = []

    def guarded() -> None:
        try:
            with stopped_by(stop), using_threads(1):
                work()
        except BaseException as failure:
            failures.append(failure)
            stop.set()

    helpers = [threading.Thread(target=copy_context().run, args=(guarded,)) for _ in range(count - 1)]
    try:
        for helper in helpers:
            helper.start()
        guarded()
        for helper in helpers:
            helper.join()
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

    def drain() -> None:
        while True:
            checkpoint()
            try:
                position, task = queue.pop()
            except IndexError:
                return
            done[position] = work(task)

    on_threads(drain, min(thread_count(), len(queue)))
    return [done[position] for position in range(len(done))]
