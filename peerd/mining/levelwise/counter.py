"""Counts itemsets in one site's baskets."""

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from peerd.kernels import counting
from peerd.kernels.arrays import U32
from peerd.kernels.tiers import tuned
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.lattice import Level
from peerd.mining.levelwise.local_counts import Bitmaps, KeptCounts, LocalCounts, LongerCounts, PairCounts
from peerd.mining.rows import DROPPED, Rows, check_entries
from peerd.mining.window import ALL_TIME, Window

__all__ = ["Counter", "LocalCounts", "RankedBaskets"]

# A level with more candidates than this is counted again for each lookup, instead of keeping every count.
_MOST_KEPT_COUNTS = 4_000_000


class Counter:
    """Builds its structures on first use and keeps them, so a daemon holds one per recent snapshot."""

    def __init__(self, baskets: Baskets, window: Window = ALL_TIME) -> None:
        """Every way of mining begins here, so this is where a query's window is applied."""
        self.baskets = window.select(baskets)

    @cached_property
    def item_counts(self) -> U32:
        """How many baskets hold each of `baskets.names`."""
        return self.baskets.item_counts()

    def names_at_least(self, least: int) -> tuple[list[str], U32]:
        """The sorted names that are in at least that many baskets, with their counts."""
        names = self.baskets.names
        held = sorted(np.flatnonzero(self.item_counts >= least).tolist(), key=names.__getitem__)
        return [names[position] for position in held], self.item_counts[held]

    def counts_of(self, names: Sequence[str]) -> U32:
        """How many baskets hold each of these distinct names, which this site need not know."""
        counts, codes = np.zeros(len(names), np.uint32), self._codes(names)
        known = codes != DROPPED
        counts[codes[known]] = self.item_counts[known]
        return counts

    def ranked(self, names: Sequence[str]) -> "RankedBaskets":
        """The baskets as one round sees them: an item is its position in `names`."""
        return RankedBaskets(self.baskets.rows, self._codes(names), len(names))

    def _codes(self, names: Sequence[str]) -> U32:
        """Where in `names` each of this site's names is. Indexing this site's names would cost far more."""
        own, positions = self.baskets.names, {name: position for position, name in enumerate(names)}
        return np.fromiter(map(positions.get, own, repeat(DROPPED)), np.uint32, len(own))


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
        check_entries(len(self.rows.values))
        return tuned(counting.Occurrences)(self.rows.offsets, self.rows.values, self._item_count)

    @cached_property
    def _bitmaps(self) -> Bitmaps:
        return Bitmaps(self._occurrences, self.rows.values.nbytes)
