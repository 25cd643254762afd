"""Mining on secret shares, in which members learn the released itemsets and little else. docs/private.md lists what.

It has lean's candidates and announcements. It cannot poll, since that would reveal who holds what.
"""

import numpy as np

from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.core.level import ItemLevel
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.private.item_level import released_items
from peerd.protocols.private.itemset_levels import decide_level
from peerd.protocols.private.opening import MaskedRoster, open_round

__all__ = ["mine", "open_round"]


def mine(participant: Participant, roster: MaskedRoster) -> Steps[Lattice]:
    names, totals = yield from released_items(roster)
    level = yield from ItemLevel(participant, roster, generators_only=True).decide(np.array(names, object), totals)
    customers = participant.counter.customers if roster.least_group else None
    count_customers = customers.ranked(level.names).at if customers else None
    while len(level.candidates):
        level = yield from decide_level(level, roster, count_customers)
    return level.lattice
