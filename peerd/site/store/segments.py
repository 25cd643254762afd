"""A segment: a block of baskets in a file that never changes. It has its own names, so it can go without a trace."""

import os
import secrets
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from peerd.files import writing
from peerd.kernels.arrays import I64, U32, U64
from peerd.kernels.fingerprints import extreme_texts
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.texts import Texts
from peerd.packing import baskets as packing
from peerd.packing.arrays import pack_arrays, unpack_arrays
from peerd.site.config.files import PRIVATE, give_to_owner
from peerd.site.store import hashes
from peerd.site.store.database import DamageError
from peerd.site.store.space import check_room

FOLDER = "segments"

# Columns besides a block's own: each item's count, the ids' hashes in order, and which share each basket is of.
_COUNTS, _ID_HASHES, _SHARES = _EXTRAS = "counts", "id hashes", "shares"


@dataclass(frozen=True)
class Column:
    name: str = ""
    size: int = 0
    raw_size: int = 0
    checksum: int = 0


@dataclass(frozen=True)
class Share:
    """A segment's baskets from one ingest."""

    ingest: int = 0
    baskets: int = 0
    timeless: int = 0
    earliest: int | None = None
    latest: int | None = None


@dataclass(frozen=True)
class Head:
    name: str = ""
    entries: int = 0
    columns: Sequence[Column] = ()
    shares: Sequence[Share] = ()
    first_id: bytes = b""
    last_id: bytes = b""
    runs: Sequence[int] = ()


def total_of(shares: Iterable[Share]) -> Share:
    """Its `ingest` is the newest."""
    shares = list(shares)
    return Share(
        max((share.ingest for share in shares), default=0),
        sum(share.baskets for share in shares),
        sum(share.timeless for share in shares),
        min((share.earliest for share in shares if share.earliest is not None), default=None),
        max((share.latest for share in shares if share.latest is not None), default=None),
    )


class Totals(ABC):
    """The figures of some shares together, as a segment and a snapshot both give them."""

    @property
    @abstractmethod
    def total(self) -> Share: ...

    @property
    def baskets(self) -> int:
        return self.total.baskets

    @property
    def timeless(self) -> int:
        return self.total.timeless

    @property
    def earliest(self) -> int | None:
        return self.total.earliest

    @property
    def latest(self) -> int | None:
        return self.total.latest


