"""What a member can make of everything that a private round sends it."""

import random
from collections import Counter as Tally
from collections import defaultdict
from contextlib import suppress
from functools import reduce
from itertools import count

import brute
import numpy as np
import pytest
from meshes import as_sites, pooled, run_together

from peerd.errors import RoundError
from peerd.mesh.network import Network
from peerd.mesh.simulator import Simulator, simulate
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.participant import Participant
from peerd.protocols.private import comparison, item_level, itemset_levels, masked_sums, union
from peerd.protocols.private.committee import Committee
from peerd.protocols.private.lookup import _Lookup
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.streams import Stream

SITES = 4
MIN_COUNT = 6
FLOOR = 2
QUERY = Query(Threshold(MIN_COUNT), protocol="private", least_group=FLOOR)
# A random bit is the same in all of these runs once in 2**31.
RUNS = 32

# Each letter is an item. The member pads with w and bc, and guesses the rare name r.
OWN = ["ab"] * 4 + ["bc"] * 7 + ["w"] * 9 + ["r"] * 2
# The others' baskets differ in the rare names r, x, y and z, in the infrequent ac, in the withheld w and bc, and in
# who holds what.
WORLDS = [
    [["ab", "ab", "ac", "c", "x", "x", "w"], ["ab", "ab", "bc", "c", "a", "r", "r"], ["ab", "c", "a", "b", "b", "r"]],
    [["ab"] * 5 + ["ac"] * 3 + ["y"] * 5, ["c", "c", "b", "b", "b"], ["z", "z"]],
]


def world(others, member):
    baskets = [*others[:member], OWN, *others[member:]]
    return {f"s{site}": own for site, own in enumerate(baskets)}


def randomness(site, member, run):
    """All of the member's is fixed, and of another site's the seed that it sends the member, and the salt."""
    fixed, varied, calls = random.Random(site), random.Random(f"{site} {run}"), count()
    kept = {member - (member > site), *([SITES - 1] if site == 0 else [])}
    return lambda size: (fixed if site == member or next(calls) in kept else varied).randbytes(size)


def view_of(member, counters, run):
    """{label: bytes} of all that the member sends, receives and opens, with the XOR of what each step brings."""
    view, steps = {}, defaultdict(list)

    def note(label, value):
        if value is not None:
            view[label, sum(key[0] == label for key in view)] = value.tobytes()
        return value

    def tap(sender, send):
        kind, step, payload = send.message.kind.name, send.message.step, send.message.payload
        if sender == member:
            view["sent", kind, step, *send.to] = payload
        elif member in send.to:
            view[kind, step, sender] = payload
            steps["XOR", kind, step, len(payload)].append(payload)

    def add_up(sums, *given, add_up=MaskedSums.add_up):
        planes = yield from add_up(sums, *given)
        return note("sum", planes) if sums.participant.me == member else planes

    def reveal(committee, shares, reveal=Committee.reveal):
        bits = yield from reveal(committee, shares)
        return note("revealed", bits) if committee.members[0] == member else bits

    def decode(lookup, *given, decode=_Lookup._decode):
        rows = decode(lookup, *given)
        return note("decoded", rows) if lookup._me == member else rows

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MaskedSums, "add_up", add_up)
        patch.setattr(Committee, "reveal", reveal)
        patch.setattr(_Lookup, "_decode", decode)
        names = [f"s{site}" for site in range(SITES)]
        sites = (
            Participant(names, me, 0, QUERY, counter, random_bytes=randomness(me, member, run))
            for me, counter in enumerate(counters)
        )
        run_together(sites, tap)
    for label, payloads in steps.items():
        view[label] = reduce(np.bitwise_xor, (np.frombuffer(one, np.uint8) for one in payloads)).tobytes()
    return view


def telling_parts(member):
    """The labels of the parts of the member's view in which some bit is distributed differently in the two worlds."""
    ones, shapes = [], set()
    for number, others in enumerate(WORLDS):
        counters = [Counter(baskets) for baskets in as_sites(world(others, member)).values()]
        views = [view_of(member, counters, f"{number} {run}") for run in range(RUNS)]
        shapes.update(frozenset((label, len(part)) for label, part in view.items()) for view in views)
        assert len(shapes) == 1, "the views differ in their shapes"
        parts = {label: np.frombuffer(b"".join(view[label] for view in views), np.uint8) for label in views[0]}
        ones.append(
            {label: np.unpackbits(part).reshape(RUNS, -1).sum(axis=0, dtype=int) for label, part in parts.items()}
        )

    def differs(label, one, other):
        # A bit that arrives is fixed or uniform. One derived from those may be a product, and look fixed by chance.
        slack = 0.55 * RUNS if label[0] in ("sent", "XOR") else 0
        is_fixed = (one % RUNS == 0) | (other % RUNS == 0)
        return (abs(one - other) > np.where(is_fixed, slack, 0.8 * RUNS)).any()

    assert {"sum", "revealed", "decoded", "SUPPORT"} <= {label[0] for label in ones[0]}
    return {label[0] for label in ones[0] if differs(label, ones[0][label], ones[1][label])}


