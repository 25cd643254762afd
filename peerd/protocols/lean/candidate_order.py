"""Orders a level's candidates so that the likely ones lie together, where the gaps between them take few bits.

A key here is a wire key: a place in that order.
"""

import numpy as np

from peerd.kernels import joining
from peerd.kernels.arrays import I64, U8, U32
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.rows import offsets_of
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.level import Supports

# Sorting takes time for every candidate, and saves bits only for those that are reported.
_MAX_SORTED = 500_000


class CandidateOrder:
    """Keeps the candidates in the order of their positions."""

    def __init__(self, candidates: Candidates, min_count: int) -> None:
        self.candidates, self._min_count = candidates, min_count

    def positions(self, keys: I64) -> I64:
        return keys

    def keyed(self, positions: I64, counts: U32) -> Supports:
        """Turns ascending positions into ascending keys, each with its count."""
        return Supports(positions, counts)

    def forecast(self, keys: I64) -> Forecast:
        return Forecast.of(self.candidates, self.candidates.subsets(self.positions(keys)), self._min_count)

    def odds(self, keys: I64) -> U8:
        return np.zeros(len(keys), np.uint8)


class _ByCommonerItem(CandidateOrder):
    """Pairs by their higher rank, then the lower. This needs no table, however many they are."""

    def __init__(self, pairs: Candidates, min_count: int) -> None:
        super().__init__(pairs, min_count)
        self._starts = offsets_of(np.arange(len(pairs.levels[0])))

    def _ranks(self, keys: I64) -> tuple[I64, U32]:
        higher = joining.parents_at(self._starts, keys)
        return keys - self._starts[higher], higher

    def positions(self, keys: I64) -> I64:
        lower, higher = self._ranks(keys)
        return self.candidates.offsets[lower] + higher - lower - 1

    def keyed(self, positions: I64, counts: U32) -> Supports:
        lower, higher = self.candidates.joined(positions)
        keys = self._starts[higher] + lower
        return Supports(keys, counts).only(np.argsort(keys))

    def forecast(self, keys: I64) -> Forecast:
        lower, higher = self._ranks(keys)
        return Forecast.of(self.candidates, np.column_stack([higher, lower.astype(np.uint32)]), self._min_count)

    def odds(self, keys: I64) -> U8:
        return self.forecast(keys).odds


class _ByOdds(CandidateOrder):
    def __init__(self, candidates: Candidates, min_count: int) -> None:
        super().__init__(candidates, min_count)
        odds = Forecast.of(candidates, candidates.all_subsets(), min_count).odds
        self._positions = np.argsort(odds, kind="stable")
        self._odds = odds[self._positions]
        self._keys = np.empty_like(self._positions)
        self._keys[self._positions] = np.arange(len(odds))

    def positions(self, keys: I64) -> I64:
        return self._positions[keys]

    def keyed(self, positions: I64, counts: U32) -> Supports:
        keys = self._keys[positions]
        return Supports(keys, counts).only(np.argsort(keys))

    def odds(self, keys: I64) -> U8:
        return self._odds[keys]


def order_of(candidates: Candidates, min_count: int) -> CandidateOrder:
    if candidates.length == 2:
        return _ByCommonerItem(candidates, min_count)
    return (_ByOdds if len(candidates) <= _MAX_SORTED else CandidateOrder)(candidates, min_count)
