"""Counts itemsets in one site's baskets."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from peerd import limits
from peerd.errors import LimitError
from peerd.kernels import counting
from peerd.kernels.arrays import I64, U32
from peerd.kernels.tiers import tuned
from peerd.mining.baskets import Baskets
from peerd.mining.candidates import Candidates
from peerd.mining.lattice import Level
from peerd.mining.local_counts import Bitmaps, KeptCounts, LocalCounts, LongerCounts, PairCounts
from peerd.mining.rows import DROPPED, Rows

__all__ = ["Counter", "LocalCounts", "RankedBaskets"]

# A level with more candidates than this is counted again for each question, instead of keeping every count.
_MOST_KEPT_COUNTS = 4_000_000


class Counter:
    """Builds its structures on first use and keeps them, so a daemon holds one per recent snapshot."""

    def __init__(self, baskets: Baskets) -> None:
        self.baskets = baskets

    @cached_property
    def item_counts(self) -> U32:
        """How many baskets hold each of `baskets.names`."""
        return self.baskets.item_counts()

    def counts_of(self, names: Sequence[str]) -> U32:
        """How many baskets hold each of these names, which this site need not know."""
        return np.append(self.item_counts, np.uint32(0))[self._positions_of(names)]

    def ranked(self, names: Sequence[str]) -> "RankedBaskets":
        """The baskets as one round sees them: an item is its position in `names`."""
        codes = np.full(len(self.baskets.names) + 1, DROPPED, np.uint32)
        codes[self._positions_of(names)] = np.arange(len(names))
        return RankedBaskets(self.baskets.rows, codes, len(names))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.baskets.names)}

    def _positions_of(self, names: Sequence[str]) -> I64:
        """-1 for a name that this site lacks."""
        known = self._positions
        return np.fromiter((known.get(name, -1) for name in names), np.int64, len(names))


class RankedBaskets:
    """Counts the levels of one round."""

    def __init__(self, rows: Rows, codes: U32, item_count: int) -> None:
        self._uncoded, self._codes, self._item_count = rows, codes, item_count

    @cached_property
    def rows(self) -> Rows:
        """The baskets with two frequent items or more, as ascending ranks."""
        return self._uncoded.recoded(self._codes, shortest=2)

    def count(self, candidates: Candidates) -> LocalCounts:
        if not len(candidates):
            return KeptCounts(np.empty(0, np.uint32))
        counts: LocalCounts
        if candidates.siblings is None:
            counts = PairCounts(self._occurrences, candidates, len(self.rows.values))
        else:
            counts = LongerCounts(self._bitmaps, candidates.levels, candidates.offsets, candidates.siblings)
        return KeptCounts(counts.all()) if len(candidates) <= _MOST_KEPT_COUNTS else counts

    def count_level(self, levels: Sequence[Level]) -> U32:
        """This site's counts of the rows of the last of two levels or more."""
        *before, last = levels
        if len(before) == 1:
            return PairCounts.of_pairs(self._occurrences, last.parents, last.items)
        # A row's sibling has its grandparent for a parent, and the same item.
        known = before[-1]
        keys = known.parents.astype(np.uint64) << 32 | known.items
        siblings = np.searchsorted(keys, known.parents[last.parents].astype(np.uint64) << 32 | last.items)
        return LongerCounts.of_joins(self._bitmaps, before, last.parents, siblings.astype(np.uint32))

    @cached_property
    def _occurrences(self) -> counting.Occurrences:
        if len(self.rows.values) > limits.MAX_ITEMS_IN_ALL_BASKETS:
            raise LimitError(
                f"a site's baskets hold more than {limits.MAX_ITEMS_IN_ALL_BASKETS:,} frequent items in all. "
                "Raise the support, or deal the baskets to more sites."
            )
        return tuned(counting.Occurrences)(self.rows.offsets, self.rows.values, self._item_count)

    @cached_property
    def _bitmaps(self) -> Bitmaps:
        return Bitmaps(self._occurrences, self.rows.values.nbytes)
