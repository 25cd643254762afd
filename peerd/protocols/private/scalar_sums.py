"""Masked sums of single numbers."""

from collections.abc import Callable

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import U64
from peerd.kernels.entropy import Encoder
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.masked_sums import MaskedSums

_BITS = 60


def total_of(
    sums: MaskedSums,
    aggregator: int,
    number: int,
    announced: Callable[[int], int] = int,
    minimum: int = 0,
    maximum: int = 2**_BITS,
) -> Steps[int]:
    """Returns the aggregator's `announced(total)`, which must raise or lie between `minimum` and `maximum`."""

    def write(totals: U64, encoder: Encoder) -> None:
        if totals[0] != totals[1]:
            raise BadMessageError("the masks do not cancel")
        encoder.size(announced(int(totals[0])) - minimum)

    # The number is sent twice, so that masks which fail to cancel are not taken for a total.
    twice = np.array([number, number], np.uint64)
    return (
        yield from sums.aggregate(
            aggregator, twice, _BITS, write, lambda decoder: minimum + decoder.size(maximum - minimum)
        )
    )
