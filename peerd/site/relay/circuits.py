"""The caller's end of a circuit: finds a relay that the target is attached to, and gives gRPC a socket to dial."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from peerd.errors import Code, LimitError, RoundError
from peerd.site.context import SiteContext
from peerd.site.relay.service import NotAttachedError, RelayService
from peerd.site.relay.streams import CalledStream, LocalName, SocketStream, Stream, closed_after, splice
from peerd.site.rpc.channels import RetryableError, UnknownRoundError
from peerd.site.rpc.heartbeat import SILENT_SECONDS
from peerd.site.rpc.reach import NO_RELAY, preferred_relays
from peerd.wire.v1.relay_pb2 import Frame

# How long one relay has before the next is asked as well.
_HEAD_START_SECONDS = 0.5
_RELAYS_NAMED = 3


class Circuit:
    """Carries one connection, which gRPC makes to `target`."""

    def __init__(self, site: SiteContext, service: RelayService, to: str, bulk: bool) -> None:
        self.relay = ""
        """Empty until the circuit is open."""
        self.ended = False
        self._site, self._service, self._to, self._bulk = site, service, to, bulk
        self._name = LocalName()
        self.target = self._name.target
        self._settled = asyncio.Event()
        self._attempts: dict[str, asyncio.Task[None]] = {}
        self._problems: dict[str, RoundError | None] = {}
        """By relay. None if the relay is well, and the target is not attached to it."""
        self._task = asyncio.create_task(self._run())

    async def opened(self) -> None:
        await self._settled.wait()
        if not self.relay:
            raise self.unopened()

    def close(self) -> None:
        self.ended = True
        self._settled.set()
        for task in (self._task, *self._attempts.values()):
            task.cancel()

    def unopened(self) -> RoundError:
        """Why it is not open, as far as is known by now."""
        if self.ended and not self._attempts:
            return RoundError(self._to, f"it only dials out, and {NO_RELAY}", Code.UNREACHABLE)
        own, silence = self._site.name, self._site.channels.silence
        waiting = [relay for relay in self._attempts if relay not in self._problems]
        if alive := [relay for relay in waiting if relay == own or silence(relay) < SILENT_SECONDS]:
            return RetryableError(self._to, f"it does not answer through {_either(alive)}", Code.UNREACHABLE)
        if well := [relay for relay, problem in self._problems.items() if not problem]:
            cause = f"it is not connected to {_either(well)}: it is not running, or does not get through"
            return RetryableError(self._to, cause, Code.UNREACHABLE)
        lost = [*filter(None, self._problems.values())]
        lost += [RoundError(relay, "it does not answer", Code.UNREACHABLE) for relay in waiting]
        if not lost:
            return RetryableError(self._to, "it does not answer", Code.UNREACHABLE)
        first, names = lost[0], _either(self._attempts)
        cause = f"it is reached through {names}, and {first.site} {first.cause.removeprefix('it ')}"
        error = RetryableError(self._to, cause, first.code)
        error.was_cut = any(isinstance(one, RetryableError) and one.was_cut for one in lost)
        error.fault = (first.fault if isinstance(first, RetryableError) else None) or RoundError(
            first.site, f"{first.cause.removesuffix('.')}, and no other relay leads to {self._to}.", first.code
        )
        return error

    async def _run(self) -> None:
        try:
            for relay in self._relays():
                if not self.relay:
                    attempt = self._attempts[relay] = asyncio.create_task(self._attempt(relay))
                    await asyncio.wait([attempt], timeout=_HEAD_START_SECONDS)
            if self._attempts:
                await asyncio.wait(self._attempts.values())
        finally:
            self.ended = True
            self._settled.set()

    def _relays(self) -> list[str]:
        """Those that have been heard from come first."""
        own, members = self._site.name, self._site.config.membership().members
        relays = preferred_relays(own, self._to, (name for name, card in members.items() if card.address))
        return sorted(relays, key=lambda name: name != own and self._site.channels.silence(name) > SILENT_SECONDS)

    async def _attempt(self, relay: str) -> None:
        try:
            async with self._through(relay) as far:
                for other in self._attempts.keys() - {relay}:
                    self._attempts[other].cancel()
                await self._carry(relay, far)
        except (NotAttachedError, UnknownRoundError):
            self._problems[relay] = None
        except RoundError as error:
            self._problems[relay] = error
        except (LimitError, OSError) as error:
            self._problems[relay] = RoundError(self._site.name, f"it cannot open a circuit ({error})", Code.BUSY)

    async def _carry(self, relay: str, far: Stream) -> None:
        with self._name.listening() as accept:
            self.relay = relay
            self._settled.set()
            near = await accept()
        with closed_after(near):
            try:
                await splice(SocketStream(near), far)
            finally:
                self.ended = True

    @asynccontextmanager
    async def _through(self, relay: str) -> AsyncIterator[Stream]:
        if relay == self._site.name:
            async with self._service.circuit(relay, self._to, self._bulk) as stream:
                yield stream
            return
        async with self._site.channels.using(relay, bulk=self._bulk) as channel:
            call = channel.method("/peerd.wire.v1.Relay/Connect", "stream_stream")()
            try:
                await (far := CalledStream(call)).begin(Frame(target=self._to, bulk=self._bulk))
                yield far
            finally:
                call.cancel()


def _either(relays: Collection[str]) -> str:
    return " or ".join(sorted(relays)) if len(relays) <= _RELAYS_NAMED else f"any of {len(relays)} relays"
