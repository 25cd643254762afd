"""The Control service: what this site does for its operator and its analysts."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from sqlite3 import Connection

from peerd.errors import Code, RoundError
from peerd.limits import MAX_PRODUCT_TABLE_BYTES
from peerd.packing.messages import serialize, to_message
from peerd.packing.outcomes import pack_outcome
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import Outcome
from peerd.protocols.registry import protocol_for
from peerd.records.question import Question
from peerd.records.rounds import ResultHead, RoundId
from peerd.records.status import MeshStatus
from peerd.site.context import SiteContext
from peerd.site.identity.addresses import check_name
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rpc.auth import Call, Role, Routes
from peerd.site.rpc.dataset_service import DatasetService
from peerd.site.rpc.status import advice_without, mesh_status
from peerd.site.runtime.threads import in_thread
from peerd.site.store import rounds
from peerd.wire.chunks import CHUNK_BYTES, chunks_of
from peerd.wire.codec import check_protocol_is_known, read_request
from peerd.wire.v1 import common_pb2, control_pb2
from peerd.wire.v1.control_pb2 import RoundEvent

_OPERATOR = {Role.OPERATOR}
_ANALYSTS_TOO = {Role.OPERATOR, Role.ANALYST}
_TRAFFIC_SECONDS = 2


class ControlService:
    descriptor = control_pb2.DESCRIPTOR.services_by_name["Control"]

    def __init__(self, site: SiteContext, scheduler: Scheduler, datasets: DatasetService) -> None:
        self._datasets = datasets
        self._site = site
        self._scheduler = scheduler

    def routes(self) -> Routes:
        return {
            "Mine": (self.mine, _ANALYSTS_TOO),
            "MineRolledUp": (self.mine_rolled_up, _ANALYSTS_TOO),
            "GetResult": (self.get_result, _ANALYSTS_TOO),
            "ListRounds": (partial(self.list_rounds, with_sent=False), _ANALYSTS_TOO),
            "Audit": (partial(self.list_rounds, with_sent=True), _OPERATOR),
            "Status": (self.status, _OPERATOR),
            **self._datasets.routes(),
        }

    async def mine(self, call: Call, request: common_pb2.Question) -> None:
        await self._mine(call, read_request(request, Question))

    async def mine_rolled_up(self, call: Call, _: object) -> None:
        question = read_request(common_pb2.Question.FromString(await call.next_string(CHUNK_BYTES)), Question)
        await self._mine(call, question, await call.next_string(2 * MAX_PRODUCT_TABLE_BYTES))

    async def _mine(self, call: Call, question: Question, products: bytes = b"") -> None:
        check_protocol_is_known(question)
        protocol_for(question.query())
        check_name(question.dataset, "--dataset")
        levels: asyncio.Queue[Progress | None] = asyncio.Queue()
        analyst = call.caller if call.role is Role.ANALYST else ""
        async with self._scheduler.starting(question, analyst, levels.put_nowait, products) as driver:
            await call.check_again()
            while level := await levels.get():
                await call.check_again()
                await call.context.write(RoundEvent(level=to_message(level, RoundEvent.Level)))
        outcome, driver.outcome = driver.outcome, None
        if failure := driver.failure:
            if failure.code is Code.UNREACHABLE:
                advice = await advice_without(self._site, self._scheduler, driver.spec, failure.site)
                failure = replace(failure, advice=advice)
            await self._scheduler.wound_down(driver.id)
            await call.context.write(RoundEvent(failure=to_message(failure, common_pb2.Failure)))
        elif outcome:
            await self._send_result(call, ResultHead(driver.worker.record), outcome)

    async def get_result(self, call: Call, request: control_pb2.ResultRequest) -> None:
        round_id = read_request(request, RoundId).round

        def fetch(connection: Connection) -> tuple[ResultHead, Outcome]:
            record = rounds.finished(connection, round_id)
            last = record if round_id else rounds.latest(connection)
            head = ResultHead(record, passed_over=replace(last, sent=()) if last and last != record else None)
            self._site.make_room_for_result(rounds.outcome_bytes(connection, record.round))
            return head, rounds.outcome(connection, record.round)

        head, outcome = await self._site.read(fetch)
        if (record := head.record).starter != self._site.name:
            # Sent to everyone in the round, these figures would grow with the square of the sites.
            with suppress(RoundError):
                record.traffic = await self._site.peers.traffic(record.starter, record.round, _TRAFFIC_SECONDS)
                record.coverage = record.traffic.coverage or record.coverage
        await self._send_result(call, head, outcome)

    async def list_rounds(self, call: Call, request: control_pb2.ListRequest, *, with_sent: bool) -> None:
        read_request(request, dict)
        for record in await self._site.read(lambda connection: list(rounds.records(connection))):
            await call.context.write(record if with_sent else replace(record, sent=()))

    async def status(self, call: Call, request: control_pb2.StatusRequest) -> MeshStatus:
        read_request(request, dict)
        return await mesh_status(self._site, self._scheduler)

    async def _send_result(self, call: Call, head: ResultHead, outcome: Outcome) -> None:
        # A category may have the name of an item, and must not get that item's label.
        items = head.record.unlisted if outcome.query.roll_up else outcome.lattice.names

        def packed() -> list[bytes]:
            labels = self._site.store.labels_for(head.record.question.dataset, items)
            answer = serialize(replace(head, record=replace(head.record, sent=()), labels=labels), control_pb2.Answer)
            return [answer, pack_outcome(outcome, control_pb2.OutcomeHead)]

        for string in await in_thread(packed):
            for chunk in chunks_of(string):
                await call.check_again()
                await call.context.write(RoundEvent(chunk=chunk))
