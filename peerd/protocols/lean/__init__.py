"""The default protocol, which minimises the bytes sent. docs/lean.md explains it and proves it exact.

It goes level by level over generators only. A few aggregators sum each level's counts: by FDM's polling where few
candidates are frequent, and by a full count where many are.
"""

from fractions import Fraction
from functools import partial

import numpy as np

from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.core.aggregators import AggregatorRotation
from peerd.protocols.core.level import ItemLevel, items_at_least
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster, exchange_roster
from peerd.protocols.lean.candidate_order import order_of
from peerd.protocols.lean.full_count import FullCount
from peerd.protocols.lean.heuristics import Heuristics
from peerd.protocols.lean.key_coding import NameCoding, PositionCoding
from peerd.protocols.lean.polling import Polling, send_reports

HEURISTICS = Heuristics()


def open_round(participant: Participant) -> Steps[Roster]:
    if _reports_items_early(participant):
        size, coding = participant.counter.size, NameCoding(participant.starter)
        min_count = participant.query.threshold.local(size, size)
        participant.admit(min_count)
        yield from send_reports(coding, 1, coding.split(items_at_least(participant, min_count)), min_count)
    return (yield from exchange_roster(participant))


def mine(participant: Participant, roster: Roster, heuristics: Heuristics = HEURISTICS) -> Steps[Lattice]:
    rotation, items = AggregatorRotation(participant), ItemLevel(participant, roster, heuristics.generators_only)
    # Names are reported from the local thresholds, so that a name which is frequent at no site is never sent.
    polling = Polling(items, NameCoding(participant.starter), roster.local_min_counts)
    level, item_counts = yield from polling.decide(reports_sent=_reports_items_early(participant))
    own_counts = [np.array([roster.sizes[participant.me]], np.uint32), item_counts]
    while len(candidates := level.candidates):
        del own_counts[:-2]
        plans = participant.common(("plans", level.length), partial(heuristics.plans, candidates, roster.min_count))
        if plans:
            aggregators = heuristics.full_count_aggregators(rotation, plans)
            level = yield from FullCount(level, plans, aggregators).decide(own_counts)
        else:
            order = participant.common(("order", level.length), partial(order_of, candidates, roster.min_count))
            coding = PositionCoding(order, heuristics.polling_aggregators(rotation, candidates))
            level, counts = yield from Polling(level, coding, heuristics.report_thresholds(roster)).decide()
            own_counts.append(counts)
    return level.lattice


def _reports_items_early(participant: Participant) -> bool:
    """A relative support gives a site its local threshold without the roster, which saves a round trip."""
    return isinstance(participant.query.threshold.minimum, Fraction)
