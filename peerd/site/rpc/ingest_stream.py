"""The caller's end of Control.Ingest: baskets go to the daemon while the input is still being read."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, Full, Queue

from peerd.errors import LimitError
from peerd.mining.baskets import Baskets
from peerd.mining.texts import Texts
from peerd.packing.baskets import compacted, pack_columns, pack_texts, split_blocks
from peerd.packing.messages import from_message, serialize
from peerd.records.datasets import IngestPlan, IngestReport, IngestStep
from peerd.site.limits import MAX_BLOCK_BYTES
from peerd.wire.chunks import chunks_of
from peerd.wire.v1 import datasets_pb2
from peerd.wire.v1.common_pb2 import Chunk
from peerd.wire.v1.control_pb2_grpc import ControlStub
from peerd.wording import printable

_POLL_SECONDS = 0.05
_ANY_NUMBER = 2**63


class IngestStream:
    """Nothing is stored until `commit`."""

    def __init__(self, stub: ControlStub, plan: IngestPlan) -> None:
        self._steps: Queue[bytes] = Queue(2)
        self._closed = False
        self._call = stub.Ingest(self._chunks())
        self._send(IngestStep(plan=plan))

    def begin(self, source: str) -> None:
        self._send(IngestStep(source=printable(source)))

    def add(self, baskets: Baskets) -> None:
        for block in split_blocks(baskets):
            self._add_block(block)

    def add_emptied(self, ids: Texts) -> None:
        self._send(IngestStep(emptied=pack_texts(ids)))

    def commit(self, confirm: Callable[[IngestReport], None] | None = None) -> IngestReport:
        """`confirm` is called, and may raise, before a replace deletes baskets that the input does not bring back."""
        may_delete = 0 if confirm else _ANY_NUMBER
        while True:
            self._send(IngestStep(commit=may_delete))
            report = from_message(next(self._call), IngestReport)
            if report.stored or not confirm:
                return report
            confirm(report)
            may_delete = report.deleted

    def close(self) -> None:
        self._closed = True
        self._call.cancel()

    def _add_block(self, block: Baskets) -> None:
        step = serialize(IngestStep(block=pack_columns(block)), datasets_pb2.IngestStep)
        if len(step) <= MAX_BLOCK_BYTES:
            self._put(step)
        elif len(block) == 1:
            raise LimitError(f"one basket takes {len(step):,} bytes, and the limit is {MAX_BLOCK_BYTES:,}")
        else:
            for start, stop in (0, len(block) // 2), (len(block) // 2, len(block)):
                self._add_block(compacted(block.slice(start, stop)))

    def _send(self, step: IngestStep) -> None:
        self._put(serialize(step, datasets_pb2.IngestStep))

    def _put(self, step: bytes) -> None:
        while self._call.is_active():
            with suppress(Full):
                self._steps.put(step, timeout=_POLL_SECONDS)
                return
        # The daemon has refused the ingest, or is gone. This raises why.
        next(self._call)

    def _chunks(self) -> Iterator[Chunk]:
        while not self._closed:
            with suppress(Empty):
                yield from chunks_of(self._steps.get(timeout=_POLL_SECONDS))
