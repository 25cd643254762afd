"""One level at one site, as the papers' protocols see it: itemsets to count, to send and to decide.

An itemset goes by a key. In level 1 that is the item's name, since the sites share no vocabulary yet. Later it is a
position among the candidates. Keys come in sorted arrays, so the same protocol code serves every level.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels import varint_lists
from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import LocalCounts, RankedBaskets
from peerd.mining.levelwise.lattice import Lattice, ranked
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_counts, pack_names, pack_size, read_counts, read_names, read_size
from peerd.protocols.core.messages import Progress, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster

Keys = np.ndarray[tuple[int, ...], np.dtype[Any]]


class Supports(NamedTuple):
    """Itemsets with a count each: what the papers' sites tell each other."""

    keys: Keys
    counts: U32

    def only(self, chosen: Flags | I64) -> "Supports":
        return Supports(self.keys[chosen], self.counts[chosen])


class Stage(ABC):
    def __init__(self, participant: Participant, roster: Roster, length: int) -> None:
        self.participant, self.roster, self.length = participant, roster, length

    @abstractmethod
    def at_least(self, least: int) -> Supports:
        """The candidates that this site holds in at least that many baskets, which is above 0."""

    @abstractmethod
    def counts_at(self, keys: Keys) -> U32:
        """This site's counts."""

    @abstractmethod
    def pack_keys(self, keys: Keys) -> bytes: ...

    @abstractmethod
    def read_keys(self, reader: Reader) -> Keys: ...

    @abstractmethod
    def _following(self, keys: Keys, totals: I64) -> "ItemsetStage": ...

    def pack(self, supports: Supports, least: int = 0) -> bytes:
        return self.pack_keys(supports.keys) + pack_counts(supports.counts, least)

    def read(self, reader: Reader, most: int, least: int = 0) -> Supports:
        keys = self.read_keys(reader)
        return Supports(keys, read_counts(reader, len(keys), most, least))

    def decide(self, keys: Keys, totals: I64, candidates: int | None = None) -> Steps["ItemsetStage"]:
        """Keeps the keys whose totals reach σ, and moves on. `candidates` is for a protocol that pruned some."""
        following = self._following(keys, totals)
        if candidates is None:
            candidates = len(self.candidates) if isinstance(self, ItemsetStage) else len(keys)
        yield Progress(self.length, candidates, len(following.origins))
        return following


class ItemStage(Stage):
    """Level 1."""

    def __init__(self, participant: Participant, roster: Roster) -> None:
        super().__init__(participant, roster, 1)

    def at_least(self, least: int) -> Supports:
        names, counts = self.participant.counter.names_at_least(least)
        return Supports(np.array(names, object), counts)

    def counts_at(self, keys: Keys) -> U32:
        return self.participant.counter.counts_of(keys.tolist())

    def pack_keys(self, keys: Keys) -> bytes:
        return pack_names(keys.tolist())

    def read_keys(self, reader: Reader) -> Keys:
        return np.array(read_names(reader), object)

    def _following(self, keys: Keys, totals: I64) -> "ItemsetStage":
        def rank() -> tuple[list[str], Candidates, I64]:
            order = ranked(keys.tolist(), totals, self.roster.min_count)
            pairs = Candidates.pairs(totals[order], self.roster.baskets, self.participant.query.last_level)
            return keys[order].tolist(), pairs, order

        names, pairs, order = self.participant.common(("decided", 1), rank)
        return ItemsetStage(self, names, self.participant.counter.ranked(names), pairs, order)


class ItemsetStage(Stage):
    """A later level. When it has no candidates, `lattice` is the answer."""

    def __init__(
        self, before: Stage, names: list[str], baskets: RankedBaskets, candidates: Candidates, origins: I64
    ) -> None:
        super().__init__(before.participant, before.roster, before.length + 1)
        self.names, self.baskets, self.candidates = names, baskets, candidates
        self.origins = origins
        """For each row of the level just decided, its place among the keys given to `decide`."""

    @property
    def lattice(self) -> Lattice:
        return Lattice(self.names, self.roster.baskets, self.roster.min_count, self.candidates.levels)

    @cached_property
    def local(self) -> LocalCounts:
        return self.baskets.count(self.candidates)

    def at_least(self, least: int) -> Supports:
        return Supports(*self.local.at_least(least))

    def counts_at(self, keys: Keys) -> U32:
        return self.local.at(keys)

    def first_items(self, keys: Keys) -> I64:
        return np.searchsorted(self._first_item_starts, keys, side="right") - 1

    @cached_property
    def _first_item_starts(self) -> I64:
        rows = np.arange(len(self.names))
        for level in self.candidates.levels[1:]:
            rows = np.searchsorted(level.parents, rows.astype(np.uint32))
        return self.candidates.offsets[rows]

    def surviving(self, test: Callable[[U32], Flags]) -> I64:
        """The candidates that pass a test of their subsets: `Candidates.subsets` says what it is given."""
        blocks = [block[test(self.candidates.subsets(block))] for block in self.candidates.spans()]
        return np.concatenate([np.empty(0, np.int64), *blocks])

    def pack_keys(self, keys: Keys) -> bytes:
        return pack_size(len(keys)) + varint_lists.pack_itemsets(self.candidates.itemsets(keys)) if len(keys) else b""

    def read_keys(self, reader: Reader) -> Keys:
        size = read_size(reader)
        if not size:
            return np.empty(0, np.int64)
        if size > len(self.candidates):
            raise BadMessageError("it lists more itemsets than there are candidates")
        itemsets, reader.at = varint_lists.read_itemsets(reader.payload, reader.at, size, self.length, len(self.names))
        return self.candidates.positions(itemsets)

    def _following(self, keys: Keys, totals: I64) -> "ItemsetStage":
        def join() -> tuple[Candidates, I64]:
            frequent = np.flatnonzero(totals >= self.roster.min_count)
            return self.candidates.following(keys[frequent], totals[frequent]), frequent

        return ItemsetStage(self, self.names, self.baskets, *self.participant.common(("decided", self.length), join))
