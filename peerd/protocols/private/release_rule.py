"""Which itemsets a private round releases: those whose total reaches σ, and for which Σ min(d_i, k) reaches 2k.

d_i is a site's count, or its distinct customers where it has customers. So whatever one site holds, the others hold a
released itemset at least k times.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from peerd.kernels.arrays import U32
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.private.comparison import SumTest


def release_tests(roster: Roster, counts: U32, holders: Callable[[], U32]) -> list[SumTest]:
    """`holders` gives the d_i."""
    min_count, floor = roster.min_count, roster.least_group
    # A total is at least the sum under the floor, so a threshold of 2k or less needs no test.
    frequent = [SumTest(counts, min_count, min_count)] if min_count > 2 * floor else []
    return [*frequent, SumTest(holders(), 2 * floor, floor)] if floor else frequent


def size_test(participant: Participant, floor: int, copies: int) -> SumTest:
    """Whether the sites are large enough for anything to be opened, that many times over."""
    size, least = (participant.counter.customers or participant.counter).size, max(floor, 1)
    return SumTest(np.full(copies, size, np.uint32), 3 * least, least)


def nominating_count(participant: Participant, floor: int) -> int:
    """Whatever is released reaches this count at some site. It needs no figure of the other sites."""
    threshold, size = participant.query.threshold, participant.counter.size
    if isinstance(threshold.minimum, Fraction):
        return threshold.local(size, size)
    return min(-(-max(threshold.minimum, 2 * floor) // len(participant.sites)), size + 1)
