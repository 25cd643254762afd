"""The part of the Control service that feeds, lists and drops data sets."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from peerd.errors import BadMessageError
from peerd.memory import release_memory
from peerd.packing.baskets import unpack_columns, unpack_texts
from peerd.records.datasets import DatasetRecord, Dropped, DropRequest, IngestPlan, IngestReport, IngestStep
from peerd.site import limits
from peerd.site.context import SiteContext
from peerd.site.maintenance import Maintenance
from peerd.site.rpc.auth import Call, Handler, Role, Routes
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread, to_completion
from peerd.site.store.drop import drop
from peerd.site.store.ingest.session import IngestSession
from peerd.wire.codec import read_request
from peerd.wire.v1 import control_pb2, datasets_pb2


class DatasetService:
    def __init__(self, site: SiteContext, maintenance: Maintenance) -> None:
        self._site = site
        self._maintenance = maintenance

    def routes(self) -> Routes:
        handlers: dict[str, Handler] = {
            "Ingest": self.ingest,
            "ListDatasets": self.list,
            "DescribeDataset": self.describe,
            "Drop": self.drop,
        }
        return {name: (handler, {Role.OPERATOR}) for name, handler in handlers.items()}

    async def ingest(self, call: Call, _: object) -> None:
        plan = (await _next_step(call)).plan
        if plan is None:
            raise BadMessageError("an ingest begins with its plan")
        try:
            report = await self._store(call, plan)
        except BaseException as error:
            self._site.metrics.add("ingests", "failed")
            # The text of a refusal may quote ids and items, which the log never holds.
            cause = getattr(error, "code", None) or "the caller went away"
            log.warning("ingest failed", extra={"dataset": plan.dataset, "cause": cause})
            raise
        self._site.metrics.add("ingests", "done")
        log.info("ingested", extra={"dataset": plan.dataset, "replace": plan.replace, **vars(report)})
        if expired := await self._maintenance.after_ingest(plan.dataset):
            after = await in_thread(partial(self._site.store.describe, plan.dataset))
            report = replace(report, expired=expired, baskets=after.baskets, snapshot=after.snapshot)
        await self._site.spreader.settle()
        await call.context.write(report)

    async def _store(self, call: Call, plan: IngestPlan) -> IngestReport:
        self._site.apply_memory_setting()
        with closing(await in_thread(partial(IngestSession, self._site.store, plan))) as session:
            while True:
                step = await _next_step(call)
                if step.source is not None:
                    session.begin(step.source)
                elif step.commit is None:
                    await to_completion(partial(_add_block, session, step))
                elif (report := await to_completion(partial(session.commit, step.commit))).stored:
                    return report
                else:
                    await call.context.write(report)

    async def list(self, call: Call, request: control_pb2.ListRequest) -> None:
        read_request(request, dict)
        for record in await in_thread(self._site.store.datasets):
            await call.context.write(record)

    async def describe(self, call: Call, request: datasets_pb2.DatasetRequest) -> DatasetRecord:
        return await in_thread(partial(self._site.store.describe, read_request(request, DatasetRecord).name))

    async def drop(self, call: Call, message: datasets_pb2.DropRequest) -> Dropped:
        request = read_request(message, DropRequest)
        dropped = await in_thread(partial(drop, self._site.store, request))
        if not request.dry_run:
            await in_thread(release_memory)
            log.info(
                "dropped", extra={"dataset": request.dataset, "baskets": dropped.baskets, "rounds": dropped.rounds}
            )
        return dropped


def _add_block(session: IngestSession, step: IngestStep) -> None:
    if step.emptied is None:
        session.add(unpack_columns(step.block))
    else:
        session.add_emptied(unpack_texts(step.emptied))


async def _next_step(call: Call) -> IngestStep:
    string = await call.next_string(limits.MAX_BLOCK_BYTES)
    return read_request(datasets_pb2.IngestStep.FromString(string), IngestStep)
