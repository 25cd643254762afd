"""This site's gRPC channels to the other members: direct to those with an address, and through a relay to the rest."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import grpc

from peerd.errors import Code, InputError, RoundError
from peerd.site.config.live import LiveConfig
from peerd.site.identity import tls
from peerd.site.identity.cards import Card
from peerd.site.rpc.errors import Side, diagnose
from peerd.site.rpc.heartbeat import SILENT_SECONDS, Heartbeat

_PEER_SERVICE = "/peerd.wire.v1.Peer/"
_PERMANENT = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNIMPLEMENTED)
# No ping waits long behind a request of this size.
_SMALL_BYTES = 4096
_IDLE_CIRCUIT_SECONDS = 120


class RetryableError(RoundError):
    """The call did not get through, but another may."""

    side = Side.DIALLED
    was_cut = False
    """Whether a connection had been made, and was lost."""
    fault: RoundError | None = None
    """Set if the cause lies with another member: the caller itself, or a relay."""

    def final(self, addition: str = "") -> RoundError:
        """For whoever gives up. `addition` goes on with what is said of the site that was called."""
        return self.fault or RoundError(self.site, f"{self.cause.removesuffix('.')}{addition}.", self.code)


class UnknownRoundError(RetryableError):
    """The site answered that it has no such round."""

    code = Code.INTERRUPTED


class _CircuitLostError(RetryableError):
    """Another relay may do, or else the attempt to find one tells what happened."""


class Circuit(Protocol):
    """What a channel needs of `relay.circuits`, which itself makes calls."""

    relay: str
    ended: bool
    target: str

    async def opened(self) -> None: ...
    def unopened(self) -> RoundError: ...
    def close(self) -> None: ...


@dataclass(eq=False)
class Channel:
    ends: tuple[Card, Card]
    """The member that is dialled, and this site."""
    grpc_channel: grpc.aio.Channel
    circuit: Circuit | None
    calls: int = 0
    large_calls: int = 0
    last_used: float = 0
    heartbeat: Heartbeat | None = None
    methods: dict[tuple[str, str], Any] = field(default_factory=dict)

    @property
    def beats(self) -> bool:
        return self.heartbeat is not None and not self.heartbeat.ended

    def method(self, rpc: str, kind: str) -> Any:
        """`rpc` is "/package.Service/Method", or a method of Peer. `kind` is such as "unary_stream"."""
        if (rpc, kind) not in self.methods:
            path = rpc if rpc.startswith("/") else _PEER_SERVICE + rpc
            self.methods[rpc, kind] = getattr(self.grpc_channel, kind)(path)
        return self.methods[rpc, kind]

    async def close(self) -> None:
        if self.heartbeat:
            self.heartbeat.stop()
        if self.circuit:
            self.circuit.close()
        await self.grpc_channel.close()


class Channels:
    """Keeps two channels to each member: one for bulk, and one for small calls, which so never wait behind data.

    One that fails is replaced, which spares the next call gRPC's back-off.
    """

    def __init__(self, config: LiveConfig) -> None:
        self.new_circuit: Callable[[str, bool], Circuit] | None = None
        """Set while the daemon relays. It takes the site, and whether the circuit is for bulk."""
        self._config = config
        self._open: dict[tuple[str, bool], Channel] = {}
        self._retired: list[Channel] = []
        self._heard: dict[str, float] = {}

    async def call(
        self, site: str, rpc: str, request: bytes | Iterator[bytes], timeout: float | None, *, bulk: bool = False
    ) -> bytes:
        """One attempt, from and to serialised messages. Pass `bulk` if the reply may be large.

        A call with no timeout goes with the bulk too.
        """
        # On the wire, a stream of one message is a unary request, which costs gRPC much less.
        kind = "unary_unary" if isinstance(request, bytes) else "stream_unary"
        large = bulk or not isinstance(request, bytes) or len(request) > _SMALL_BYTES

        async def attempt(seconds: float | None) -> bytes:
            async with self.using(site, bulk=bulk or timeout is None, large=large, timeout=seconds) as channel:
                reply: bytes = await channel.method(rpc, kind)(request)
                return reply

        began = time.monotonic()
        try:
            return await attempt(timeout)
        except _CircuitLostError:
            if timeout is None or not isinstance(request, bytes):
                raise
        return await attempt(began + timeout - time.monotonic())

    @asynccontextmanager
    async def using(
        self, site: str, *, bulk: bool, large: bool = True, timeout: float | None = None
    ) -> AsyncIterator[Channel]:
        """For one call of any kind, whose failure becomes our error. `large`: it may carry much, or last."""
        channel = self._channel(site, bulk)
        channel.calls += 1
        channel.large_calls += large
        try:
            async with asyncio.timeout(timeout):
                if channel.circuit:
                    await channel.circuit.opened()
                elif large:
                    await self._beat(site, channel)
                yield channel
        except grpc.aio.AioRpcError as error:
            raise self._failed(channel, bulk, error.code(), error.details()) from None
        except TimeoutError:
            raise self._failed(channel, bulk, grpc.StatusCode.DEADLINE_EXCEEDED, None) from None
        finally:
            channel.calls -= 1
            channel.large_calls -= large
            channel.last_used = time.monotonic()
            await self._close_retired()

    def heard_from(self, site: str) -> None:
        """For a sign of life that cannot have waited behind data."""
        self._heard[site] = time.monotonic()

    def silence(self, site: str) -> float:
        """The seconds since the last such sign."""
        return time.monotonic() - self._heard.get(site, -math.inf)

    async def prune_circuits(self, is_passed_over: Callable[[str], bool]) -> None:
        """Gives up those that are idle, and those through a relay that is passed over."""
        for (site, bulk), channel in list(self._open.items()):
            if not (circuit := channel.circuit):
                continue
            if circuit.relay and is_passed_over(circuit.relay):
                self._retire(site, bulk)
                # A large message goes on while its connection lives, for the link may only be slow.
                if not channel.large_calls:
                    circuit.close()
            elif not channel.calls and time.monotonic() - channel.last_used > _IDLE_CIRCUIT_SECONDS:
                self._retire(site, bulk)
        await self._close_retired()

    async def close(self) -> None:
        await asyncio.gather(*(channel.close() for channel in (*self._open.values(), *self._retired)))

    async def _beat(self, site: str, channel: Channel) -> None:
        def on_beat() -> None:
            # A relay beats on both channels, and sends data on the one for bulk.
            small = self._open.get((site, False))
            if not small or small is channel or not small.beats:
                self.heard_from(site)

        if not channel.heartbeat or not channel.beats:
            channel.heartbeat = Heartbeat(channel.grpc_channel, lambda: channel.large_calls > 0, on_beat)
        await channel.heartbeat.begun.wait()

    def _failed(self, channel: Channel, bulk: bool, status: grpc.StatusCode, details: str | None) -> RoundError:
        (dialled, own), circuit = channel.ends, channel.circuit
        if status == grpc.StatusCode.NOT_FOUND:
            return UnknownRoundError(dialled.name, "it has restarted, and lost the round. Mine again.")
        # A connection may have died without a word. If it is still being made, or the site is heard, it is only slow.
        is_made = circuit is not None or channel.grpc_channel.get_state() == grpc.ChannelConnectivity.READY
        is_late = status == grpc.StatusCode.DEADLINE_EXCEEDED
        is_suspect = is_late and is_made and self.silence(dialled.name) > SILENT_SECONDS
        is_broken = status == grpc.StatusCode.UNAVAILABLE or status in _PERMANENT
        if (is_broken or is_suspect) and self._open.get((dialled.name, bulk)) is channel:
            self._retire(dialled.name, bulk)
        if circuit and not circuit.relay:
            return circuit.unopened()
        cause, code, side = diagnose(status, details, dialled, own, circuit.relay if circuit else "")
        if status in _PERMANENT:
            return RoundError(dialled.name, f"it {cause}", code)
        is_lost = circuit and status == grpc.StatusCode.UNAVAILABLE
        error = (_CircuitLostError if is_lost else RetryableError)(dialled.name, f"it {cause}", code)
        error.side = side
        error.was_cut = status == grpc.StatusCode.UNAVAILABLE and (bool(circuit) or "to connect" not in (details or ""))
        if side is Side.CALLER:
            error.fault = RoundError(own.name, f"{dialled.name} {cause}.", code)
        return error

    def _channel(self, site: str, bulk: bool) -> Channel:
        membership = self._config.membership()
        card, own = membership.members.get(site), membership.own
        if (held := self._open.get((site, bulk))) and (
            held.ends != (card, own) or (held.circuit and held.circuit.ended)
        ):
            self._retire(site, bulk)
        if not card:
            raise RoundError(site, f"it was removed from the members of {own.name}", Code.INTERRUPTED)
        if invalidity := card.invalidity():
            raise RoundError(site, f"its certificate {invalidity}.", Code.NOT_TRUSTED)
        if (site, bulk) not in self._open:
            self._open[site, bulk] = self._new_channel(card, own, membership.key, bulk)
        return self._open[site, bulk]

    def _new_channel(self, card: Card, own: Card, key: bytes, bulk: bool) -> Channel:
        credentials = tls.channel_credentials(own, key, card)
        if card.address:
            try:
                options = tls.channel_options(card.address)
            except InputError as error:
                raise RoundError(own.name, str(error), Code.UNREACHABLE) from None
            return Channel((card, own), grpc.aio.secure_channel(card.address.target, credentials, options), None)
        if not self.new_circuit:
            raise RoundError(card.name, f"it only dials out, and {own.name} uses no relay now.", Code.UNREACHABLE)
        circuit = self.new_circuit(card.name, bulk)
        grpc_channel = grpc.aio.secure_channel(circuit.target, credentials, tls.RELAYED_CHANNEL_OPTIONS)
        return Channel((card, own), grpc_channel, circuit)

    def _retire(self, site: str, bulk: bool) -> None:
        self._retired.append(self._open.pop((site, bulk)))

    async def _close_retired(self) -> None:
        while idle := next((channel for channel in self._retired if not channel.calls), None):
            self._retired.remove(idle)
            await idle.close()
