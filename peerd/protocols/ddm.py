"""Distributed Decision Miner (Schuster and Wolff), as Section 2 of the DARCI paper gives it.

A site broadcasts its count of an itemset only while its private hypothesis P and the global one H fall on different
sides of σ. When nobody objects, H is on the right side, and the sites fill in their counts of the frequent itemsets.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from peerd.kernels.arrays import F64, I64, U32, Flags
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.core.level import ItemStage, Stage, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import Ledger
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster

# A step takes a trip over the network, so sites speak together. One site's count may settle an itemset, so each first
# tells only this share of its objections, divided by the number of sites; the share grows by this factor each step.
_GROWTH = 4


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items, steps = ItemStage(participant, roster), count(1)
    ledger = yield from _negotiate(items, steps)
    stage = yield from items.decide(ledger.keys, ledger.sums)
    while len(stage.candidates):
        ledger = yield from _negotiate(stage, steps)
        stage = yield from stage.decide(ledger.keys, ledger.sums)
    return stage.lattice


def held_frequent(roster: Roster, sums: I64, heard: I64) -> Flags:
    """H ≥ σ, where `sums` add up the counts told by sites that hold `heard` baskets. No product passes 2⁶⁴."""
    return (heard > 0) & (sums.view(np.uint64) * roster.baskets >= heard.view(np.uint64) * roster.min_count)


def objects(roster: Roster, sums: I64, heard: I64, counts: U32, size: U32 | np.uint32) -> Flags:
    """Condition 3, for a site of `size` baskets that has not told its `counts`."""
    private = sums.view(np.uint64) * size + (roster.baskets - heard).view(np.uint64) * counts
    return held_frequent(roster, sums, heard) ^ (private >= np.uint64(roster.min_count) * size)


def contribution(sums: I64, heard: I64, counts: U32, size: U32 | np.uint32) -> F64:
    """R: how far a site's count is from its share of H. It only orders the speakers, so a float will do."""
    return np.abs(counts - size * (sums / np.maximum(heard, 1)))


def one_at_a_time(roster: Roster, counts: U32) -> Flags:
    """Which of counts[site, itemset] are told if, of all who object, only the largest contribution ever speaks.

    That is the paper's measure of DDM at its best. It takes a trip over the network for each count, and a referee who
    knows every contribution, so it is worked out here from all sites' counts and never run between them.
    """
    sizes = np.array(roster.sizes, np.uint32)[:, None]
    spoken = np.zeros(counts.shape, bool)
    sums, heard = np.zeros((2, counts.shape[1]), np.int64)
    disputed = np.arange(counts.shape[1])
    while len(disputed):
        known = sums[disputed], heard[disputed], counts[:, disputed], sizes
        objecting = objects(roster, *known) & ~spoken[:, disputed] & (sizes > 0)
        still = objecting.any(axis=0)
        speakers, disputed = np.where(objecting, contribution(*known), -1).argmax(axis=0)[still], disputed[still]
        spoken[speakers, disputed] = True
        sums[disputed] += counts[speakers, disputed]
        heard[disputed] += sizes[speakers, 0]
    return spoken | (held_frequent(roster, sums, heard) & (sizes > 0))


def _negotiate(stage: Stage, steps: Iterator[int]) -> Steps[Ledger]:
    participant, roster = stage.participant, stage.roster
    size, speakers = roster.sizes[participant.me], [site for site in participant.everyone if roster.sizes[site]]
    # H starts at 0, so the first objections are the itemsets whose P reaches σ.
    opening = stage.at_least(max(1, -(-roster.min_count * size // roster.baskets)))
    ledger = yield from _broadcast(stage, next(steps), speakers, opening, None)
    mine = Supports(ledger.keys, stage.counts_at(ledger.keys))
    share = 1 / len(speakers)
    while (ledger.spoken_weight < roster.baskets).any():
        share = min(1, share * _GROWTH)
        said = mine.only(_largest_objections(stage, ledger, mine.counts, share))
        before, ledger = ledger, (yield from _broadcast(stage, next(steps), speakers, said, ledger))
        if np.array_equal(before.spoken_weight, ledger.spoken_weight):
            break
    missing = held_frequent(roster, ledger.sums, ledger.spoken_weight) & (ledger.spoken_weight < roster.baskets)
    behind = participant.common(
        ("behind", stage.length), lambda: [site for site in speakers if not ledger.spoken[site, missing].all()]
    )
    return (
        yield from _broadcast(stage, next(steps), behind, mine.only(missing & ~ledger.spoken[participant.me]), ledger)
    )


def _largest_objections(stage: Stage, ledger: Ledger, counts: U32, share: float) -> I64:
    silent, size = (
        np.flatnonzero(~ledger.spoken[stage.participant.me]),
        np.uint32(stage.roster.sizes[stage.participant.me]),
    )
    known = ledger.sums[silent], ledger.spoken_weight[silent], counts[silent], size
    objecting = objects(stage.roster, *known)
    order = np.argsort(-contribution(*known)[objecting], kind="stable")
    return np.sort(silent[objecting][order[: int(np.ceil(share * len(order)))]])


def _broadcast(
    stage: Stage, step: int, speakers: Sequence[int], said: Supports, ledger: Ledger | None
) -> Steps[Ledger]:
    participant, sizes = stage.participant, stage.roster.sizes
    if participant.me in speakers:
        yield Send(participant.everyone, Message(Kind.SUPPORT, step, stage.pack(said)), len(said.keys))
    payloads = yield Receive(speakers, Kind.SUPPORT, step)

    def enter() -> Ledger:
        told = participant.read_each(payloads, lambda site, reader: stage.read(reader, sizes[site]))
        return ledger.plus(participant, told) if ledger else Ledger.of(participant, told, sizes)

    return participant.common(("step", step), enter)
