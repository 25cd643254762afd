"""Level 1: how many of a site's selected baskets hold each item."""

import threading
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mining.levelwise.chunks import Chunk, map_chunks
from peerd.mining.rows import DROPPED


class ItemCounts(NamedTuple):
    size: int
    """How many baskets, or customers, there are in all."""
    names: Sequence[str]
    counts: U32

    def of(self, names: Sequence[str]) -> U32:
        counts, codes = np.zeros(len(names), np.uint32), codes_of(self.names, positions_of(names))
        known = codes != DROPPED
        counts[codes[known]] = self.counts[known]
        return counts


class ItemCounter:
    """Counts when first asked. Counters of the same chunks share one."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._found: ItemCounts | None = None

    def counted(self) -> ItemCounts:
        # Before Python 3.12, a cached_property would make every counter wait for any other's pass.
        self._found = self._found or _count_items(self.chunks)
        return self._found


def _count_items(chunks: Sequence[Chunk]) -> ItemCounts:
    if len(chunks) == 1:
        baskets = chunks[0].load()
        return ItemCounts(len(baskets), baskets.names, baskets.item_counts())
    positions: dict[str, int] = {}
    totals, size, lock = np.zeros(0, np.uint32), 0, threading.Lock()

    def add(chunk: Chunk) -> None:
        nonlocal totals, size
        for baskets, names, counts in chunk.item_counts():
            with lock:
                codes = codes_of(names, positions)
                for at in np.flatnonzero(codes == DROPPED).tolist():
                    codes[at] = positions[names[at]] = len(positions)
                if len(positions) > len(totals):
                    totals = np.pad(totals, (0, len(positions)))
                totals[codes] += counts
                size += baskets

    map_chunks(add, chunks)
    return ItemCounts(size, list(positions), totals[: len(positions)])


def positions_of(names: Sequence[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def codes_of(names: Sequence[str], positions: dict[str, int]) -> U32:
    return np.fromiter(map(positions.get, names, repeat(DROPPED)), np.uint32, len(names))
