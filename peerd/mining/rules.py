"""Association rules: each way to split a reported itemset that reaches the confidence."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from peerd import limits
from peerd.kernels.arrays import I32, U32
from peerd.kernels.rules import Splitter
from peerd.mining.tree.blocks import Block
from peerd.mining.tree.expand import ItemLists, ItemsetBatch, expand_in_batches, id_type
from peerd.mining.tree.supports import SupportTable

_BATCH_RULES = 1 << 15


@dataclass(frozen=True, eq=False)
class RuleBatch:
    antecedents: ItemLists
    consequents: ItemLists
    counts: U32
    """Three rows: the counts of each rule's whole itemset, of its antecedents and of its consequents."""

    def __len__(self) -> int:
        return len(self.antecedents)


def _rounded_up(share: Fraction) -> Fraction:
    """The lowest ratio of two counts that is at least `share`: the same test, in numbers that fit a kernel."""
    near = share.limit_denominator(limits.MAX_BASKETS)
    if near >= share:
        return near
    # Its successor in the Farey sequence.
    residue = -pow(near.numerator, -1, near.denominator)
    denominator = limits.MAX_BASKETS - (limits.MAX_BASKETS - residue) % near.denominator
    return Fraction((1 + near.numerator * denominator) // near.denominator, denominator)


def split_into_rules(
    block: Block,
    supports: SupportTable,
    ids_by_rank: I32,
    min_confidence: Fraction,
    max_consequent: int,
    use: Callable[[RuleBatch], None],
) -> None:
    """Calls `use` on each batch of the rules of this block's itemsets."""
    id_dtype = id_type(len(ids_by_rank))

    def take(rules: int, side_offsets: I32, side_ids: I32, counts: U32) -> None:
        antecedents, consequents = (
            ItemLists(offsets[: rules + 1].copy(), ids[: offsets[rules]].astype(id_dtype))
            for offsets, ids in zip(side_offsets, side_ids, strict=True)
        )
        use(RuleBatch(antecedents, consequents, counts[:, :rules].copy()))

    def split(batch: ItemsetBatch) -> None:
        splitter.split(batch.items.offsets, batch.items.ids.view(np.uint32), batch.counts)

    confidence = _rounded_up(min_confidence)
    splitter = Splitter(supports.table, ids_by_rank, confidence, max_consequent, block.longest, _BATCH_RULES, take)
    expand_in_batches(block, np.arange(len(ids_by_rank), dtype=np.int32), 1, split)
    splitter.flush()
