"""Refuses a round that mixes grains, such as product codes at one site and categories at the others.

Declarations are no proof, since sites name their columns as they like, and neither are the items, since sites may
stock different ones. So where the declarations differ, each site compares its own counts of the most frequent items
with the rest of their totals, once level 1 is decided.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peerd.errors import Code, RoundError
from peerd.kernels.arrays import I64, Flags
from peerd.protocols.coding.payload import Reader, pack_numbers
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import DeclaredGrain, Participant

# Only the most frequent items are compared, so the verdict hardly depends on the threshold. Categories are more
# frequent than their products, so they are among these.
COMPARED_ITEMS = 128
NEXT_TO_NONE_PERCENT = 10
MAJORITY_PERCENT = 50
PLAIN_AGREEMENT_PERCENT = 75

# One side holds an item unless the other has it this many times as often.
_RARER = 50
_FEWEST_EXPECTED = 3
_NO_EVIDENCE = 101
_STEP = 2
_NAMED_SITES = 5


@dataclass(frozen=True, eq=False)
class Overlap:
    """How one site's items compare with those of all the others."""

    held: Flags
    """Which of the compared items it holds."""
    percent: int
    """How much of the others' items it holds, weighted by their counts. Above 100 if there are too few to tell."""
    is_subset: bool
    """Whether its baskets are largely of items that others hold too, as a kiosk's are among supermarkets."""

    @staticmethod
    def of(participant: Participant, baskets: int, names: Sequence[str], totals: I64) -> "Overlap":
        size, counts = participant.counter.size, participant.counter.counts_of(names).astype(np.float64)
        expected = np.maximum(totals - counts, 0) * size / max(baskets - size, 1)
        held = counts * _RARER > expected
        if expected.sum() < _FEWEST_EXPECTED:
            return Overlap(held, _NO_EVIDENCE, False)
        # A small site misses items by chance, so each counts by its probability of turning up there.
        share = expected[held].sum() / (expected * -np.expm1(-expected)).sum()
        shared_entries = counts[expected * _RARER > counts].sum()
        is_subset = 3 * shared_entries > participant.counter.item_counts.sum()
        return Overlap(held, min(100, int(100 * share)), bool(is_subset))

    def is_apart(self, between_roll_ups: bool) -> bool:
        if between_roll_ups:
            return self.percent < PLAIN_AGREEMENT_PERCENT
        return self.percent < NEXT_TO_NONE_PERCENT and not self.is_subset


def check_grains(
    participant: Participant, declared: Mapping[int, DeclaredGrain], baskets: int, names: Sequence[str], totals: I64
) -> Steps[None]:
    """The starter judges, and only it has `declared`: the grain of each site that has baskets."""
    mine = Overlap.of(participant, baskets, names, totals)
    payload = pack_numbers(mine.percent, mine.is_subset) + np.packbits(mine.held).tobytes()
    yield Send([participant.starter], Message(Kind.ROSTER, _STEP, payload))
    if participant.me != participant.starter:
        return

    def read(_: int, reader: Reader) -> Overlap:
        percent, is_subset = reader.number(_NO_EVIDENCE), bool(reader.number(1))
        bits = np.frombuffer(reader.take(-(-len(names) // 8)), np.uint8)
        return Overlap(np.unpackbits(bits, count=len(names)).astype(bool), percent, is_subset)

    overlaps = participant.read_each((yield Receive(participant.everyone, Kind.ROSTER, _STEP)), read)
    groups: dict[int, list[int]] = {}
    for site, grain in declared.items():
        groups.setdefault(grain.digest, []).append(site)
    if odd := _odd_sites(list(groups.values()), declared, overlaps, totals):
        held = "; ".join(f"{declared[group[0]]} at {_listed(participant, group)}" for group in groups.values())
        whose = "its" if len(odd) == 1 else "their"
        cause = f"{whose} items are of another grain than the other sites', and few are the same. The sites hold {held}"
        raise grains_error(", ".join(participant.sites[site] for site in odd), cause)


def grains_error(sites: str, cause: str) -> RoundError:
    return RoundError(
        sites,
        f"{cause}. Ingest the same kind of item at every site, with --item-column or --roll-up. "
        "If they are the same kind, ask with --allow-mixed-grains.",
        Code.GRAINS_DIFFER,
    )


class _OddGroup(NamedTuple):
    """Sites that declare one grain and stand apart. The group that sorts first is the likeliest to be wrong."""

    overlaps_the_rest: bool
    size: int
    shared_count: int
    """The total count of the items that it has in common with the other sites."""
    sites: list[int]


def _odd_sites(
    groups: list[list[int]], declared: Mapping[int, DeclaredGrain], overlaps: Mapping[int, Overlap], totals: I64
) -> list[int]:
    """The sites to name, if some group that declares alike stands apart from the rest."""
    roll_ups = sum(declared[group[0]].rolled_up for group in groups)
    holders = np.sum([overlaps[site].held for site in declared], axis=0)
    apart = []
    for group in groups:
        inside = np.sum([overlaps[site].held for site in group], axis=0)
        here, elsewhere = inside > 0, holders > inside
        common = int(totals[here & elsewhere].sum())
        # Two sites of each grain all find their own items elsewhere, so the groups are compared too.
        smaller, larger = sorted([totals[here].sum(), totals[elsewhere].sum()])
        is_disjoint = 100 * common < min(MAJORITY_PERCENT * smaller, NEXT_TO_NONE_PERCENT * larger)
        between_roll_ups = roll_ups > 1 and declared[group[0]].rolled_up
        votes = [overlaps[site].is_apart(between_roll_ups) for site in group if overlaps[site].percent <= 100]
        if votes and (all(votes) or is_disjoint):
            apart.append(_OddGroup(not is_disjoint, len(group), common, group))
    sites = sorted(site for odd in apart for site in odd.sites)
    if len(sites) == len(declared):
        return min(apart).sites
    return sites if 2 * len(sites) <= len(declared) else sorted(declared.keys() - sites)


def _listed(participant: Participant, sites: Sequence[int]) -> str:
    rest = f" and {len(sites) - _NAMED_SITES:,} more" if len(sites) > _NAMED_SITES else ""
    return ", ".join(participant.sites[site] for site in sites[:_NAMED_SITES]) + rest
