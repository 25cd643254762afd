"""One ingest. It is checked and set aside as it arrives, then stored in one short transaction."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from sqlite3 import Connection

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError, InputError, LimitError
from peerd.kernels.arrays import I64, U64
from peerd.kernels.fingerprints import hash_baskets
from peerd.mining.baskets import NO_TIME
from peerd.packing.batches import rows_of, unpack_batch
from peerd.records.datasets import DatasetRecord, IngestPlan, Vocabulary
from peerd.site.identity.addresses import check_name
from peerd.site.store import datasets
from peerd.site.store.database import Database, note_drop, now
from peerd.site.store.fingerprints import hash_names

_IN_MEMORY_BYTES = 128 << 20
# Fewer baskets than this could begin two files by chance.
_TELLING_PREFIX = 20


@dataclass
class _Source:
    name: str
    due: int
    name_hashes: U64
    baskets: int = 0
    timeless: int = 0
    span: list[int] = field(default_factory=list)
    part_sizes: list[int] = field(default_factory=list)
    prints: dict[int, tuple[int, int]] = field(default_factory=lambda: {0: (0, 0)})
    """The fingerprints of the first n baskets, without and with their times, for the n worth knowing."""


class Ingest:
    def __init__(self, database: Database, plan: IngestPlan) -> None:
        check_name(plan.dataset, "a data set's name")
        self._database = database
        self._plan = plan
        self._sources: list[_Source] = []
        self._total = sum(source.baskets for source in plan.sources)
        with database.reading() as connection:
            self._check_size(connection)
            earlier = [size for (size,) in connection.execute("SELECT DISTINCT baskets_given FROM ingests")]
        self._sizes_seen = {*earlier, *(source.baskets for source in plan.sources)}
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(database.path.parent))  # noqa: SIM115

    def close(self) -> None:
        self._spool.close()

    @property
    def wants_batch(self) -> bool:
        return bool(self._sources) and self._sources[-1].baskets < self._sources[-1].due

    @property
    def complete(self) -> bool:
        return len(self._sources) == len(self._plan.sources) and not self.wants_batch

    def commit(self) -> DatasetRecord:
        name = self._plan.dataset
        self._database.check_room(self._spool.tell())
        try:
            with self._database.writing() as connection:
                self._check_size(connection)
                connection.execute("INSERT OR IGNORE INTO datasets VALUES (NULL, ?, 0, 0)", (name,))
                before = datasets.require(connection, name)
                if self._plan.replace and before.number:
                    connection.execute("DELETE FROM ingests WHERE dataset = ?", (before.dataset,))
                    note_drop(connection)
                self._spool.seek(0)
                for source in self._sources:
                    self._store(connection, before.dataset, source)
                datasets.note_change(connection, before.dataset, self._total - self._plan.replace * before.baskets)
                after = datasets.require(connection, name)
        finally:
            # After a failure this gives the space back.
            self._database.checkpoint()
        return DatasetRecord(name=name, snapshot=after.number, baskets=after.baskets)

    def _check_size(self, connection: Connection) -> None:
        held = None if self._plan.replace else datasets.find(connection, self._plan.dataset)
        if self._total + (held.baskets if held else 0) > limits.MAX_BASKETS:
            raise LimitError(f"a data set holds at most {limits.MAX_BASKETS:,} baskets. Use another, or drop old ones.")

    def add_vocabulary(self, vocabulary: Vocabulary) -> None:
        names = list(vocabulary.names)
        longest = max(map(len, map(str.encode, names)), default=0)
        if longest > limits.MAX_ITEM_BYTES:
            raise LimitError(f"an item's name has {longest:,} bytes, and the limit is {limits.MAX_ITEM_BYTES:,}")
        if len({"", *names}) != len(names) + 1:
            raise BadMessageError("a vocabulary has an empty name, or one twice")
        planned = self._plan.sources[len(self._sources)]
        self._sources.append(_Source(planned.name, planned.baskets, hash_names(names)))
        for part in datasets.pack_vocabulary(names, vocabulary.labels):
            self._sources[-1].part_sizes.append(self._spool.write(part))

    def add_batch(self, packed: bytes) -> None:
        source, batch = self._sources[-1], unpack_batch(packed)
        if source.baskets + len(batch) > source.due:
            raise BadMessageError("a source has more baskets than the plan says")
        rows = rows_of([batch])
        hashes = hash_baskets(rows.offsets, rows.values, source.name_hashes).view(np.int64)
        times = np.full(len(hashes), NO_TIME) if batch.times is None else batch.times
        self._note_prints(source, hashes, times)
        known = times[times != NO_TIME]
        source.span += [int(known.min()), int(known.max())] if len(known) else []
        source.timeless += len(times) - len(known)
        source.baskets += len(hashes)
        source.part_sizes.append(self._spool.write(datasets.compress(packed)))

    def _note_prints(self, source: _Source, hashes: I64, times: I64) -> None:
        start, stop = source.baskets, source.baskets + len(hashes)
        sums = np.cumsum([hashes, hashes * (2 * times + 1)], axis=1) + np.array(source.prints[start])[:, None]
        for size in {stop, *self._sizes_seen}:
            if start < size <= stop:
                source.prints[size] = tuple(sums[:, size - start - 1].tolist())

    def _store(self, connection: Connection, dataset: int, source: _Source) -> None:
        if not self._plan.again:
            _refuse_repeat(connection, dataset, source)
        items_print, times_print = source.prints[source.baskets]
        times = (source.timeless, min(source.span, default=None), max(source.span, default=None))
        prints = (source.baskets, items_print, times_print if source.span else None)
        (ingest,) = connection.execute(
            "INSERT INTO ingests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            (dataset, source.name, now(), source.baskets, *times, *prints),
        ).fetchall()[0]
        datasets.write_parts(connection, ingest, self._parts(source))

    def _parts(self, source: _Source) -> Iterator[bytes]:
        return (self._spool.read(size) for size in source.part_sizes)


def _refuse_repeat(connection: Connection, dataset: int, source: _Source) -> None:
    """Baskets are the same if their items are, unless both have times and those differ."""
    earlier = connection.execute(
        "SELECT id, source, stored, baskets_given, items_print, times_print FROM ingests WHERE dataset = ?", (dataset,)
    )
    for number, name, stored, size, items_print, times_print in earlier.fetchall():
        whole = size == source.baskets
        if not size or size not in source.prints or (not whole and size < _TELLING_PREFIX):
            continue
        items, times = source.prints[size]
        if items == items_print and (times == times_print or times_print is None or not source.span):
            raise InputError(
                f"{source.name} {'holds' if whole else 'begins with'} the same {size:,} baskets as {name} (ingest "
                f"{number}, {datetime.fromtimestamp(stored / 1e6, UTC):%Y-%m-%d %H:%M} UTC), so they would count "
                "twice. Nothing was stored. Pass --again if that is meant, or --replace to start the data set afresh."
            )
