"""Sums of single numbers."""

from collections.abc import Callable

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import U64
from peerd.kernels.entropy import Encoder
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.masked_sums import Sums

_BITS = 60


def total_of(
    sums: Sums, owner: int, number: int, tell: Callable[[int], int] = int, least: int = 0, most: int = 2**_BITS
) -> Steps[int]:
    """What `tell` makes of the total, at the owner. It must raise, or give a number from `least` to `most`."""

    def judge(totals: U64, encoder: Encoder) -> None:
        if totals[0] != totals[1]:
            raise BadMessageError("the masks do not cancel")
        encoder.size(tell(int(totals[0])) - least)

    # The number goes twice, so that masks which fail to cancel are not taken for a total.
    twice = np.array([number, number], np.uint64)
    return (yield from sums.ask(owner, twice, _BITS, judge, lambda decoder: least + decoder.size(most - least)))
