"""Secure aggregation, in which members learn totals only. docs/private.md explains it, and says what still shows.

It has lean's candidates, aggregators and announcements. It cannot poll, since that would reveal who holds what.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from peerd import limits
from peerd.errors import InputError
from peerd.kernels.arrays import I64
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.core.aggregators import AggregatorRotation
from peerd.protocols.core.level import ItemLevel
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.private.checks import any_of, check_grains, check_lateness
from peerd.protocols.private.item_level import frequent_items
from peerd.protocols.private.itemset_levels import decide_level
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.masks import agree_on_masks
from peerd.protocols.private.scalar_sums import total_of
from peerd.protocols.registry import protocol_named

_MIN_SITES = protocol_named("private").fewest_sites


@dataclass(frozen=True)
class MaskedRoster(Roster):
    sums: MaskedSums = field(kw_only=True)

    def check_grains(self, participant: Participant, names: Sequence[str], totals: I64) -> Steps[None]:
        return check_grains(self.sums, self.baskets, names, totals)


def open_round(participant: Participant) -> Steps[MaskedRoster]:
    threshold, starter, size = participant.query.threshold, participant.starter, participant.counter.size
    if len(participant.sites) < _MIN_SITES:
        raise _too_few_sites("Add a site")

    def check_sites_with_baskets(_: bool, count: int) -> None:
        """The other sites are not told the count."""
        if count < _MIN_SITES:
            widen = ", or widen the time window" if participant.query.window else ""
            raise _too_few_sites(f"Give more of the sites baskets{widen}")

    def check_baskets(total: int) -> int:
        participant.query.selection.check_not_empty(total, " at any site")
        return Roster(threshold, total).baskets

    sums = MaskedSums(participant, (yield from agree_on_masks(participant)))
    any_behind = participant.query.since is not None and (yield from check_lateness(sums))
    # This comes before the sum of sizes, from which one of only two sites with data could work out the other's.
    grains_differ = yield from any_of(sums, participant.declares_another_grain, check_sites_with_baskets, int(size > 0))
    # The policy must see the round before the size is sent, when a relative support gives no threshold yet.
    participant.admit(threshold.overall(limits.MAX_BASKETS))
    baskets = yield from total_of(sums, starter, size, check_baskets, _MIN_SITES, limits.MAX_BASKETS)
    return MaskedRoster(threshold, baskets, any_behind=any_behind, grains_differ=grains_differ, sums=sums)


def mine(participant: Participant, roster: MaskedRoster) -> Steps[Lattice]:
    names, totals = yield from frequent_items(roster.sums, roster, participant.starter)
    level = yield from ItemLevel(participant, roster, generators_only=True).decide(np.array(names, object), totals)
    rotation = AggregatorRotation(participant)
    while len(level.candidates):
        level = yield from decide_level(level, roster.sums, rotation)
    return level.lattice


def _too_few_sites(advice: str) -> InputError:
    return InputError(
        "--protocol private needs at least three sites with baskets, since with two either could subtract its own "
        f"counts from the totals. {advice}."
    )
