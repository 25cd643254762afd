"""The Control service: what this site does for its operator and its analysts."""

import asyncio
from contextlib import closing, suppress
from functools import partial
from sqlite3 import Connection

from peerd import limits
from peerd.errors import PeerdError, RoundError
from peerd.packing.outcomes import head_of
from peerd.protocols.core.messages import Progress
from peerd.protocols.registry import protocol_for
from peerd.site import limits as caps
from peerd.site.context import SiteContext
from peerd.site.identity.addresses import check_name
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rpc.auth import Call, Role, Routes
from peerd.site.rpc.status import survey
from peerd.site.runtime.logs import log
from peerd.site.runtime.memory import release_memory
from peerd.site.runtime.threads import in_thread
from peerd.site.store import datasets, rounds
from peerd.site.store.drop import drop
from peerd.site.store.ingest import Ingest
from peerd.wire.chunks import Joiner, chunks_of
from peerd.wire.codec import dataset_of, query_of
from peerd.wire.v1.common_pb2 import Question, Traffic
from peerd.wire.v1.control_pb2 import (
    Answer,
    DatasetRecord,
    Dropped,
    DropRequest,
    IngestPlan,
    MeshStatus,
    ResultRequest,
    RoundEvent,
)
from peerd.wire.v1.peer_pb2 import RoundId

_OPERATOR = {Role.OPERATOR}
_ANALYSTS_TOO = {Role.OPERATOR, Role.ANALYST}
_TRAFFIC_SECONDS = 2


class ControlService:
    def __init__(self, site: SiteContext, scheduler: Scheduler) -> None:
        self._site = site
        self._scheduler = scheduler

    def routes(self) -> Routes:
        return {
            "Mine": (self.mine, _ANALYSTS_TOO),
            "GetResult": (self.get_result, _ANALYSTS_TOO),
            "ListRounds": (partial(self.list_rounds, with_sent=False), _ANALYSTS_TOO),
            "Audit": (partial(self.list_rounds, with_sent=True), _OPERATOR),
            "Status": (self.status, _OPERATOR),
            "Ingest": (self.ingest, _OPERATOR),
            "ListDatasets": (self.list_datasets, _OPERATOR),
            "Drop": (self.drop, _OPERATOR),
        }

    async def mine(self, call: Call, question: Question) -> None:
        question.DiscardUnknownFields()
        protocol_for(query_of(question))
        check_name(dataset_of(question), "--dataset")
        levels: asyncio.Queue[Progress | None] = asyncio.Queue()
        analyst = call.caller if call.role is Role.ANALYST else ""
        async with self._scheduler.starting(question, analyst, levels.put_nowait) as driver:
            await call.check_again()
            while level := await levels.get():
                await call.check_again()
                await call.context.write(RoundEvent(level=RoundEvent.Level(**vars(level))))
        outcome, driver.outcome = driver.outcome, b""
        if driver.failure:
            await self._scheduler.wound_down(driver.id)
            await call.context.write(RoundEvent(failure=driver.failure))
        else:
            await self._hand_out(call, Answer(record=driver.worker.record), outcome)

    async def get_result(self, call: Call, request: ResultRequest) -> None:
        def fetch(connection: Connection) -> tuple[Answer, bytes]:
            record = rounds.finished(connection, request.round)
            last = record if request.round else rounds.latest(connection)
            answer = Answer(record=record, passed_over=None if last == record else last)
            return answer, rounds.outcome(connection, record.round)

        answer, outcome = await self._site.read(fetch)
        if (record := answer.record).starter != self._site.name:
            # Sent to everyone in the round, these figures would grow with the square of the sites.
            with suppress(RoundError):
                asked = RoundId(round=record.round).SerializeToString()
                told = await self._site.channels.call(record.starter, "GetTraffic", asked, Traffic, _TRAFFIC_SECONDS)
                record.traffic.CopyFrom(told)
        await self._hand_out(call, answer, outcome)

    async def list_rounds(self, call: Call, _: object, *, with_sent: bool) -> None:
        for record in await self._site.read(lambda connection: list(rounds.records(connection))):
            if not with_sent:
                record.ClearField("sent")
            await call.context.write(record)

    async def status(self, call: Call, _: object) -> MeshStatus:
        return await survey(self._site, self._scheduler)

    async def ingest(self, call: Call, _: object) -> DatasetRecord:
        plan = IngestPlan.FromString(await _next_string(call, caps.MAX_BATCH_BYTES))
        about = {"dataset": plan.dataset, "baskets": sum(source.baskets for source in plan.sources)}
        try:
            with closing(await in_thread(partial(Ingest, self._site.database, plan))) as ingest:
                while not ingest.complete:
                    limit = caps.MAX_BATCH_BYTES if ingest.wants_batch else limits.MAX_MESSAGE_BYTES
                    await in_thread(partial(ingest.add, await _next_string(call, limit)))
                stored = await in_thread(ingest.commit)
        except BaseException as error:
            self._site.metrics.add("ingests", "failed")
            log.warning("ingest failed", extra={**about, "cause": str(error) or "the caller went away"})
            if isinstance(error, OSError):
                raise PeerdError(f"nothing was stored: {error.strerror}. Is the site's disk full?") from None
            raise
        self._site.metrics.add("ingests", "done")
        log.info("ingested", extra={**about, "replace": plan.replace, "snapshot": stored.snapshot})
        await self._forget_old_snapshots()
        if plan.replace:
            await in_thread(self._site.database.try_to_scrub)
        return stored

    async def list_datasets(self, call: Call, _: object) -> None:
        def listed(connection: Connection) -> list[DatasetRecord]:
            records = datasets.summaries(connection)
            for record in records:
                record.ingests.extend(datasets.ingests_of(connection, datasets.require(connection, record.name)))
            return records

        for record in await self._site.read(listed):
            await call.context.write(record)

    async def drop(self, call: Call, request: DropRequest) -> Dropped:
        try:
            dropped = await in_thread(partial(drop, self._site.database, request))
        finally:
            await self._forget_old_snapshots()
        if not request.dry_run:
            await in_thread(release_memory)
            log.info(
                "dropped", extra={"dataset": request.dataset, "baskets": dropped.baskets, "rounds": dropped.rounds}
            )
        return dropped

    async def _hand_out(self, call: Call, answer: Answer, outcome: bytes) -> None:
        dataset, names = dataset_of(answer.record.question), head_of(outcome).names
        answer.labels.update(await self._site.read(lambda connection: datasets.labels_for(connection, dataset, names)))
        answer.record.ClearField("sent")
        answer.passed_over.ClearField("sent")
        for string in (answer.SerializeToString(), outcome):
            for chunk in chunks_of(string):
                await call.check_again()
                await call.context.write(RoundEvent(chunk=chunk))

    async def _forget_old_snapshots(self) -> None:
        self._site.counters.keep_only(await self._site.read(datasets.snapshots))


async def _next_string(call: Call, limit: int) -> bytes:
    joiner = Joiner(limit)
    while (string := joiner.add(await call.next_chunk())) is None:
        pass
    return string
