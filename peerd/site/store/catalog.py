"""The tables that say what each data set is made of. Every row is a message under a checksum."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection

from peerd.kernels.arrays import U64
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.packing.messages import parse, serialize
from peerd.records.datasets import DatasetRecord, Grain, IngestRecord
from peerd.site.store import hashes
from peerd.site.store.database import DamageError, checksum, verified
from peerd.site.store.segments import Head, Segment, Share, Totals, total_of
from peerd.site.store.v1 import datasets_pb2


@dataclass(frozen=True)
class Dataset:
    """A data set's row. One with no ingests only remembers how it was read: to a round it does not exist."""

    name: str = ""
    snapshot: int = 0
    segments_checksum: int = 0
    ingests: int = 0
    read_options: str = ""
    grain: Grain | None = None
    repeated_ids: str = ""
    complete_until: int | None = None
    damaged: Sequence[int] = ()


@dataclass(frozen=True)
class Ingest:
    source: str = ""
    stored: int = 0
    given: int = 0
    items_hash: int = 0
    times_hash: int | None = None

    def plus(self, baskets: Baskets, items: U64) -> "Ingest":
        """With a further block, whose `hashes.of_items` are given."""
        timed = hashes.with_times(items, baskets)[hashes.times_of(baskets) != NO_TIME]
        times_hash = ((self.times_hash or 0) + int(timed.sum())) % 2**64 if len(timed) else self.times_hash
        return Ingest(
            self.source, self.stored, self.given + len(items), (self.items_hash + int(items.sum())) % 2**64, times_hash
        )


