"""The itemsets and rules that answer a query, as streams that run on every core."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

from peerd import limits
from peerd.kernels.parallel import thread_count
from peerd.kernels.streaming import stream_tasks
from peerd.mining import advice
from peerd.mining.query import Target
from peerd.mining.rules import RuleBatch, split_into_rules
from peerd.mining.tree.blocks import ANY_LENGTH, Block, Miner, at_most
from peerd.mining.tree.expand import ItemsetBatch, expand_all, expand_in_batches
from peerd.mining.tree.supports import SupportTable
from peerd.wording import one_of

Piece = TypeVar("Piece")

_PIECES_AHEAD_PER_THREAD = 4
# A single block with at most this many possible rules is done before a thread would pay off.
_RULES_WITHOUT_A_THREAD = 1 << 20
# Past this many itemsets a stream is counted to its end before it goes on, so that a refusal comes before a full disk.
_UNCOUNTED_ITEMSETS = 20_000_000


class Answer:
    """Until `keep` is called nothing is held, and each stream searches anew."""

    def __init__(self, miner: Miner, target: Target, max_len: int | None, *, target_is_fixed: bool = False) -> None:
        """`target_is_fixed` says that peerd needs this target, whichever one the user asks for."""
        self.miner = miner
        self.target: Target = target
        self.max_len = min(max_len or ANY_LENGTH, ANY_LENGTH)
        self._target_is_fixed = target_is_fixed
        self._kept: list[Block] | None = None
        self._count: int | None = None

    def keep(self) -> list[Block]:
        if self._kept is None:
            self._kept = list(self._search(limits.MAX_ITEMSETS_IN_MEMORY, "the limit in memory"))
        return self._kept

    def count(self) -> int:
        if self._count is None:
            return sum(block.itemsets for block in self._search_for_file())
        return self._count

    def ways_to_shrink(self) -> list[str]:
        """What the user can change to get fewer itemsets."""
        return [
            *advice.higher_support(self.miner.min_count, self.miner.baskets),
            *([] if self._target_is_fixed else advice.smaller_target(self.target)),
            *advice.shorter_itemsets(self.max_len),
        ]

    def itemsets(self) -> list[ItemsetBatch]:
        return expand_all(self.keep(), self.miner.ids_by_rank, self.miner.baskets)

    def map_itemsets(self, convert: Callable[[ItemsetBatch], Piece]) -> Generator[Piece, None, None]:
        """Converts each batch on a worker thread. The batch's arrays are written over afterwards."""
        ids, baskets = self.miner.ids_by_rank, self.miner.baskets
        return self._map(lambda block, emit: expand_in_batches(block, ids, baskets, lambda batch: emit(convert(batch))))

    def map_rules(
        self, min_confidence: Fraction, max_consequent: int | None, convert: Callable[[RuleBatch], Piece]
    ) -> Generator[Piece, None, None]:
        """Converts each batch of rules on a worker thread."""
        self.keep()
        supports, ids = self.supports, self.miner.ids_by_rank
        longest = min(max_consequent or ANY_LENGTH, ANY_LENGTH)
        return self._map(
            lambda block, emit: split_into_rules(
                block, supports, ids, min_confidence, longest, lambda batch: emit(convert(batch))
            )
        )

    @cached_property
    def supports(self) -> SupportTable:
        """The counts of all frequent itemsets: the sides of a rule need not be closed or maximal themselves."""
        if self.target == "all":
            return SupportTable(self.keep(), self.miner.baskets, self.max_len)
        with closing(self.miner.blocks("all", self.max_len)) as blocks:
            return SupportTable(blocks, self.miner.baskets, self.max_len)

    def _search(self, limit: int, what: str) -> Generator[Block, None, None]:
        count = 0
        with closing(self.miner.blocks(self.target, self.max_len)) as blocks:
            for block in at_most(limit, blocks, what, one_of(self.ways_to_shrink())):
                count += block.itemsets
                yield block
        self._count = count

    def _search_for_file(self) -> Generator[Block, None, None]:
        return self._search(limits.MAX_ITEMSETS_IN_FILE, "the limit in a file")

    def _map(self, work: Callable[[Block, Callable[[Piece], None]], None]) -> Generator[Piece, None, None]:
        ahead = _PIECES_AHEAD_PER_THREAD * thread_count()
        if self._kept is None:
            with closing(self._search_for_file()) as blocks:
                yield from stream_tasks(work, self._counted_if_many(blocks), ahead)
        elif len(self._kept) == 1 and self._kept[0].itemsets << self._kept[0].longest <= _RULES_WITHOUT_A_THREAD:
            pieces: list[Piece] = []
            work(self._kept[0], pieces.append)
            yield from pieces
        else:
            yield from stream_tasks(work, self._kept, ahead)

    def _counted_if_many(self, blocks: Iterator[Block]) -> Iterator[Block]:
        itemsets = 0
        for block in blocks:
            itemsets += block.itemsets
            if itemsets > _UNCOUNTED_ITEMSETS:
                self.count()
            yield block
