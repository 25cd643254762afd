"""Baskets that do not fit in memory, in a temporary file that has no name and so goes when the process does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.packing.arrays import pack_arrays, unpack_arrays
from peerd.packing.baskets import KEPT_PREFIX, pack_columns, split_blocks, unpack_columns, unpack_texts
from peerd.packing.spill_list import Spill

_COUNTS = "counts"


@dataclass(frozen=True, eq=False)
class SpilledBlock:
    """A `levelwise.chunks.Part`."""

    file: Spill[bytes]
    places: Mapping[str, int]
    """Each column's position in `file`."""
    baskets: int
    entries: int
    earliest: int | None
    latest: int | None
    timeless: int
    columns: Sequence[str]

    @property
    def fields(self) -> Collection[str]:
        return self.places.keys() - {_COUNTS}

    def item_counts(self) -> tuple[list[str], U32]:
        names, counts = self._read(["names", _COUNTS]).values()
        return unpack_texts(names).tolist(), unpack_arrays(counts)[0].astype(np.uint32)

    def load(self, times: bool = False, columns: Sequence[str] = (), customers: bool = False) -> Baskets:
        wanted = ["names", "items", *["times"] * times, *["customers"] * customers]
        wanted += (KEPT_PREFIX + name for name in columns)
        return unpack_columns(self._read(wanted))

    def _read(self, names: Sequence[str]) -> dict[str, bytes]:
        return {name: self.file[self.places[name]] for name in names if name in self.places}


class SpillFile:
    """One thread writes, and then any may read."""

    def __init__(self) -> None:
        self._columns = Spill[bytes]()
        self.close = self._columns.close

    def add(self, baskets: Baskets) -> list[SpilledBlock]:
        """Keeps what a Counter may need: the items, times, customers and kept columns."""
        needed = Baskets(
            baskets.rows, baskets.names, baskets.times, customers=baskets.customers, columns=baskets.columns
        )
        return [self._add_block(block) for block in split_blocks(needed)]

    def _add_block(self, block: Baskets) -> SpilledBlock:
        columns = pack_columns(block) | {_COUNTS: pack_arrays([block.item_counts()])}
        places = {name: self._columns.append(data) for name, data in columns.items()}
        times = np.empty(0) if block.times is None else block.times[block.times != NO_TIME]
        earliest, latest = (int(times.min()), int(times.max())) if len(times) else (None, None)
        size, entries, timeless = len(block), len(block.rows.values), len(block) - len(times)
        return SpilledBlock(self._columns, places, size, entries, earliest, latest, timeless, tuple(block.columns))
