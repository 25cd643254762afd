"""The protocol in which members learn totals only. docs/private.md explains it, and says what still shows.

It has lean's candidates, owners and announcements. It cannot nominate or poll, since that would tell who holds what.
"""

from dataclasses import dataclass, field

from peerd import limits
from peerd.errors import InputError
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.lattice import Lattice, ranked
from peerd.protocols.core.aggregators import Rota
from peerd.protocols.core.messages import Progress, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.private.item_level import frequent_items
from peerd.protocols.private.itemset_levels import Levels
from peerd.protocols.private.masked_sums import Sums
from peerd.protocols.private.masks import agree_on_masks
from peerd.protocols.private.scalar_sums import total_of
from peerd.protocols.registry import protocol_named

FEWEST_SITES = protocol_named("private").fewest_sites


@dataclass(frozen=True)
class MaskedRoster(Roster):
    sums: Sums = field(kw_only=True)


def open_round(participant: Participant) -> Steps[MaskedRoster]:
    threshold, size = participant.query.threshold, len(participant.counter.baskets)
    _check_enough(len(participant.sites))
    sums = Sums(participant, (yield from agree_on_masks(participant)))
    # This comes before the sum of sizes, from which one of only two sites with data could work out the other's.
    yield from total_of(sums, participant.starter, int(size > 0), _check_enough, most=0)
    # The policy must see the round before the size leaves, but a share gives no threshold until the sizes are summed.
    participant.admit(threshold.overall(limits.MAX_BASKETS))
    baskets = yield from total_of(
        sums,
        participant.starter,
        size,
        lambda total: Roster(threshold, total).baskets,
        FEWEST_SITES,
        limits.MAX_BASKETS,
    )
    return MaskedRoster(threshold, baskets, sums=sums)


def mine(participant: Participant, roster: MaskedRoster) -> Steps[Lattice]:
    rota = Rota(participant)
    names, totals = yield from frequent_items(roster.sums, roster, *rota.take_exactly(1))

    def rank() -> tuple[list[str], Candidates]:
        order = ranked(names, totals, roster.min_count)
        pairs = Candidates.pairs(totals[order], roster.baskets, participant.query.last_level, generators_only=True)
        return [names[row] for row in order.tolist()], pairs

    in_rank_order, candidates = participant.common(("decided", 1), rank)
    # Nobody knows how many other names there are.
    yield Progress(1, len(names), len(names))
    levels = Levels(roster.sums, rota, participant.counter.ranked(in_rank_order), roster.min_count)
    while len(candidates):
        candidates = yield from levels.decide(candidates)
    return Lattice(in_rank_order, roster.baskets, roster.min_count, candidates.levels)


def _check_enough(sites: int) -> int:
    """Gives 0, which is all that the other sites are told."""
    if sites < FEWEST_SITES:
        raise InputError(
            "--protocol private needs at least three sites with baskets, since with two either could subtract its own "
            "counts from the totals. Add a site, or widen the span of time."
        )
    return 0
