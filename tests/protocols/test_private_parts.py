"""The packed numbers, the fragments and the invertible table, each against plain Python integers."""

import random

import numpy as np
import pytest

from peerd.kernels import packing
from peerd.protocols.private import invertible_table, name_fragments
from peerd.protocols.private.masked_sums import widths_for
from peerd.protocols.private.masks import Masks


def as_number(words):
    return int.from_bytes(words.tobytes(), "little")


def test_fields_lie_end_to_end_and_lose_what_does_not_fit():
    rng = random.Random(0)
    for _ in range(300):
        widths = [rng.choice([0, 1, 7, 32, 56, 57, 63, 64, rng.randrange(65)]) for _ in range(rng.randrange(40))]
        values = [rng.getrandbits(64) for _ in widths]
        fitting = [value % 2**width for value, width in zip(values, widths, strict=True)]
        fields = np.array(widths, np.uint8)
        words = packing.pack(np.array(values, np.uint64), fields)
        assert as_number(words) == sum(value << sum(widths[:at]) for at, value in enumerate(fitting))
        assert packing.unpack(words, fields).tolist() == fitting
        assert packing.unpack_at_least(words, fields, 100)[0].tolist() == [
            at for at, value in enumerate(fitting) if value >= 100
        ]


def test_adding_and_subtracting_carry_through_words_and_calls():
    rng = random.Random(1)
    for _ in range(300):
        size = rng.randrange(1, 50)
        one, other = (bytes(rng.choice([0, 255, rng.randrange(256)]) for _ in range(size)) for _ in range(2))
        for sign in (1, -1):
            words, cut = np.frombuffer(one.ljust(56, b"\0"), np.uint64).copy(), rng.randrange(size // 8 + 1)
            carry = packing.add(words, other[: 8 * cut], sign < 0, sign < 0)
            packing.add(words[cut:], other[8 * cut :], carry, sign < 0)
            right = int.from_bytes(one, "little") + sign * int.from_bytes(other, "little")
            assert as_number(words) % 256**size == right % 256**size


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: packing.pack(np.zeros(2, np.uint32), np.ones(3, np.uint8)),
        lambda: packing.pack(np.zeros(1, np.uint64), np.array([65], np.uint8)),
        lambda: packing.unpack(np.zeros(2, np.uint64), np.full(3, 40, np.uint8)),
        lambda: packing.add(np.zeros(1, np.uint64), bytes(9)),
    ],
)
def test_the_kernel_stays_inside_its_arrays(misuse):
    with pytest.raises(ValueError, match=r"width|wider|words|longer"):
        misuse()


def test_a_field_is_just_wide_enough():
    ceilings = [0, *(2**bits + step for bits in range(41) for step in (-1, 0, 1))]
    assert widths_for(np.array(ceilings)).tolist() == [ceiling.bit_length() for ceiling in ceilings]


@pytest.mark.parametrize("size", [0, 1, 13, 2**17, 2**18 + 5])
def test_masks_cancel_whoever_sums(size):
    keys = {frozenset([one, other]): bytes([one, other] * 16) for one in range(4) for other in range(one)}
    masks = [Masks(me, {site: keys[frozenset([me, site])] for site in range(4) if site != me}) for me in range(4)]
    for aggregator in range(4):
        sent = [
            masks[me].mask(np.zeros(size // 8 + 2, np.uint64), size, aggregator) for me in range(4) if me != aggregator
        ]
        assert sum(int.from_bytes(masked, "little") for masked in sent) % 256**size == 0
        assert size < 13 or bytes(size) not in sent


def sum_of(copies):
    rows = np.frombuffer(b"".join(copies), np.uint8).reshape(-1, name_fragments.FRAGMENT_BYTES)
    counts = np.array(list(copies.values()), np.uint64)
    octets, alike = name_fragments.recover(
        (name_fragments.fields_of(rows) * counts).sum(axis=1, keepdims=True), counts.sum()[None]
    )
    return octets.tobytes() if alike[0] else None


def test_a_fragment_comes_back_from_any_number_of_copies():
    for fragment in (bytes(9), b"\xff" * 9, b"ice cream"):
        assert [sum_of({fragment: copies}) for copies in (1, 2, 3, 2**32 - 1, 2**39 - 1)] == [fragment] * 5


def test_unlike_fragments_are_noticed_even_when_their_mean_is_a_fragment():
    assert sum_of({b"item 0001": 1, b"item 0003": 1}) is None
    assert sum_of({b"item 0001": 1, b"item 0002": 2**31, b"item 0003": 1}) is None
    rng = random.Random(2)
    for _ in range(500):
        copies = {bytes(rng.randrange(3) for _ in range(2)) + bytes(7): rng.randint(1, 3) for _ in range(3)}
        assert sum_of(copies) == (next(iter(copies)) if len(copies) == 1 else None)


def test_tables_add_up_and_give_back_the_pooled_counts_or_nothing():
    rng, failures = np.random.default_rng(3), 0
    for step, size in enumerate([0, 1, 2, 3, 5, 10, 30, 100, 300] * 20 + [20_000]):
        # Keys in a row, as the positions of pairs are, or anywhere, as hashes are.
        keys = np.unique(rng.integers(2**60, size=size) if step % 2 else np.arange(size)).astype(np.uint64)
        counts = rng.integers(1, rng.choice([2, 4, 2**24]), (3, len(keys)), np.uint32)
        peeled = invertible_table.peel(
            sum(invertible_table.build(keys, own, step, invertible_table.cells_for(size)) for own in counts), step
        )
        failures += peeled is None
        assert peeled is None or [part.tolist() for part in peeled] == [keys.tolist(), counts.sum(axis=0).tolist()]
    assert failures <= 3


def test_an_overfull_or_damaged_table_gives_nothing():
    keys, counts = np.arange(200, dtype=np.uint64), np.ones(200, np.uint32)
    assert invertible_table.peel(invertible_table.build(keys, counts, 0, 200), 0) is None
    for row in range(1 + name_fragments.FIELDS):
        damaged = invertible_table.build(keys, counts, 0, 800)
        damaged[row, 5] += 1
        assert invertible_table.peel(damaged, 0) is None
    # A key in only one of its cells would come back for ever.
    partial = invertible_table.build(keys[:1], counts[:1], 0, 64)
    partial[:, 16:] = 0
    assert invertible_table.peel(partial, 0) is None
