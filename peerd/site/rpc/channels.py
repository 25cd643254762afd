"""This site's gRPC channels to the other members."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import grpc

from peerd.errors import Code, RoundError
from peerd.site.config.live import LiveConfig
from peerd.site.identity import tls
from peerd.site.identity.cards import Card
from peerd.site.rpc.errors import diagnose
from peerd.wire.v1.peer_pb2 import DESCRIPTOR

_SERVICE = DESCRIPTOR.services_by_name["Peer"].full_name
_PERMANENT = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNIMPLEMENTED)


class RetryableError(RoundError):
    """The call did not get through, but another may."""


class UnknownRoundError(RetryableError):
    """The site answered that it has no such round."""

    code = Code.INTERRUPTED


@dataclass(eq=False)
class _Channel:
    ends: tuple[Card, Card]
    grpc_channel: grpc.aio.Channel
    calls: int = 0
    methods: dict[tuple[str, bool], Any] = field(default_factory=dict)

    def method(self, rpc: str, unary: bool) -> Any:
        # On the wire, a stream of one message is a unary request, which costs gRPC much less.
        if (rpc, unary) not in self.methods:
            make = self.grpc_channel.unary_unary if unary else self.grpc_channel.stream_unary
            self.methods[rpc, unary] = make(f"/{_SERVICE}/{rpc}")
        return self.methods[rpc, unary]


class Channels:
    """Keeps a channel to each member. One that fails is replaced, which spares the next call gRPC's back-off."""

    def __init__(self, config: LiveConfig) -> None:
        self._config = config
        self._open: dict[str, _Channel] = {}
        self._retired: list[_Channel] = []

    async def call(self, site: str, rpc: str, request: bytes | Iterator[bytes], timeout: float | None) -> bytes:
        """One attempt, from and to serialised messages."""
        channel = self._channel(site)
        channel.calls += 1
        try:
            reply: bytes = await channel.method(rpc, isinstance(request, bytes))(request, timeout=timeout)
            return reply
        except grpc.aio.AioRpcError as error:
            status = error.code()
            if status == grpc.StatusCode.NOT_FOUND:
                raise UnknownRoundError(site, "it has restarted, and lost the round. Mine again.") from None
            if (status == grpc.StatusCode.UNAVAILABLE or status in _PERMANENT) and self._open.get(site) is channel:
                self._retired.append(self._open.pop(site))
            cause, code = diagnose(status, error.details(), *channel.ends)
            raise (RoundError if status in _PERMANENT else RetryableError)(site, f"it {cause}", code) from None
        finally:
            channel.calls -= 1
            await self._close_retired()

    async def close(self) -> None:
        await asyncio.gather(*(channel.grpc_channel.close() for channel in (*self._open.values(), *self._retired)))

    def _channel(self, site: str) -> _Channel:
        membership = self._config.membership()
        card, own = membership.members.get(site), membership.own
        if site in self._open and self._open[site].ends != (card, own):
            self._retired.append(self._open.pop(site))
        if not card or not card.address:
            raise RoundError(site, f"it was removed from the members of {own.name}", Code.INTERRUPTED)
        if invalidity := card.invalidity():
            raise RoundError(site, f"its certificate {invalidity}.", Code.NOT_TRUSTED)
        if site not in self._open:
            credentials = tls.channel_credentials(own, membership.key, card)
            channel = grpc.aio.secure_channel(card.address.target, credentials, tls.CHANNEL_OPTIONS)
            self._open[site] = _Channel((card, own), channel)
        return self._open[site]

    async def _close_retired(self) -> None:
        while idle := next((channel for channel in self._retired if not channel.calls), None):
            self._retired.remove(idle)
            await idle.grpc_channel.close()
