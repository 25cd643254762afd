"""The Control service as blocking calls on peerd's own types."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from peerd.errors import PeerdError
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.packing.batches import pack_batches
from peerd.packing.outcomes import unpack_outcome, with_traffic
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import Outcome
from peerd.site.config.home import Home
from peerd.site.rpc.control_channel import control_channel
from peerd.wire.chunks import Joiner, chunks_of
from peerd.wire.codec import DEFAULT_DATASET, dataset_of, question_of, round_name
from peerd.wire.failures import error_of, printable
from peerd.wire.v1 import control_pb2 as control
from peerd.wire.v1.common_pb2 import Chunk
from peerd.wire.v1.control_pb2_grpc import ControlStub

OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Answered:
    outcome: Outcome
    seconds: float
    labels: Mapping[str, str]
    passed_over: control.RoundRecord | None
    """When the latest result was asked for: a later round, which has none."""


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
    ) -> Answered:
        with self._control() as stub:
            return _follow(stub.Mine(question_of(query, dataset, without)), on_progress)

    def result(self, round_id: int = 0) -> Answered:
        """0 stands for the latest round that has one."""
        with self._control() as stub:
            return _follow(stub.GetResult(control.ResultRequest(round=round_id)), None)

    def ingest(
        self,
        sources: Sequence[tuple[str, Baskets]],
        dataset: str = DEFAULT_DATASET,
        *,
        replace: bool = False,
        again: bool = False,
    ) -> control.DatasetRecord:
        """Stores all of the named sources or none."""
        planned = [control.IngestPlan.Source(name=printable(name), baskets=len(baskets)) for name, baskets in sources]
        plan = control.IngestPlan(dataset=dataset, sources=planned, replace=replace, again=again)

        def stream() -> Iterator[Chunk]:
            yield from chunks_of(plan.SerializeToString())
            for _, baskets in sources:
                yield from chunks_of(control.Vocabulary(names=baskets.names, labels=baskets.labels).SerializeToString())
                for batch in pack_batches(baskets):
                    yield from chunks_of(batch)

        with self._control() as stub:
            return stub.Ingest(stream())

    def status(self) -> control.MeshStatus:
        with self._control() as stub:
            return stub.Status(control.StatusRequest())

    def rounds(self) -> list[control.RoundRecord]:
        with self._control() as stub:
            return list(stub.ListRounds(control.ListRequest()))

    def audit(self) -> list[control.RoundRecord]:
        with self._control() as stub:
            return list(stub.Audit(control.ListRequest()))

    def datasets(self) -> list[control.DatasetRecord]:
        with self._control() as stub:
            return list(stub.ListDatasets(control.ListRequest()))

    def drop(self, request: control.DropRequest) -> control.Dropped:
        with self._control() as stub:
            return stub.Drop(request)

    @contextmanager
    def _control(self) -> Iterator[ControlStub]:
        with control_channel(self.home) as channel:
            yield ControlStub(channel)


def _follow(events: Iterable[control.RoundEvent], on_progress: OnProgress | None) -> Answered:
    joiner = Joiner()
    strings = []
    for event in events:
        if event.HasField("failure"):
            raise error_of(event.failure)
        if event.HasField("level") and on_progress:
            on_progress(Progress(event.level.level, event.level.candidates, event.level.frequent))
        if event.HasField("chunk") and (string := joiner.add(event.chunk)) is not None:
            strings.append(string)
    if len(strings) != 2:
        raise PeerdError("the daemon's answer was cut short. `peerd results` fetches it again.")
    answer = control.Answer.FromString(strings[0])
    record = answer.record
    outcome = replace(
        with_traffic(unpack_outcome(strings[1]), record.traffic),
        round_id=round_name(record.round),
        dataset=dataset_of(record.question),
        left_out=tuple(record.question.without),
    )
    return Answered(
        outcome, record.seconds, dict(answer.labels), answer.passed_over if answer.passed_over.round else None
    )
