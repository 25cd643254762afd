"""How a private round opens: seeds, consent, the test of the sites' sizes, and only then the number of baskets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError, InputError, LimitError
from peerd.kernels.arrays import I64, U64
from peerd.kernels.entropy import Encoder
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.private.capacity import Capacity
from peerd.protocols.private.checks import GrainFlags, check_consent, check_declared_grains, check_grains, refuse
from peerd.protocols.private.comparison import at_some_site, passes
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.release_rule import nominating_count, size_test
from peerd.protocols.private.seeds import exchange_seeds
from peerd.protocols.registry import protocol_named

_MIN_SITES = protocol_named("private").fewest_sites


@dataclass(frozen=True, kw_only=True)
class MaskedRoster(Roster):
    sums: MaskedSums
    salt: bytes
    item_capacity: Capacity
    grain_flags: GrainFlags

    def check_grains(self, participant: Participant, names: Sequence[str], totals: I64) -> Steps[None]:
        return check_grains(self.sums, self.grain_flags, self.baskets, names, totals)


def open_round(participant: Participant) -> Steps[MaskedRoster]:
    if len(participant.sites) < _MIN_SITES:
        raise _too_small(0, "Add a site")
    keys, terms = yield from exchange_seeds(participant)
    sums, threshold = MaskedSums(participant, keys), participant.query.threshold
    any_behind = yield from check_consent(sums, terms)
    # The policy must see the round before the size is sent, when a relative support gives no threshold yet.
    participant.admit(threshold.overall(limits.MAX_BASKETS))
    grain_flags, capacity = yield from _check_sizes(sums, terms.least_group)
    return MaskedRoster(
        threshold,
        (yield from _count_baskets(sums)),
        any_behind=any_behind,
        grains_differ=grain_flags.differs,
        least_group=terms.least_group,
        sums=sums,
        salt=terms.salt,
        item_capacity=capacity,
        grain_flags=grain_flags,
    )


def _check_sizes(sums: MaskedSums, floor: int) -> Steps[tuple[GrainFlags, Capacity]]:
    """Every bit is opened together with the test of sizes, so all are 0 if that fails."""
    participant, counts, sites = sums.participant, sums.participant.counter.item_counts, len(sums.participant.sites)
    own = Capacity(int(np.count_nonzero(counts)), int(np.count_nonzero(counts >= nominating_count(participant, floor))))
    own_grain = GrainFlags.of(participant, floor)
    flags = [True, *own_grain, *own.exceeds()]
    tests = [size_test(participant, floor, len(flags)), at_some_site(flags)]
    large_enough, *joint = (yield from passes(sums, tests)).tolist()
    if not large_enough:
        widen = ", or widen the time window" if participant.query.window else ""
        yield from refuse(sums, _too_small(floor, f"Give more of the sites baskets{widen}"))
    grain_flags, capacity = GrainFlags(*joint[: len(own_grain)]), own.rounded_up(joint[len(own_grain) :])
    yield from check_declared_grains(sums, grain_flags, floor)
    if not capacity.keys_fit(sites):
        advice = "Ingest coarser items, with --item-column or --roll-up"
        yield from refuse(sums, LimitError(f"some site has too many distinct items for a private round. {advice}."))
    if not capacity.nominees_fit(sites):
        yield from refuse(sums, LimitError("too many items may be frequent for a private round. Raise the support."))
    return grain_flags, capacity


def _count_baskets(sums: MaskedSums) -> Steps[int]:
    def write(totals: U64, encoder: Encoder) -> None:
        if totals[0] != totals[1] or totals[0] < _MIN_SITES:
            raise BadMessageError("the masks do not cancel")
        encoder.size(Roster(sums.participant.query.threshold, int(totals[0])).baskets - _MIN_SITES)

    # The number is sent twice, so that masks which fail to cancel are not taken for a total.
    twice = np.full(2, sums.participant.counter.size, np.uint64)
    return _MIN_SITES + (
        yield from sums.aggregate(twice, write, lambda read: read.size(limits.MAX_BASKETS - _MIN_SITES))
    )


def _too_small(floor: int, advice: str) -> InputError:
    if floor:
        return InputError(
            f"the sites have too few baskets for a private round. With a floor of {floor:,} they need {3 * floor:,}, "
            f"of which at most {floor:,} count at any one site, and those of one customer count once. {advice}."
        )
    return InputError(
        "--protocol private needs at least three sites with baskets, since with two either could subtract its own "
        f"counts from the totals. {advice}."
    )
