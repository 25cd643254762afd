"""The Relay service: holds the calls of the sites that dial out, and joins other members' circuits to them."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import grpc

from peerd.errors import BadMessageError, Code, LimitError
from peerd.site import limits
from peerd.site.context import SiteContext
from peerd.site.relay.attachments import LONGEST_PAUSE_SECONDS
from peerd.site.relay.streams import ServedStream, Stream, splice
from peerd.site.rpc.auth import Call, Role, Routes
from peerd.site.runtime.logs import log
from peerd.site.runtime.tasks import first_of
from peerd.wire.v1 import relay_pb2
from peerd.wire.v1.relay_pb2 import Frame, Incoming

# The target's daemon may just be starting.
_ATTACH_SECONDS = 1


class NotAttachedError(Exception):
    """The target keeps no call open here."""


@dataclass(eq=False)
class _Attachment:
    incoming: asyncio.Queue[Incoming] = field(default_factory=asyncio.Queue)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class _Ticket:
    target: str
    stream: Stream | None = None
    accepted: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class RelayService:
    descriptor = relay_pb2.DESCRIPTOR.services_by_name["Relay"]

    def __init__(self, site: SiteContext) -> None:
        self._site = site
        self._attached: dict[str, _Attachment] = {}
        self._on_attach = asyncio.Event()
        self._tickets: dict[int, _Ticket] = {}
        self._numbers = itertools.count(1)
        self._circuits: Counter[tuple[str, str]] = Counter()
        self._recheck = asyncio.Event()
        self._closed = False
        self._all_back = time.monotonic() + LONGEST_PAUSE_SECONDS + _ATTACH_SECONDS
        """By then every site that is up has noticed that this member is."""

    def routes(self) -> Routes:
        handlers = {"Attach": self.attach, "Connect": self.connect, "Accept": self.accept}
        return {name: (handler, {Role.MEMBER}) for name, handler in handlers.items()}

    def recheck(self) -> None:
        """Ends the calls of those who are no longer members."""
        self._recheck.set()
        self._recheck = asyncio.Event()

    def close(self) -> None:
        self._closed = True
        self.recheck()

    async def attach(self, call: Call, _: object) -> None:
        async def announce() -> None:
            await call.context.write(Incoming())
            while True:
                await call.context.write(await attachment.incoming.get())

        if earlier := self._attached.get(call.caller):
            earlier.ended.set()
        attachment = self._attached[call.caller] = _Attachment()
        self._on_attach.set()
        self._on_attach.clear()
        log.info("site attached", extra={"member": call.caller})
        try:
            await self._while_member(call, announce(), attachment.ended.wait())
        finally:
            attachment.ended.set()
            if self._attached.get(call.caller) is attachment:
                del self._attached[call.caller]
                log.info("site detached", extra={"member": call.caller})

    async def connect(self, call: Call, _: object) -> None:
        def count(data: bytes) -> None:
            self._site.metrics.add("relayed_bytes", call.caller, len(data))

        async def carry() -> None:
            first = await _first_frame(call)
            async with self.circuit(call.caller, first.target, first.bulk) as far:
                await call.context.write(Frame())
                await splice(ServedStream(call.context), far, count)

        try:
            await self._while_member(call, carry())
        except NotAttachedError:
            await call.context.abort(grpc.StatusCode.NOT_FOUND, "not attached")

    async def accept(self, call: Call, _: object) -> None:
        number = (await _first_frame(call)).ticket
        ticket = self._tickets.get(number)
        if not ticket or ticket.target != call.caller:
            await call.context.abort(grpc.StatusCode.NOT_FOUND, "no such ticket")
        del self._tickets[number]
        try:
            await call.context.write(Frame())
            ticket.stream = ServedStream(call.context)
        finally:
            ticket.accepted.set()
        await self._while_member(call, ticket.ended.wait())

    @asynccontextmanager
    async def circuit(self, caller: str, target: str, bulk: bool) -> AsyncIterator[Stream]:
        """The target's end, once it has accepted. The caller may be this member itself."""
        if target not in self._site.config.membership().members:
            raise NotAttachedError
        if self._circuits[caller, target] >= limits.MAX_CIRCUITS_PER_PAIR:
            raise LimitError(f"{caller} has too many circuits to {target}", code=Code.BUSY)
        self._circuits[caller, target] += 1
        number, ticket = next(self._numbers), _Ticket(target)
        try:
            attachment = await self._attachment(target)
            self._tickets[number] = ticket
            # A target that does not read its call is not sent more than it has circuits.
            if attachment.incoming.qsize() <= self._circuits.total():
                attachment.incoming.put_nowait(Incoming(ticket=number, bulk=bulk))
                await first_of(ticket.accepted.wait(), attachment.ended.wait())
            if not ticket.stream:
                raise NotAttachedError
            yield ticket.stream
        finally:
            self._circuits[caller, target] -= 1
            self._tickets.pop(number, None)
            ticket.ended.set()

    async def _attachment(self, target: str) -> _Attachment:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(_ATTACH_SECONDS, self._all_back - time.monotonic())):
                while target not in self._attached:
                    await self._on_attach.wait()
                return self._attached[target]
        raise NotAttachedError

    async def _while_member(self, call: Call, *works: Coroutine[Any, Any, object]) -> None:
        async def refused() -> None:
            while not self._closed:
                recheck = self._recheck
                await call.check_again()
                await recheck.wait()

        await first_of(refused(), *works)


async def _first_frame(call: Call) -> Frame:
    frame = await call.context.read()
    if not isinstance(frame, Frame):
        raise BadMessageError("the stream ended before its first frame")
    return frame
