"""DARCI (Alramouni and Lee). Line numbers are those of the paper's Figure 1; docs/protocols.md lists our corrections.

Each site broadcasts its local frequent closed itemsets once. They imply all its locally frequent supports, so at each
level a site need only add the supports of itemsets that are frequent elsewhere and could still be frequent overall.
"""

from collections.abc import Mapping
from functools import partial

from peerd import limits
from peerd.errors import Code, LimitError, PeerdError
from peerd.kernels.arrays import I64, U32
from peerd.mining.closed import closed_itemsets
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding import key_lists
from peerd.protocols.coding.payload import Reader
from peerd.protocols.core.level import ItemLevel, ItemsetLevel, LocalLevel, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import PartialSums
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.darci.closed_sets import ClosedSets, DerivedSupports, pack_closed_sets


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemLevel(participant, roster)
    known = yield from _broadcast_locally_frequent(items)  # 2-4
    known = yield from _broadcast_supports(items, known)  # 5-8
    level = yield from items.decide(known.keys, known.sums)  # 9
    if not len(level.candidates):
        return level.lattice
    derived = yield from _broadcast_closed_sets(level)  # 10-11
    while True:
        known = participant.common(("derived", level.length), partial(_derived_sums, level, derived))
        known = yield from _broadcast_supports(level, known)  # 15-18
        # 20: a site stays silent only on what cannot reach σ, so a sum that reaches it is complete.
        level = yield from level.decide(known.keys, known.sums)
        if not len(level.candidates):
            return level.lattice
        look_up = partial(derived.following, known.keys[level.origins], level.candidates)
        derived = participant.common(("looked up", level.length), look_up)


def best_scenario(known: PartialSums, site: int, own_counts: U32) -> I64:
    """Lemma 3, as a silent site sees it: the counts reported, its own, and t − 1 for each other silent site."""
    other_silent_sites = sum(known.weights) - known.reported_weight - known.weights[site]
    return known.sums + own_counts + other_silent_sites


def partial_sums_of(participant: Participant, roster: Roster, locally_frequent: Mapping[int, Supports]) -> PartialSums:
    """A site's weight is t − 1, its highest possible count of an itemset that is not frequent there."""
    return PartialSums.of(participant, locally_frequent, [min_count - 1 for min_count in roster.local_min_counts])


def _derived_sums(level: LocalLevel, derived: DerivedSupports) -> PartialSums:
    return partial_sums_of(level.participant, level.roster, derived.supports())


def _broadcast_locally_frequent(items: ItemLevel) -> Steps[PartialSums]:
    participant, roster = items.participant, items.roster
    mine = items.locally_frequent()
    payload = key_lists.pack_supports(items, mine, items.local_min_count)
    yield Send(participant.everyone, Message(Kind.LOCAL_LARGE, 1, payload), len(mine.keys))
    payloads = yield Receive(participant.everyone, Kind.LOCAL_LARGE, 1)

    def read(site: int, reader: Reader) -> Supports:
        return key_lists.read_supports(items, reader, roster.sizes[site], roster.local_min_counts[site])

    return participant.common(
        "local items", lambda: partial_sums_of(participant, roster, participant.read_each(payloads, read))
    )


def _broadcast_closed_sets(level: ItemsetLevel) -> Steps[DerivedSupports]:
    participant, roster = level.participant, level.roster
    payload, size = _closed_sets(level)
    yield Send(participant.everyone, Message(Kind.LFCI, 0, payload), size)
    payloads = yield Receive(participant.everyone, Kind.LFCI, 0)

    def read(site: int, reader: Reader) -> ClosedSets:
        return ClosedSets.read(reader, len(level.names), roster.sizes[site], roster.local_min_counts[site])

    return participant.common(
        "closed sets", lambda: DerivedSupports.of_pairs(participant.read_each(payloads, read), level.candidates)
    )


def _closed_sets(level: ItemsetLevel) -> tuple[bytes, int]:
    participant, limit = level.participant, limits.MAX_LOCAL_CLOSED_ITEMSETS
    min_count, rows = level.local_min_count, level.baskets.rows()
    if rows is None:
        raise PeerdError(
            "darci needs all the baskets in memory, and they do not fit. Use --protocol lean, which reads them from "
            "disk, or raise the limit (`peerd set memory=SIZE` at that site, or --memory).",
            code=Code.OUT_OF_MEMORY,
        )
    try:
        itemsets, counts = closed_itemsets(rows, len(level.names), min_count, limit)
    except LimitError:
        raise LimitError(
            f"site {participant.sites[participant.me]} has more than {limit:,} closed itemsets at its own threshold "
            f"of {min_count:,} baskets, which is past what darci broadcasts. Use --protocol lean, which needs none of "
            "them, or raise the support."
        ) from None
    return pack_closed_sets(itemsets, counts, len(level.names), min_count)


def _broadcast_supports(level: LocalLevel, known: PartialSums) -> Steps[PartialSums]:
    """Figure 2, Prune: sends what is frequent elsewhere but not here, unless even its best scenario is below σ."""
    participant, roster = level.participant, level.roster
    if not len(known.keys):
        return known
    mine = Supports(known.keys, level.counts_at(known.keys))
    may_be_frequent = best_scenario(known, participant.me, mine.counts) >= roster.min_count
    mine = mine.only(may_be_frequent & ~known.reported[participant.me])
    yield Send(
        participant.everyone, Message(Kind.SUPPORT, level.length, key_lists.pack_supports(level, mine)), len(mine.keys)
    )
    payloads = yield Receive(participant.everyone, Kind.SUPPORT, level.length)

    def read(site: int, reader: Reader) -> Supports:
        return key_lists.read_supports(level, reader, roster.local_min_counts[site] - 1)

    return participant.common(
        ("supports", level.length), lambda: known.plus(participant, participant.read_each(payloads, read))
    )
