"""Runs blocking work off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Value = TypeVar("Value")


def in_thread(work: Callable[[], Value]) -> asyncio.Future[Value]:
    """On a thread of its own, which ends with it. In a pool, a few long rounds would hold up everything else."""
    done: Future[Value] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    waiter = asyncio.wrap_future(done)
    threading.Thread(target=run, daemon=True).start()
    return waiter


async def to_completion(work: Callable[[], Value]) -> Value:
    """Like `in_thread`, but a cancelled caller waits for the work, and so may clean up after it."""
    running = in_thread(work)
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.gather(running, return_exceptions=True)
