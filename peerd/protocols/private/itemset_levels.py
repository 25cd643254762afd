"""Levels 2 and up: the sites find on shares which candidates are released, and then sum the counts of only those."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError, LimitError
from peerd.kernels.arrays import I64, U32
from peerd.kernels.entropy import Decoder, Encoder
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.limits import check_candidates, check_kept
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.level import ItemsetLevel, Supports
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.capacity import TOO_MANY, Capacity
from peerd.protocols.private.comparison import SumTest, at_some_site, passes
from peerd.protocols.private.lookup import lookup_bits, passing_keys
from peerd.protocols.private.opening import MaskedRoster
from peerd.protocols.private.release_rule import nominating_count, release_tests

CountCustomers = Callable[[Candidates, I64], U32]
"""A site's distinct customers of the candidates at these ascending positions."""

# Fewer pairs than this are all tested, without the round trips to ask how many occur.
_FEW_PAIRS = 1 << 22
_CANDIDATES_PER_STEP = 1 << 24
# What a committee sends for each bit of a sum that it compares.
_COMPARISON_BITS = 5


def decide_level(level: ItemsetLevel, roster: MaskedRoster, customers: CountCustomers | None) -> Steps[ItemsetLevel]:
    found = None
    if level.length == 2 and len(level.candidates) > _FEW_PAIRS:
        found = yield from _look_up_pairs(level, roster, customers)
    positions, counts = found or (yield from _test_all(level, roster, customers))
    subsets = level.participant.common(("subsets", level.length), lambda: level.candidates.subsets(positions))
    totals = (yield from _open_totals(level, roster, subsets, counts)) if len(positions) else np.empty(0, np.int64)
    return (yield from level.decide(positions, totals, subsets=subsets))


def _tests(
    level: ItemsetLevel, roster: MaskedRoster, customers: CountCustomers | None, counts: U32, positions: I64 | None
) -> list[SumTest]:
    """`counts` are those of the candidates at `positions`, or of all."""

    def holders() -> U32:
        if customers is None:
            return counts
        distinct, several = counts.copy(), np.flatnonzero(counts > 1)
        distinct[several] = customers(level.candidates, several if positions is None else positions[several])
        return distinct

    return release_tests(roster, counts, holders)


def _ceiling(level: ItemsetLevel) -> int:
    """No candidate's total is above this."""
    return int(level.candidates.levels[-1].counts.max())


def _test_all(level: ItemsetLevel, roster: MaskedRoster, customers: CountCustomers | None) -> Steps[Supports]:
    """The released candidates, with this site's counts."""
    check_candidates(len(level.candidates), level.length)
    counts, found = level.all_counts(), []
    tests = _tests(level, roster, customers, counts, None)
    for start in range(0, len(counts), _CANDIDATES_PER_STEP):
        batch = [replace(test, values=test.values[start : start + _CANDIDATES_PER_STEP]) for test in tests]
        found.append(start + np.flatnonzero((yield from passes(roster.sums, batch, _ceiling(level)))))
        check_kept(sum(map(len, found)), level.length)
    positions = np.concatenate(found)
    return Supports(positions, counts[positions])


def _look_up_pairs(
    level: ItemsetLevel, roster: MaskedRoster, customers: CountCustomers | None
) -> Steps[Supports | None]:
    """Among many items, nearly all pairs are in no basket. Returns None if testing them all costs less anyway."""
    participant, own = level.participant, Capacity(TOO_MANY, TOO_MANY)
    # A site that stopped at a limit on its own pairs would reveal their number.
    with suppress(LimitError, MemoryError):
        positions, counts = level.at_least(1)
        nominated = np.flatnonzero(counts >= nominating_count(participant, roster.least_group))
        own = Capacity(len(positions), len(nominated))
    capacity = own.rounded_up((yield from passes(roster.sums, [at_some_site(own.exceeds())])).tolist())
    if not _is_cheaper(capacity, level, roster):
        return None
    tests = _tests(level, roster, customers, counts, positions)
    keys = yield from passing_keys(roster.sums, capacity, positions.view(np.uint64), tests, nominated)
    with participant.blaming(participant.starter):
        if len(keys) and keys[-1] >= len(level.candidates):
            raise BadMessageError("a position in it is past the last candidate")
    found = keys.view(np.int64)
    places = np.searchsorted(positions, found)
    is_held = np.append(positions, -1)[places] == found
    return Supports(found, np.append(counts, np.uint32(0))[places] * is_held)


def _is_cheaper(capacity: Capacity, level: ItemsetLevel, roster: MaskedRoster) -> bool:
    """Whether a lookup of this size can be made, and sends less than a test of every pair."""
    sites, pairs, none = len(level.participant.sites), len(level.candidates), np.empty(0, np.uint32)
    if not (capacity.keys_fit(sites) and capacity.nominees_fit(sites)):
        return False
    tests = release_tests(roster, none, lambda: none)
    width = sum(test.width(sites * test.cap) for test in tests)
    all_bits = pairs * width * (sites - 1 + _COMPARISON_BITS) // sites
    return pairs > limits.MAX_CANDIDATES_PER_LEVEL or lookup_bits(capacity, sites, tests) < all_bits


def _open_totals(level: ItemsetLevel, roster: MaskedRoster, subsets: U32, counts: U32) -> Steps[I64]:
    """0 stands for a total under σ, which only a false match in a lookup can have."""
    sums, min_count, width = roster.sums, roster.min_count, _ceiling(level).bit_length()
    shares = sums.divide(len(counts), width)
    forecast = level.participant.common(
        ("forecast", level.length), lambda: Forecast.of(level.candidates, subsets, min_count)
    )
    if (totals := (yield from sums.open(shares, counts, width))) is not None:
        encoder, mine = Encoder(), forecast[shares[level.participant.me]]
        yield from sums.announce(encoder, write_announcement(encoder, mine, totals.view(np.int64), min_count))

    def read(decoder: Decoder, share: slice) -> I64:
        return read_announcement(decoder, forecast[share], min_count)

    return np.concatenate((yield from sums.announced(shares, read)))
