"""Levels 2 and up: each site sends its masked count of every candidate, and the aggregators announce the frequent."""

from collections.abc import Mapping

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels import packing
from peerd.kernels.arrays import I64, U32
from peerd.kernels.entropy import Encoder
from peerd.mining.levelwise.limits import check_candidates, check_kept
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.entropy_lists import decoding, read_positions, write_positions
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.aggregators import AggregatorRotation, share_of
from peerd.protocols.core.level import ItemsetLevel
from peerd.protocols.core.messages import Kind, Receive, Steps
from peerd.protocols.private.heavy_hitters import HeavyHitters
from peerd.protocols.private.masked_sums import MaskedSums, widths_for
from peerd.protocols.private.scalar_sums import total_of

# Fewer pairs than this are all summed, without a round trip to ask how many occur.
_FEW_PAIRS = 1 << 22
# Sketching one occurrence of a pair costs about as much as summing this many candidates.
_CANDIDATES_PER_OCCURRENCE = 32

_Frequent = tuple[I64, I64, U32]
"""The frequent candidates' positions, global counts and subsets."""


def decide_level(level: ItemsetLevel, sums: MaskedSums, rotation: AggregatorRotation) -> Steps[ItemsetLevel]:
    found = None
    if level.length == 2 and len(level.candidates) > _FEW_PAIRS:
        found = yield from _sketch_pairs(level, sums, *rotation.take(1))
    positions, totals, subsets = found or (yield from _sum_all(level, sums, rotation))
    return (yield from level.decide(positions, totals, subsets=subsets))


def _sketch_pairs(level: ItemsetLevel, sums: MaskedSums, aggregator: int) -> Steps[_Frequent | None]:
    """Among many items, nearly all pairs are in no basket. Returns None if summing them all costs less anyway."""
    pairs = level.candidates
    mass = yield from total_of(sums, aggregator, level.baskets.pair_occurrences())
    cheaper = mass * _CANDIDATES_PER_OCCURRENCE < len(pairs) or len(pairs) > limits.MAX_CANDIDATES_PER_LEVEL
    # Decided by the total, since a site that stopped at a limit on its own pairs would reveal their number.
    if not cheaper or mass > limits.MAX_ITEMSETS_PER_LEVEL:
        return None
    positions, counts = level.at_least(1)
    search = HeavyHitters(sums, aggregator, level.roster.min_count, len(pairs))
    frequent, totals = yield from search.frequent(positions.view(np.uint64), counts, mass)

    def checked() -> _Frequent:
        subsets = pairs.subsets(frequent)
        with level.participant.blaming(aggregator):
            if (totals[:, None] > pairs.levels[0].counts[subsets]).any():
                raise BadMessageError("it announces a count that is above a subset's")
        return frequent, totals, subsets

    return level.participant.common(("announced", 2), checked)


def _sum_all(level: ItemsetLevel, sums: MaskedSums, rotation: AggregatorRotation) -> Steps[_Frequent]:
    participant, candidates, min_count = level.participant, level.candidates, level.roster.min_count
    check_candidates(len(candidates), level.length)
    row_widths = widths_for(candidates.levels[-1].counts)
    widths = participant.common(
        ("widths", level.length), lambda: packing.joined_widths(candidates.offsets, candidates.siblings, row_widths)
    )
    aggregators = rotation.take_for(len(widths) * int(row_widths.min()) // 8)
    shares = {site: share_of(len(widths), index, len(aggregators)) for index, site in enumerate(aggregators)}
    counts = level.all_counts()
    sums.step += 1
    for aggregator, share in shares.items():
        if aggregator != participant.me:
            yield from sums.send(aggregator, counts[share], widths[share])
    if participant.me in shares:
        share = shares[participant.me]
        counts = counts[share].copy()
        words = yield from sums.add_up(counts, widths[share])
        places, totals = packing.unpack_at_least(words, widths[share], min_count)
        check_kept(len(places), level.length)
        encoder = Encoder()
        write_positions(encoder, places)
        forecast = Forecast.of(candidates, candidates.subsets(places + share.start), min_count)
        yield from sums.announce(encoder, write_announcement(encoder, forecast, totals, min_count))
    del counts, widths
    payloads = yield Receive(aggregators, Kind.SUPPORT, sums.step)
    return participant.common(("announced", level.length), lambda: _read_frequent(level, shares, payloads))


def _read_frequent(level: ItemsetLevel, shares: Mapping[int, slice], payloads: Mapping[int, bytes]) -> _Frequent:
    candidates, min_count = level.candidates, level.roster.min_count
    parts: list[_Frequent] = []
    for aggregator, share in shares.items():
        with decoding(level.participant, aggregator, payloads[aggregator]) as decoder:
            positions = share.start + read_positions(decoder, share.stop - share.start, limits.MAX_ITEMSETS_PER_LEVEL)
            subsets = candidates.subsets(positions)
            totals = read_announcement(decoder, Forecast.of(candidates, subsets, min_count), min_count)
            if not totals.all():
                raise BadMessageError("it lists a candidate as frequent and gives it no count")
        parts.append((positions, totals, subsets))
        check_kept(sum(len(part[0]) for part in parts), level.length)
    positions, totals, subsets = map(np.concatenate, zip(*parts, strict=True))
    return positions, totals, subsets
