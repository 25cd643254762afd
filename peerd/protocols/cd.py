"""Count Distribution (Agrawal and Shafer): each site broadcasts its count of every candidate. On one site, Apriori."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from peerd.kernels.arrays import I64, U32
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding import key_lists
from peerd.protocols.coding.varint_lists import pack_counts, read_counts
from peerd.protocols.core.level import ItemLevel, ItemsetLevel, Keys, LocalLevel
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import union
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster


@dataclass(frozen=True, eq=False)
class Frequent:
    """A level's frequent itemsets, and by_site[site, k], that site's count of keys[k]."""

    keys: Keys
    by_site: U32
    totals: I64
    candidate_count: int

    def decide(self, level: LocalLevel) -> Steps[ItemsetLevel]:
        return level.decide(self.keys, self.totals, self.candidate_count)


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemLevel(participant, roster)
    level = yield from (yield from exchange_items(items)).decide(items)
    while len(level.candidates):
        level = yield from (yield from exchange_counts(level)).decide(level)
    return level.lattice


def exchange_items(items: ItemLevel) -> Steps[Frequent]:
    """The sites share no list of candidates yet, so each names every item that it holds."""
    participant, roster = items.participant, items.roster
    mine = items.at_least(1)
    yield Send(participant.everyone, Message(Kind.SUPPORT, 1, key_lists.pack_supports(items, mine, 1)), len(mine.keys))
    payloads = yield Receive(participant.everyone, Kind.SUPPORT, 1)

    def add_up() -> Frequent:
        reports = participant.read_each(
            payloads, lambda site, reader: key_lists.read_supports(items, reader, roster.sizes[site], 1)
        )
        names = union([supports.keys for supports in reports.values()])
        by_site = np.zeros((len(reports), len(names)), np.uint32)
        for site, (keys, counts) in reports.items():
            by_site[site, np.searchsorted(names, keys)] = counts
        totals = by_site.sum(axis=0, dtype=np.int64)
        frequent = totals >= roster.min_count
        return Frequent(names[frequent], by_site[:, frequent], totals[frequent], len(names))

    return participant.common(("counts", 1), add_up)


def exchange_counts(level: ItemsetLevel) -> Steps[Frequent]:
    """Every site has the same list of candidates, so only the counts are sent."""
    participant, roster = level.participant, level.roster
    mine = level.all_counts()
    size = len(mine)
    yield Send(participant.everyone, Message(Kind.SUPPORT, level.length, pack_counts(mine)), size)
    del mine
    payloads = yield Receive(participant.everyone, Kind.SUPPORT, level.length)

    def add_up() -> Frequent:
        # Read twice, since all sites' counts of all candidates would take four times the payloads' memory.
        totals = np.zeros(size, np.int64)
        for counts in _read_counts(level, payloads, size):
            totals += counts
        frequent = np.flatnonzero(totals >= roster.min_count)
        by_site = np.array([counts[frequent] for counts in _read_counts(level, payloads, size)])
        return Frequent(frequent, by_site, totals[frequent], size)

    return participant.common(("counts", level.length), add_up)


def _read_counts(level: LocalLevel, payloads: Mapping[int, bytes], size: int) -> Iterator[U32]:
    sizes = level.roster.sizes
    for sender, payload in payloads.items():
        yield level.participant.read(sender, payload, lambda site, reader: read_counts(reader, size, sizes[site]))
