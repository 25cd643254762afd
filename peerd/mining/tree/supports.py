"""Looks up the count of any frequent itemset in the tree of all itemsets."""

from collections.abc import Generator, Iterable

import numpy as np

from peerd import limits
from peerd.errors import LimitError
from peerd.kernels import supports as kernel
from peerd.kernels.arrays import U32
from peerd.kernels.parallel import map_tasks
from peerd.mining.advice import shorter_itemsets
from peerd.mining.query import Target
from peerd.mining.rows import Rows
from peerd.mining.tree.blocks import Block
from peerd.wording import one_of


class SupportTable:
    def __init__(self, blocks: Iterable[Block], baskets: int, max_len: int) -> None:
        """`max_len` is the question's, for the advice when there are too many itemsets."""
        self._blocks: list[U32] = []
        nodes = 0
        for block in blocks:
            self._blocks.append(block.words)
            nodes += block.nodes
            if nodes > limits.MAX_ITEMSETS_IN_MEMORY:
                raise LimitError(
                    f"this needs the counts of more than {limits.MAX_ITEMSETS_IN_MEMORY:,} itemsets in memory. "
                    + one_of(["raise the support", *shorter_itemsets(max_len)])
                )
        self.table = kernel.build(self._blocks, nodes, baskets)

    def counts(self, itemsets: Rows) -> U32:
        """The itemsets are ascending ranks, and must be frequent."""
        return kernel.look_up(self.table, itemsets.offsets, itemsets.values)

    def only(self, target: Target, max_len: int) -> Generator[Block, None, None]:
        """The tree of the closed or maximal itemsets. This tree must reach one item further than `max_len`."""
        subsumed = np.zeros(len(self.table), np.uint8)
        map_tasks(lambda words: kernel.mark_subsumed(self.table, words, target == "closed", subsumed), self._blocks)
        yield from map_tasks(
            lambda words: Block.of(kernel.without_subsumed(self.table, words, subsumed), target, max_len), self._blocks
        )
