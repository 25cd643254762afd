"""Counts baskets that do not fit in memory, in as few passes as it can (Toivonen's sampling algorithm).

A pass counts the candidates asked for, and also the later ones that a sample predicts. Those are then looked up. What
was not predicted gets a pass of its own, so every count is exact, and a poor sample costs only time.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil, sqrt

import numpy as np

from peerd.errors import LimitError
from peerd.kernels.arrays import I64, U32
from peerd.kernels.budget import current_budget
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.chunks import Chunk, map_chunks
from peerd.mining.levelwise.limits import check_candidates, check_kept
from peerd.mining.levelwise.local_counts import IndexedRows, KeptCounts, LocalCounts, in_order
from peerd.mining.rows import Rows

_SAMPLE_BYTES = 48 << 20
# The sample's threshold is this many standard deviations below the count that it expects of a frequent itemset.
_DEVIATIONS = 5
_MOST_PREDICTED = 2_000_000
_WIDER_FACTOR, _WIDER_SLACK = 2, 256
_MOST_LOOKED_PAST = 100_000
# With more counts than this, the threads share one array of them and one chunk.
_MOST_COUNTS_PER_THREAD = 8_000_000
_BYTES_PER_PREDICTED = 64


def _usable() -> int:
    budget = current_budget()
    return budget.usable if budget else 1 << 40


class Passes:
    def __init__(
        self, chunks: Sequence[Chunk], rank: Callable[[Baskets], Rows], item_count: int, min_count: int | None
    ) -> None:
        self._chunks, self._rank, self._item_count, self._min_count = chunks, rank, item_count, min_count
        self._predicted: defaultdict[int, list[tuple[Candidates, U32]]] = defaultdict(list)
        """By length."""

    def count(self, candidates: Candidates) -> LocalCounts:
        most = max(_usable() // 16, 1)
        if len(candidates) > most:
            return _PiecewiseCounts(self, candidates, most)
        return KeptCounts(self.count_each([candidates])[0])

    def count_each(self, levels: Sequence[Candidates]) -> list[U32]:
        """The levels ascend in length, as the calls do."""
        for length in [length for length in self._predicted if length < levels[0].length]:
            del self._predicted[length]
        known = [self._look_up(candidates) for candidates in levels]
        if any(missing is None or len(missing) for _, missing in known):
            predicted = self._predict(levels[-1])
            known += map(self._look_up, predicted)
            wanted = [
                candidates if missing is None else candidates.only(missing)
                for candidates, (_, missing) in zip([*levels, *predicted], known, strict=True)
            ]
            outs = [counts if missing is None else np.zeros(len(missing), np.uint32) for counts, missing in known]
            self.add_counts(wanted, outs)
            for (counts, missing), out in zip(known, outs, strict=True):
                if missing is not None:
                    counts[missing] = out
            for candidates, (counts, _) in zip(predicted, known[len(levels) :], strict=True):
                self._predicted[candidates.length].append((candidates, counts))
        return [counts for counts, _ in known[: len(levels)]]

    def add_counts(self, levels: Sequence[Candidates], outs: Sequence[U32]) -> None:
        """One pass."""
        size = sum(map(len, levels))
        by_thread = {threading.get_ident(): outs}

        def add(chunk: Chunk) -> None:
            if (thread := threading.get_ident()) not in by_thread:
                by_thread[thread] = [np.zeros(len(out), np.uint32) for out in outs]
            indexed = IndexedRows(self._rank(chunk.load()), self._item_count)
            for candidates, out in zip(levels, by_thread[thread], strict=True):
                indexed.add_counts(candidates, out)

        if size > _MOST_COUNTS_PER_THREAD:
            for chunk in self._chunks:
                add(chunk)
        elif size:
            map_chunks(add, self._chunks, 4 * size)
        for others in list(by_thread.values())[1:]:
            for out, other in zip(outs, others, strict=True):
                out += other

    def _look_up(self, candidates: Candidates) -> tuple[U32, I64 | None]:
        """The counts that are known, and the positions of the others: None for all."""
        check_candidates(len(candidates), candidates.length)
        counts, tables = np.zeros(len(candidates), np.uint32), self._predicted[candidates.length]
        if not tables:
            return counts, None if len(candidates) else np.empty(0, np.int64)
        missing: list[I64] = [np.empty(0, np.int64)]
        for positions in candidates.spans():
            for predicted, known in tables:
                places = predicted.find(candidates.itemsets(positions))
                counts[positions[places >= 0]] = known[places[places >= 0]]
                positions = positions[places < 0]
            missing.append(positions)
        return counts, np.concatenate(missing)

    def _predict(self, candidates: Candidates) -> list[Candidates]:
        """The levels that are likely to follow, each with its negative border."""
        predicted: list[Candidates] = []
        if self._min_count is None or candidates.length == candidates.last_level:
            return predicted
        room = min(_MOST_PREDICTED, _usable() // 4 // _BYTES_PER_PREDICTED)
        room -= sum(len(counts) for tables in self._predicted.values() for _, counts in tables)
        # A prediction that grows too large just ends there.
        with suppress(LimitError, MemoryError):
            sample, size = self._sample()
            expected = self._min_count * size / candidates.baskets
            least = ceil(max(expected - _DEVIATIONS * sqrt(expected), expected / 2, 2))
            while len(candidates := _likely_next(candidates, sample, least, room)):
                predicted.append(candidates)
                room -= len(candidates)
        return predicted

    def _sample(self) -> tuple[IndexedRows, int]:
        """Chunks from all over the data, and how many baskets they have."""
        chunks = self._chunks
        fitting = min(_SAMPLE_BYTES, _usable() // 8) // max([1, *(chunk.size for chunk in chunks)])
        count = max(1, min(fitting, len(chunks) // 8))
        chosen = [chunks[(2 * at + 1) * len(chunks) // (2 * count)] for at in range(count if chunks else 0)]
        ranked = map_chunks(lambda chunk: (len(baskets := chunk.load()), self._rank(baskets)), chosen)
        rows = Rows.concatenate([rows for _, rows in ranked])
        return IndexedRows(rows, self._item_count), sum(size for size, _ in ranked)


def _likely_next(candidates: Candidates, sample: IndexedRows, least: int, room: int) -> Candidates:
    """The widest of three guesses that is not much larger than the work that it could spare."""
    local = sample.count(candidates)

    def unrestricted(positions: I64, counts: U32, usual: int) -> Candidates:
        most = min(room, _WIDER_FACTOR * usual + _WIDER_SLACK)
        following = replace(candidates, generators_only=False).following(positions, counts, most=most)
        return replace(following, generators_only=candidates.generators_only)

    # `lean` looks ahead by taking every candidate for frequent.
    if len(candidates) <= _MOST_LOOKED_PAST:
        with suppress(LimitError):
            return unrestricted(np.arange(len(candidates)), local.all(), len(candidates))
    frequent = local.at_least(least)
    following = candidates.following(*frequent, most=room)
    # An itemset with the count of a subset in the sample may yet be a generator in all the baskets.
    if candidates.generators_only:
        with suppress(LimitError):
            return unrestricted(*frequent, len(following))
    return following


@dataclass(frozen=True, eq=False)
class _PiecewiseCounts(LocalCounts):
    """A level with more counts than memory holds: a pass counts a range of them, or those that are looked up."""

    passes: Passes
    candidates: Candidates
    most: int

    def all(self) -> U32:
        return self._counted(self.candidates)

    def at(self, positions: I64) -> U32:
        return in_order(positions, lambda ascending: self._counted(self.candidates.only(ascending)))

    def at_least(self, least: int) -> tuple[I64, U32]:
        positions, counts = [], []
        for start, piece in self._pieces():
            found = KeptCounts(self._counted(piece)).at_least(least)
            positions.append(found[0] + start)
            counts.append(found[1])
            check_kept(sum(map(len, counts)), piece.length)
        return np.concatenate(positions), np.concatenate(counts)

    def _pieces(self) -> Iterator[tuple[int, Candidates]]:
        offsets, row = self.candidates.offsets, 0
        while offsets[row] < offsets[-1]:
            stop = max(row + 1, int(np.searchsorted(offsets, offsets[row] + self.most, "right")) - 1)
            yield int(offsets[row]), self.candidates.of_parents(row, stop)
            row = stop

    def _counted(self, candidates: Candidates) -> U32:
        counts = np.zeros(len(candidates), np.uint32)
        self.passes.add_counts([candidates], [counts])
        return counts
