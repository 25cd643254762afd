"""The pattern tree: the compact form in which every miner gives its itemsets. kernels/tree.pxd has the layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import Protocol

import numpy as np

from peerd.errors import LimitError
from peerd.kernels import expand
from peerd.kernels.arrays import I32, U32
from peerd.kernels.parallel import thread_count
from peerd.kernels.streaming import stream_tasks
from peerd.mining.query import Target

ANY_LENGTH = 2**31 - 1
_BLOCKS_AHEAD = 32
_TASKS_PER_THREAD = 24
_SERIAL_SECONDS = 0.0015
_SERIAL_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Block:
    """A run of the tree's nodes, with the number and size of the itemsets that they stand for."""

    words: U32
    closures: bool
    """Whether a node is one itemset with all its perfect extensions (closed, maximal), not one per subset of them."""
    max_len: int
    nodes: int
    itemsets: int
    total_length: int
    longest: int

    @staticmethod
    def of(words: U32, target: Target, max_len: int) -> "Block":
        nodes, itemsets, total_length, longest = expand.measure(words, target != "all", max_len)
        return Block(words, target != "all", max_len, nodes, int(itemsets), int(total_length), longest)


class Walker(Protocol):
    def search(self, start: int, stop: int, deliver_block: Callable[[U32], None], seconds: float) -> int:
        """Walks the branches of ranks start..stop, but begins none after `seconds`. Returns where it stopped."""


class Miner(ABC):
    """Knows the frequent items, in rank order, and can grow the tree over them."""

    names: Sequence[str]
    baskets: int
    min_count: int

    @abstractmethod
    def blocks(self, target: Target, max_len: int) -> Generator[Block, None, None]:
        """The tree, in order. It is grown as it is read."""

    @cached_property
    def sorted_names(self) -> list[str]:
        """Results give an item as its position here, its id, and each itemset in this order."""
        return sorted(self.names)

    @cached_property
    def ids_by_rank(self) -> I32:
        ids = dict(zip(self.sorted_names, range(len(self.names)), strict=True))
        return np.fromiter(map(ids.__getitem__, self.names), np.int32, len(self.names))


class _TooManyBlocksError(Exception):
    pass


def _walk_serially(walker: Walker, items: int) -> tuple[list[U32], int]:
    """Walks the first branches on this thread, since a small job is over sooner than threads can be started.

    Returns their blocks and the number of branches walked. After 0 the walker may be mid-branch, and cannot be reused.
    """
    blocks: list[U32] = []

    def hold(words: U32) -> None:
        blocks.append(words)
        if len(blocks) > _SERIAL_BLOCKS:
            raise _TooManyBlocksError

    try:
        return blocks, walker.search(0, items, hold, _SERIAL_SECONDS)
    except _TooManyBlocksError:
        return [], 0


def _tasks(counts: U32, start: int) -> list[tuple[int, int]]:
    """Cuts the ranks from `start` on into spans of equal work: a fixed cost per branch, plus its item's count."""
    work = np.cumsum(counts[start:] + counts[start:].mean())
    shares = np.linspace(0, work[-1], _TASKS_PER_THREAD * thread_count(), endpoint=False)
    return list(pairwise([*sorted(set((start + np.searchsorted(work, shares)).tolist())), len(counts)]))


def grow(new_walker: Callable[[], Walker], counts: U32, target: Target, max_len: int) -> Generator[Block, None, None]:
    """Walks the branch of each frequent item, given their counts, on every core."""
    items, first_walker = len(counts), new_walker()
    first_blocks, walked = _walk_serially(first_walker, items)
    yield from (Block.of(words, target, max_len) for words in first_blocks)
    idle = [first_walker] if walked else []

    def walk(span: tuple[int, int], emit: Callable[[Block], None]) -> None:
        try:
            walker = idle.pop()
        except IndexError:
            walker = new_walker()
        walker.search(*span, lambda words: emit(Block.of(words, target, max_len)), inf)
        idle.append(walker)

    if walked < items:
        yield from stream_tasks(walk, _tasks(counts, walked), _BLOCKS_AHEAD)


def at_most(limit: int, blocks: Iterable[Block], what: str, advice: str) -> Iterator[Block]:
    """Stops the search as soon as the blocks stand for more than `limit` itemsets."""
    itemsets = 0
    for block in blocks:
        itemsets += block.itemsets
        if itemsets > limit:
            raise LimitError(f"the answer has more than {limit:,} itemsets, {what}. {advice}")
        yield block
