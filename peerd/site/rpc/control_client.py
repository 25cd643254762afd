"""The Control service as blocking calls on peerd's own types."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from peerd.errors import PeerdError
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.packing.messages import from_message, parse, serialize, to_message
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import Outcome
from peerd.records.approvals import ApprovalRequest
from peerd.records.audit import AuditEntry
from peerd.records.datasets import DatasetRecord, Dropped, DropRequest, IngestPlan, IngestReport
from peerd.records.question import DEFAULT_DATASET, Question
from peerd.records.rounds import Failure, ResultHead, RoundRecord
from peerd.records.status import MeshStatus
from peerd.site.config.home import Home
from peerd.site.rpc.control_channel import control_channel
from peerd.site.rpc.ingest_stream import IngestStream
from peerd.wire.chunks import Joiner, chunks_of
from peerd.wire.outcomes import outcome_from_wire
from peerd.wire.v1 import common_pb2, datasets_pb2
from peerd.wire.v1 import control_pb2 as control
from peerd.wire.v1.control_pb2_grpc import ControlStub

OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Answered:
    outcome: Outcome
    seconds: float
    labels: Mapping[str, str]
    passed_over: RoundRecord | None
    """When the latest result was asked for: a later round, which has none."""
    record: RoundRecord


class Client:
    """Each call makes its own connection, so a client outlives its daemon's restarts and may be shared by threads."""

    def __init__(self, home: Home) -> None:
        self.home = home

    def mine(
        self,
        query: Query,
        dataset: str = DEFAULT_DATASET,
        on_progress: OnProgress | None = None,
        without: Sequence[str] = (),
        rule_options: str = "",
        products: bytes = b"",
        **flags: Any,
    ) -> Answered:
        """`products` is the table of the query's roll-up, from `pack_products`. The flags are `Question`'s."""
        question = replace(Question.of(query, dataset, without, rule_options), **flags)
        with self._control() as stub:
            if products:
                chunks = chain(chunks_of(serialize(question, common_pb2.Question)), chunks_of(products))
                return _follow(stub.MineRolledUp(chunks), on_progress)
            return _follow(stub.Mine(to_message(question, common_pb2.Question)), on_progress)

    def result(self, round_id: int = 0) -> Answered:
        """0 stands for the latest round that has one."""
        with self._control() as stub:
            return _follow(stub.GetResult(control.ResultRequest(round=round_id)), None)

    def ingest(
        self, sources: Sequence[tuple[str, Baskets]], dataset: str = DEFAULT_DATASET, **plan: Any
    ) -> IngestReport:
        """Stores all of the named sources or none. The keywords are `IngestPlan`'s, and a replace does not ask."""
        with self.ingesting(IngestPlan(dataset, **plan)) as stream:
            for name, baskets in sources:
                stream.begin(name)
                stream.add(baskets)
            return stream.commit()

    @contextmanager
    def ingesting(self, plan: IngestPlan) -> Iterator[IngestStream]:
        with self._control() as stub, closing(IngestStream(stub, plan)) as stream:
            yield stream

    def dataset(self, name: str) -> DatasetRecord:
        """Without its ingests. Empty if there is none."""
        with self._control() as stub:
            return from_message(stub.DescribeDataset(datasets_pb2.DatasetRequest(name=name)), DatasetRecord)

    def status(self) -> MeshStatus:
        with self._control() as stub:
            return from_message(stub.Status(control.StatusRequest()), MeshStatus)

    def rounds(self) -> list[RoundRecord]:
        with self._control() as stub:
            return [from_message(record, RoundRecord) for record in stub.ListRounds(control.ListRequest())]

    def audit(self) -> list[AuditEntry]:
        with self._control() as stub:
            return [from_message(entry, AuditEntry) for entry in stub.Audit(control.ListRequest())]

    def pending(self) -> list[ApprovalRequest]:
        with self._control() as stub:
            return [from_message(request, ApprovalRequest) for request in stub.ListPending(control.ListRequest())]

    def pending_products(self, request_id: str) -> bytes:
        """For `unpack_products`."""
        with self._control() as stub:
            return b"".join(chunk.data for chunk in stub.GetPendingProducts(control.Decision(id=request_id)))

    def decide(self, request_id: str, approve: bool) -> ApprovalRequest:
        with self._control() as stub:
            return from_message(stub.Decide(control.Decision(id=request_id, approve=approve)), ApprovalRequest)

    def datasets(self) -> list[DatasetRecord]:
        with self._control() as stub:
            return [from_message(record, DatasetRecord) for record in stub.ListDatasets(control.ListRequest())]

    def drop(self, request: DropRequest) -> Dropped:
        with self._control() as stub:
            return from_message(stub.Drop(to_message(request, datasets_pb2.DropRequest)), Dropped)

    @contextmanager
    def _control(self) -> Iterator[ControlStub]:
        with control_channel(self.home) as channel:
            yield ControlStub(channel)


def _follow(events: Iterable[control.RoundEvent], on_progress: OnProgress | None) -> Answered:
    joiner = Joiner()
    strings = []
    for event in events:
        if event.HasField("failure"):
            raise from_message(event.failure, Failure).error()
        if event.HasField("level") and on_progress:
            on_progress(Progress(event.level.level, event.level.candidates, event.level.frequent))
        if event.HasField("chunk") and (string := joiner.add(event.chunk)) is not None:
            strings.append(string)
    if len(strings) != 2:
        raise PeerdError("the daemon's answer was cut short. `peerd results` fetches it again.")
    head, outcome = parse(strings[0], control.Answer, ResultHead), outcome_from_wire(strings[1])
    record = head.record
    return Answered(record.complete(outcome), record.seconds, head.labels, head.passed_over, record)
