"""The byte streams that a circuit is made of, and the copying between two of them."""

import asyncio
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import grpc

from peerd.site.rpc.auth import Context
from peerd.site.runtime.tasks import first_of
from peerd.wire.v1.relay_pb2 import Frame

_IS_LINUX = sys.platform == "linux"
_SMALL_BYTES = 16 << 10
_PIECE_BYTES = 256 << 10
_FRAME_BYTES = 1 << 20
_ENDED = (OSError, grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError)


class Stream(Protocol):
    async def read(self) -> bytes:
        """Empty at the end."""

    async def write(self, data: bytes) -> None: ...


class ServedStream:
    """A call that this member serves."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def read(self) -> bytes:
        frame = await self._context.read()
        return frame.data if isinstance(frame, Frame) else b""

    async def write(self, data: bytes) -> None:
        await self._context.write(Frame(data=data))


class CalledStream:
    """A call that this member made."""

    def __init__(self, call: Any) -> None:
        self._call = call

    async def read(self) -> bytes:
        frame = await self._call.read()
        return Frame.FromString(frame).data if isinstance(frame, bytes) else b""

    async def write(self, data: bytes) -> None:
        await self._call.write(Frame(data=data).SerializeToString())

    async def begin(self, first: Frame) -> None:
        """Waits for the relay's first frame. Raises gRPC's error if it refuses."""
        with suppress(asyncio.InvalidStateError):
            await self._call.write(first.SerializeToString())
        await self._call.read()


class SocketStream:
    """To gRPC in this process, which cannot be handed a connection in any other way."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._loop = asyncio.get_running_loop()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _FRAME_BYTES)

    async def read(self) -> bytes:
        """All that is there by now, since a frame costs the same whatever its size."""
        pieces = [await self._loop.sock_recv(self._socket, _PIECE_BYTES)]
        size = len(pieces[0])
        with suppress(BlockingIOError):
            while len(pieces[-1]) >= _SMALL_BYTES and size + _PIECE_BYTES <= _FRAME_BYTES:
                pieces.append(self._socket.recv(_PIECE_BYTES))
                size += len(pieces[-1])
        return b"".join(pieces)

    async def write(self, data: bytes) -> None:
        await self._loop.sock_sendall(self._socket, data)


class LocalName:
    """Of a Unix socket. On Linux it is abstract, so it needs no folder that can be written."""

    def __init__(self) -> None:
        name = f"peerd-{secrets.token_hex(12)}"
        self._path = f"\0{name}" if _IS_LINUX else str(Path(tempfile.gettempdir(), name))
        self.target = f"unix-abstract:{name}" if _IS_LINUX else f"unix:{self._path}"

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[SocketStream]:
        with closed_after(_new_socket()) as connection:
            await asyncio.get_running_loop().sock_connect(connection, self._path)
            yield SocketStream(connection)

    @contextmanager
    def listening(self) -> Iterator[Callable[[], Awaitable[socket.socket]]]:
        """Gives what waits for this process to connect."""

        async def accept() -> socket.socket:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                if not _IS_LINUX or _process_at(connection) == os.getpid():
                    return connection
                connection.close()

        with closed_after(_new_socket()) as listener:
            listener.bind(self._path)
            try:
                listener.listen()
                yield accept
            finally:
                if not _IS_LINUX:
                    Path(self._path).unlink()


@contextmanager
def closed_after(used: socket.socket) -> Iterator[socket.socket]:
    """A cancelled read leaves the event loop only later, and would take the next socket of that number with it."""
    loop = asyncio.get_running_loop()
    with used:
        try:
            yield used
        finally:
            loop.remove_reader(used)
            loop.remove_writer(used)


def _new_socket() -> socket.socket:
    made = socket.socket(socket.AF_UNIX)
    made.setblocking(False)
    return made


def _process_at(connection: socket.socket) -> int:
    return connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)


async def splice(one: Stream, other: Stream, on_data: Callable[[bytes], None] | None = None) -> None:
    """Until either ends. It holds one frame each way, so flow control passes through."""

    async def copy(source: Stream, sink: Stream) -> None:
        with suppress(*_ENDED):
            while data := await source.read():
                if on_data:
                    on_data(data)
                await sink.write(data)

    await first_of(copy(one, other), copy(other, one))
