"""The planes, the circuits and the tables of the private protocol, each against plain integers."""

import random
from fractions import Fraction
from itertools import product
from math import ceil

import brute
import numpy as np
import pytest

from peerd.kernels import peeling
from peerd.kernels.planes import add, to_numbers, to_planes
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.messages import Send
from peerd.protocols.core.participant import Participant
from peerd.protocols.private import circuits, union
from peerd.protocols.private.committee import Committee, in_lockstep
from peerd.protocols.private.comparison import SumTest, passes, set_bits
from peerd.protocols.private.key_value_table import KeyValueTables
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.release_rule import nominating_count
from peerd.protocols.private.seeds import exchange_seeds
from peerd.protocols.private.weighted_copies import recover


def participant(me=0, sites=3):
    names, query = [f"s{site}" for site in range(sites)], Query(Threshold(1))
    return Participant(names, me, 0, query, None, random_bytes=random.Random(me).randbytes)


def run(sites, steps):
    """What `steps(sums, me)` returns at each site."""

    def whole(me):
        own = participant(me, sites)
        keys, _ = yield from exchange_seeds(own)
        return (yield from steps(MaskedSums(own, keys), me))

    running, waits, mail, results = {me: whole(me) for me in range(sites)}, {}, {}, {}
    for me in list(range(sites)) * 200:
        while me not in results:
            wait = waits.get(me)
            keys = {sender: (sender, me, wait.kind, wait.step) for sender in wait.senders} if wait else {}
            if not all(key in mail for key in keys.values()):
                break
            try:
                step = running[me].send({sender: mail[key] for sender, key in keys.items()} or None)
            except StopIteration as finished:
                results[me] = finished.value
                break
            waits[me] = None if isinstance(step, Send) else step
            for site in step.to if isinstance(step, Send) else ():
                mail[me, site, step.message.kind, step.message.step] = step.message.payload
    return [results[me] for me in range(sites)]


def revealed(circuit, size):
    """The bits of the additive row that `circuit(committee)` gives."""

    def opened(committee):
        return (yield from committee.reveal((yield from circuit(committee))))

    shown = run(3, lambda sums, _: in_lockstep(sums, {0: opened(Committee(sums, 0))}))
    assert shown[1:] == [None, None]
    return np.isin(np.arange(size), set_bits(shown[0], size))


def test_planes_hold_the_low_bits_of_capped_numbers():
    rng = random.Random(0)
    for size in [*range(20), 2047, 2048, 2049, 5000] * 3:
        kind, width = rng.choice([np.uint32, np.uint64]), rng.choice([0, 1, 8, 9, 33, 64, rng.randrange(65)])
        numbers = [rng.getrandbits(rng.choice([3, 8 * kind().nbytes])) for _ in range(size)]
        cap, offset = rng.choice([5, 2**32, 2**64 - 1]), rng.choice([0, 3, 2**40])
        planes = to_planes(np.array(numbers, kind), width, cap, offset)
        right = [(min(number, cap) + offset) % 2**width for number in numbers]
        for bit, plane in enumerate(planes):
            assert int.from_bytes(plane, "little") == sum((value >> bit & 1) << at for at, value in enumerate(right))
        assert to_numbers(planes, size).tolist() == right


@pytest.mark.parametrize("sign", [1, -1])
def test_each_field_wraps_by_itself(sign):
    rng, widths = np.random.default_rng(1), [1, 7, 64, 12]
    for size, first in [(8, 0), (24, 2), (5000, 0), (5000, 300)]:
        left, right = rng.choice(np.array([0, 1, 2**64 - 1, 3**40], np.uint64), (2, len(widths), size))
        planes, addend = (np.concatenate(list(map(to_planes, side, widths))) for side in (left, right))
        add(planes, addend[:, first:].copy(), widths, sign < 0, first)
        right[:, : 8 * first] = 0
        assert (
            planes == np.concatenate(list(map(to_planes, left + right if sign > 0 else left - right, widths)))
        ).all()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: to_planes(np.zeros(1, np.uint32), 65),
        lambda: to_numbers(np.zeros((3, 1), np.uint8), 9),
        lambda: add(np.zeros((3, 2), np.uint8), np.zeros((3, 2), np.uint8), [4]),
        lambda: add(np.zeros((3, 2), np.uint8), np.zeros((3, 2), np.uint8), [3], first=1),
        lambda: peeling.solve(np.full((1, 3), 5, np.uint32), np.zeros((1, 2), np.uint64), np.zeros((5, 2), np.uint64)),
        lambda: peeling.solve(np.zeros((1, 3), np.uint32), np.zeros((1, 1), np.uint64), np.zeros((5, 2), np.uint64)),
    ],
)
def test_the_kernels_stay_inside_their_arrays(misuse):
    with pytest.raises(ValueError, match=r"planes|table"):
        misuse()


@pytest.mark.parametrize("width", [*range(2, 11), 14, 18, 26, 34])
def test_the_top_bit_of_every_difference(width):
    if width <= 10:
        masked, mask = np.divmod(np.arange(4**width, dtype=np.uint64), np.uint64(2**width))
    else:
        # Near each other, so that the higher digits are equal.
        rng = np.random.default_rng(width)
        masked = rng.integers(2**width, size=20_000, dtype=np.uint64)
        mask = masked ^ rng.integers(2 ** rng.integers(width + 1, size=20_000)).astype(np.uint64)

    def circuit(committee):
        planes = to_planes(mask if committee.role else masked, width)
        return (yield from circuits.top_bits_of_differences(committee, planes, [width]))[0]

    assert (revealed(circuit, len(mask)) == ((masked - mask) >> np.uint64(width - 1) & np.uint64(1))).all()


