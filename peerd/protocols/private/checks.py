"""The checks for late data and mixed grains, as single bits that do not tell which sites set them."""

from collections.abc import Callable, Sequence

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U64
from peerd.kernels.entropy import Encoder
from peerd.protocols.core.grains import MAJORITY_PERCENT, Overlap, grains_error
from peerd.protocols.core.lateness import behind_error, is_behind
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import DeclaredGrain
from peerd.protocols.private.masked_sums import MaskedSums

_UNNAMED = "(undisclosed)"
_BITS = 60
_COUNT_BITS = 24


def any_of(
    sums: MaskedSums, flag: bool, check: Callable[[bool, int], object] = lambda *_: None, count: int = 0
) -> Steps[bool]:
    """Whether any site sets its flag. The starter first calls `check` with that, and with the total of `count`.

    A set flag is a random number in the sum's top bits, whose carry is lost, so it does not show how many are set.
    """
    participant = sums.participant
    noise = int.from_bytes(participant.random_bytes(8)) % 2 ** (_BITS - _COUNT_BITS) if flag else 0

    def write(totals: U64, encoder: Encoder) -> None:
        noises, again = divmod(int(totals[1]), 2**_COUNT_BITS)
        if totals[0] != again:
            raise BadMessageError("the masks do not cancel")
        check(noises > 0, again)
        encoder.size(int(noises > 0))

    values = np.array([count, noise << _COUNT_BITS | count], np.uint64)
    return (yield from sums.aggregate(participant.starter, values, _BITS, write, lambda decoder: decoder.size(1) > 0))


def check_lateness(sums: MaskedSums) -> Steps[bool]:
    """Whether some site is behind. Raises if so, unless the asker allows it."""
    participant = sums.participant

    def check(behind: bool, _: int) -> None:
        if behind and not participant.query.allow_behind:
            cause = "some site's data ends over a day before the time window does, or before now if that is earlier"
            raise behind_error(_UNNAMED, f"{cause}. Each operator sees their own site's latest time in `peerd status`")

    return (yield from any_of(sums, is_behind(participant, participant.extent), check))


def check_grains(sums: MaskedSums, baskets: int, names: Sequence[str], totals: I64) -> Steps[None]:
    participant = sums.participant
    overlap = Overlap.of(participant, baskets, names, totals)
    mine, starters = participant.grain, participant.starter_grain
    roll_ups = DeclaredGrain.roll_ups_between(mine.digest, starters) if participant.declares_another_grain else 0
    between_roll_ups = (yield from any_of(sums, roll_ups == 2)) and mine.rolled_up
    # Nobody can compare groups of sites here, and with two sites of each grain none stands quite apart.
    beside_roll_up = yield from any_of(sums, roll_ups == 1)
    apart = overlap.is_apart(between_roll_ups) or (beside_roll_up and overlap.percent < MAJORITY_PERCENT)

    def check(any_apart: bool, _: int) -> None:
        if any_apart:
            cause = "the sites read their items from different columns, and some site has few of the others' items"
            raise grains_error(
                _UNNAMED, f"{cause}. Each operator sees how their own site's are read in `peerd datasets`"
            )

    yield from any_of(sums, apart, check)
