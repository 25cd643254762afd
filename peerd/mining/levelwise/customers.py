"""Counts the distinct customers of itemsets at one site. A basket without a customer is a customer of its own.

A customer's baskets must be counted together. If all do not fit in memory, the customers are split into groups by hash.
Each group takes a pass over the chunks, and the groups' counts add up. A customer with too many baskets for a group,
such as a shop's "guest", takes a pass alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from peerd.kernels.arrays import I64, U32, Flags
from peerd.kernels.budget import current_budget
from peerd.kernels.fingerprints import hash_texts
from peerd.kernels.parallel import checkpoint
from peerd.mining.baskets import Baskets
from peerd.mining.cells import Cells
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.chunks import Chunk, map_chunks, rows_bytes
from peerd.mining.levelwise.items import ItemCounter, ItemCounts, codes_of, positions_of
from peerd.mining.levelwise.local_counts import IndexedRows
from peerd.mining.renaming import recoded
from peerd.mining.rows import Rows

# A group takes this many times the size of its rows while it is sorted or counted, and this much for its customers.
_WORKING_FACTOR = 2.5
_BYTES_PER_BASKET = 48
# How often the groups are halved when one proves too large.
_MOST_HALVINGS = 3


class CustomerCounter:
    """What `Counter` is for baskets. It reads nothing until it is asked."""

    def __init__(self, items: ItemCounter) -> None:
        self._items = items
        self._found: ItemCounts | None = None

    @property
    def size(self) -> int:
        """How many customers have a selected basket."""
        return self._counted().size

    def counts_of(self, names: Sequence[str]) -> U32:
        """How many customers have a basket with each of these distinct names, which this site need not know."""
        return self._counted().of(names)

    def ranked(self, names: Sequence[str]) -> "RankedCustomers":
        """For one round, where an item is its position in `names`."""
        return RankedCustomers(_Groups(self._items, names, shortest=2), len(names))

    def _counted(self) -> ItemCounts:
        if self._found is None:
            names = self._items.counted().names

            def count(rows: Rows, customers: U32) -> U32:
                firsts = np.flatnonzero(np.diff(customers, prepend=np.uint32(0)))
                merged = Rows(rows.offsets[np.append(firsts, len(rows))], rows.values)
                distinct = recoded(merged, np.arange(len(names), dtype=np.uint32), len(names))
                return np.append(distinct.value_counts(len(names)), np.uint32(len(merged)))

            counts = _Groups(self._items, names, shortest=0).sum(count)
            self._found = ItemCounts(int(counts[-1]), names, counts[:-1])
        return self._found


class RankedCustomers:
    """Counts the levels of one round: in memory while the budget allows it, and otherwise a group at a time."""

    def __init__(self, groups: "_Groups", item_count: int) -> None:
        self._groups, self._item_count = groups, item_count
        self._indexed: IndexedRows | None = None
        self._streams = False

    def at(self, candidates: Candidates, positions: I64) -> U32:
        """How many customers have a basket that holds the candidate, for each of these ascending positions."""
        if not len(positions):
            return np.empty(0, np.uint32)
        wanted = candidates.only(positions)

        def count(indexed: IndexedRows) -> U32:
            counts = np.zeros(len(wanted), np.uint32)
            indexed.add_counts(wanted, counts)
            return counts

        if (indexed := self._in_memory()) is not None:
            return count(indexed)
        return self._groups.sum(lambda rows, customers: count(self._index(rows, customers)))

    def let_go(self) -> None:
        self._streams, self._indexed = True, None

    def _index(self, rows: Rows, customers: U32) -> IndexedRows:
        return IndexedRows(rows, self._item_count, customers)

    def _in_memory(self) -> IndexedRows | None:
        if self._indexed is None and not self._streams:
            budget = current_budget()
            if budget is None or budget.ranked.claim(self, self._groups.size()):
                # Other work may have taken the memory meanwhile.
                with suppress(MemoryError):
                    self._indexed = self._index(*self._groups.read())
            if self._streams or self._indexed is None:
                self.let_go()
        return self._indexed


class _Groups:
    """The selected baskets with at least `shortest` of these names, as ascending positions in them, by customer."""

    def __init__(self, items: ItemCounter, names: Sequence[str], shortest: int) -> None:
        self._items, self._names, self._positions, self._shortest = items, names, positions_of(names), shortest
        self._large: list[str] | None = None

    def size(self) -> int:
        """The bytes that all would take as one group."""
        found = self._items.counted()
        entries = int(found.of(self._names).sum())
        baskets = min(found.size, entries // self._shortest) if self._shortest else found.size
        return int(rows_bytes(baskets, entries) * _WORKING_FACTOR) + baskets * _BYTES_PER_BASKET

    def sum(self, count: Callable[[Rows, U32], U32]) -> U32:
        """Adds up what `count` gives for each of as few groups as fit."""
        if (budget := current_budget()) is None:
            return count(*self.read())
        # Where other rounds leave too little, their baskets give way.
        fewest = self.size() // max(budget.ranked.left(), budget.ranked.size // 4, 1) + 1
        for halvings in range(_MOST_HALVINGS):
            with suppress(MemoryError):
                return self._sum(count, fewest << halvings)
        return self._sum(count, fewest << _MOST_HALVINGS)

    def read(self, choose: Callable[[Cells], Flags] | None = None) -> tuple[Rows, U32]:
        """One pass. Gives the chosen rows, and their customers as numbers that ascend from 1."""
        rows, codes = self._unordered(choose)
        order = np.argsort(codes)
        codes = codes[order]
        is_first = (codes == 0) | (np.diff(codes, prepend=np.uint32(0)) != 0)
        return rows.take(order), np.cumsum(is_first, dtype=np.uint32)

    def _sum(self, count: Callable[[Rows, U32], U32], groups: int) -> U32:
        if groups == 1:
            return count(*self.read())
        if self._large is None:
            self._large = self._customers_above(1 / (2 * groups))
        counts = count(*self.read(partial(_in_group, 0, groups, self._large)))
        for group in range(1, groups):
            counts += count(*self.read(partial(_in_group, group, groups, self._large)))
        for customer in self._large:
            found = np.zeros(len(counts), np.uint32)
            for baskets in self._parts():
                rows, _ = self._ranked(baskets, partial(Cells.equals, text=customer))
                found |= count(rows, np.ones(len(rows), np.uint32))
            counts += found
        return counts

    def _customers_above(self, share: float) -> list[str]:
        """One pass. Finds all with twice this share of the baskets' bytes, and none with less than it."""
        sizes: defaultdict[str, float] = defaultdict(float)
        total = 0
        for baskets in self._parts():
            total += (size := rows_bytes(len(baskets), len(baskets.rows.values)))
            if (customers := baskets.customers) is not None:
                own = np.bincount(customers.codes, rows_bytes(1, 0) + rows_bytes(0, 1) * baskets.rows.lengths())
                for code in (np.flatnonzero(own[1:] > share * size) + 1).tolist():
                    sizes[customers.texts[code]] += own[code]
        return [customer for customer, size in sizes.items() if size > share * total]

    def _parts(self) -> Iterator[Baskets]:
        for chunk in self._items.chunks:
            checkpoint()
            yield from chunk.with_customers()

    def _unordered(self, choose: Callable[[Cells], Flags] | None) -> tuple[Rows, U32]:
        def of_chunk(chunk: Chunk) -> list[tuple[Rows, Cells]]:
            return [self._ranked(baskets, choose) for baskets in chunk.with_customers()]

        pieces = [piece for pieces in map_chunks(of_chunk, self._items.chunks) for piece in pieces]
        codes = Cells.concatenate([customers for _, customers in pieces]).codes
        return Rows.concatenate([rows for rows, _ in pieces]), codes

    def _ranked(self, baskets: Baskets, choose: Callable[[Cells], Flags] | None) -> tuple[Rows, Cells]:
        rows, customers = baskets.rows, baskets.customers or Cells.empty(len(baskets))
        if choose is not None:
            chosen = np.flatnonzero(choose(customers))
            rows, customers = rows.take(chosen), customers[chosen]
        rows = rows.recoded(codes_of(baskets.names, self._positions))
        chosen = np.flatnonzero(rows.lengths() >= self._shortest)
        return rows.take(chosen), customers[chosen].compacted()


def _in_group(group: int, groups: int, left_out: Sequence[str], customers: Cells) -> Flags:
    hashes = hash_texts(customers.texts.offsets, customers.texts.data, 0)[customers.codes]
    blanks = np.flatnonzero(customers.codes == 0)
    hashes[blanks] = np.arange(len(blanks))
    chosen: Flags = hashes % np.uint64(groups) == group
    for customer in left_out:
        chosen &= ~customers.equals(customer)
    return chosen
