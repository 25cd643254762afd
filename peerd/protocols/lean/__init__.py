"""The default protocol, which is paid in bytes. docs/lean.md explains it and proves it exact.

It goes level by level over generators only. A few sites own each level and sum its counts, by an election where few
candidates are frequent and by a census where many are.
"""

from fractions import Fraction
from functools import partial

import numpy as np

from peerd.kernels.arrays import I64, U32
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.lattice import Lattice, ranked
from peerd.protocols.core import roster as rosters
from peerd.protocols.core.aggregators import Rota
from peerd.protocols.core.messages import Progress, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.lean.candidate_order import Order, order_of
from peerd.protocols.lean.full_count import Census
from peerd.protocols.lean.heuristics import Tactics
from peerd.protocols.lean.key_coding import CandidateBallot, NameBallot
from peerd.protocols.lean.polling import Election, nominate

TACTICS = Tactics()


def open_round(participant: Participant) -> Steps[Roster]:
    """A share gives a site its threshold without the roster, so its names can travel with its size."""
    if _nominates_early(participant):
        size = len(participant.counter.baskets)
        least, ballot = participant.query.threshold.local(size, size), NameBallot(participant)
        participant.admit(least)
        yield from nominate(ballot, ballot.nominations(least), least)
    return (yield from rosters.open_round(participant))


def mine(participant: Participant, roster: Roster, tactics: Tactics = TACTICS) -> Steps[Lattice]:
    rota = Rota(participant)
    rota.take_exactly(1)
    names, candidates = yield from _elect_items(participant, roster, tactics)
    baskets = participant.counter.ranked(names)
    own = [np.array([roster.sizes[participant.me]], np.uint32), participant.counter.counts_of(names)]
    while len(candidates):
        del own[:-2]
        if sheets := participant.common(
            ("sheets", candidates.length), partial(tactics.sheets, candidates, roster.min_count)
        ):
            census = Census(participant, roster, sheets, tactics.census_owners(rota, sheets))
            candidates = yield from census.take(baskets, own)
        else:
            order = participant.common(("order", candidates.length), partial(order_of, candidates, roster.min_count))
            ballot = CandidateBallot(order, baskets.count(candidates), tactics.election_owners(rota, candidates))
            candidates = yield from _elect_itemsets(
                Election(participant, roster, ballot, tactics.bars(roster)), order, own
            )
    return Lattice(names, roster.baskets, roster.min_count, candidates.levels)


def _nominates_early(participant: Participant) -> bool:
    return isinstance(participant.query.threshold.minimum, Fraction)


def _elect_items(participant: Participant, roster: Roster, tactics: Tactics) -> Steps[tuple[list[str], Candidates]]:
    """The bars are the local thresholds, so that a name which is frequent at no site never travels."""
    ballot, bar = NameBallot(participant, roster.baskets), roster.local_min_counts[participant.me]
    nominations = ballot.nominations(bar)
    if not _nominates_early(participant):
        yield from nominate(ballot, nominations, bar)
    keys, totals, _ = yield from Election(participant, roster, ballot, roster.local_min_counts).conclude(nominations)

    def decide() -> tuple[list[str], Candidates]:
        order = ranked(keys.tolist(), totals, roster.min_count)
        pairs = Candidates.pairs(totals[order], roster.baskets, participant.query.last_level, tactics.generators_only)
        return keys[order].tolist(), pairs

    names, pairs = participant.common(("decided", 1), decide)
    yield Progress(1, len(keys), len(names))
    return names, pairs


def _elect_itemsets(election: Election, order: Order, own: list[U32]) -> Steps[Candidates]:
    participant, candidates, bar = election.participant, order.candidates, election.bars[election.participant.me]
    nominations = election.ballot.nominations(bar)
    yield from nominate(election.ballot, nominations, bar)
    keys, totals, counts = yield from election.conclude(nominations)

    def decide() -> tuple[Candidates, I64]:
        frequent = np.flatnonzero(totals)
        positions = order.positions(keys[frequent])
        ascending = np.argsort(positions)
        return candidates.following(positions[ascending], totals[frequent[ascending]]), frequent[ascending]

    following, frequent = participant.common(("decided", candidates.length), decide)
    own.append(counts[frequent])
    yield Progress(candidates.length, len(candidates), len(frequent))
    return following
