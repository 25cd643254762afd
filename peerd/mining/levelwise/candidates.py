"""The candidates of one level. Every site derives the same ones in the same order, so a position names an itemset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels import joining
from peerd.kernels.arrays import I64, U32, Flags
from peerd.kernels.parallel import map_tasks, spans
from peerd.kernels.tiers import tuned
from peerd.mining.levelwise.lattice import Level
from peerd.mining.levelwise.limits import check_all_kept, check_candidates, check_kept
from peerd.mining.rows import offsets_of

_ROWS_PER_THREAD = 30_000
_BLOCK = 1 << 20
_NONE = np.empty(0, np.uint32)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The itemsets one item longer than `levels` whose subsets are all there (apriori_gen), in lexicographic order.

    Each is a row of the last level, its parent, joined with a later row that differs in the last item, its sibling.
    """

    levels: Sequence[Level]
    """The levels decided so far. None is empty."""
    baskets: int
    last_level: int | None
    generators_only: bool
    """Whether an itemset with the same count as one of its subsets is left out of longer candidates."""
    offsets: I64
    """The candidates of parent r have the positions from offsets[r] up to offsets[r + 1]."""
    siblings: U32 | None
    """None for pairs, where they are implicit: a parent's siblings are all the rows after it."""
    parent_subsets: U32
    """What `subsets` gave for the rows of the last level."""
    _indexes: dict[int, joining.Children] = field(default_factory=dict, repr=False)
    """By depth. They are costly to build, so all candidates over the same levels share them."""

    @staticmethod
    def pairs(
        item_counts: U32 | I64, baskets: int, last_level: int | None = None, generators_only: bool = False
    ) -> "Candidates":
        """Level 2, from the global counts of the frequent items in rank order."""
        size = len(item_counts)
        first = Level(np.zeros(size, np.uint32), np.arange(size, dtype=np.uint32), item_counts.astype(np.uint32))
        # The items that every basket holds have the highest ranks.
        joinable = int(np.count_nonzero(item_counts < baskets)) if generators_only else size
        partners = np.maximum((0 if last_level == 1 else joinable) - 1 - np.arange(size), 0)
        empty_set = np.zeros((size, 1), np.uint32)
        levels = [first] if size else []
        return Candidates(levels, baskets, last_level, generators_only, offsets_of(partners), None, empty_set)

    @staticmethod
    def listing(levels: Sequence[Level], baskets: int) -> "Candidates":
        """The rows of the last of two levels or more. They can be counted, but nothing follows them."""
        *before, last = levels
        # A row's sibling has its grandparent for a parent, and the same item.
        known = before[-1]
        keys = known.parents.astype(np.uint64) << 32 | known.items
        siblings = np.searchsorted(keys, known.parents[last.parents].astype(np.uint64) << 32 | last.items)
        offsets = offsets_of(np.bincount(last.parents, minlength=len(known)))
        return Candidates(before, baskets, len(levels), False, offsets, siblings.astype(np.uint32), _NONE)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def length(self) -> int:
        """How many items each candidate has."""
        return len(self.levels) + 1

    def only(self, positions: I64) -> "Candidates":
        """The candidates at these ascending positions, renumbered."""
        return self._with(np.searchsorted(positions, self.offsets), self.joined(positions)[1])

    def of_parents(self, start: int, stop: int) -> "Candidates":
        """The candidates of this range of the last level's rows, renumbered."""
        first, end = self.offsets[start], self.offsets[stop]
        siblings = None if self.siblings is None else self.siblings[first:end]
        return self._with(self.offsets.clip(first, end) - first, siblings)

    def following(
        self, positions: I64, counts: U32 | I64, subsets: U32 | None = None, most: int | None = None
    ) -> "Candidates":
        """The next level, given the frequent candidates in ascending order, and their `subsets` if already at hand.

        Raises `LimitError` if it has more than `most` candidates, or than any level may have.
        """
        finished = replace(self, offsets=np.zeros(1, np.int64), siblings=_NONE)
        if not len(positions):
            return finished
        check_all_kept(len(positions) + sum(map(len, self.levels)), self.length)
        parents, siblings = self.joined(positions) if subsets is None else (subsets[:, -1].copy(), subsets[:, -2])
        level = Level(parents, self.levels[-1].items.take(siblings), counts.astype(np.uint32, copy=False))
        finished = replace(finished, levels=[*self.levels, level], _indexes={})
        if self.length == self.last_level:
            return finished
        if subsets is None:
            subsets = self._subsets(parents, siblings)
        joinable = np.ones(len(level), bool)
        if self.generators_only:
            joinable = level.counts < tuned(joining.least_of)(self.levels[-1].counts, subsets)
        return finished._join(subsets, joinable, limits.MAX_CANDIDATES_PER_LEVEL if most is None else most)

    def spans(self) -> Iterator[I64]:
        """All positions, a block at a time."""
        check_candidates(len(self), self.length)
        for start in range(0, len(self), _BLOCK):
            yield np.arange(start, min(start + _BLOCK, len(self)))

    def joined(self, positions: I64) -> tuple[U32, U32]:
        """The parent and the sibling of each of these candidates."""
        parents = tuned(joining.parents_at)(self.offsets, np.ascontiguousarray(positions, np.int64))
        if self.siblings is None:
            return parents, (positions - self.offsets[parents] + parents + 1).astype(np.uint32)
        return parents, self.siblings[positions]

    def subsets(self, positions: I64) -> U32:
        """Column j holds the row, in the last level, of each candidate without its j-th item."""
        return self._subsets(*self.joined(positions))

    def all_subsets(self) -> U32:
        check_kept(len(self), self.length)
        if self.siblings is None:
            return self.subsets(np.arange(len(self)))
        return self._subsets(joining.all_parents(self.offsets), self.siblings)

    def itemsets(self, positions: I64) -> U32:
        """A row of ascending ranks for each of these candidates."""
        ranks = np.empty((len(positions), self.length), np.uint32)
        if len(positions):
            rows, siblings = self.joined(positions)
            ranks[:, -1] = self.levels[-1].items[siblings]
            for column, level in reversed(list(enumerate(self.levels))):
                ranks[:, column], rows = level.items[rows], level.parents[rows]
        return ranks

    def find(self, itemsets: U32) -> I64:
        """The position of each row of ranks, or -1 if it is no candidate."""
        if not len(self) or itemsets.shape[1] != self.length:
            return np.full(len(itemsets), -1)
        parents = np.zeros(len(itemsets), np.int64)
        for column in range(len(self.levels) - 1):
            self._index(column).descend(parents, itemsets[:, column])
        siblings = parents.copy()
        self._children.descend(parents, itemsets[:, -2])
        self._children.descend(siblings, itemsets[:, -1])
        if self.siblings is not None:
            return joining.locate(self.offsets, self.siblings, parents, siblings)
        positions = self.offsets[parents] + siblings - parents - 1
        return np.where((parents >= 0) & (siblings > parents) & (positions < self.offsets[parents + 1]), positions, -1)

    def positions(self, itemsets: U32) -> I64:
        """`find`, for itemsets that a peer sent as candidates."""
        positions = self.find(itemsets)
        if (positions < 0).any():
            raise BadMessageError(f"it names an itemset that is no candidate of level {self.length}")
        return positions

    def _with(self, offsets: I64, siblings: U32 | None) -> "Candidates":
        return replace(self, offsets=offsets, siblings=siblings)

    def _index(self, depth: int) -> joining.Children:
        if depth not in self._indexes:
            level, parent_count = self.levels[depth], len(self.levels[depth - 1]) if depth else 1
            self._indexes[depth] = tuned(joining.Children)(
                level.parents, level.items, parent_count, len(self.levels[0])
            )
        return self._indexes[depth]

    @property
    def _children(self) -> joining.Children:
        return self._index(len(self.levels) - 1)

    def _subsets(self, parents: U32, siblings: U32) -> U32:
        check_kept(len(parents), self.length)
        rows = np.empty((len(parents), self.length), np.uint32)
        if len(parents):
            children = self._children
            map_tasks(
                lambda part: children.subsets(self.parent_subsets, parents[part], siblings[part], rows[part]),
                [slice(*span) for span in spans(len(parents), _ROWS_PER_THREAD)],
            )
        return rows

    def _join(self, subsets: U32, joinable: Flags, most: int) -> "Candidates":
        children, flags = self._children, joinable.view(np.uint8)
        masks, offsets = children.top_masks(flags), np.zeros(len(flags) + 1, np.int64)

        def join(out: U32 | None) -> int:
            return sum(
                map_tasks(
                    lambda rows: children.join(subsets, flags, masks, *rows, offsets, out, most),
                    spans(len(flags), _ROWS_PER_THREAD, per_thread=2),
                )
            )

        # Counting takes no memory, so a level that is too large is refused before any is taken.
        size = join(None)
        check_candidates(size, self.length, most)
        np.cumsum(offsets, out=offsets)
        siblings = np.empty(size, np.uint32)
        join(siblings)
        return replace(self, offsets=offsets, siblings=siblings, parent_subsets=subsets)
