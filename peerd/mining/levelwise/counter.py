"""Counts itemsets in one site's baskets, whether they fit in memory or not."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from peerd.kernels.arrays import U32
from peerd.kernels.budget import current_budget
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.chunks import Chunk, Part, chunks_of, map_chunks, rows_bytes
from peerd.mining.levelwise.customers import CustomerCounter
from peerd.mining.levelwise.items import ItemCounter, codes_of, positions_of
from peerd.mining.levelwise.local_counts import IndexedRows, KeptCounts, LocalCounts
from peerd.mining.levelwise.passes import Passes
from peerd.mining.rows import Rows
from peerd.mining.selection import Selection
from peerd.mining.window import latest_time

__all__ = ["Counter", "LocalCounts", "RankedBaskets"]

# Ranked baskets take this many times the size of their rows, with their occurrence lists and some bitmaps.
_INDEXED_FACTOR = 2.2


class Counter:
    """The selected baskets of one site. Every level-wise run begins here, so this is where a selection is applied."""

    def __init__(
        self, source: Baskets | Sequence[Part], selection: Selection | None = None, earlier: Iterable["Counter"] = ()
    ) -> None:
        """Parts are read only when needed. Chunks that `earlier` counters have in common with this one are shared."""
        selection = selection or Selection()
        if isinstance(source, Baskets):
            self.chunks, earlier = [Chunk.holding(selection.apply(source))], ()
        else:
            self.chunks = chunks_of(source, selection)
        self._items = ItemCounter(self.chunks)
        self._customers = CustomerCounter(self._items)
        for other in earlier:
            theirs = {chunk.parts: chunk for chunk in other.chunks}
            for at, chunk in enumerate(self.chunks):
                if (same := theirs.get(chunk.parts)) and same.selection == chunk.selection:
                    self.chunks[at] = same
            if self.chunks == other.chunks:
                self._items, self._customers = other._items, other._customers

    @property
    def customers(self) -> CustomerCounter | None:
        """None if no selected part has a customer column. Asking reads no baskets."""
        return self._customers if any(chunk.has_customers for chunk in self.chunks) else None

    @property
    def size(self) -> int:
        """How many baskets are selected."""
        return self._items.counted().size

    @property
    def names(self) -> Sequence[str]:
        """In no fixed order. A name need not occur in any selected basket."""
        return self._items.counted().names

    @property
    def item_counts(self) -> U32:
        """How many baskets hold each of `names`."""
        return self._items.counted().counts

    @property
    def latest(self) -> int | None:
        """The time of the last selected basket. Chunks from disk keep no times, so they are not read for this."""
        return latest_time(chunk.load() for chunk in self.chunks if not chunk.parts)

    def names_at_least(self, least: int) -> tuple[list[str], U32]:
        """The sorted names that are in at least that many baskets, with their counts."""
        names = self.names
        held = sorted(np.flatnonzero(self.item_counts >= least).tolist(), key=names.__getitem__)
        return [names[position] for position in held], self.item_counts[held]

    def counts_of(self, names: Sequence[str]) -> U32:
        """How many baskets hold each of these distinct names, which this site need not know."""
        return self._items.counted().of(names)

    def ranked(self, names: Sequence[str], min_count: int | None = None) -> "RankedBaskets":
        """The baskets as one round sees them: an item is its position in `names`.

        With the round's global `min_count`, baskets that stream are counted for several levels at once.
        """
        return RankedBaskets(self, names, min_count)


def _ranked_rows(positions: dict[str, int], baskets: Baskets) -> Rows:
    return baskets.rows.recoded(codes_of(baskets.names, positions), shortest=2)


class RankedBaskets:
    """Counts the levels of one round: in memory while the budget allows it, and otherwise in passes over the chunks."""

    def __init__(self, counter: Counter, names: Sequence[str], min_count: int | None) -> None:
        self._counter, self._names, self._rank = counter, names, partial(_ranked_rows, positions_of(names))
        self._passes = Passes(counter.chunks, self._rank, len(names), min_count)
        self._indexed: IndexedRows | None = None
        self._streams = False

    def rows(self) -> Rows | None:
        """The baskets with two frequent items or more, as ascending ranks. None if they do not fit in memory."""
        indexed = self._in_memory()
        return None if indexed is None else indexed.rows

    def count(self, candidates: Candidates) -> LocalCounts:
        if not len(candidates):
            return KeptCounts(np.empty(0, np.uint32))
        return (self._in_memory() or self._passes).count(candidates)

    def count_each(self, levels: Sequence[Candidates]) -> list[U32]:
        """Every count of several levels, for which baskets that stream are read only once."""
        if levels and not self._in_memory():
            return self._passes.count_each(levels)
        return [self.count(candidates).all() for candidates in levels]

    def let_go(self) -> None:
        self._streams, self._indexed = True, None

    def _in_memory(self) -> IndexedRows | None:
        if self._indexed is None and not self._streams:
            if self._claim():
                # Other work may have taken the memory meanwhile.
                with suppress(MemoryError):
                    rows = Rows.concatenate(map_chunks(lambda chunk: self._rank(chunk.load()), self._counter.chunks))
                    self._indexed = IndexedRows(rows, len(self._names))
            if self._streams or self._indexed is None:
                self.let_go()
        return self._indexed

    def _claim(self) -> bool:
        if (budget := current_budget()) is None:
            return True
        entries = int(self._counter.counts_of(self._names).sum())
        size = rows_bytes(min(self._counter.size, entries // 2), entries)
        return budget.ranked.claim(self, int(size * _INDEXED_FACTOR))
