"""Distributed Decision Miner (Schuster and Wolff), as Section 2 of the DARCI paper gives it.

A site broadcasts its count of an itemset only while its private hypothesis P and the global one H fall on different
sides of σ. Such a site objects. When none does, H is on the right side, and the sites fill in their counts of the
frequent itemsets.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from peerd.kernels.arrays import F64, I64, U32, Flags
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding import key_lists
from peerd.protocols.core.level import ItemLevel, LocalLevel, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import PartialSums
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster

# A step takes a trip over the network, so all sites send at once. One site's count may settle an itemset, so each first
# sends only this share of its objections, divided by the number of sites. The share grows by this factor each step.
_GROWTH = 4


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items, steps = ItemLevel(participant, roster), count(1)
    known = yield from _negotiate(items, steps)
    level = yield from items.decide(known.keys, known.sums)
    while len(level.candidates):
        known = yield from _negotiate(level, steps)
        level = yield from level.decide(known.keys, known.sums)
    return level.lattice


def hypothesis_is_frequent(roster: Roster, sums: I64, reported_baskets: I64) -> Flags:
    """H ≥ σ, where `sums` add up the counts of sites that hold `reported_baskets` in all. No product passes 2⁶⁴."""
    return (reported_baskets > 0) & (
        sums.view(np.uint64) * roster.baskets >= reported_baskets.view(np.uint64) * roster.min_count
    )


def objects(roster: Roster, sums: I64, reported_baskets: I64, counts: U32, size: U32 | np.uint32) -> Flags:
    """Condition 3, for a site of `size` baskets that has not reported its `counts`."""
    private = sums.view(np.uint64) * size + (roster.baskets - reported_baskets).view(np.uint64) * counts
    return hypothesis_is_frequent(roster, sums, reported_baskets) ^ (private >= np.uint64(roster.min_count) * size)


def contribution(sums: I64, reported_baskets: I64, counts: U32, size: U32 | np.uint32) -> F64:
    """R: how far a site's count is from its share of H. It only orders the broadcasts, so a float will do."""
    return np.abs(counts - size * (sums / np.maximum(reported_baskets, 1)))


def one_at_a_time(roster: Roster, counts: U32) -> Flags:
    """Which of counts[site, itemset] are sent if each step has only the objection with the largest contribution.

    That is the paper's measure of DDM at its best. It takes a trip over the network for each count, and knowledge
    of every site's contribution, so it is worked out here from all sites' counts and never run between them.
    """
    sizes = np.array(roster.sizes, np.uint32)[:, None]
    reported = np.zeros(counts.shape, bool)
    sums, reported_baskets = np.zeros((2, counts.shape[1]), np.int64)
    disputed = np.arange(counts.shape[1])
    while len(disputed):
        known = sums[disputed], reported_baskets[disputed], counts[:, disputed], sizes
        objecting = objects(roster, *known) & ~reported[:, disputed] & (sizes > 0)
        still = objecting.any(axis=0)
        senders, disputed = np.where(objecting, contribution(*known), -1).argmax(axis=0)[still], disputed[still]
        reported[senders, disputed] = True
        sums[disputed] += counts[senders, disputed]
        reported_baskets[disputed] += sizes[senders, 0]
    return reported | (hypothesis_is_frequent(roster, sums, reported_baskets) & (sizes > 0))


def _negotiate(level: LocalLevel, steps: Iterator[int]) -> Steps[PartialSums]:
    participant, roster = level.participant, level.roster
    size, senders = roster.sizes[participant.me], [site for site in participant.everyone if roster.sizes[site]]
    # H starts at 0, so the first objections are the itemsets whose P reaches σ.
    opening = level.at_least(max(1, -(-roster.min_count * size // roster.baskets)))
    known = yield from _broadcast(level, next(steps), senders, opening, None)
    mine = Supports(known.keys, level.counts_at(known.keys))
    share = 1 / len(senders)
    while (known.reported_weight < roster.baskets).any():
        share = min(1, share * _GROWTH)
        report = mine.only(_largest_objections(level, known, mine.counts, share))
        before, known = known, (yield from _broadcast(level, next(steps), senders, report, known))
        if np.array_equal(before.reported_weight, known.reported_weight):
            break
    missing = hypothesis_is_frequent(roster, known.sums, known.reported_weight) & (
        known.reported_weight < roster.baskets
    )
    incomplete = participant.common(
        ("incomplete", level.length), lambda: [site for site in senders if not known.reported[site, missing].all()]
    )
    report = mine.only(missing & ~known.reported[participant.me])
    return (yield from _broadcast(level, next(steps), incomplete, report, known))


def _largest_objections(level: LocalLevel, known: PartialSums, counts: U32, share: float) -> I64:
    me = level.participant.me
    silent, size = np.flatnonzero(~known.reported[me]), np.uint32(level.roster.sizes[me])
    state = known.sums[silent], known.reported_weight[silent], counts[silent], size
    objecting = objects(level.roster, *state)
    order = np.argsort(-contribution(*state)[objecting], kind="stable")
    return np.sort(silent[objecting][order[: int(np.ceil(share * len(order)))]])


def _broadcast(
    level: LocalLevel, step: int, senders: Sequence[int], report: Supports, known: PartialSums | None
) -> Steps[PartialSums]:
    participant, sizes = level.participant, level.roster.sizes
    if participant.me in senders:
        yield Send(
            participant.everyone, Message(Kind.SUPPORT, step, key_lists.pack_supports(level, report)), len(report.keys)
        )
    payloads = yield Receive(senders, Kind.SUPPORT, step)

    def add_reports() -> PartialSums:
        reports = participant.read_each(
            payloads, lambda site, reader: key_lists.read_supports(level, reader, sizes[site])
        )
        return known.plus(participant, reports) if known else PartialSums.of(participant, reports, sizes)

    return participant.common(("step", step), add_reports)
