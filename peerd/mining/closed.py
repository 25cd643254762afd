"""A site's own closed itemsets, which DARCI broadcasts."""

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mining.rows import Rows
from peerd.mining.search import BasketMiner
from peerd.mining.tree.blocks import ANY_LENGTH, at_most
from peerd.mining.tree.expand import expand_all


def closed_itemsets(rows: Rows, item_count: int, min_count: int, limit: int) -> tuple[Rows, U32]:
    """The closed itemsets of `rows`, each ascending, and their counts. LimitError if there are more than `limit`."""
    miner = BasketMiner(rows, [f"{item:010}" for item in range(item_count)], min_count)
    what = "the limit on a site's closed itemsets"
    blocks = list(at_most(limit, miner.blocks("closed", ANY_LENGTH), what, "Raise the support."))
    batches = expand_all(blocks, miner.positions.astype(np.int32), len(rows))
    parts = [Rows(batch.items.offsets.astype(np.int64), batch.items.ids.astype(np.uint32)) for batch in batches]
    counts = np.concatenate([np.empty(0, np.int64), *(batch.counts for batch in batches)])
    return Rows.concatenate(parts), counts.astype(np.uint32)
