"""What a level's election is over: names in level 1, and later the candidates, the least likely first."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels import forecasting
from peerd.kernels.arrays import I64, U8, U32
from peerd.kernels.entropy import Decoder, Encoder
from peerd.mining.candidates import Candidates
from peerd.mining.counter import LocalCounts
from peerd.protocols.lean.coding import read_positions, read_sorted_names, write_names, write_positions
from peerd.protocols.lean.forecast import Forecast
from peerd.protocols.stage import Keys, Supports
from peerd.protocols.seat import Seat

# Ordering takes time for every candidate, and saves bits only for those that are nominated.
_MOST_ORDERED = 2_000_000


class Ballot(ABC):
    """An itemset goes by a key, and keys come in sorted arrays. Each belongs to the owner of one turn."""

    def __init__(self, length: int, owners: Sequence[int]) -> None:
        self.length, self.owners = length, owners

    @abstractmethod
    def nominations(self, least: int) -> list[Supports]:
        """What this site holds in at least that many baskets, by turn."""

    @abstractmethod
    def counts_at(self, keys: Keys) -> U32: ...

    @abstractmethod
    def write(self, encoder: Encoder, keys: Keys, known: Keys) -> None:
        """Keys of one turn, to a reader who knows that none is among `known`."""

    @abstractmethod
    def read(self, decoder: Decoder, turn: int, known: Keys) -> Keys: ...

    @abstractmethod
    def contexts(self, keys: Keys) -> U8 | None:
        """For coding local counts."""

    @abstractmethod
    def forecast(self, keys: Keys, min_count: int) -> Forecast: ...


class NameBallot(Ballot):
    def __init__(self, seat: Seat, baskets: int = 0) -> None:
        super().__init__(1, [seat.starter])
        self._counter, self._baskets = seat.counter, baskets

    def nominations(self, least: int) -> list[Supports]:
        names, counts = self._counter.baskets.names, self._counter.item_counts
        held = sorted(np.flatnonzero(counts >= least).tolist(), key=names.__getitem__)
        return [Supports(np.array([names[position] for position in held], object), counts[held])]

    def counts_at(self, keys: Keys) -> U32:
        return self._counter.counts_of(keys.tolist())

    def write(self, encoder: Encoder, keys: Keys, known: Keys) -> None:
        write_names(encoder, keys.tolist())

    def read(self, decoder: Decoder, turn: int, known: Keys) -> Keys:
        names = read_sorted_names(decoder)
        if not set(names).isdisjoint(known):
            raise BadMessageError("it asks for a count that it was told")
        return np.array(names, object)

    def contexts(self, keys: Keys) -> None:
        return None

    def forecast(self, keys: Keys, min_count: int) -> Forecast:
        return Forecast.blind(len(keys), self._baskets)


class Order:
    """The candidates by their odds. A key is a place in this order, where nominations crowd toward the end."""

    def __init__(self, candidates: Candidates, min_count: int) -> None:
        self.candidates = candidates
        self._positions: I64 | None = None
        self._odds: U8 | None = None
        if len(candidates) > _MOST_ORDERED:
            return
        if candidates.length == 2:
            odds = np.empty(len(candidates), np.uint8)
            forecasting.pair_odds(candidates.levels[0].counts, candidates.offsets, candidates.baskets, min_count, odds)
        else:
            blocks = map(candidates.subsets, candidates.spans())
            odds = np.concatenate([Forecast.of(candidates, subsets, min_count).odds for subsets in blocks])
        self._positions = np.argsort(odds, kind="stable")
        self._odds = odds[self._positions]
        self._keys = np.empty(len(odds), np.uint32)
        self._keys[self._positions] = np.arange(len(odds), dtype=np.uint32)

    def positions(self, keys: I64) -> I64:
        return keys if self._positions is None else self._positions[keys]

    def keyed(self, positions: I64, counts: U32) -> Supports:
        if self._positions is None:
            return Supports(positions, counts)
        both = np.sort(self._keys[positions].astype(np.int64) << 32 | counts)
        return Supports(both >> 32, both.astype(np.uint32))

    def odds(self, keys: I64) -> U8 | None:
        return None if self._odds is None else self._odds[keys]


class CandidateBallot(Ballot):
    """Keys are dealt to the owners in turn, so each gets its part of the likely ones."""

    def __init__(self, order: Order, local: LocalCounts, owners: Sequence[int]) -> None:
        super().__init__(order.candidates.length, owners)
        self._order, self._local = order, local

    def nominations(self, least: int) -> list[Supports]:
        held = self._order.keyed(*self._local.at_least(least))
        turns = held.keys % len(self.owners)
        return [held.only(np.flatnonzero(turns == turn)) for turn in range(len(self.owners))]

    def counts_at(self, keys: Keys) -> U32:
        return self._local.at(self._order.positions(keys))

    def write(self, encoder: Encoder, keys: Keys, known: Keys) -> None:
        write_positions(encoder, keys // len(self.owners) - np.searchsorted(known, keys))

    def read(self, decoder: Decoder, turn: int, known: Keys) -> Keys:
        owners = len(self.owners)
        places = read_positions(decoder, len(range(turn, len(self._order.candidates), owners)) - len(known))
        places += np.searchsorted(known // owners - np.arange(len(known)), places, side="right")
        return places * owners + turn

    def contexts(self, keys: Keys) -> U8 | None:
        odds = self._order.odds(keys)
        return None if odds is None else odds >> 1

    def forecast(self, keys: Keys, min_count: int) -> Forecast:
        candidates = self._order.candidates
        return Forecast.of(candidates, candidates.subsets(self._order.positions(keys)), min_count)
