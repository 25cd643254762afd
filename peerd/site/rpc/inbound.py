"""Bounds what a member can make this site hold while its messages are still arriving."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from peerd.errors import Code, LimitError
from peerd.site import limits


class InboundLimits:
    """Lives on the event loop."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        self._released = asyncio.Event()

    @contextmanager
    def open_call(self, member: str) -> Iterator[None]:
        if self._calls[member] >= limits.MAX_OPEN_MESSAGES_PER_MEMBER:
            raise LimitError("too many messages at once", code=Code.BUSY)
        self._calls[member] += 1
        try:
            yield
        finally:
            self._calls[member] -= 1

    @asynccontextmanager
    async def assembling(self, member: str, size: int) -> AsyncIterator[None]:
        """Waits until the member's unfinished messages leave room. Meanwhile flow control holds its chunks back."""
        while self._bytes[member] + size > limits.MAX_UNFINISHED_BYTES_PER_MEMBER:
            await self._released.wait()
        self._bytes[member] += size
        try:
            yield
        finally:
            self._bytes[member] -= size
            self._released.set()
            self._released.clear()
