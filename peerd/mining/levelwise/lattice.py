"""What every protocol ends with: frequent itemsets and their global counts, level by level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerd.kernels.arrays import I64, U32


def ranked(names: Sequence[str], counts: U32 | I64, min_count: int) -> I64:
    """Positions of the frequent names in rank order: rarest first, ties by name."""
    frequent = np.flatnonzero(counts >= min_count).tolist()
    by_name = np.array(sorted(frequent, key=names.__getitem__), np.int64)
    return by_name[np.argsort(counts[by_name], kind="stable")]


@dataclass(frozen=True, eq=False)
class Level:
    """Itemsets of one length, as one layer of a prefix tree, sorted by (parent, item).

    Row r is the itemset in row parents[r] of the level before, plus items[r], which is above all its other ranks.
    In level 1 every parent is 0, the empty set.
    """

    parents: U32
    items: U32
    counts: U32

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True, eq=False)
class Lattice:
    """Enough frequent itemsets to give the count of every one, up to the query's last level.

    A generator is an itemset with a lower count than each of its subsets, the empty one (`baskets`) included.
    The levels hold at least each frequent itemset whose proper subsets are all generators, and may hold all others.
    """

    names: Sequence[str]
    """The frequent items, in rank order. Level 1 lists them all."""
    baskets: int
    min_count: int
    levels: Sequence[Level]
    """levels[k] has the itemsets of k + 1 items. None is empty."""
