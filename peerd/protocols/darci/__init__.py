"""DARCI (Alramouni and Lee). Line numbers are those of the paper's Figure 1; docs/protocols.md lists our corrections.

Each site broadcasts its local frequent closed itemsets once. They imply all its locally frequent supports, so at each
level a site need only add the supports of itemsets that are frequent elsewhere and could still be frequent overall.
"""

from collections.abc import Mapping
from functools import partial

from peerd import limits
from peerd.errors import LimitError
from peerd.kernels.arrays import I64, U32
from peerd.mining.closed import closed_itemsets
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding.payload import Reader
from peerd.protocols.core.level import ItemsetStage, ItemStage, Stage, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import Ledger
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.darci.closed_sets import ClosedSets, Derived, pack_closed_sets


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemStage(participant, roster)
    ledger = yield from _broadcast_locally_frequent(items)  # 2-4
    ledger = yield from _broadcast_supports(items, ledger)  # 5-8
    stage = yield from items.decide(ledger.keys, ledger.sums)  # 9
    if not len(stage.candidates):
        return stage.lattice
    derived = yield from _broadcast_closed_sets(stage)  # 10-11
    while True:
        ledger = participant.common(("derived", stage.length), partial(_derived_ledger, stage, derived))
        ledger = yield from _broadcast_supports(stage, ledger)  # 15-18
        # 20: a site stays silent only on what cannot reach σ, so a sum that reaches it is complete.
        stage = yield from stage.decide(ledger.keys, ledger.sums)
        if not len(stage.candidates):
            return stage.lattice
        look_up = partial(derived.following, ledger.keys[stage.origins], stage.candidates)
        derived = participant.common(("looked up", stage.length), look_up)


def best_scenario(ledger: Ledger, site: int, own_counts: U32) -> I64:
    """Lemma 3, as a silent site sees it: the counts told, its own, and t − 1 for each other silent site."""
    other_silent_sites = sum(ledger.weights) - ledger.spoken_weight - ledger.weights[site]
    return ledger.sums + own_counts + other_silent_sites


def ledger_of(participant: Participant, roster: Roster, locally_frequent: Mapping[int, Supports]) -> Ledger:
    """A site's weight is the most that it can hold of an itemset that is not frequent there."""
    return Ledger.of(participant, locally_frequent, [least - 1 for least in roster.local_min_counts])


def _derived_ledger(stage: Stage, derived: Derived) -> Ledger:
    return ledger_of(stage.participant, stage.roster, derived.supports())


def _broadcast_locally_frequent(items: ItemStage) -> Steps[Ledger]:
    participant, roster = items.participant, items.roster
    least = roster.local_min_counts[participant.me]
    mine = items.at_least(least)
    yield Send(participant.everyone, Message(Kind.LOCAL_LARGE, 1, items.pack(mine, least)), len(mine.keys))
    payloads = yield Receive(participant.everyone, Kind.LOCAL_LARGE, 1)

    def read(site: int, reader: Reader) -> Supports:
        return items.read(reader, roster.sizes[site], roster.local_min_counts[site])

    return participant.common(
        "local items", lambda: ledger_of(participant, roster, participant.read_each(payloads, read))
    )


def _broadcast_closed_sets(stage: ItemsetStage) -> Steps[Derived]:
    participant, roster = stage.participant, stage.roster
    payload, size = _closed_sets(stage)
    yield Send(participant.everyone, Message(Kind.LFCI, 0, payload), size)
    payloads = yield Receive(participant.everyone, Kind.LFCI, 0)

    def read(site: int, reader: Reader) -> ClosedSets:
        return ClosedSets.read(reader, len(stage.names), roster.sizes[site], roster.local_min_counts[site])

    return participant.common(
        "closed sets", lambda: Derived.of_pairs(participant.read_each(payloads, read), stage.candidates)
    )


def _closed_sets(stage: ItemsetStage) -> tuple[bytes, int]:
    participant, limit = stage.participant, limits.MAX_LOCAL_CLOSED_ITEMSETS
    least = stage.roster.local_min_counts[participant.me]
    try:
        itemsets, counts = closed_itemsets(stage.baskets.rows, len(stage.names), least, limit)
    except LimitError:
        raise LimitError(
            f"site {participant.sites[participant.me]} has more than {limit:,} closed itemsets at its own threshold "
            f"of {least:,} baskets, which is past what darci broadcasts. Use --protocol lean, which needs none of "
            "them, or raise the support."
        ) from None
    return pack_closed_sets(itemsets, counts, len(stage.names), least)


def _broadcast_supports(stage: Stage, ledger: Ledger) -> Steps[Ledger]:
    """Figure 2, Prune: tells what is frequent elsewhere but not here, unless even its best scenario is below σ."""
    participant, roster = stage.participant, stage.roster
    if not len(ledger.keys):
        return ledger
    mine = Supports(ledger.keys, stage.counts_at(ledger.keys))
    mine = mine.only(
        ~ledger.spoken[participant.me] & (best_scenario(ledger, participant.me, mine.counts) >= roster.min_count)
    )
    yield Send(participant.everyone, Message(Kind.SUPPORT, stage.length, stage.pack(mine)), len(mine.keys))
    payloads = yield Receive(participant.everyone, Kind.SUPPORT, stage.length)

    def read(site: int, reader: Reader) -> Supports:
        return stage.read(reader, roster.local_min_counts[site] - 1)

    return participant.common(
        ("supports", stage.length), lambda: ledger.plus(participant, participant.read_each(payloads, read))
    )