@dataclass(frozen=True)
class Segment(Totals):
    name: str
    folder: Path = field(compare=False)
    head: Head = field(compare=False)

    @staticmethod
    def write(folder: Path, baskets: Baskets, ingests: I64 | int, items: U64 | None = None) -> "Segment":
        """The baskets are compacted, and `items` is their `hashes.of_items`. `ingests` says where each came from."""
        import pyarrow

        shares, extras = _shares(baskets, ingests)
        extras[_COUNTS] = pack_arrays([baskets.item_counts()])
        runs = hashes.sampled_runs(hashes.of_items(baskets) if items is None else items)
        head = Head(secrets.token_hex(12), len(baskets.rows.values), (), shares, runs=runs)
        if (ids := baskets.ids) is not None:
            extras[_ID_HASHES] = np.sort(hashes.of_texts(ids)).astype("<u8").tobytes()
            first, last = first_and_last(ids)
            head = replace(head, first_id=first, last_id=last)
        raw = packing.pack_columns(baskets) | extras
        packed = {name: pyarrow.Codec("zstd", 1).compress(column) for name, column in raw.items()}
        columns = [Column(name, len(data), len(raw[name]), zlib.crc32(data)) for name, data in packed.items()]
        segment = Segment(head.name, folder, replace(head, columns=columns))
        segment._save(packed.values())
        return segment

    def _save(self, pieces: Iterable[bytes]) -> None:
        check_room(self.folder, self.size)
        try:
            with (
                writing(self.path),
                open(self.path, "xb", opener=lambda path, flags: os.open(path, flags, PRIVATE)) as file,
            ):
                give_to_owner(file.fileno(), self.folder.parent)
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
        except BaseException:
            self.path.unlink(missing_ok=True)
            raise

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def size(self) -> int:
        return sum(column.size for column in self.head.columns)

    @cached_property
    def total(self) -> Share:
        return total_of(self.head.shares)

    @property
    def entries(self) -> int:
        return self.head.entries

    @property
    def id_range(self) -> tuple[tuple[int, bytes], tuple[int, bytes]]:
        """Its first and last ids, as keys that order them by length first."""
        first, last = self.head.first_id, self.head.last_id
        return (len(first), first), (len(last), last)

    @cached_property
    def fields(self) -> frozenset[str]:
        """The names of its block's columns."""
        return frozenset(column.name for column in self.head.columns).difference(_EXTRAS)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The kept columns."""
        prefix = packing.KEPT_PREFIX
        return tuple(sorted(name.removeprefix(prefix) for name in self.fields if name.startswith(prefix)))

    def item_counts(self) -> tuple[list[str], U32]:
        names, counts = self._read(["names", _COUNTS]).values()
        return packing.unpack_texts(names).tolist(), unpack_arrays(counts)[0].astype(np.uint32)

    def load(self, times: bool = False, columns: Iterable[str] = (), customers: bool = False) -> Baskets:
        """The items and, where it has them, what else is asked for."""
        wanted = ["names", "items", *["times"] * times, *["customers"] * customers]
        wanted += (packing.KEPT_PREFIX + name for name in columns)
        return packing.unpack_columns(self._read(wanted))

    def load_all(self) -> Baskets:
        return packing.unpack_columns(self._read(self.fields))

    def times(self) -> I64:
        packed = self._read(["times"]).get("times")
        return np.full(self.baskets, NO_TIME) if packed is None else packing.unpack_times(packed, self.baskets)

    def labels(self, name_hashes: U64) -> tuple[I64, list[str]]:
        """Which of these names it has labels for, and those. Only they are decoded."""
        read = self._read(["names", "labels"])
        names, labels = (packing.unpack_texts(read[column]) for column in ("names", "labels"))
        labelled = np.flatnonzero(np.diff(labels.offsets))
        _, own, wanted = np.intersect1d(hashes.of_texts(names)[labelled], name_hashes, True, True)
        return wanted, labels.take(labelled[own]).tolist()

    def customer_hashes(self) -> U64:
        return hashes.of_texts(packing.unpack_cells(self._read(["customers"])["customers"], self.baskets).texts)

    def id_hashes(self) -> U64:
        """Ascending."""
        return np.frombuffer(self._read([_ID_HASHES])[_ID_HASHES], "<u8")

    def ingests(self) -> I64:
        """Which one each basket came from."""
        numbers = np.array([share.ingest for share in self.head.shares])
        if len(numbers) == 1:
            return np.repeat(numbers, self.baskets)
        return cast(I64, numbers[unpack_arrays(self._read([_SHARES])[_SHARES])[0]])

    def verify(self) -> None:
        self._read(column.name for column in self.head.columns)

    def _read(self, names: Iterable[str]) -> dict[str, bytes]:
        import pyarrow

        wanted, found, start = set(names), {}, 0
        try:
            with self.path.open("rb", buffering=0) as file:
                for column in self.head.columns:
                    if column.name in wanted:
                        data = os.pread(file.fileno(), column.size, start)
                        if zlib.crc32(data) != column.checksum:
                            raise DamageError(f"{self} fails its checksum")
                        found[column.name] = pyarrow.Codec("zstd").decompress(data, column.raw_size, asbytes=True)
                    start += column.size
        except OSError as error:
            raise DamageError(f"{self} cannot be read: {error.strerror}") from None
        return found

    def __str__(self) -> str:
        return f"{FOLDER}/{self.name}, of ingest {', '.join(str(share.ingest) for share in self.head.shares[:9])},"


def first_and_last(ids: Texts) -> list[bytes]:
    return [ids.slice(at, at + 1).data.tobytes() for at in extreme_texts(ids.offsets, ids.data)]


def _shares(baskets: Baskets, ingests: I64 | int) -> tuple[list[Share], dict[str, bytes]]:
    """And the column that says which share each basket is of, if there are several."""
    times = hashes.times_of(baskets)
    if isinstance(ingests, int):
        return [_share(ingests, times)], {}
    numbers, places = np.unique(ingests, return_inverse=True)
    groups = np.split(times[np.argsort(places, kind="stable")], np.cumsum(np.bincount(places))[:-1])
    return list(map(_share, numbers.tolist(), groups)), {_SHARES: pack_arrays([places])} if len(numbers) > 1 else {}


def _share(ingest: int, times: I64) -> Share:
    known = times[times != NO_TIME]
    span = (int(known.min()), int(known.max())) if len(known) else ()
    return Share(ingest, len(times), len(times) - len(known), *span)
