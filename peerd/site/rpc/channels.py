"""This site's calls to the other members."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from peerd.errors import RoundError
from peerd.site.config.live import LiveConfig
from peerd.site.identity import tls
from peerd.site.identity.cards import Card
from peerd.wire.v1.peer_pb2 import DESCRIPTOR

Reply = TypeVar("Reply", bound=Message)

_SERVICE = DESCRIPTOR.services_by_name["Peer"].full_name
_LASTING = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNIMPLEMENTED)


class SilenceError(RoundError):
    """The call did not get through, but another may."""


class UnknownRoundError(SilenceError):
    """The site answered that it has no such round."""


@dataclass(eq=False)
class _Line:
    ends: tuple[Card, Card]
    channel: grpc.aio.Channel
    calls: int = 0
    methods: dict[tuple[str, bool], Any] = field(default_factory=dict)

    def method(self, rpc: str, whole: bool) -> Any:
        # On the wire, a stream of one message is a unary request, which costs gRPC much less.
        if (rpc, whole) not in self.methods:
            make = self.channel.unary_unary if whole else self.channel.stream_unary
            self.methods[rpc, whole] = make(f"/{_SERVICE}/{rpc}")
        return self.methods[rpc, whole]


class Channels:
    """Keeps a connection to each member. One that fails is replaced, which spares the next call gRPC's back-off."""

    def __init__(self, config: LiveConfig) -> None:
        self._config = config
        self._lines: dict[str, _Line] = {}
        self._retired: list[_Line] = []

    async def call(
        self, site: str, rpc: str, request: bytes | Iterator[bytes], reply: type[Reply], timeout: float | None
    ) -> Reply:
        """One attempt, with the request already serialised. Only after a `SilenceError` is another worth making."""
        line = self._line(site)
        line.calls += 1
        try:
            return reply.FromString(await line.method(rpc, isinstance(request, bytes))(request, timeout=timeout))
        except DecodeError:
            raise RoundError(site, f"its answer to {rpc} does not decode") from None
        except grpc.aio.AioRpcError as error:
            code = error.code()
            if code == grpc.StatusCode.NOT_FOUND:
                raise UnknownRoundError(site, "it has restarted, and lost the round. Mine again.") from None
            if (code == grpc.StatusCode.UNAVAILABLE or code in _LASTING) and self._lines.get(site) is line:
                self._retired.append(self._lines.pop(site))
            cause = f"it {tls.silence(code, error.details(), *line.ends)}"
            raise (RoundError if code in _LASTING else SilenceError)(site, cause) from None
        finally:
            line.calls -= 1
            await self._close_retired()

    async def close(self) -> None:
        await asyncio.gather(*(line.channel.close() for line in (*self._lines.values(), *self._retired)))

    def _line(self, site: str) -> _Line:
        membership = self._config.membership()
        card = membership.sites.get(site)
        if site in self._lines and self._lines[site].ends != (card, membership.own):
            self._retired.append(self._lines.pop(site))
        if not card or not card.address:
            raise RoundError(site, f"it was removed from the members of {membership.own.name}")
        if card.expired:
            raise RoundError(site, f"its certificate expired on {card.expires:%Y-%m-%d}. It needs `peerd rekey`.")
        if site not in self._lines:
            credentials = tls.channel_credentials(membership.own, membership.key, card)
            channel = grpc.aio.secure_channel(card.address.target, credentials, tls.CHANNEL_OPTIONS)
            self._lines[site] = _Line((card, membership.own), channel)
        return self._lines[site]

    async def _close_retired(self) -> None:
        while idle := next((line for line in self._retired if not line.calls), None):
            self._retired.remove(idle)
            await idle.channel.close()