@pytest.mark.parametrize(("terms", "width"), [(2, 2), (2, 7), (3, 2), (3, 5), (4, 4), (5, 3), (8, 2)])
def test_the_top_bit_of_every_sum(terms, width):
    numbers = np.indices([2**width] * terms, np.uint32).reshape(terms, -1)
    planes = np.stack([to_planes(term, width) for term in numbers], axis=1)

    def circuit(committee):
        fields = yield from committee.reshare(planes * np.uint8(committee.role == 1))
        return (yield from circuits.top_bits_of_sums(committee, fields))[0]

    assert (revealed(circuit, numbers.shape[1]) == (numbers.sum(axis=0) >> width - 1 & 1)).all()


@pytest.mark.parametrize("sites", [3, 4, 5])
def test_every_way_to_reach_a_threshold_or_miss_it(sites):
    values = np.indices([6] * sites, np.uint32).reshape(sites, -1)
    bars = [(threshold, cap) for threshold, cap in product([1, 2, 3, 4, 5, 8, 9, 16, 17, 2**32], [1, 2, 4, 2**32])]
    both = list(zip(bars, random.Random(0).sample(bars, len(bars)), strict=True))

    def steps(sums, me):
        results = []
        for at, (one, other) in enumerate(both):
            tests = [SumTest(values[me], *one), SumTest(values[me][::-1].copy(), *other)]
            results.append((yield from passes(sums, tests[: 1 + at % 2], 5 * sites if at % 3 else 2**64)))
        return results

    def reached(threshold, cap):
        return np.minimum(values.astype(int), cap).sum(axis=0) >= threshold

    right = [reached(*one) & (reached(*other)[::-1] | (at % 2 == 0)) for at, (one, other) in enumerate(both)]
    for results in run(sites, steps):
        assert np.array_equal(results, right)


def test_a_table_gives_back_its_values_and_noise_for_other_tags():
    rng, own = np.random.default_rng(2), participant()
    for capacity, size in [(64, 0), (64, 1), *[(64, 64)] * 20, (4096, 4096), (4096, 9)]:
        tables, tags = KeyValueTables(capacity, [40, 13]), rng.integers(256, size=(size + 800, 16), dtype=np.uint8)
        values = rng.integers(2**64, size=(size, 2), dtype=np.uint64)
        table = tables.encode(own, tags[:size], values)
        assert len(table) == tables.size
        assert np.array_equal(tables.decode(table, tags[:size]), tables.planes_of(values))
        assert 0.47 < np.unpackbits(tables.decode(table, tags[size:])).mean() < 0.53


def test_a_limb_comes_back_from_any_weight_and_unlike_limbs_are_noticed():
    rng = np.random.default_rng(3)
    limbs = np.append(rng.integers(2**32, size=1000, dtype=np.uint64), np.array([0, 1, 2**32 - 1] * 40, np.uint64))
    odd, other = rng.integers(2**64, size=(2, len(limbs)), dtype=np.uint64) | np.uint64(1)
    weights = odd << (np.arange(len(limbs)) % 33).astype(np.uint64)
    found, alike = recover(weights * limbs, weights)
    assert alike.all()
    assert (found == limbs).all()
    assert not recover(odd * limbs + 2 * other * (limbs ^ np.uint64(1)), odd + 2 * other)[1].any()
    # Such a weight has lost the limb's highest bits.
    assert not recover((odd << np.uint64(33)) * limbs, odd << np.uint64(33))[1].any()


def test_tables_add_up_and_give_back_the_union_or_nothing():
    rng, failures = np.random.default_rng(4), 0
    for step, size in enumerate([0, 1, 2, 3, 5, 10, 30, 100, 300] * 20 + [20_000]):
        # Keys in a row, as the positions of pairs are, or anywhere, as hashes are.
        keys = np.unique(rng.integers(2**64, size=size, dtype=np.uint64) if step % 2 else np.arange(size, dtype="u8"))
        seed, cells = step.to_bytes(16), union.cells_for(size)
        tables = [
            union.build(own, rng.integers(2**64, size=len(own), dtype=np.uint64), seed, cells)
            for own in (keys[::2], keys[1::2], keys[::3])
        ]
        peeled = union.peel(sum(tables), seed)
        failures += peeled is None
        assert peeled is None or peeled.tolist() == keys.tolist()
    assert failures <= 3


def test_an_overfull_or_damaged_table_gives_nothing():
    keys, seed = np.arange(200, dtype=np.uint64), bytes(16)
    weights = np.random.default_rng(5).integers(2**64, size=200, dtype=np.uint64)
    assert union.peel(union.build(keys, weights, seed, 200), seed) is None
    for row in range(3):
        damaged = union.build(keys, weights, seed, 800)
        damaged[row, 5] += 1
        assert union.peel(damaged, seed) is None
    # A key in only one of its cells would come back for ever.
    partial = union.build(keys[:1], weights[:1], seed, 64)
    partial[:, 16:] = 0
    assert union.peel(partial, seed) is None


def test_a_sweep_of_thresholds_changes_the_nominees_only_at_a_few_public_points():
    def count_at(size, minimum):
        query = Query(Threshold(minimum), protocol="private")
        return nominating_count(Participant("abcd", 0, 0, query, Counter(brute.as_baskets([["x"]] * size))), 10)

    supports = [Fraction(step, 1024) for step in range(128, 257)]
    for size in 333, 334:
        counts = [count_at(size, support) for support in supports]
        assert all(0.8 * one * size <= count <= ceil(one * size) for one, count in zip(supports, counts, strict=True))
        assert [at for at in range(1, 129) if counts[at] != counts[at - 1]] == [32, 64, 96, 128]
    assert sorted({count_at(333, least) for least in range(256, 513)}) == [64, 80, 96, 112, 128]
