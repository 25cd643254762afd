"""Mines one site's baskets depth-first, with Eclat's tid bitmaps and LCM's occurrence lists (kernels/search.pyx)."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from math import gcd
from typing import Any

import numpy as np

from peerd.kernels import root_database, search
from peerd.kernels import rows as rows_kernel
from peerd.kernels.arrays import I64, U32, U64
from peerd.kernels.parallel import map_tasks, spans
from peerd.kernels.tiers import tuned
from peerd.mining.levelwise.lattice import ranked
from peerd.mining.query import Target
from peerd.mining.rows import DROPPED, VECTOR_SLACK, Rows, check_entries, offsets_of
from peerd.mining.tree.blocks import Block, Miner, grow

_ENTRIES_PER_THREAD = 100_000
_CACHE_LINE_WORDS = 8


def _none() -> U32:
    return np.empty(0, np.uint32)


@dataclass(frozen=True, eq=False)
class RootDatabase:
    """The database that the search starts from, as tid bitmaps or as occurrence lists. See kernels/projection.pxd."""

    ranks: U32
    counts: U32
    bitmaps: U64 = field(default_factory=lambda: np.empty((0, 0), np.uint64))
    entries: U32 = field(default_factory=_none)
    starts: U32 = field(default_factory=_none)
    occurrences: U32 = field(default_factory=_none)


def _aligned_bitmaps(items: int, words: int) -> U64:
    memory = np.empty(items * words + _CACHE_LINE_WORDS, np.uint64)
    aligned = -memory.ctypes.data // memory.itemsize % _CACHE_LINE_WORDS
    return memory[aligned : aligned + items * words].reshape(items, words)


class _TidBitmaps:
    def __init__(self, rows: Rows, codes: U32, items: int, words: int) -> None:
        self.bitmaps = _aligned_bitmaps(items, words)
        # Files are often sorted. Mixing their rows lets a subset test of two bitmaps fail in their first words.
        stride = next(stride for stride in range(words * 5 // 8, 2 * words) if gcd(stride, words) == 1)
        row_groups = np.arange(words) * stride % words
        fill = tuned(root_database.fill_bitmaps)
        map_tasks(
            lambda span: fill(rows.offsets, rows.values, codes, row_groups, *span, self.bitmaps),
            spans(words, words * _ENTRIES_PER_THREAD // max(len(rows.values), 1)),
        )

    def __setstate__(self, state: dict[str, U64]) -> None:
        """A pickle may come from a CPU with narrower vectors. Whole cache lines suit every tier, as does one word."""
        items, words = state["bitmaps"].shape
        self.bitmaps = _aligned_bitmaps(items, 1 if words == 1 else words + -words % _CACHE_LINE_WORDS)
        self.bitmaps[:, :words], self.bitmaps[:, words:] = state["bitmaps"], 0

    def root(self, ranks: U32, counts: U32, target: Target) -> RootDatabase:
        return RootDatabase(ranks, counts, bitmaps=self.bitmaps)


class _OccurrenceLists:
    def __init__(self, rows: Rows, codes: U32, items: int) -> None:
        self.rows = rows = rows.recoded(codes, shortest=2)
        self.pieces = spans(len(rows), len(rows) * max(_ENTRIES_PER_THREAD, items) // max(len(rows.values), 1))
        self.tallies = map_tasks(
            lambda span: rows_kernel.tally(rows.values[rows.offsets[span[0]] : rows.offsets[span[1]]], items),
            self.pieces,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle lacks the padding after the last row, which the search's vector loads run into."""
        vars(self).update(state)
        self.rows = Rows(self.rows.offsets, np.pad(self.rows.values, (0, VECTOR_SLACK))[:-VECTOR_SLACK])

    def root(self, ranks: U32, counts: U32, target: Target) -> RootDatabase:
        rows = self.rows
        starts = offsets_of(np.sum(self.tallies, axis=0)).astype(np.uint32)
        cursors = np.cumsum([starts[:-1], *self.tallies[:-1]], axis=0, dtype=np.uint32)
        occurrences = np.empty(len(rows.values), np.uint32)
        fill = tuned(root_database.fill_lists)
        map_tasks(
            lambda at: fill(rows.offsets, rows.values, *self.pieces[at], cursors[at], occurrences, target != "all"),
            range(len(self.pieces)),
        )
        return RootDatabase(ranks, counts, entries=rows.values, starts=starts, occurrences=occurrences)


class BasketMiner(Miner):
    def __init__(self, rows: Rows, names: Sequence[str], min_count: int) -> None:
        counts = rows.value_counts(len(names))
        self.positions: I64 = ranked(names, counts, min_count)
        """Where each rank's item is in the `names` given."""
        self.names = [names[position] for position in self.positions.tolist()]
        self.baskets = len(rows)
        self.min_count = min_count
        self._counts = counts[self.positions]

        items, entries = len(self.names), int(self._counts.sum())
        check_entries(entries)
        codes = np.full(len(names), DROPPED, np.uint32)
        codes[self.positions] = np.arange(items)
        words = tuned(root_database.words_per_bitmap)(items, len(rows), entries)
        self._layout = _TidBitmaps(rows, codes, items, words) if words else _OccurrenceLists(rows, codes, items)

    def blocks(self, target: Target, max_len: int) -> Generator[Block, None, None]:
        root = self._layout.root(np.arange(len(self.names), dtype=np.uint32), self._counts, target)
        searcher = tuned(search.Searcher)
        return grow(lambda: searcher(root, target, self.min_count, max_len), self._counts, target, max_len)
