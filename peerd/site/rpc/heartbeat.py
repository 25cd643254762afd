"""Keeps bytes arriving at both ends of a busy connection, so that neither sends a ping that would wait behind data."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import grpc

BEAT_SECONDS = 2
SILENT_SECONDS = 2 * BEAT_SECONDS
_RPC = "/peerd.wire.v1.Link/Heartbeat"


class Heartbeat:
    """Beats on a member's channel until it is no longer `needed`, or the call fails."""

    def __init__(self, channel: grpc.aio.Channel, needed: Callable[[], bool], on_beat: Callable[[], None]) -> None:
        self.begun = asyncio.Event()
        """Set when the other end beats, or never will. Data sent earlier could hold the request for that back."""
        self.ended = False
        self._call: grpc.aio.StreamStreamCall[bytes, bytes] = channel.stream_stream(_RPC)()
        self._tasks = [asyncio.create_task(self._send(needed)), asyncio.create_task(self._receive(on_beat))]

    def stop(self) -> None:
        self.ended = True
        self.begun.set()
        self._call.cancel()
        for task in self._tasks:
            task.cancel()

    async def _send(self, needed: Callable[[], bool]) -> None:
        await asyncio.sleep(BEAT_SECONDS)
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            while needed():
                await self._call.write(b"")
                await asyncio.sleep(BEAT_SECONDS)
        self.stop()

    async def _receive(self, on_beat: Callable[[], None]) -> None:
        with suppress(grpc.RpcError):
            async for _ in self._call:
                self.begun.set()
                on_beat()
        self.stop()


@contextmanager
def beating(channel: grpc.Channel) -> Iterator[None]:
    """The same for a command's channel."""
    begun, over = threading.Event(), threading.Event()

    def beats() -> Iterator[bytes]:
        while not over.wait(BEAT_SECONDS):
            yield b""

    def receive() -> None:
        with suppress(grpc.RpcError):
            for _ in call:
                begun.set()
        begun.set()

    method: Any = channel.stream_stream(_RPC)
    call = method(beats())
    threading.Thread(target=receive, daemon=True).start()
    try:
        begun.wait()
        yield
    finally:
        over.set()
        call.cancel()