def test_the_worlds_have_the_same_answer_and_differ_in_all_that_is_hidden():
    sites = [world(others, 0) for others in WORLDS]
    one, other = (brute.released(each, MIN_COUNT, FLOOR) for each in sites)
    assert one == other
    assert one.keys() == set(map(frozenset, ["a", "b", "c", "ab"]))
    assert len(pooled(sites[0])) == len(pooled(sites[1]))
    totals = [brute.all_counts(pooled(each)) for each in sites]
    hidden = {"r": [5, 2], "x": [2, 0], "y": [0, 5], "ac": [1, 3], "w": [10, 9], "bc": [8, 7]}
    assert {items: [each[frozenset(items)] for each in totals] for items in hidden} == hidden


def look_up_pairs(monkeypatch):
    monkeypatch.setattr(itemset_levels, "_FEW_PAIRS", 0)
    monkeypatch.setattr(itemset_levels, "lookup_bits", lambda *_: 0)


@pytest.mark.parametrize(("member", "pairs_are_looked_up"), [*((site, False) for site in range(SITES)), (0, True)])
def test_no_member_can_tell_the_worlds_apart(monkeypatch, member, pairs_are_looked_up):
    if pairs_are_looked_up:
        look_up_pairs(monkeypatch)
    assert not telling_parts(member)


def without_the_extra_mask(patch):
    patch.setattr(comparison, "_extra_mask", lambda _, shape: np.zeros(shape, np.uint8))


def with_the_totals_opened(patch):
    def passes(sums, tests, ceiling):
        yield from sums.open(sums.divide(len(tests[0].values), 8), tests[0].values, 8)
        return (yield from comparison.passes(sums, tests, ceiling))

    patch.setattr(itemset_levels, "passes", passes)


def without_pads(patch):
    def tags_and_zeros(*given, both=_Lookup._tags_and_pads):
        tags, pads = both(*given)
        return tags, np.zeros_like(pads)

    patch.setattr(_Lookup, "_tags_and_pads", tags_and_zeros)


def without_masks(patch):
    patch.setattr(MaskedSums, "_mask", lambda _, aggregator, planes, widths: planes.tobytes())


def without_random_weights(patch):
    for module in (union, item_level):
        patch.setattr(module, "random_words", lambda _, size: np.full(size, 3**40, np.uint64))


@pytest.mark.parametrize(
    ("weaken", "member", "part"),
    [
        (without_the_extra_mask, 3, "sum"),
        (with_the_totals_opened, 3, "sum"),
        (without_pads, 2, "decoded"),
        (without_masks, 0, "MASKED"),
        (without_random_weights, 0, "sum"),
    ],
)
def test_a_member_can_once_any_protection_is_switched_off(monkeypatch, weaken, member, part):
    weaken(monkeypatch)
    assert part in telling_parts(member)


@pytest.mark.parametrize("sites", [3, 5])
def test_no_stretch_of_a_stream_is_used_twice_in_a_round_its_retries_or_the_next(monkeypatch, sites):
    drawn, draw = defaultdict(bytes), Stream.draw

    def watched(stream, *shape):
        octets = draw(stream, *shape)
        drawn[stream] += octets.tobytes()
        return octets

    monkeypatch.setattr(Stream, "draw", watched)
    monkeypatch.setattr(masked_sums, "_BYTES_PER_AGGREGATOR", 2)
    monkeypatch.setattr(union, "cells_for", lambda keys: keys // 16)
    look_up_pairs(monkeypatch)
    rng, bad_network = random.Random(0), Network(loss=0.3, duplication=0.5, jitter_seconds=1)
    baskets = {f"s{site}": [rng.sample("abcdef", 4) for _ in range(20)] for site in range(sites)}
    for seed in range(2):
        assert len(simulate(as_sites(baskets), QUERY, bad_network, seed=seed).outcome.lattice.levels) > 2
    # The two sites of a pair draw the same, and nobody else draws any of it.
    streams = Tally(octets for octets in drawn.values() if len(octets) >= 8)
    stretches = Tally(octets[at : at + 8] for octets in streams for at in range(len(octets) - 7))
    assert max(streams.values()) == 2
    assert stretches.total() > 20_000
    assert max(stretches.values()) == 1


def test_nobody_makes_up_for_a_lost_site_as_by_handing_over_a_seed():
    def sends(network):
        seen = set()
        simulator = Simulator(
            as_sites(world(WORLDS[0], 0)), QUERY, network, tap=lambda me, send: seen.add((me, *send.to, send.message))
        )
        with suppress(RoundError):
            simulator.run()
        return seen, simulator.outcomes[0]

    whole, _ = sends(Network())
    for calls in range(sum(sender == 2 for sender, *_ in whole)):
        seen, outcome = sends(Network(crashes={"s2": calls}))
        assert not outcome
        assert seen < whole
