"""Baskets that do not fit in memory, in a temporary file that has no name and so goes when the process does."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.errors import Code, PeerdError
from peerd.kernels.arrays import U32
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.packing.arrays import pack_arrays, unpack_arrays
from peerd.packing.baskets import KEPT_PREFIX, pack_columns, split_blocks, unpack_columns, unpack_texts

_COUNTS = "counts"


@dataclass(frozen=True, eq=False)
class SpilledBlock:
    """A `levelwise.chunks.Part`."""

    file: "SpillFile"
    places: Mapping[str, tuple[int, int]]
    """Each column's start and size."""
    baskets: int
    entries: int
    earliest: int | None
    latest: int | None
    timeless: int
    columns: Sequence[str]

    def item_counts(self) -> tuple[list[str], U32]:
        names, counts = self._read(["names", _COUNTS]).values()
        return unpack_texts(names).tolist(), unpack_arrays(counts)[0].astype(np.uint32)

    def load(self, times: bool = False, columns: Sequence[str] = ()) -> Baskets:
        wanted = ["names", "items", *["times"] * times, *(KEPT_PREFIX + name for name in columns)]
        return unpack_columns(self._read(wanted))

    def _read(self, names: Sequence[str]) -> dict[str, bytes]:
        return {name: self.file.read(*self.places[name]) for name in names if name in self.places}


class SpillFile:
    """One thread writes, and then any may read."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="peerd-")  # noqa: SIM115

    def add(self, baskets: Baskets) -> list[SpilledBlock]:
        """Keeps what a selection may need: the items, times and kept columns."""
        needed = Baskets(baskets.rows, baskets.names, baskets.times, columns=baskets.columns)
        return [self._add_block(block) for block in split_blocks(needed)]

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, start)

    def close(self) -> None:
        # What a full disk left in the buffer is not worth another error.
        self._file.raw.close()

    def _add_block(self, block: Baskets) -> SpilledBlock:
        columns = pack_columns(block) | {_COUNTS: pack_arrays([block.item_counts()])}
        try:
            places = {name: (self._file.tell(), self._file.write(data)) for name, data in columns.items()}
            self._file.flush()
        except OSError as error:
            raise PeerdError(
                f"the baskets do not fit in --memory, and cannot be written to {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder on a disk with more room.",
                code=Code.DISK_FULL,
            ) from None
        times = np.empty(0) if block.times is None else block.times[block.times != NO_TIME]
        earliest, latest = (int(times.min()), int(times.max())) if len(times) else (None, None)
        size, entries = len(block), len(block.rows.values)
        return SpilledBlock(self, places, size, entries, earliest, latest, size - len(times), tuple(block.columns))
