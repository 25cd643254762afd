"""The Peer service: what this site answers to the other members."""

from dataclasses import replace
from functools import partial
from typing import NoReturn

import grpc

from peerd.errors import BadMessageError, PeerdError, bad_message_from
from peerd.limits import MAX_MESSAGE_BYTES
from peerd.packing.messages import from_message
from peerd.protocols.core.messages import Kind, Message
from peerd.records.rounds import Abort, Failure, Invitation, Receipt, ResultPiece, RoundRecord, RoundState, Traffic
from peerd.records.status import Description
from peerd.site.context import SiteContext
from peerd.site.rounds.driver import Driver
from peerd.site.rounds.missed import SharedResults
from peerd.site.rounds.scheduler import Ended, Scheduler
from peerd.site.rpc.auth import Call, Handler, Role, Routes
from peerd.site.rpc.inbound import InboundLimits
from peerd.site.rpc.status import describe
from peerd.site.runtime.logs import log
from peerd.site.store import rounds
from peerd.wire.chunks import Joiner
from peerd.wire.codec import check_wire_version, read_request
from peerd.wire.v1 import common_pb2, peer_pb2

_EARLY_MESSAGE_SECONDS = 2
# The invitation may have been withdrawn, and then whoever asked for the round is kept waiting this long.
_EARLY_ABORT_SECONDS = 0.1


class PeerService:
    descriptor = peer_pb2.DESCRIPTOR.services_by_name["Peer"]

    def __init__(self, site: SiteContext, scheduler: Scheduler) -> None:
        self._site = site
        self._scheduler = scheduler
        self._inbound = InboundLimits()
        self._results = SharedResults(site)

    def routes(self) -> Routes:
        handlers: dict[str, Handler] = {
            "StartRound": self.start_round,
            "AbortRound": self.abort_round,
            "CheckRound": self.check_round,
            "Describe": self.describe,
            "GetTraffic": self.get_traffic,
            "FindResult": self.find_result,
            "FetchResult": self.fetch_result,
            **{kind.value: partial(self.receive_message, kind) for kind in Kind},
        }
        return {name: (handler, {Role.MEMBER}) for name, handler in handlers.items()}

    async def start_round(self, call: Call, request: peer_pb2.Invitation) -> Receipt:
        try:
            check_wire_version(request.wire_version, call.caller)
            joined = self._scheduler.join(read_request(request, Invitation), call.caller)
        except PeerdError as error:
            log.warning("round refused", extra={"starter": call.caller, "cause": str(error)})
            return Receipt(Failure.of(error, self._site.name))
        if isinstance(joined, Driver):
            await joined.answered.wait()
        return Receipt(joined.failure)

    async def abort_round(self, call: Call, request: peer_pb2.Abort) -> Receipt:
        abort = from_message(request, Abort)
        found = await self._scheduler.expect(abort.round, call.caller, _EARLY_ABORT_SECONDS) or await _unknown(call)
        if isinstance(found, Driver):
            found.fail_as_reported(call.caller, abort.failure)
            # So whoever asked hears of the failure only once it is in every audit log.
            if call.caller == found.spec.starter:
                await self._scheduler.wound_down(abort.round)
        return Receipt()

    async def check_round(self, call: Call, request: peer_pb2.RoundId) -> RoundState:
        self._site.channels.heard_from(call.caller)
        return (self._scheduler.find(request.round, call.caller) or await _unknown(call)).state()

    async def describe(self, call: Call, _: object) -> Description:
        return await describe(self._site, self._scheduler, call.caller)

    async def get_traffic(self, call: Call, request: peer_pb2.RoundId) -> Traffic:
        record = await self._site.read(lambda connection: rounds.find(connection, request.round))
        if record is None or call.caller not in record.sites:
            await _unknown(call)
        return replace(record.traffic or Traffic(), coverage=record.coverage)

    async def find_result(self, call: Call, request: peer_pb2.RoundId) -> RoundRecord:
        return await self._results.find(call.caller, request.round)

    async def fetch_result(self, call: Call, request: peer_pb2.ResultPiece) -> ResultPiece:
        return await self._results.piece(call.caller, from_message(request, ResultPiece))

    async def receive_message(self, kind: Kind, call: Call, _: object) -> Receipt:
        with self._inbound.open_call(call.caller):
            first = await call.next_chunk()
            found = await self._scheduler.expect(first.round, call.caller, _EARLY_MESSAGE_SECONDS)
            if not isinstance(found, Driver):
                return Receipt(found.failure) if isinstance(found, Ended) else await _unknown(call)
            try:
                await self._assemble(found, kind, call, first)
            except BadMessageError as error:
                found.fail(Failure.of(bad_message_from(call.caller, error), self._site.name))
            if kind is Kind.VERDICT and call.caller == found.spec.starter:
                await found.over.wait()
            return Receipt(found.failure)

    async def _assemble(self, driver: Driver, kind: Kind, call: Call, first: common_pb2.Chunk) -> None:
        """The first chunk gives the size, so every limit is applied before another chunk is read."""
        joiner, size = Joiner(MAX_MESSAGE_BYTES), len(first.data) + first.remaining
        payload = joiner.add(first)
        if payload is None:
            async with self._inbound.assembling(call.caller, size):
                chunk = first
                # The chunks to come need room, and so does the copy that joins them all.
                while payload is None and driver.accepts(call.caller, size, chunk.remaining + size):
                    payload = joiner.add(chunk := await call.next_chunk())
        if payload is not None:
            driver.receive(call.caller, Message(kind, first.step, payload))


async def _unknown(call: Call) -> NoReturn:
    await call.context.abort(grpc.StatusCode.NOT_FOUND, "no such round")
