"""One level of the search at one site: its local counts, and the step from global counts to the next level.

An itemset is identified by a key. In level 1 that is the item's name, since the sites share no vocabulary yet. Later it
is a position among the candidates. So the same protocol code serves every level. How keys are sent is up to the
protocol: see `coding.key_lists` and `lean.key_coding`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import LocalCounts, RankedBaskets
from peerd.mining.levelwise.lattice import Lattice, ranked
from peerd.protocols.core.grains import COMPARED_ITEMS
from peerd.protocols.core.messages import Progress, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster

Keys = np.ndarray[tuple[int, ...], np.dtype[Any]]


class Supports(NamedTuple):
    """Itemsets in ascending order of their keys, with a count each."""

    keys: Keys
    counts: U32

    def only(self, chosen: Flags | I64) -> "Supports":
        return Supports(self.keys[chosen], self.counts[chosen])


def items_at_least(participant: Participant, min_count: int) -> Supports:
    """`ItemLevel.at_least`, which needs no roster."""
    names, counts = participant.counter.names_at_least(min_count)
    return Supports(np.array(names, object), counts)


@dataclass(frozen=True, eq=False)
class LocalLevel(ABC):
    """A level that is still to be decided. Once decided, its frequent itemsets are a `Level` of the lattice."""

    participant: Participant
    roster: Roster

    @property
    @abstractmethod
    def length(self) -> int:
        """How many items each of its itemsets has."""

    @property
    def local_min_count(self) -> int:
        """t_i, the count from which an itemset is locally frequent at this site."""
        return self.roster.local_min_counts[self.participant.me]

    @abstractmethod
    def at_least(self, min_count: int) -> Supports:
        """The itemsets whose local count reaches `min_count`, which is above 0."""

    def locally_frequent(self) -> Supports:
        return self.at_least(self.local_min_count)

    @abstractmethod
    def counts_at(self, keys: Keys) -> U32:
        """This site's counts of these distinct keys."""

    @abstractmethod
    def decide(self, keys: Keys, totals: I64, candidate_count: int | None = None) -> Steps["ItemsetLevel"]:
        """Keeps the keys, in any order, whose global counts reach σ. Reports the progress and returns the next level.

        Every site must pass the same arguments. `candidate_count` overrides the number of candidates reported.
        """


@dataclass(frozen=True, eq=False)
class ItemLevel(LocalLevel):
    """Level 1, keyed by name."""

    generators_only: bool = False
    """Whether the later levels extend only generators."""

    @property
    def length(self) -> int:
        return 1

    def at_least(self, min_count: int) -> Supports:
        return items_at_least(self.participant, min_count)

    def counts_at(self, keys: Keys) -> U32:
        return self.participant.counter.counts_of(keys.tolist())

    def decide(self, keys: Keys, totals: I64, candidate_count: int | None = None) -> Steps["ItemsetLevel"]:
        participant, roster = self.participant, self.roster

        def rank() -> tuple[list[str], Candidates, I64]:
            order = ranked(keys.tolist(), totals, roster.min_count)
            pairs = Candidates.pairs(totals[order], roster.baskets, participant.query.last_level, self.generators_only)
            return keys[order].tolist(), pairs, order

        names, pairs, order = participant.common(("decided", 1), rank)
        if roster.grains_differ and names:
            yield from roster.check_grains(participant, names[-COMPARED_ITEMS:], totals[order[-COMPARED_ITEMS:]])
        yield Progress(1, candidate_count or len(keys), len(names))
        return ItemsetLevel(
            participant, roster, names, participant.counter.ranked(names, roster.min_count), pairs, order
        )


@dataclass(frozen=True, eq=False)
class ItemsetLevel(LocalLevel):
    """A later level, keyed by position among its candidates. When it has none, `lattice` is the answer."""

    names: list[str]
    """The frequent items in rank order."""
    baskets: RankedBaskets
    candidates: Candidates
    origins: I64
    """For each frequent itemset of the previous level, its place among the keys that were given to `decide`."""

    @property
    def length(self) -> int:
        return self.candidates.length

    @property
    def lattice(self) -> Lattice:
        return Lattice(self.names, self.roster.baskets, self.roster.min_count, self.candidates.levels)

    def at_least(self, min_count: int) -> Supports:
        return Supports(*self._local_counts.at_least(min_count))

    def counts_at(self, keys: Keys) -> U32:
        return self._local_counts.at(keys)

    def all_counts(self) -> U32:
        """This site's count of every candidate. They are not kept, so the caller can free them once sent."""
        return self.baskets.count(self.candidates).all()

    def pruned(self, survives: Callable[[U32], Flags]) -> "ItemsetLevel":
        """This level with only the candidates that pass a test of their `Candidates.subsets`. Keys are renumbered."""
        survivors = self.participant.common(("pruned", self.length), lambda: _survivors(self.candidates, survives))
        return replace(self, candidates=survivors)

    def decide(
        self, keys: Keys, totals: I64, candidate_count: int | None = None, subsets: U32 | None = None
    ) -> Steps["ItemsetLevel"]:
        """`subsets` are the keys' `Candidates.subsets`, if the caller has them already."""

        def join() -> tuple[Candidates, I64]:
            frequent = np.flatnonzero(totals >= self.roster.min_count)
            frequent = frequent[np.argsort(keys[frequent], kind="stable")]
            known = None if subsets is None else subsets.take(frequent, axis=0)
            return self.candidates.following(keys[frequent], totals[frequent], known), frequent

        following, frequent = self.participant.common(("decided", self.length), join)
        yield Progress(self.length, candidate_count or len(self.candidates), len(frequent))
        return replace(self, candidates=following, origins=frequent)

    @cached_property
    def _local_counts(self) -> LocalCounts:
        return self.baskets.count(self.candidates)


def _survivors(candidates: Candidates, survives: Callable[[U32], Flags]) -> Candidates:
    kept = [block[survives(candidates.subsets(block))] for block in candidates.spans()]
    return candidates if sum(map(len, kept)) == len(candidates) else candidates.only(np.concatenate(kept))
