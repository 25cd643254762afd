"""How polling sends a level's keys: names as they are, and candidates as their places in a `CandidateOrder`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels.arrays import U8
from peerd.kernels.entropy import Decoder, Encoder
from peerd.protocols.coding.entropy_lists import read_positions, read_sorted_names, write_names, write_positions
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.level import Keys, Supports
from peerd.protocols.lean.candidate_order import CandidateOrder


class KeyCoding(ABC):
    """Gives each of a level's keys a wire key and an aggregator. Every method but `split` takes wire keys."""

    aggregators: Sequence[int]

    @abstractmethod
    def split(self, supports: Supports) -> list[Supports]:
        """Each aggregator's part, in ascending order of wire keys."""

    @abstractmethod
    def level_keys(self, keys: Keys) -> Keys: ...

    @abstractmethod
    def write(self, encoder: Encoder, keys: Keys, known: Keys) -> None:
        """Writes keys of one aggregator, for a reader who knows that none is among `known`."""

    @abstractmethod
    def read(self, decoder: Decoder, index: int, known: Keys) -> Keys:
        """Reads keys of the aggregator at `index`."""

    @abstractmethod
    def contexts(self, keys: Keys) -> U8 | None:
        """The entropy coder's contexts for local counts."""

    @abstractmethod
    def forecast(self, keys: Keys, baskets: int) -> Forecast: ...


class NameCoding(KeyCoding):
    def __init__(self, aggregator: int) -> None:
        self.aggregators = [aggregator]

    def split(self, supports: Supports) -> list[Supports]:
        return [supports]

    def level_keys(self, keys: Keys) -> Keys:
        return keys

    def write(self, encoder: Encoder, keys: Keys, known: Keys) -> None:
        write_names(encoder, keys.tolist())

    def read(self, decoder: Decoder, index: int, known: Keys) -> Keys:
        names = read_sorted_names(decoder)
        if not set(names).isdisjoint(known):
            raise BadMessageError("it polls for a count that was already reported")
        return np.array(names, object)

    def contexts(self, keys: Keys) -> None:
        return None

    def forecast(self, keys: Keys, baskets: int) -> Forecast:
        return Forecast.of_items(len(keys), baskets)


class PositionCoding(KeyCoding):
    """Wire keys go to the aggregators round-robin, so that each gets its part of the likely candidates."""

    def __init__(self, order: CandidateOrder, aggregators: Sequence[int]) -> None:
        self._order, self.aggregators = order, aggregators

    def split(self, supports: Supports) -> list[Supports]:
        ordered = self._order.keyed(*supports)
        indexes = ordered.keys % len(self.aggregators)
        return [ordered.only(np.flatnonzero(indexes == index)) for index in range(len(self.aggregators))]

    def level_keys(self, keys: Keys) -> Keys:
        return self._order.positions(keys)

    def write(self, encoder: Encoder, keys: Keys, known: Keys) -> None:
        write_positions(encoder, keys // len(self.aggregators) - np.searchsorted(known, keys))

    def read(self, decoder: Decoder, index: int, known: Keys) -> Keys:
        stride = len(self.aggregators)
        share = len(range(index, len(self._order.candidates), stride))
        places = read_positions(decoder, share - len(known), limits.MAX_ITEMSETS_PER_LEVEL)
        places += np.searchsorted(known // stride - np.arange(len(known)), places, side="right")
        return places * stride + index

    def contexts(self, keys: Keys) -> U8:
        return (self._order.odds(keys) >> 1).astype(np.uint8, copy=False)

    def forecast(self, keys: Keys, baskets: int) -> Forecast:
        return self._order.forecast(keys)
