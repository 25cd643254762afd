"""The Peer service as calls on peerd's own types. Each is one attempt: only a `RetryableError` is worth another."""

from collections.abc import Awaitable, Callable, Iterator

from google.protobuf.message import Message as Protobuf

from peerd.errors import BadMessageError, RoundError
from peerd.packing.messages import Record, parse, serialize
from peerd.protocols.core.messages import Message
from peerd.records.members import News
from peerd.records.rounds import Abort, Invitation, Receipt, ResultPiece, RoundId, RoundRecord, RoundState, Traffic
from peerd.records.status import Description, Probes
from peerd.site.rpc.channels import Channels
from peerd.wire.chunks import CHUNK_BYTES, chunks_of
from peerd.wire.v1 import common_pb2, control_pb2, members_pb2, peer_pb2, relay_pb2

Delivery = Callable[[str], Awaitable[Receipt]]
"""Sends one and the same request to the site that it is given."""


class PeerClient:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels

    def invitation(self, invitation: Invitation, timeout: float) -> Delivery:
        request = serialize(invitation, peer_pb2.Invitation)
        return lambda site: self._call(site, "StartRound", request, timeout, peer_pb2.Receipt, Receipt)

    def message(self, round_id: int, message: Message) -> Delivery:
        """It has no deadline, since a large one takes long."""

        def chunks() -> Iterator[bytes]:
            return (chunk.SerializeToString() for chunk in chunks_of(message.payload, round_id, message.step))

        whole = next(chunks()) if len(message.payload) <= CHUNK_BYTES else None
        return lambda site: self._call(site, message.kind.value, whole or chunks(), None, peer_pb2.Receipt, Receipt)

    async def abort_round(self, site: str, abort: Abort, timeout: float) -> None:
        await self._channels.call(site, "AbortRound", serialize(abort, peer_pb2.Abort), timeout)

    async def check_round(self, site: str, round_id: int, timeout: float) -> RoundState:
        request = serialize(RoundId(round_id), peer_pb2.RoundId)
        return await self._call(site, "CheckRound", request, timeout, peer_pb2.RoundState, RoundState)

    async def traffic(self, site: str, round_id: int, timeout: float) -> Traffic:
        request = serialize(RoundId(round_id), peer_pb2.RoundId)
        return await self._call(site, "GetTraffic", request, timeout, common_pb2.Traffic, Traffic)

    async def find_result(self, site: str, round_id: int, timeout: float) -> RoundRecord:
        request = serialize(RoundId(round_id), peer_pb2.RoundId)
        return await self._call(site, "FindResult", request, timeout, control_pb2.RoundRecord, RoundRecord)

    async def result_piece(self, site: str, wanted: ResultPiece, timeout: float) -> ResultPiece:
        request = serialize(wanted, peer_pb2.ResultPiece)
        return await self._call(site, "FetchResult", request, timeout, peer_pb2.ResultPiece, ResultPiece, bulk=True)

    async def exchange(self, site: str, news: News, timeout: float) -> News:
        rpc, request = f"/{members_pb2.DESCRIPTOR.package}.Members/Exchange", serialize(news, members_pb2.News)
        return await self._call(site, rpc, request, timeout, members_pb2.News, News)

    async def describe(self, site: str, timeout: float) -> Description:
        return await self._call(site, "Describe", b"", timeout, common_pb2.Description, Description)

    async def ping(self, site: str, timeout: float) -> None:
        await self._channels.call(site, "/peerd.wire.v1.Link/Ping", b"", timeout)

    async def probe(self, site: str, timeout: float) -> Probes:
        return await self._call(site, "/peerd.wire.v1.Link/Probe", b"", timeout, relay_pb2.Probes, Probes)

    async def _call(
        self,
        site: str,
        rpc: str,
        request: bytes | Iterator[bytes],
        timeout: float | None,
        kind: type[Protobuf],
        record: type[Record],
        bulk: bool = False,
    ) -> Record:
        reply = await self._channels.call(site, rpc, request, timeout, bulk=bulk)
        try:
            return parse(reply, kind, record) if reply else record()
        except BadMessageError as error:
            raise RoundError(site, f"its answer to {rpc} does not decode", error.code) from None
