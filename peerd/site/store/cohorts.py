"""What earlier rounds have read here. It outlasts the drop of those rounds, and of their baskets."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from peerd.kernels.fingerprints import combine
from peerd.kernels.parallel import checkpoint
from peerd.mining.baskets import NO_TIME
from peerd.mining.window import ALL_TIME, Window
from peerd.packing.messages import parse, serialize
from peerd.records.question import Question
from peerd.site.store import catalog, hashes
from peerd.site.store.catalog import Dataset, Snapshot
from peerd.site.store.database import DamageError, checksum, now, verified
from peerd.site.store.segments import Segment
from peerd.site.store.v1 import rounds_pb2

FORGOTTEN = 2**64 - 1
"""In place of a fingerprint."""

_EMPTY = Snapshot(None, Dataset())


@dataclass(frozen=True)
class Cohort:
    """Round 0 stands for all reading that no cohort records: by open rounds, or by those that a restore forgot."""

    round: int = 0
    """The first that read it, which names it at every site."""
    recorded: int = 0
    scope: bytes = b""
    """A digest of the members, the data set, the window and any filter."""
    least_group: int = 0
    question: Question = field(default_factory=Question)
    sites: Sequence[str] = ()
    end: int = 0
    """Of the window. At the latest, when its round ran."""
    baskets: int = 0
    fingerprint: int = 0
    last_ingest: int = 0
    """For round 0: the baskets of this ingest and of all before it count as read."""
    approved: bool = False

    def repeats(self, other: "Cohort") -> bool:
        """As far as this site can tell."""
        return (self.scope, self.least_group, self.fingerprint) == (other.scope, other.least_group, other.fingerprint)

    def overlaps(self, other: "Cohort") -> bool:
        return self.question.window.meets(Window(other.question.window.since, other.end))


def every(connection: Connection, condition: str = "1") -> list[Cohort]:
    """Oldest first."""
    rows = connection.execute(f"SELECT number, record, checksum FROM cohorts WHERE {condition} ORDER BY number")
    found = []
    for number, data, expected in rows:
        found.append(parse(verified(data, expected, "a cohort"), rounds_pb2.Cohort, Cohort))
        if bool(number) != bool(found[-1].round):
            raise DamageError("a cohort is in another's place")
    return found


def add(connection: Connection, cohort: Cohort) -> None:
    data = serialize(cohort, rounds_pb2.Cohort)
    connection.execute("REPLACE INTO cohorts VALUES (?, ?, ?)", (None if cohort.round else 0, checksum(data), data))


def forget_fingerprints(connection: Connection) -> None:
    """No cohort can be repeated afterwards. Otherwise those that can would tell on which days a customer never came."""
    numbers = connection.execute("SELECT number FROM cohorts WHERE number > 0 ORDER BY number").fetchall()
    for (number,), one in zip(numbers, every(connection, "number > 0"), strict=True):
        data = serialize(replace(one, fingerprint=FORGOTTEN), rounds_pb2.Cohort)
        connection.execute("REPLACE INTO cohorts VALUES (?, ?, ?)", (number, checksum(data), data))


def count_as_read(connection: Connection, snapshots: Iterable[Snapshot]) -> None:
    """All their baskets, and all the time up to their last one."""
    known = next(iter(every(connection, "number = 0")), Cohort(end=NO_TIME))
    ends, ingests = [known.end], [known.last_ingest]
    for snapshot in snapshots:
        ends.append(now() if snapshot.timeless or snapshot.latest is None else min(snapshot.latest + 1, now()))
        ingests.append(snapshot.total.ingest)
    if (max(ends), max(ingests)) != (known.end, known.last_ingest):
        add(connection, Cohort(recorded=now(), end=max(ends), last_ingest=max(ingests)))


def count_all_as_read(connection: Connection, segments: Path) -> None:
    snapshots = []
    for name in catalog.names(connection):
        # A data set that is damaged or gone is taken to have reached up to now.
        snapshots.append(_EMPTY)
        with suppress(DamageError):
            snapshots[-1] = catalog.read_snapshot(connection, segments, name)
    count_as_read(connection, snapshots or [_EMPTY])


def segments_in(snapshot: Snapshot, window: Window) -> list[Segment]:
    return [one for one in snapshot.segments if one.baskets and window.touches(one.earliest, one.latest)]


def fingerprint(snapshot: Snapshot, window: Window) -> tuple[int, int]:
    """How many baskets the window holds, and a hash of all their fields, whatever their order or segments."""
    parts = [
        _fingerprint(one, ALL_TIME if window.holds(one.earliest, one.latest) else window)
        for one in segments_in(snapshot, window)
    ]
    return sum(size for size, _ in parts), sum(hashed for _, hashed in parts) % 2**64


@lru_cache(maxsize=8192)
def _fingerprint(segment: Segment, window: Window) -> tuple[int, int]:
    checkpoint()
    baskets = window.select(segment.load_all())
    ids = np.zeros(len(baskets), np.uint64)
    if baskets.ids is not None:
        ids = hashes.of_texts(baskets.ids) * (np.diff(baskets.ids.offsets) > 0)
    return len(baskets), int(combine(hashes.of_contents(baskets, hashes.of_items(baskets)), ids).sum())
