"""Data sets in the store. Each is a series of ingests, and each ingest its labels, names and batches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import cast

import numpy as np

from peerd.errors import Code, PeerdError
from peerd.kernels.parallel import checkpoint, map_tasks
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.packing.batches import rows_of, unpack_batch
from peerd.packing.messages import parse, serialize
from peerd.records.datasets import DatasetRecord, IngestRecord, Vocabulary
from peerd.site.store.database import DamageError, checksum, verified
from peerd.site.store.v1 import datasets_pb2

_LABELS, _NAMES = -2, -1
_SIZE_BYTES = 8


@dataclass(frozen=True)
class Snapshot:
    """One state of a data set. No other state, of any data set, has the same `dataset` and `number`."""

    dataset: int
    number: int
    baskets: int


def compress(data: bytes) -> bytes:
    import pyarrow

    return b"".join([len(data).to_bytes(_SIZE_BYTES, "little"), pyarrow.Codec("zstd", 1).compress(data)])


def _decompress(packed: bytes) -> bytes:
    import pyarrow

    size = int.from_bytes(packed[:_SIZE_BYTES], "little")
    return cast(bytes, pyarrow.Codec("zstd").decompress(memoryview(packed)[_SIZE_BYTES:], size, asbytes=True))


def pack_vocabulary(names: Sequence[str], labels: Mapping[str, str]) -> list[bytes]:
    """An ingest's first two parts."""
    return [
        compress(serialize(part, datasets_pb2.Vocabulary))
        for part in (Vocabulary(labels=labels), Vocabulary(names=names))
    ]


def write_parts(connection: Connection, ingest: int, parts: Iterable[bytes]) -> None:
    connection.executemany(
        "INSERT INTO parts VALUES (?, ?, ?, ?)",
        ((ingest, position, checksum(part, ingest, position), part) for position, part in enumerate(parts, _LABELS)),
    )


def note_change(connection: Connection, dataset: int, more_baskets: int) -> None:
    connection.execute(
        "UPDATE datasets SET snapshot = snapshot + 1, baskets = baskets + ? WHERE id = ?", (more_baskets, dataset)
    )


def find(connection: Connection, name: str) -> Snapshot | None:
    row = connection.execute("SELECT id, snapshot, baskets FROM datasets WHERE name = ?", (name,)).fetchone()
    if row and not all(isinstance(number, int) and number >= 0 for number in row):
        raise DamageError(f"the entry of the data set {name!r} is garbled")
    return Snapshot(*row) if row else None


def require(connection: Connection, name: str) -> Snapshot:
    if snapshot := find(connection, name):
        return snapshot
    raise PeerdError(
        f"it has no data set {name!r}. Run `peerd ingest` there, or name another with --dataset.", code=Code.NO_DATASET
    )


def snapshots(connection: Connection) -> list[Snapshot]:
    return [Snapshot(*row) for row in connection.execute("SELECT id, snapshot, baskets FROM datasets")]


def summaries(connection: Connection) -> list[DatasetRecord]:
    rows = connection.execute("SELECT name, snapshot, baskets FROM datasets ORDER BY name").fetchall()
    if any(tuple(map(type, row)) != (str, int, int) or min(row[1:]) < 0 for row in rows):
        raise DamageError("the list of data sets is garbled")
    return [DatasetRecord(*row) for row in rows]


def ingests_of(connection: Connection, snapshot: Snapshot) -> list[IngestRecord]:
    rows = connection.execute(
        "SELECT id, source, baskets, stored, earliest, latest FROM ingests WHERE dataset = ? ORDER BY id",
        (snapshot.dataset,),
    ).fetchall()
    sound = [(int, str, int, int, time, time) for time in (int, type(None))]
    if any(tuple(map(type, row)) not in sound or row[2] < 0 for row in rows):
        raise DamageError("the list of ingests is garbled")
    return [IngestRecord(*row) for row in rows]


def load(connection: Connection, snapshot: Snapshot) -> Baskets:
    """Without labels. Every part is checked, and so is that none is missing."""
    parts = [load_ingest(connection, ingest) for ingest in ingests_of(connection, snapshot)]
    if sum(map(len, parts)) != snapshot.baskets:
        raise DamageError("a data set lacks some of its ingests")
    return Baskets.concatenate(parts)


def load_ingest(connection: Connection, ingest: IngestRecord) -> Baskets:
    checkpoint()
    names = list(_vocabulary(connection, ingest.number, _NAMES).names)
    rows = connection.execute(
        "SELECT data, checksum FROM parts WHERE ingest = ? AND position >= 0 ORDER BY position", (ingest.number,)
    )
    what = f"a batch of ingest {ingest.number}"
    packed = [verified(data, expected, what, ingest.number, at) for at, (data, expected) in enumerate(rows)]
    batches = map_tasks(lambda batch: unpack_batch(_decompress(batch)), packed)
    if sum(map(len, batches)) != ingest.baskets:
        raise DamageError(f"ingest {ingest.number} lacks some of its baskets")
    times = None
    if any(batch.times is not None for batch in batches):
        times = np.concatenate([np.full(len(b), NO_TIME) if b.times is None else b.times for b in batches])
    return Baskets(rows_of(batches), names, times)


def labels_of(connection: Connection, ingest: int) -> Mapping[str, str]:
    return _vocabulary(connection, ingest, _LABELS).labels


def labels_for(connection: Connection, dataset: str, names: Iterable[str]) -> dict[str, str]:
    """Where ingests disagree, the latest wins."""
    snapshot = find(connection, dataset)
    ingests = ingests_of(connection, snapshot) if snapshot else []
    wanted = set(names)
    found: dict[str, str] = {}
    for ingest in reversed(ingests):
        if wanted and (labels := labels_of(connection, ingest.number)):
            found |= {name: labels[name] for name in wanted if name in labels}
            wanted -= found.keys()
    return found


def _vocabulary(connection: Connection, ingest: int, position: int) -> Vocabulary:
    row = connection.execute("SELECT data, checksum FROM parts WHERE ingest = ? AND position = ?", (ingest, position))
    data, expected = row.fetchone() or (None, None)
    what = f"the vocabulary of ingest {ingest}"
    return parse(_decompress(verified(data, expected, what, ingest, position)), datasets_pb2.Vocabulary, Vocabulary)
