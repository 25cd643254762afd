"""Any number of rules in flat arrays, for filtering and sorting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.kernels import rule_filters
from peerd.kernels.arrays import F64, I64, U32, Flags
from peerd.mining.rows import Rows
from peerd.mining.rules import RuleBatch
from peerd.mining.tree.expand import ItemLists


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Each side is ascending ids. `counts` has three rows, as in a `RuleBatch`."""

    antecedents: Rows
    consequents: Rows
    counts: U32

    @staticmethod
    def of(batch: RuleBatch) -> "RuleSet":
        sides = batch.antecedents, batch.consequents
        left, right = (Rows(side.offsets.astype(np.int64), side.ids.astype(np.uint32)) for side in sides)
        return RuleSet(left, right, batch.counts)

    @staticmethod
    def concatenate(parts: Sequence["RuleSet"]) -> "RuleSet":
        return RuleSet(
            Rows.concatenate([part.antecedents for part in parts]),
            Rows.concatenate([part.consequents for part in parts]),
            np.concatenate([np.empty((3, 0), np.uint32), *(part.counts for part in parts)], axis=1),
        )

    def __len__(self) -> int:
        return len(self.antecedents)

    def batch(self) -> RuleBatch:
        sides = self.antecedents, self.consequents
        left, right = (ItemLists(side.offsets.astype(np.int32), side.values.view(np.int32)) for side in sides)
        return RuleBatch(left, right, self.counts)

    def take(self, positions: I64) -> "RuleSet":
        return RuleSet(
            self.antecedents.take(positions), self.consequents.take(positions), self.counts.take(positions, 1)
        )

    def where(self, wanted: Flags) -> "RuleSet":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def pieces(self, size: int) -> Iterator["RuleSet"]:
        for start in range(0, len(self), size):
            stop = start + size
            counts = self.counts[:, start:stop].copy()
            yield RuleSet(self.antecedents.slice(start, stop), self.consequents.slice(start, stop), counts)

    def order(self, keys: F64, most: int | None = None) -> I64:
        """The positions of the `most` rules with the lowest keys. Ties go by count, then length, then the items."""
        if most is not None and most < len(self):
            near = np.flatnonzero(keys <= np.partition(keys, most - 1)[most - 1])
            order = near[np.argsort(keys[near])]
        else:
            order = np.argsort(keys)
        rule_filters.break_ties(self, keys, order)
        return order[:most]
