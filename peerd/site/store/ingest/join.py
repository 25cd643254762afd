"""Brings together the baskets that share a key, among any number of segments and in bounded memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerd.files import writing
from peerd.kernels.arrays import I64, U64, Flags
from peerd.kernels.parallel import checkpoint
from peerd.kernels.repeats import Mark, Side, Trait
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.site.store import hashes
from peerd.site.store.segments import Segment
from peerd.site.store.space import check_room

Marks = NDArray[np.uint16]
Keys = tuple[Flags, U64, U64, U64]
"""Which baskets take part; and every basket's key, second key and hash of its contents."""

SETTLED = Mark.SKIPPED | Mark.SAME | Mark.CHANGED | Mark.MATCHED
"""The marks of a basket that has been paired with another."""

_WORDS = 5
# A row is held with its sorted key, its place in the order and its mark, and once more while its part is put together.
_BYTES_PER_ROW = 128
_MOST_PARTS = 512


@dataclass(eq=False)
class Entry:
    """A segment in an ingest's comparison, and what has been found of its baskets."""

    segment: Segment
    source: int = 0
    """The input's sources count from 1. 0 is the store."""
    outgoing: Flags | bool = False
    """The stored baskets that a replace deletes."""
    marks: Marks | None = field(default=None, repr=False)

    def marked(self, bits: int) -> Flags:
        return np.zeros(self.segment.baskets, bool) if self.marks is None else (self.marks & np.uint16(bits)) != 0

    def mark(self, rows: Flags | NDArray[np.uint32], bits: int | Marks) -> None:
        if self.marks is None:
            self.marks = np.zeros(self.segment.baskets, np.uint16)
        self.marks[rows] |= np.asarray(bits, np.uint16)

    def unsettled(self) -> Flags:
        """The baskets that stay or are added, and have not been paired with another."""
        return ~(self.marked(SETTLED) | self.outgoing)

    def count(self, bits: int) -> int:
        return 0 if self.marks is None else int(np.count_nonzero(self.marked(bits)))

    def times(self) -> tuple[int, int] | None:
        earliest, latest = self.segment.earliest, self.segment.latest
        return None if earliest is None or latest is None else (earliest, latest)


def overlapping(entries: Sequence[Entry], spans: Sequence[tuple[Any, Any]], groups: Sequence[int]) -> list[Entry]:
    """Those whose span meets that of an entry in another group, where one of the two is incoming."""
    ranks = {end: rank for rank, end in enumerate(sorted({end for span in spans for end in span}))}
    first, last = np.array([[ranks[end] for end in span] for span in spans], np.int64).reshape(-1, 2).T
    group, chosen = np.array(groups), np.zeros(len(entries), bool)
    for at, entry in enumerate(entries):
        if entry.source:
            met = (first <= last[at]) & (last >= first[at]) & (group != group[at])
            chosen |= met
            chosen[at] |= met.any()
    return [entry for entry, wanted in zip(entries, chosen.tolist(), strict=True) if wanted]


def join(
    entries: Sequence[Entry],
    keys_of: Callable[[Entry, Baskets], Keys],
    match: Callable[[U64, I64], Marks],
    folder: Path,
    memory_bytes: int,
) -> None:
    """Adds to the entries' marks those that `match`, a function of kernels/repeats.pyx, gives."""
    rows = sum(entry.segment.baskets for entry in entries)
    tables = (_table(number, entry, keys_of) for number, entry in enumerate(entries))
    parts = min(-(-rows * _BYTES_PER_ROW // memory_bytes), _MOST_PARTS)
    if parts > 1:
        check_room(folder, 8 * _WORDS * rows)
    for table in _partitioned(tables, parts, folder) if parts > 1 else [np.concatenate(list(tables))] if rows else []:
        keys = np.ascontiguousarray(table[:, 0])
        # Sorting the keys alone is several times quicker, and usually shows that none repeats.
        if not np.diff(np.sort(keys)).all():
            marks = match(table, np.argsort(keys))
            _hand_back(entries, table[:, 4][marks != 0], marks[marks != 0])


def _table(number: int, entry: Entry, keys_of: Callable[[Entry, Baskets], Keys]) -> U64:
    checkpoint()
    baskets = entry.segment.load_all()
    wanted, *keys = keys_of(entry, baskets)
    traits = np.where(hashes.times_of(baskets) == NO_TIME, 0, int(Trait.HAS_TIME))
    traits += Trait.HAS_ID * (baskets.ids is not None) + Trait.PER_SOURCE * entry.source
    sides = Side.INCOMING if entry.source else np.where(entry.outgoing, Side.OUTGOING, Side.STORED)
    places = np.asarray(sides, np.uint64) << np.uint64(62) | (np.arange(len(baskets)) + (number << 32)).view(np.uint64)
    table: U64 = np.column_stack([*keys, traits.astype(np.uint64), places])
    return table if wanted.all() else table[wanted]


def _partitioned(tables: Iterable[U64], parts: int, folder: Path) -> Iterator[U64]:
    """The same rows, in tables that share no key."""
    with ExitStack() as stack, writing(folder):
        files = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(parts)]
        for table in tables:
            part_of = (table[:, 0] % np.uint64(parts)).astype(np.uint16)
            ordered = table.take(np.argsort(part_of, kind="stable"), axis=0)
            for file, rows in zip(
                files, np.split(ordered, np.cumsum(np.bincount(part_of, minlength=parts))[:-1]), strict=True
            ):
                file.write(rows.data if len(rows) else b"")
        for file in files:
            checkpoint()
            file.seek(0)
            yield np.fromfile(file, np.uint64).reshape(-1, _WORDS)
            file.close()


def _hand_back(entries: Sequence[Entry], places: U64, marks: Marks) -> None:
    """The rows of a table are in the order of their entries."""
    numbers, rows = (places >> np.uint64(32)).astype(np.uint32) & (1 << 30) - 1, places.astype(np.uint32)
    ends = np.searchsorted(numbers, np.arange(len(entries) + 1)).tolist()
    for entry, start, stop in zip(entries, ends, ends[1:], strict=False):
        if start < stop:
            entry.mark(rows[start:stop], marks[start:stop])
