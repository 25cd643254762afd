"""Many short lists of numbers in two flat arrays, which is also Arrow's list layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from peerd import limits
from peerd.errors import LimitError
from peerd.kernels import rows as kernel
from peerd.kernels.arrays import I64, U32
from peerd.kernels.parallel import map_tasks, spans
from peerd.kernels.tiers import tuned

DROPPED = np.iinfo(np.uint32).max
# Spare values after an array's end, so that a kernel may load or store a whole vector at its last value.
VECTOR_SLACK = 16
_VALUES_PER_THREAD = 200_000


def check_entries(entries: int) -> None:
    """The kernels' occurrence lists hold 32-bit positions."""
    if entries > limits.MAX_ITEMS_IN_ALL_BASKETS:
        raise LimitError(
            f"a site's baskets hold more than {limits.MAX_ITEMS_IN_ALL_BASKETS:,} frequent items in all. "
            "Raise the support, or deal the baskets to more sites."
        )


def offsets_of(lengths: I64 | U32) -> I64:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r is values[offsets[r]:offsets[r + 1]]. Offsets run from 0 to len(values)."""

    offsets: I64
    values: U32

    @staticmethod
    def of(lists: Iterable[Sequence[int]]) -> "Rows":
        """For a handful of rows: this makes Python objects."""
        rows = list(lists)
        lengths = np.array([len(row) for row in rows], np.int64)
        return Rows(offsets_of(lengths), np.array([value for row in rows for value in row], np.uint32))

    @staticmethod
    def concatenate(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) <= 1:
            return parts[0] if parts else Rows.of([])
        lengths = np.concatenate([part.lengths() for part in parts])
        return Rows(offsets_of(lengths), np.concatenate([part.values for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self) -> I64:
        return np.diff(self.offsets)

    def tolist(self) -> list[list[int]]:
        values = self.values.tolist()
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def slice(self, start: int, stop: int) -> "Rows":
        offsets = self.offsets[start : stop + 1]
        return Rows(offsets - offsets[0], self.values[offsets[0] : offsets[-1]])

    def take(self, positions: I64) -> "Rows":
        starts = self.offsets[:-1][positions]
        offsets = offsets_of(self.offsets[1:][positions] - starts)
        return Rows(offsets, kernel.gather(self.values, starts, offsets))

    def value_counts(self, size: int) -> U32:
        """How often each of range(size) occurs."""
        tallies = map_tasks(
            lambda span: kernel.tally(self.values[span[0] : span[1]], size),
            spans(len(self.values), max(_VALUES_PER_THREAD, size)),
        )
        return sum(tallies[1:], tallies[0])

    def recoded(self, codes: U32, shortest: int = 0) -> "Rows":
        """Maps each value v to codes[v] and sorts each row. Removes DROPPED values, and rows under `shortest`."""
        offsets = np.empty(len(self) + 1, np.int64)
        values = np.empty(len(self.values) + VECTOR_SLACK, np.uint32)
        pieces = spans(len(self), len(self) * _VALUES_PER_THREAD // max(len(self.values), 1))
        recode = tuned(kernel.recode)
        kept = map_tasks(
            lambda span: recode(self.offsets, self.values, codes, shortest, *span, offsets, values), pieces
        )
        rows = kernel.close_gaps(self.offsets, [start for start, _ in pieces], kept, offsets, values)
        return Rows(offsets[: rows + 1], values[: offsets[rows]])
