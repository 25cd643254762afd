"""Recognises a basket that a private round has read, when it turns up in days that no round has.

That happens when a correction moves it, or when it was dated ahead of the clock. Each such basket leaves a keyed
digest. The key is in a file of its own, so the store alone lets nobody test a guess at an id that was erased.
"""

import secrets
from collections.abc import Iterator
from sqlite3 import Connection

import numpy as np

from peerd.kernels.arrays import U64
from peerd.kernels.parallel import checkpoint
from peerd.mining.window import Window
from peerd.site.config.files import PRIVATE, replace_file
from peerd.site.store import cohorts, hashes
from peerd.site.store.catalog import Snapshot
from peerd.site.store.database import checksum, verified
from peerd.site.store.segments import Segment
from peerd.site.store.store import Store

KEY_FILE = "cohorts.key"

_KEY_BYTES = 32
_DIGESTS_PER_ROW = 1 << 20
# The share of the memory that holds one batch of digests.
_BATCH_SHARE = 32


class ReadBaskets:
    """Those of one snapshot in one window."""

    def __init__(self, store: Store, snapshot: Snapshot, window: Window) -> None:
        self._store, self._snapshot, self._window = store, snapshot, window
        self._segments = cohorts.segments_in(snapshot, window)

    def any_read(self) -> bool:
        key = self._key()
        with self._store.database.reading() as connection:
            last_ingest = sum(one.last_ingest for one in cohorts.every(connection, "number = 0"))
            has_digests = connection.execute("SELECT 1 FROM read_baskets").fetchone()
        for one in self._segments:
            is_old = min(share.ingest for share in one.head.shares) <= last_ingest
            if is_old and (one.ingests()[self._window.inside(one.times())] <= last_ingest).any():
                return True
        return bool(has_digests) and any(len(self._unread(batch)) < len(batch) for batch in self._batches(key, None))

    def record(self, end: int) -> None:
        """A cohort's window covers the times before `end`, so only later baskets need a digest of their time."""
        for batch in self._batches(self._key(), end):
            unread = self._unread(batch)
            for start in range(0, len(unread), _DIGESTS_PER_ROW):
                data = unread[start : start + _DIGESTS_PER_ROW].astype("<u8").tobytes()
                with self._store.database.writing(durable=False) as connection:
                    connection.execute("INSERT INTO read_baskets VALUES (?, ?)", (checksum(data), data))

    def _key(self) -> bytes:
        path = self._store.folder / KEY_FILE
        with self._store.database.writing() as connection:
            if not path.exists():
                # Digests under a lost key recognise nothing.
                if connection.execute("DELETE FROM read_baskets").rowcount:
                    cohorts.count_all_as_read(connection, self._store.files.folder)
                replace_file(path, secrets.token_bytes(_KEY_BYTES), PRIVATE)
            return path.read_bytes()

    def _batches(self, key: bytes, end: int | None) -> Iterator[U64]:
        """Each ascends."""
        held: list[U64] = []
        for segment in self._segments:
            checkpoint()
            held += self._digests(key, segment, end)
            is_full = sum(digests.nbytes for digests in held) > self._store.memory_bytes // _BATCH_SHARE
            if held and (is_full or segment is self._segments[-1]):
                yield np.sort(np.concatenate(held))
                held = []

    def _digests(self, key: bytes, segment: Segment, end: int | None) -> Iterator[U64]:
        dataset = self._snapshot.dataset
        # Where ids start again each day, one tells nothing.
        by_id = "ids" in segment.fields and dataset.repeated_ids != "keep"
        by_time = segment.latest is not None and (end is None or segment.latest >= end)
        if not (by_id or by_time):
            return
        baskets = self._window.select(segment.load_all())
        if by_id and (ids := baskets.ids) is not None:
            digests = hashes.keyed(key, f"id {dataset.name}", hashes.of_texts(ids), hashes.of_texts(ids, 1))
            yield digests[np.diff(ids.offsets) > 0]
        if by_time:
            times = hashes.times_of(baskets)
            digests = hashes.keyed(key, "time", hashes.of_items(baskets), times.view(np.uint64))
            yield digests[Window(end).inside(times)]

    def _unread(self, batch: U64) -> U64:
        unread = np.ones(len(batch), bool)
        with self._store.database.reading() as connection:
            for stored in stored_digests(connection) if len(batch) else ():
                places = np.searchsorted(batch, stored) % len(batch)
                unread[places[batch[places] == stored]] = False
        return batch[unread]


def stored_digests(connection: Connection) -> Iterator[U64]:
    for data, expected in connection.execute("SELECT data, checksum FROM read_baskets"):
        yield np.frombuffer(verified(data, expected, "the list of baskets that were read"), "<u8")
