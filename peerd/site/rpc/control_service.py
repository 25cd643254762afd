"""The Control service: what this site does for its operator and its analysts."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from sqlite3 import Connection

from peerd.errors import Code, PeerdError, RoundError
from peerd.limits import MAX_PRODUCT_TABLE_BYTES
from peerd.packing.messages import serialize, to_message
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import Outcome
from peerd.protocols.registry import PRIVATE_PROTOCOL, protocol_for
from peerd.records.audit import AuditEntry
from peerd.records.question import Question
from peerd.records.rounds import Asker, Failure, ResultHead, RoundId, RoundRecord, round_name
from peerd.records.status import MeshStatus
from peerd.site.context import SiteContext
from peerd.site.identity.addresses import check_name
from peerd.site.policy import Policy
from peerd.site.rounds.missed import fetch_if_missed
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rpc.approval_service import ApprovalService
from peerd.site.rpc.auth import Call, Role, Routes
from peerd.site.rpc.channels import RetryableError
from peerd.site.rpc.dataset_service import DatasetService
from peerd.site.rpc.status import advice_without, mesh_status
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread
from peerd.site.store import audit, rounds
from peerd.wire.chunks import CHUNK_BYTES, chunks_of
from peerd.wire.codec import check_protocol_is_known, read_request
from peerd.wire.outcomes import outcome_to_wire
from peerd.wire.v1 import common_pb2, control_pb2
from peerd.wire.v1.control_pb2 import RoundEvent

_OPERATOR = {Role.OPERATOR}
_ANALYSTS_TOO = {Role.OPERATOR, Role.ANALYST}
_TRAFFIC_SECONDS = 2
_LISTS_DIFFER = Code.MEMBERS_DIFFER, Code.NOT_TRUSTED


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
            "ListRounds": (self.list_rounds, _ANALYSTS_TOO),
            "Audit": (self.audit, _OPERATOR),
            "Status": (self.status, _OPERATOR),
            **self._datasets.routes(),
            **ApprovalService(self._site).routes(),
        }

    async def mine(self, call: Call, request: common_pb2.Question) -> None:
        await self._mine(call, read_request(request, Question))

    async def mine_rolled_up(self, call: Call, _: object) -> None:
        question = read_request(common_pb2.Question.FromString(await call.next_string(CHUNK_BYTES)), Question)
        await self._mine(call, question, await call.next_string(2 * MAX_PRODUCT_TABLE_BYTES))

    async def _mine(self, call: Call, question: Question, products: bytes = b"", again: bool = False) -> None:
        self._site.check_confirmed()
        private = self._policy().is_private
        if question.picks_protocol:
            chosen = {"protocol": PRIVATE_PROTOCOL} if private else {}
            question = replace(question, options={**question.options, **chosen}, picks_protocol=False)
        check_protocol_is_known(question)
        protocol_for(question.query())
        check_name(question.dataset, "--dataset")
        if question.only_if_all_answer and (silence := await self._first_silence(question)):
            await call.context.write(RoundEvent(failure=to_message(silence, common_pb2.Failure)))
            return
        question = replace(question, only_if_all_answer=False)
        levels: asyncio.Queue[Progress | None] = asyncio.Queue()
        analyst = call.caller if call.role is Role.ANALYST else ""
        async with self._scheduler.starting(question, analyst, private, levels.put_nowait, products) as driver:
            await call.check_again()
            while level := await levels.get():
                await call.check_again()
                await call.context.write(RoundEvent(level=to_message(level, RoundEvent.Level)))
        outcome, driver.outcome = driver.outcome, None
        if failure := driver.failure:
            # In a mesh that was formed by invitation, a change may not have reached everyone yet.
            if failure.code in _LISTS_DIFFER and not again and await self._site.spreader.reconcile():
                await self._mine(call, question, products, again=True)
                return
            if failure.code is Code.UNREACHABLE:
                advice = await advice_without(self._site, self._scheduler, driver.spec, failure.site)
                failure = replace(failure, advice=advice)
            await self._scheduler.wound_down(driver.id)
            await call.context.write(RoundEvent(failure=to_message(failure, common_pb2.Failure)))
        elif outcome:
            await self._send_result(call, ResultHead(driver.worker.record), outcome)

    async def _first_silence(self, question: Question) -> Failure | None:
        others = self._site.config.membership().sites.keys() - {self._site.name, *question.without}
        asked = [self._site.peers.describe(name, self._site.config.patience / 3) for name in sorted(others)]
        answers = await asyncio.gather(*asked, return_exceptions=True)
        errors = (one.final() if isinstance(one, RetryableError) else one for one in answers)
        return next((Failure.of(one, self._site.name) for one in errors if isinstance(one, RoundError)), None)

    async def get_result(self, call: Call, request: control_pb2.ResultRequest) -> None:
        round_id, only = read_request(request, RoundId).round, self._only_rounds_of(call)

        def fetch(connection: Connection) -> tuple[ResultHead, Outcome]:
            record = rounds.finished(connection, round_id, only)
            last = record if round_id else rounds.latest(connection, only)
            head = ResultHead(record, passed_over=self._shown(last, call) if last and last != record else None)
            self._site.make_room_for_result(rounds.outcome_bytes(connection, record.round))
            return head, rounds.outcome(connection, record.round)

        if only is None:
            await fetch_if_missed(self._site, round_id)
        head, outcome = await self._site.read(fetch)
        await in_thread(partial(self._record_read, call, head.record.round))
        if (record := head.record).starter != self._site.name and self._site.name in record.sites:
            # Sent to everyone in the round, these figures would grow with the square of the sites.
            with suppress(RoundError):
                record.traffic = await self._site.peers.traffic(record.starter, record.round, _TRAFFIC_SECONDS)
                record.coverage = record.traffic.coverage or record.coverage
        await self._send_result(call, head, outcome)

    def _policy(self) -> Policy:
        try:
            return self._site.policy()
        except PeerdError as error:
            raise RoundError(self._site.name, str(error), error.code) from None

    def _only_rounds_of(self, call: Call) -> Asker | None:
        """None if the caller may read every round."""
        if call.role is Role.OPERATOR:
            return None
        self._site.check_confirmed()
        return None if self._policy().shows_all_results_to(call.caller) else Asker(self._site.name, call.caller)

    def _shown(self, record: RoundRecord, call: Call) -> RoundRecord:
        """A snapshot's number tells how often the baskets have changed."""
        tells_snapshot = call.role is Role.OPERATOR or self._site.config.is_open
        return replace(record, sent=(), snapshot=record.snapshot if tells_snapshot else 0)

    def _record_read(self, call: Call, round_id: int) -> None:
        """On a full disk the operator, who could read the store's file anyway, still gets the result."""
        reader = "the operator" if call.role is Role.OPERATOR else f"the analyst {call.caller}"
        try:
            self._site.record_read(round_id, f"by {reader}")
        except PeerdError as error:
            if call.role is not Role.OPERATOR:
                raise
            log.error("read not recorded", extra={"round": round_name(round_id), "cause": str(error)})

    async def list_rounds(self, call: Call, request: control_pb2.ListRequest) -> None:
        read_request(request, dict)
        only = self._only_rounds_of(call)
        for record in await self._site.read(lambda connection: list(rounds.records(connection))):
            if only in (None, record.asker):
                await call.context.write(self._shown(record, call))

    async def audit(self, call: Call, request: control_pb2.ListRequest) -> None:
        def fetch(connection: Connection) -> list[AuditEntry]:
            running = rounds.running(connection)
            return [
                *audit.entries(connection),
                *(AuditEntry(0, one.started, "round", round_name(one.round), round=one) for one in running),
            ]

        read_request(request, dict)
        with suppress(PeerdError):
            await in_thread(self._site.record_config)
        for entry in await self._site.read(fetch):
            await call.context.write(entry)

    async def status(self, call: Call, request: control_pb2.StatusRequest) -> MeshStatus:
        read_request(request, dict)
        return await mesh_status(self._site, self._scheduler)

    async def _send_result(self, call: Call, head: ResultHead, outcome: Outcome) -> None:
        # A category may have the name of an item, and must not get that item's label.
        items = head.record.unlisted if outcome.query.roll_up else outcome.lattice.names

        def packed() -> list[bytes]:
            labels = self._site.store.labels_for(head.record.question.dataset, items)
            answer = serialize(replace(head, record=self._shown(head.record, call), labels=labels), control_pb2.Answer)
            return [answer, outcome_to_wire(outcome)]

        for string in await in_thread(packed):
            for chunk in chunks_of(string):
                await call.check_again()
                await call.context.write(RoundEvent(chunk=chunk))
