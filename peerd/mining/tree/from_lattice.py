"""Builds the pattern tree from a round's Lattice, so that the answer needs no baskets."""

from collections.abc import Generator
from functools import cached_property, partial
from typing import Any

import numpy as np

from peerd.errors import PeerdError
from peerd.kernels.arrays import U32
from peerd.kernels.from_lattice import LatticeWalker, States
from peerd.kernels.parallel import map_tasks, spans
from peerd.mining.levelwise.lattice import Lattice
from peerd.mining.query import Target
from peerd.mining.tree.blocks import ANY_LENGTH, Block, Miner, grow
from peerd.mining.tree.supports import SupportTable

_ROWS_PER_TASK = 5_000


def _check(lattice: Lattice) -> None:
    """The kernels index with these numbers, which came from a store or a daemon."""
    items = len(lattice.names)
    parent_items = np.array([-1])
    sound = np.array_equal(lattice.levels[0].items, np.arange(items)) if lattice.levels else items == 0
    for level in lattice.levels:
        sound = sound and len(level.parents) == len(level.items) == len(level.counts) > 0
        sound = sound and level.parents.max() < len(parent_items) and level.items.max() < items
        sound = sound and bool((level.items > parent_items[level.parents]).all())
        later_parent, same_parent = level.parents[1:] > level.parents[:-1], level.parents[1:] == level.parents[:-1]
        sound = sound and bool((later_parent | (same_parent & (level.items[1:] > level.items[:-1]))).all())
        parent_items = level.items
    if not sound:
        raise PeerdError("the round's result is damaged: its itemsets are not a sorted prefix tree. Mine again.")


class LatticeMiner(Miner):
    def __init__(self, lattice: Lattice) -> None:
        _check(lattice)
        self.names, self.baskets, self.min_count = lattice.names, lattice.baskets, lattice.min_count
        self._levels = lattice.levels
        self._counts = np.concatenate([np.array([self.baskets], np.uint32), *(level.counts for level in self._levels)])

    def __getstate__(self) -> dict[str, Any]:
        """The compiled states cannot be pickled, and are built again on first use."""
        return {name: value for name, value in vars(self).items() if name != "_states"}

    @cached_property
    def _states(self) -> States:
        sizes = [1, *map(len, self._levels), 0]
        items = np.concatenate([np.zeros(1, np.uint32), *(level.items for level in self._levels)])
        children = [np.bincount(level.parents, minlength=sizes[k]) for k, level in enumerate(self._levels)]
        first_child = np.cumsum(np.concatenate([[1], *children, np.zeros(sizes[-2], np.int64)]), dtype=np.uint32)
        states = States(items, self._counts, first_child)

        start, subsets = 0, np.empty((1, 0), np.uint32)
        for length, size in enumerate(sizes[:-1]):
            longer = np.empty((sizes[length + 1], length + 1), np.uint32)
            link = partial(states.link, level_start=start, subsets=subsets, longer=longer)
            pieces = [(start + first, start + last) for first, last in spans(size, _ROWS_PER_TASK, 8)]
            for piece, shortcuts in zip(pieces, map_tasks(lambda span: link(*span), pieces), strict=True):  # noqa: B023
                states.add_shortcuts(*piece, *shortcuts)
            start, subsets = start + size, longer
        return states

    def blocks(self, target: Target, max_len: int) -> Generator[Block, None, None]:
        if target == "all":
            return self._walk(self._counts, max_len)
        everything = SupportTable(self._walk(self._counts, min(max_len + 1, ANY_LENGTH)), self.baskets, max_len)
        return everything.only(target, max_len)

    def rows(self, max_len: int) -> SupportTable:
        """A table that gives an itemset's generator, in place of its count: a row of the levels, counted from 1."""
        return SupportTable(self._walk(np.arange(len(self._counts), dtype=np.uint32), max_len), 0, max_len)

    def _walk(self, values: U32, max_len: int) -> Generator[Block, None, None]:
        states = self._states
        return grow(
            lambda: LatticeWalker(states, values, max_len), self._counts[1 : len(self.names) + 1], "all", max_len
        )
