"""Counts itemsets in one site's baskets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerd import limits
from peerd.errors import LimitError
from peerd.kernels import counting
from peerd.kernels.arrays import I64, U32, U64
from peerd.kernels.parallel import map_tasks, spans
from peerd.kernels.tiers import tuned
from peerd.mining.baskets import Baskets
from peerd.mining.candidates import Candidates, check_level_size
from peerd.mining.lattice import Level
from peerd.mining.rows import DROPPED, Rows, offsets_of

_STEPS_PER_TASK = 200_000
_PAIRS_PER_TASK = 2_000
# What a round may keep between steps, beside the baskets: this much, and a few times their own size.
_SPARE_BYTES = 8 << 20
_SPARE_PER_BASKET_BYTE = 6


class Counter:
    """Builds its structures on first use and keeps them, so a daemon holds one per recent snapshot."""

    def __init__(self, baskets: Baskets) -> None:
        self.baskets = baskets

    @cached_property
    def item_counts(self) -> U32:
        """How many baskets hold each of `baskets.names`."""
        return self.baskets.item_counts()

    def counts_of(self, names: Sequence[str]) -> U32:
        """How many baskets hold each of these names, which this site need not know."""
        return np.append(self.item_counts, np.uint32(0))[self._positions_of(names)]

    def ranked(self, names: Sequence[str]) -> "RankedBaskets":
        """The baskets as one round sees them: an item is its position in `names`."""
        codes = np.full(len(self.baskets.names) + 1, DROPPED, np.uint32)
        codes[self._positions_of(names)] = np.arange(len(names))
        return RankedBaskets(self.baskets.rows, codes, len(names))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.baskets.names)}

    def _positions_of(self, names: Sequence[str]) -> I64:
        known = self._positions
        return np.fromiter((known.get(name, -1) for name in names), np.int64, len(names))


class RankedBaskets:
    """Counts the levels of one round."""

    def __init__(self, rows: Rows, codes: U32, item_count: int) -> None:
        self._uncoded, self._codes, self._item_count = rows, codes, item_count
        self._bitmaps: _KeptBitmaps | None = None

    @cached_property
    def rows(self) -> Rows:
        """The baskets with two frequent items or more, as ascending ranks."""
        return self._uncoded.recoded(self._codes, shortest=2)

    def count(self, candidates: Candidates) -> "LocalCounts":
        if not len(candidates):
            return LocalCounts(np.empty(0, np.uint32))
        if candidates.siblings is not None:
            return LocalCounts(self._count_longer(candidates.levels, candidates.offsets, candidates.siblings))
        pairs = _PairCounts(self._occurrences, candidates, len(self.rows.values))
        return LocalCounts(pairs.all()) if 4 * len(candidates) <= self._spare_bytes else pairs

    def count_level(self, levels: Sequence[Level]) -> U32:
        """This site's counts of the rows of the last of two levels or more."""
        *before, last = levels
        if len(before) == 1:
            return _count_pairs(self._occurrences, last.parents, last.items)
        # A row's sibling is its parent's sibling with the row's own item.
        known = before[-1]
        keys = known.parents.astype(np.uint64) << 32 | known.items
        siblings = np.searchsorted(keys, known.parents[last.parents].astype(np.uint64) << 32 | last.items)
        offsets = offsets_of(np.bincount(last.parents, minlength=len(known)))
        return self._count_longer(before, offsets, siblings.astype(np.uint32))

    @property
    def _spare_bytes(self) -> int:
        return _SPARE_BYTES + _SPARE_PER_BASKET_BYTE * self.rows.values.nbytes

    @cached_property
    def _occurrences(self) -> counting.Occurrences:
        if len(self.rows.values) > limits.MAX_BASKETS:
            raise LimitError(
                f"a site's baskets hold more than {limits.MAX_BASKETS:,} frequent items in all. "
                "Raise the support, or deal the baskets to more sites."
            )
        return tuned(counting.Occurrences)(self.rows.offsets, self.rows.values, self._item_count)

    def _count_longer(self, decided: Sequence[Level], offsets: I64, siblings: U32) -> U32:
        levels, occurrences = list(decided[1:]), self._occurrences
        partners = rows = np.searchsorted(levels[0].parents, np.arange(self._item_count + 1, dtype=np.uint32))
        for level in levels[1:]:
            rows = np.searchsorted(level.parents, rows.astype(np.uint32))
        words = occurrences.bitmap_words()
        work = np.diff(offsets[rows]) * words
        roots = np.flatnonzero(work)
        kept = self._bitmaps
        if kept is None or kept.pairs is not levels[0] or kept.words is None or not kept.sizes[roots].all():
            kept = self._bitmaps = _KeptBitmaps(levels[0], np.diff(partners) * words * (work > 0), self._spare_bytes)
        steps = np.cumsum(work[roots] // 4 + 64 * words[roots] * (1 - kept.built[roots]))
        cuts = [start for start, _ in spans(int(steps[-1]) if len(roots) else 0, _STEPS_PER_TASK, per_thread=4)]
        counts = np.zeros(len(siblings), np.uint32)
        shared = partners, rows, words, kept.words, kept.places, kept.built, counts
        map_tasks(
            lambda some: occurrences.count(levels, offsets, siblings, some, *shared),
            np.split(roots, np.searchsorted(steps, cuts[1:])),
        )
        return counts


def _count_pairs(occurrences: counting.Occurrences, roots: U32, items: U32) -> U32:
    counts = np.empty(len(roots), np.uint32)
    map_tasks(
        lambda part: occurrences.pairs_at(roots[part], items[part], counts[part]),
        [slice(*span) for span in spans(len(roots), _PAIRS_PER_TASK, per_thread=4)],
    )
    return counts


class _KeptBitmaps:
    """Room for each first item's bitmaps, which serve all later levels. `words` is None if they do not fit."""

    def __init__(self, pairs: Level, sizes: I64, most_bytes: int) -> None:
        self.pairs, self.sizes, self.places = pairs, sizes, offsets_of(sizes)
        self.built = np.zeros(len(sizes), np.uint8)
        with_alignment = int(self.places[-1]) + 8
        self.words: U64 | None = np.empty(with_alignment, np.uint64) if 8 * with_alignment <= most_bytes else None


class LocalCounts:
    """One site's counts of a level's candidates."""

    def __init__(self, counts: U32) -> None:
        self._counts = counts

    def all(self) -> U32:
        return self._counts

    def at(self, positions: I64) -> U32:
        return self._counts[positions]

    def at_least(self, least: int) -> tuple[I64, U32]:
        """The positions and counts of the candidates that reach `least`, which is above 0."""
        positions = np.flatnonzero(self._counts >= least)
        return positions, self._counts[positions]


@dataclass
class _PairCounts(LocalCounts):
    """Pairs too many to keep: each question counts them again, one first item at a time."""

    occurrences: counting.Occurrences
    pairs: Candidates
    steps: int

    def all(self) -> U32:
        check_level_size(len(self.pairs), 2)
        counts = np.empty(len(self.pairs), np.uint32)
        map_tasks(lambda roots: self.occurrences.all_pairs(self.pairs.offsets, *roots, counts), self._root_spans())
        return counts

    def at(self, positions: I64) -> U32:
        order = np.argsort(positions, kind="stable")
        counts = np.empty(len(positions), np.uint32)
        counts[order] = _count_pairs(self.occurrences, *self.pairs.joined(positions[order]))
        return counts

    def at_least(self, least: int) -> tuple[I64, U32]:
        sizes: list[int] = []

        def among(roots: tuple[int, int]) -> tuple[I64, U32]:
            room = limits.MAX_CANDIDATES_PER_LEVEL // 2 - sum(sizes)
            found = self.occurrences.pairs_at_least(self.pairs.offsets, *roots, min(least, DROPPED - 1), max(room, 0))
            sizes.append(len(found[0]))
            check_level_size(2 * sum(sizes), 2)
            return found

        positions, counts = zip(*map_tasks(among, self._root_spans()), strict=True)
        return np.concatenate(positions), np.concatenate(counts)

    def _root_spans(self) -> list[tuple[int, int]]:
        roots = len(self.pairs.offsets) - 1
        return spans(roots, roots * _STEPS_PER_TASK // max(self.steps, 1), per_thread=8)