@dataclass(frozen=True, eq=False)
class Snapshot(Totals):
    """One state of a data set."""

    id: int | None
    """None while the data set has no row."""
    dataset: Dataset
    segments: Sequence[Segment] = ()

    @cached_property
    def total(self) -> Share:
        return total_of(segment.total for segment in self.segments)

    @property
    def number(self) -> int:
        return self.dataset.snapshot

    @property
    def complete_until(self) -> int | None:
        return self.dataset.complete_until

    @property
    def grain(self) -> Grain | None:
        return self.dataset.grain

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Those that some of its baskets have."""
        return tuple(sorted({name for segment in self.segments for name in segment.columns}))

    def record(self, ingests: Sequence[IngestRecord] = ()) -> DatasetRecord:
        row = self.dataset
        remembered = row.read_options, row.repeated_ids, row.complete_until
        return DatasetRecord(row.name, row.snapshot, self.baskets, ingests, *remembered, self.columns)

    def check_whole(self) -> None:
        if damaged := self.dataset.damaged:
            raise DamageError(f"ingest {damaged[0]} could not be migrated" if damaged[0] else "it lacks some ingests")


def names(connection: Connection) -> list[str]:
    found = [name for (name,) in connection.execute("SELECT name FROM datasets ORDER BY name")]
    if not all(isinstance(name, str) for name in found):
        raise DamageError("the list of data sets is garbled")
    return found


def read_snapshot(connection: Connection, folder: Path, name: str, earlier: Snapshot | None = None) -> Snapshot:
    """What `earlier`, a snapshot of the same data set, has already is not read again."""
    row = connection.execute("SELECT id, record, checksum FROM datasets WHERE name = ?", (name,)).fetchone()
    if row is None:
        return Snapshot(None, Dataset(name))
    dataset = parse(verified(row[1], row[2], f"the entry of {name!r}", row[0]), datasets_pb2.Dataset, Dataset)
    if earlier and (earlier.id, earlier.dataset) == (row[0], dataset):
        return earlier
    rows = connection.execute(
        "SELECT name, head, checksum FROM segments WHERE dataset = ? ORDER BY rowid", row[:1]
    ).fetchall()
    known, segments = {segment.name: segment for segment in earlier.segments} if earlier else {}, []
    for file, data, expected in rows:
        packed = verified(data, expected, f"the head of a segment of {name!r}", row[0])
        segments.append(known.get(file) or Segment(file, folder, parse(packed, datasets_pb2.SegmentHead, Head)))
    sound = dataset.name == name and all(segment.name == segment.head.name for segment in segments)
    if not sound or sum(expected for *_, expected in rows) != dataset.segments_checksum:
        raise DamageError(f"the list of the segments of {name!r} is garbled")
    return Snapshot(row[0], dataset, segments)


def read_ingests(connection: Connection, snapshot: Snapshot) -> dict[int, Ingest]:
    rows = connection.execute("SELECT id, record, checksum FROM ingests WHERE dataset = ? ORDER BY id", (snapshot.id,))
    ingests = {
        number: parse(
            verified(data, expected, f"ingest {number}", snapshot.id or 0, number), datasets_pb2.Ingest, Ingest
        )
        for number, data, expected in rows
    }
    if len(ingests) != snapshot.dataset.ingests:
        raise DamageError(f"{snapshot.dataset.name!r} lacks some of its ingests")
    return ingests


def list_ingests(connection: Connection, snapshot: Snapshot) -> list[IngestRecord]:
    shares = defaultdict(list)
    for segment in snapshot.segments:
        for share in segment.head.shares:
            shares[share.ingest].append(share)
    totals = {
        number: (ingest, total_of(shares[number])) for number, ingest in read_ingests(connection, snapshot).items()
    }
    return [
        IngestRecord(number, ingest.source, total.baskets, ingest.stored, total.earliest, total.latest)
        for number, (ingest, total) in totals.items()
    ]


def add_dataset(connection: Connection, name: str, dataset_id: int | None = None) -> int:
    """`write_dataset` must follow."""
    return _inserted(connection, "INSERT INTO datasets VALUES (?, ?, 0, x'')", dataset_id, name)


def write_dataset(connection: Connection, dataset_id: int, dataset: Dataset) -> None:
    """After its segments and ingests are written."""
    checksums, ingests = connection.execute(
        "SELECT (SELECT coalesce(sum(checksum), 0) FROM segments WHERE dataset = ?1), "
        "(SELECT count(*) FROM ingests WHERE dataset = ?1)",
        (dataset_id,),
    ).fetchone()
    data = serialize(replace(dataset, segments_checksum=checksums, ingests=ingests), datasets_pb2.Dataset)
    connection.execute(
        "UPDATE datasets SET record = ?, checksum = ? WHERE id = ?", (data, checksum(data, dataset_id), dataset_id)
    )


def add_ingest(connection: Connection, dataset_id: int, ingest: Ingest, number: int | None = None) -> int:
    data = serialize(ingest, datasets_pb2.Ingest)
    number = _inserted(connection, "INSERT INTO ingests VALUES (?, ?, 0, ?)", number, dataset_id, data)
    connection.execute("UPDATE ingests SET checksum = ? WHERE id = ?", (checksum(data, dataset_id, number), number))
    return number


def add_segments(connection: Connection, dataset_id: int, heads: Iterable[Head]) -> None:
    for head in heads:
        data = serialize(head, datasets_pb2.SegmentHead)
        connection.execute(
            "INSERT INTO segments VALUES (?, ?, ?, ?)", (head.name, dataset_id, checksum(data, dataset_id), data)
        )


def segment_names(connection: Connection) -> list[str]:
    return [str(name) for (name,) in connection.execute("SELECT name FROM segments")]


def is_listed(connection: Connection, segment: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM segments WHERE name = ?", (segment,)).fetchone())


def remove(connection: Connection, segments: Iterable[str], ingests: Iterable[int]) -> None:
    connection.executemany("DELETE FROM segments WHERE name = ?", ((name,) for name in segments))
    connection.executemany("DELETE FROM ingests WHERE id = ?", ((number,) for number in ingests))


def remove_dataset(connection: Connection, name: str) -> list[str]:
    """Also one that is damaged. Gives its segments' names."""
    rows = connection.execute(
        "SELECT segments.name FROM segments JOIN datasets ON dataset = id WHERE datasets.name = ?", (name,)
    )
    files = [str(file) for (file,) in rows]
    connection.execute("DELETE FROM datasets WHERE name = ?", (name,))
    return files


def _inserted(connection: Connection, statement: str, *values: object) -> int:
    return connection.execute(statement, values).lastrowid or 0
