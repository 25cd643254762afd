"""Reads the baskets of a format 1 store, which kept them in the SQLite file: to check them, and to migrate them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import cast

import numpy as np

from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows, offsets_of
from peerd.packing.arrays import unpack_arrays
from peerd.packing.messages import parse
from peerd.site.store.database import DamageError, verified
from peerd.site.store.v1 import datasets_pb2

_LABELS, _NAMES = -2, -1
_SIZE_BYTES = 8


@dataclass(frozen=True)
class _Vocabulary:
    names: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)


def read_batches(connection: Connection, ingest: int, expected: int) -> Iterator[Baskets]:
    """`expected` is how many baskets the ingest's row says."""
    labels, names = (
        parse(_part(connection, ingest, at), datasets_pb2.Vocabulary, _Vocabulary) for at in (_LABELS, _NAMES)
    )
    (batches,) = connection.execute(
        "SELECT count(*) FROM parts WHERE ingest = ? AND position >= 0", (ingest,)
    ).fetchone()
    found = 0
    for position in range(batches):
        lengths, items, *times = unpack_arrays(_part(connection, ingest, position))
        found += len(lengths)
        rows = Rows(offsets_of(lengths), items.astype(np.uint32))
        yield Baskets(rows, names.names, times[0].astype(np.int64) if times else None, labels.labels)
    if found != expected:
        raise DamageError(f"ingest {ingest} lacks some of its baskets")


def check_dataset(connection: Connection, name: str) -> None:
    dataset, baskets = connection.execute("SELECT id, baskets FROM datasets WHERE name = ?", (name,)).fetchone()
    ingests = connection.execute("SELECT id, baskets FROM ingests WHERE dataset = ?", (dataset,)).fetchall()
    if sum(len(batch) for ingest in ingests for batch in read_batches(connection, *ingest)) != baskets:
        raise DamageError("it lacks some ingests")


def _part(connection: Connection, ingest: int, position: int) -> bytes:
    import pyarrow

    row = connection.execute("SELECT data, checksum FROM parts WHERE ingest = ? AND position = ?", (ingest, position))
    data, expected = row.fetchone() or (None, None)
    packed = verified(data, expected, f"a part of ingest {ingest}", ingest, position)
    size = int.from_bytes(packed[:_SIZE_BYTES], "little")
    return cast(bytes, pyarrow.Codec("zstd").decompress(memoryview(packed)[_SIZE_BYTES:], size, asbytes=True))
