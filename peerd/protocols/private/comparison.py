"""Tells every site which sums reach their thresholds, and nothing else about them.

The masked sum lands at a committee's leader under one more mask, r, which only its other two members know. The three
then subtract r on shares, as far as the top bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.kernels.entropy import Decoder, Encoder
from peerd.kernels.planes import add, to_planes
from peerd.protocols.coding.entropy_lists import read_positions, write_positions
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.circuits import all_of, top_bits_of_differences
from peerd.protocols.private.committee import Circuit, Committee, in_lockstep
from peerd.protocols.private.masked_sums import MaskedSums


@dataclass(frozen=True, eq=False)
class SumTest:
    """For each of a site's values: does Σ min(value, cap) over the sites reach the threshold, which is above 0?"""

    values: U32
    threshold: int
    cap: int

    def width(self, ceiling: int) -> int:
        """The bits in which a sum of at most `ceiling`, less the threshold, has its sign."""
        return 1 + max(self.threshold - 1, ceiling - self.threshold, 1).bit_length()

    def offset(self, width: int) -> int:
        """Adding this sets the top bit of just the sums that pass."""
        return (1 << width - 1) - self.threshold


def passes(sums: MaskedSums, tests: Sequence[SumTest], ceiling: int = 2**64) -> Steps[Flags]:
    """Where all the tests pass. `ceiling` is a bound on every sum that all sites know."""
    me, size = sums.participant.me, len(tests[0].values)
    widths = [test.width(min(len(sums.participant.sites) * test.cap, ceiling)) for test in tests]
    shares = sums.divide(size, sum(widths))

    def planes_for(leader: int) -> U8:
        return np.concatenate(
            [
                to_planes(test.values[shares[leader]], width, test.cap, test.offset(width) if leader == me else 0)
                for test, width in zip(tests, widths, strict=True)
            ]
        )

    parts, circuits = {leader: planes_for(leader) for leader in shares if leader != me}, {}
    for leader, planes in parts.items():
        if Committee.includes_me(sums, leader):
            committee = Committee(sums, leader)
            mask = _extra_mask(committee, planes.shape)
            circuits[leader] = _compare(committee, mask, widths)
            if committee.role == 1:
                add(planes, mask, widths)
    yield from sums.send(shares, parts, widths)
    del parts
    if me in shares:
        circuits[me] = _compare(Committee(sums, me), (yield from sums.add_up(planes_for(me), widths)), widths)
    if (bits := (yield from in_lockstep(sums, circuits))) is not None:
        encoder = Encoder()
        write_positions(encoder, set_bits(bits, shares[me].stop - shares[me].start))
        yield from sums.announce(encoder)

    def read(decoder: Decoder, share: slice) -> I64:
        positions: I64 = share.start + read_positions(decoder, share.stop - share.start, size)
        return positions

    passed = np.zeros(size, bool)
    for positions in (yield from sums.announced(shares, read)):
        passed[positions] = True
    return passed


def at_some_site(flags: Sequence[bool]) -> SumTest:
    return SumTest(np.array(flags, np.uint32), 1, 1)


def at_all_sites(flags: Sequence[bool], sites: int) -> SumTest:
    return SumTest(np.array(flags, np.uint32), sites, 1)


def set_bits(plane: U8, size: int) -> I64:
    return np.flatnonzero(np.unpackbits(plane, count=size, bitorder="little").view(bool))


def _extra_mask(committee: Committee, shape: tuple[int, ...]) -> U8:
    """r, from the stream of B and C."""
    return (committee.with_next if committee.role == 1 else committee.with_previous).draw(*shape)


def _compare(committee: Committee, planes: U8, widths: Sequence[int]) -> Circuit[U8 | None]:
    passed = yield from top_bits_of_differences(committee, planes, widths)
    return (yield from committee.reveal((yield from all_of(committee, passed))))
