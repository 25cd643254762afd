"""A level's counts in baskets that are in memory: cached if they are few, and otherwise counted for each lookup."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from peerd import limits
from peerd.kernels import counting, joining
from peerd.kernels.arrays import I64, U32, U64
from peerd.kernels.budget import current_budget
from peerd.kernels.parallel import map_tasks, spans
from peerd.kernels.tiers import tuned
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.lattice import Level
from peerd.mining.levelwise.limits import check_candidates, check_kept
from peerd.mining.rows import Rows, check_entries, offsets_of

# A level with more candidates than this is counted again for each lookup, instead of keeping every count.
_MOST_KEPT_COUNTS = 4_000_000
_STEPS_PER_TASK = 200_000
_PAIRS_PER_TASK = 2_000
_COUNTS_PER_TASK = 200_000
# Bitmaps may take this much, and a few times the size of the baskets.
_BITMAP_BYTES = 8 << 20
_BITMAP_BYTES_PER_BASKET_BYTE = 6

Task = TypeVar("Task")


class LocalCounts(ABC):
    @abstractmethod
    def all(self) -> U32: ...

    @abstractmethod
    def at(self, positions: I64) -> U32:
        """The positions may come in any order."""

    @abstractmethod
    def at_least(self, least: int) -> tuple[I64, U32]:
        """The ascending positions, and the counts, of the candidates that reach `least`, which is above 0."""


@dataclass(frozen=True, eq=False)
class KeptCounts(LocalCounts):
    counts: U32

    def all(self) -> U32:
        return self.counts

    def at(self, positions: I64) -> U32:
        return self.counts[positions]

    def at_least(self, least: int) -> tuple[I64, U32]:
        positions = np.flatnonzero(self.counts >= least)
        return positions, self.counts[positions]


@dataclass(frozen=True, eq=False)
class PairCounts(LocalCounts):
    occurrences: counting.Occurrences
    pairs: Candidates
    basket_items: int

    @staticmethod
    def of_pairs(occurrences: counting.Occurrences, lower: U32, higher: U32) -> U32:
        """The pairs come in order."""
        counts = np.empty(len(lower), np.uint32)
        map_tasks(
            lambda part: occurrences.pairs_at(lower[part], higher[part], counts[part]),
            [slice(*span) for span in spans(len(lower), _PAIRS_PER_TASK, per_thread=4)],
        )
        return counts

    def all(self) -> U32:
        check_candidates(len(self.pairs), 2)
        counts = np.zeros(len(self.pairs), np.uint32)
        self.add_to(counts)
        return counts

    def add_to(self, counts: U32) -> None:
        map_tasks(lambda roots: self.occurrences.add_pairs(self.pairs.offsets, *roots, counts), self._root_spans())

    def at(self, positions: I64) -> U32:
        return in_order(positions, lambda ascending: self.of_pairs(self.occurrences, *self.pairs.joined(ascending)))

    def at_least(self, least: int) -> tuple[I64, U32]:
        def among(roots: tuple[int, int]) -> tuple[I64, U32]:
            return self.occurrences.pairs_at_least(self.pairs.offsets, *roots, least, limits.MAX_ITEMSETS_PER_LEVEL)

        return _gathered(among, self._root_spans(), 2)

    def _root_spans(self) -> list[tuple[int, int]]:
        roots = len(self.pairs.offsets) - 1
        return spans(roots, roots * _STEPS_PER_TASK // max(self.basket_items, 1), per_thread=8)


class Bitmaps:
    """For each first item (root), a tid bitmap per item paired with it. Later levels reuse them if they fit."""

    def __init__(self, occurrences: counting.Occurrences, basket_bytes: int) -> None:
        self.occurrences, self.words = occurrences, occurrences.bitmap_words()
        self._max_words = (_BITMAP_BYTES + _BITMAP_BYTES_PER_BASKET_BYTE * basket_bytes) // 8
        self._pairs: Level | None = None
        self.kept: U64 | None = None

    def prepare(self, pairs: Level, roots: I64) -> None:
        """Allocates the bitmaps of these roots, unless that is done."""
        if pairs is self._pairs and self.kept is not None and np.diff(self.places)[roots].all():
            return
        self._pairs = pairs
        self.partner_starts: I64 = np.searchsorted(pairs.parents, np.arange(len(self.words) + 1, dtype=np.uint32))
        sizes = np.zeros_like(self.words)
        sizes[roots] = (np.diff(self.partner_starts) * self.words)[roots]
        self.places: I64 = offsets_of(sizes)
        self.built = np.zeros(len(sizes), np.uint8)
        # One more cache line lets the kernel align them.
        self.kept, words, budget = None, int(self.places[-1]) + 8, current_budget()
        if words <= self._max_words and (budget is None or 8 * words <= budget.room() // 3):
            self.kept = np.empty(words, np.uint64)


class LongerCounts(LocalCounts):
    """The arguments after `bitmaps` are those of `Candidates`."""

    def __init__(self, bitmaps: Bitmaps, levels: Sequence[Level], offsets: I64, siblings: U32) -> None:
        self._bitmaps, self._levels, self._offsets, self._siblings = bitmaps, levels, offsets, siblings
        rows = np.arange(len(levels[0]) + 1)
        for level in levels[1:]:
            rows = np.searchsorted(level.parents, rows.astype(np.uint32))
        self._row_starts, self._starts = rows, offsets[rows]

    @staticmethod
    def of_joins(bitmaps: Bitmaps, levels: Sequence[Level], parents: U32, siblings: U32) -> U32:
        """The parents ascend."""
        offsets = offsets_of(np.bincount(parents, minlength=len(levels[-1])))
        return LongerCounts(bitmaps, levels, offsets, siblings).all()

    def all(self) -> U32:
        counts = np.zeros(len(self._siblings), np.uint32)
        self.add_to(counts)
        return counts

    def add_to(self, counts: U32) -> None:
        map_tasks(lambda roots: self._count(roots, counts, 0), self._tasks(0))

    def at(self, positions: I64) -> U32:
        def count(ascending: I64) -> U32:
            parents = joining.parents_at(self._offsets, ascending)
            return self.of_joins(self._bitmaps, self._levels, parents, self._siblings[ascending])

        return in_order(positions, count)

    def at_least(self, least: int) -> tuple[I64, U32]:
        def among(roots: I64) -> tuple[I64, U32]:
            start, stop = self._starts[roots[0]], self._starts[roots[-1] + 1]
            counts = np.zeros(stop - start, np.uint32)
            self._count(roots, counts, start)
            positions, counts = KeptCounts(counts).at_least(least)
            return positions + start, counts

        return _gathered(among, self._tasks(len(self._siblings) // _COUNTS_PER_TASK), len(self._levels) + 1)

    def _tasks(self, fewest: int) -> list[I64]:
        """Runs of the roots that have candidates and baskets, about equal in work."""
        bitmaps = self._bitmaps
        work = np.diff(self._starts) * bitmaps.words
        roots = np.flatnonzero(work)
        bitmaps.prepare(self._levels[1], roots)
        if not len(roots):
            return []
        steps = np.cumsum(work[roots] // 4 + 64 * bitmaps.words[roots] * (1 - bitmaps.built[roots]))
        tasks = max(fewest, len(spans(int(steps[-1]), _STEPS_PER_TASK, per_thread=4)))
        cuts = np.searchsorted(steps, np.arange(1, tasks) * (steps[-1] // tasks))
        return [run for run in np.split(roots, cuts) if len(run)]

    def _count(self, roots: I64, out: U32, first_position: int) -> None:
        bitmaps = self._bitmaps
        bitmaps.occurrences.count(
            roots,
            list(self._levels[1:]),
            self._offsets,
            self._siblings,
            self._row_starts,
            bitmaps.partner_starts,
            bitmaps.words,
            bitmaps.kept,
            bitmaps.places,
            bitmaps.built,
            out,
            first_position,
        )


class IndexedRows:
    """Baskets of ascending ranks, with their occurrence lists."""

    def __init__(self, rows: Rows, item_count: int, customers: U32 | None = None) -> None:
        """With a customer for each row, in ascending order, it counts distinct customers, of listed candidates only."""
        check_entries(len(rows.values))
        self.rows = rows
        self._occurrences = tuned(counting.Occurrences)(rows.offsets, rows.values, item_count, customers)
        self._bitmaps = Bitmaps(self._occurrences, rows.values.nbytes)

    def count(self, candidates: Candidates) -> LocalCounts:
        if candidates.length == 2 and candidates.siblings is not None:
            parents = joining.all_parents(candidates.offsets)
            return KeptCounts(PairCounts.of_pairs(self._occurrences, parents, candidates.siblings))
        counts = self._counts(candidates)
        return KeptCounts(counts.all()) if len(candidates) <= _MOST_KEPT_COUNTS else counts

    def add_counts(self, candidates: Candidates, out: U32) -> None:
        if not len(candidates) or not len(self.rows):
            return
        if candidates.length == 2 and candidates.siblings is not None:
            out += self.count(candidates).all()
        else:
            self._counts(candidates).add_to(out)

    def _counts(self, candidates: Candidates) -> PairCounts | LongerCounts:
        if candidates.siblings is None:
            return PairCounts(self._occurrences, candidates, len(self.rows.values))
        return LongerCounts(self._bitmaps, candidates.levels, candidates.offsets, candidates.siblings)


def in_order(positions: I64, count: Callable[[I64], U32]) -> U32:
    order, counts = np.argsort(positions, kind="stable"), np.empty(len(positions), np.uint32)
    counts[order] = count(positions[order])
    return counts


def _gathered(find: Callable[[Task], tuple[I64, U32]], tasks: Iterable[Task], length: int) -> tuple[I64, U32]:
    """Concatenates what the tasks find, and stops them at the limit on a level's itemsets."""
    sizes = []

    def checked(task: Task) -> tuple[I64, U32]:
        found = find(task)
        sizes.append(len(found[0]))
        check_kept(sum(sizes), length)
        return found

    positions, counts = zip((np.empty(0, np.int64), np.empty(0, np.uint32)), *map_tasks(checked, tasks), strict=True)
    return np.concatenate(positions), np.concatenate(counts)
