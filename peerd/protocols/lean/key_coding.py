"""What a level's election is over: names in level 1, and later the candidates, the least likely first."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels.arrays import U8, U32
from peerd.kernels.entropy import Decoder, Encoder
from peerd.mining.levelwise.counter import LocalCounts
from peerd.protocols.coding.entropy_lists import read_positions, read_sorted_names, write_names, write_positions
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.level import Keys, Supports
from peerd.protocols.core.participant import Participant
from peerd.protocols.lean.candidate_order import Order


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
    def forecast(self, keys: Keys) -> Forecast: ...


class NameBallot(Ballot):
    def __init__(self, participant: Participant, baskets: int = 0) -> None:
        super().__init__(1, [participant.starter])
        self._counter, self._baskets = participant.counter, baskets

    def nominations(self, least: int) -> list[Supports]:
        names, counts = self._counter.names_at_least(least)
        return [Supports(np.array(names, object), counts)]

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

    def forecast(self, keys: Keys) -> Forecast:
        return Forecast.blind(len(keys), self._baskets)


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
        share = len(range(turn, len(self._order.candidates), owners))
        places = read_positions(decoder, share - len(known), limits.MAX_ITEMSETS_PER_LEVEL)
        places += np.searchsorted(known // owners - np.arange(len(known)), places, side="right")
        return places * owners + turn

    def contexts(self, keys: Keys) -> U8:
        return (self._order.odds(keys) >> 1).astype(np.uint8, copy=False)

    def forecast(self, keys: Keys) -> Forecast:
        return self._order.forecast(keys)
