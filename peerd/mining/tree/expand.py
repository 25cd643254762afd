"""Expands a pattern tree to itemsets in flat arrays: all at once, or a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from peerd.kernels import expand as kernel
from peerd.kernels.arrays import F64, I32, I64, Ids
from peerd.kernels.parallel import map_tasks, thread_count
from peerd.kernels.tiers import tuned
from peerd.mining.rows import VECTOR_SLACK
from peerd.mining.tree.blocks import Block

_BATCH_ROWS = 1 << 14
_BATCH_VALUES = 1 << 18
_MIN_PIECE_VALUES = 1 << 17
_MAX_PIECE_VALUES = 1 << 28


@dataclass(frozen=True, eq=False)
class ItemLists:
    """A column of itemsets as Arrow holds it. Row r is the ascending ids[offsets[r]:offsets[r + 1]]."""

    offsets: I32
    ids: Ids

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, eq=False)
class ItemsetBatch:
    items: ItemLists
    counts: I64
    supports: F64

    def __len__(self) -> int:
        return len(self.counts)

    def first(self, rows: int) -> "ItemsetBatch":
        offsets = self.items.offsets[: rows + 1]
        return ItemsetBatch(ItemLists(offsets, self.items.ids[: offsets[-1]]), self.counts[:rows], self.supports[:rows])


def id_type(items: int) -> np.dtype[np.signedinteger[Any]]:
    """The narrowest index into that many names."""
    return np.dtype(np.int8 if items < 2**7 else np.int16 if items < 2**15 else np.int32)


def _expand(
    blocks: Sequence[Block], ids: I32, baskets: int, out: ItemsetBatch, when_full: Callable[[int], None] | None = None
) -> ItemsetBatch:
    rows = tuned(kernel.expand)(
        [block.words for block in blocks],
        blocks[0].closures,
        blocks[0].max_len,
        max(block.longest for block in blocks),
        ids,
        baskets,
        out.items.offsets,
        out.items.ids,
        out.counts,
        out.supports,
        when_full,
    )
    return out.first(rows)


def expand_in_batches(block: Block, ids_by_rank: I32, baskets: int, use: Callable[[ItemsetBatch], None]) -> None:
    """Calls `use` on each batch. Its arrays are written over afterwards, and its ids are int32."""
    if block.itemsets:
        rows = min(block.itemsets, _BATCH_ROWS)
        values = min(block.total_length, _BATCH_VALUES + block.longest) + VECTOR_SLACK
        items = ItemLists(np.empty(rows + 1, np.int32), np.empty(values, np.int32))
        out = ItemsetBatch(items, np.empty(rows, np.int64), np.empty(rows))
        use(_expand([block], ids_by_rank, baskets, out, lambda filled: use(out.first(filled))))


def _pieces(blocks: Sequence[Block]) -> list[list[Block]]:
    """Runs of blocks of about equal output: a few for each thread, and none too long for Arrow's 32-bit offsets."""
    share = sum(block.total_length for block in blocks) // (4 * thread_count())
    pieces: list[list[Block]] = []
    capacity = 0
    for block in blocks:
        if block.total_length > capacity:
            pieces.append([])
            capacity = min(max(share, _MIN_PIECE_VALUES), _MAX_PIECE_VALUES)
        if block.itemsets:
            pieces[-1].append(block)
            capacity -= block.total_length
    return pieces


def expand_all(blocks: Sequence[Block], ids_by_rank: I32, baskets: int) -> list[ItemsetBatch]:
    pieces = _pieces([block for block in blocks if block.itemsets])
    rows = np.array([sum(block.itemsets for block in piece) for piece in pieces], np.int64)
    values = np.array([sum(block.total_length for block in piece) + VECTOR_SLACK for piece in pieces], np.int64)

    def cut(sizes: I64, dtype: Any) -> list[Any]:
        # One large allocation gets huge pages, which are several times cheaper to touch.
        return np.split(np.empty(sizes.sum(), dtype), np.cumsum(sizes)[:-1])

    items = map(ItemLists, cut(rows + 1, np.int32), cut(values, id_type(int(ids_by_rank.max(initial=0)) + 1)))
    outs = map(ItemsetBatch, items, cut(rows, np.int64), cut(rows, np.float64))
    return map_tasks(lambda task: _expand(task[0], ids_by_rank, baskets, task[1]), zip(pieces, outs, strict=False))
