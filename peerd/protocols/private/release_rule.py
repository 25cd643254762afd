"""Which itemsets a private round releases: those whose total reaches σ, and for which Σ min(d_i, k) reaches 2k.

d_i is a site's count, or its distinct customers where it has customers. So whatever one site holds, the others hold a
released itemset at least k times.
"""

from collections.abc import Callable
from fractions import Fraction
from math import ceil

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.private.comparison import SumTest

_THRESHOLD_BITS = 3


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
        return Threshold(_coarse(threshold.minimum)).local(size, size)
    share = -(-max(threshold.minimum, 2 * floor) // len(participant.sites))
    return min(ceil(_coarse(Fraction(share))), size + 1)


def _coarse(number: Fraction) -> Fraction:
    """Rounds down to a few bits. The exact threshold at which Q changes would give a site's count, or its size."""
    unit = Fraction(2) ** (number.numerator.bit_length() - number.denominator.bit_length())
    unit /= 2 ** (_THRESHOLD_BITS - (number >= unit))
    return Fraction(number // unit * unit)
