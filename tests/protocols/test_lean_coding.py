"""The entropy coder, and lean's sets of positions and names."""

import random
import zlib

import numpy as np
import pytest

from peerd.errors import BadMessageError
from peerd.kernels.entropy import Decoder, Encoder
from peerd.protocols.coding.entropy_lists import read_positions, read_sorted_names, write_names, write_positions
from peerd.protocols.coding.varint_lists import pack_names

LARGEST = 2**62 - 1


def encoded(write, *arguments):
    encoder = Encoder()
    write(encoder, *arguments)
    return encoder.finish()


def entropy_bytes(values):
    counts = np.unique(values, return_counts=True)[1]
    return -(counts * np.log2(counts / len(values))).sum() / 8


def test_any_mix_of_calls_reads_back():
    for seed in range(400):
        rng = np.random.default_rng(seed)
        size = int(rng.choice([0, 1, 2, 7, 300, 5000]))
        numbers = rng.integers(0, LARGEST, size, endpoint=True) >> rng.integers(rng.integers(63), 63, size)
        flags, contexts = rng.random(size) < rng.choice([0, 0.01, 0.5, 1]), rng.integers(0, 256, size, np.uint8)
        lone, octets = int(rng.choice([0, 1, 14, 15, 2**40, LARGEST])), rng.choice([b"\xff", b"\0"]) * (size % 9)
        encoder = Encoder()
        encoder.size(lone)
        encoder.numbers(numbers, contexts)
        encoder.octets(octets)
        encoder.flags(flags, contexts)
        decoder = Decoder(encoder.finish())
        assert decoder.size(lone) == lone
        assert decoder.numbers(size, LARGEST, contexts).tolist() == numbers.tolist()
        assert decoder.octets() == octets
        assert decoder.flags(size, contexts).tolist() == flags.tolist()
        decoder.finish()


@pytest.mark.parametrize("value", [0, 1, LARGEST])
def test_a_long_run_of_one_value_reads_back(value):
    values = np.full(500_000, value)
    assert (Decoder(encoded(Encoder.numbers, values)).numbers(len(values), value) == value).all()


@pytest.mark.parametrize("mean", [0.1, 1, 6, 50])
def test_numbers_take_little_more_than_their_entropy(mean):
    values = np.random.default_rng(1).geometric(1 / (mean + 1), 20_000) - 1
    assert len(encoded(Encoder.numbers, values)) < 1.03 * entropy_bytes(values)


def test_contexts_keep_unlike_values_apart():
    rng = np.random.default_rng(2)
    large = rng.random(20_000) < 0.5
    values = np.where(large, rng.geometric(0.01, len(large)), rng.geometric(0.8, len(large)) - 1)
    apart = entropy_bytes(values[large]) + entropy_bytes(values[~large])
    assert len(encoded(Encoder.numbers, values, large.astype(np.uint8))) < 1.04 * apart


def test_a_payload_must_be_whole_and_in_range():
    values = np.arange(1000)
    payload = encoded(Encoder.numbers, values)
    with pytest.raises(BadMessageError, match="out of range"):
        Decoder(payload).numbers(1000, 998)
    with pytest.raises(BadMessageError, match="too early"):
        Decoder(payload[:-20]).numbers(1000, LARGEST)
    with pytest.raises(BadMessageError, match="too early"):
        Decoder(payload).numbers(2**50, LARGEST)
    decoder = Decoder(payload + bytes(4))
    decoder.numbers(1000, 999)
    with pytest.raises(BadMessageError, match="left over"):
        decoder.finish()


def test_random_bytes_are_refused_or_give_sound_values():
    rng, refused = random.Random(3), 0
    for _ in range(3000):
        payload = rng.choice([rng.randbytes(rng.randrange(40)), b"\xff" * rng.randrange(40), bytes(rng.randrange(40))])
        try:
            positions = read_positions(Decoder(payload), 10**18, 10**9).tolist()
            assert positions == sorted(set(positions))
            assert all(0 <= position < 10**18 for position in positions)
            names = read_sorted_names(Decoder(payload))
            assert names == sorted(set(names))
        except BadMessageError:
            refused += 1
    assert 100 < refused < 3000


def test_gaps_that_overflow_are_refused():
    encoder = Encoder()
    encoder.size(19)
    encoder.numbers(np.full(19, 10**18 - 2))
    with pytest.raises(BadMessageError, match="past the last"):
        read_positions(Decoder(encoder.finish()), 10**18, 100)


@pytest.mark.parametrize(
    "names",
    [
        [],
        ["0", "007", "7", "-7", "7.0", "٧", "7\n", "9" * 18, "9" * 19, "crème", "日本", "a b"],
        [str(number) for number in range(270_000)],
        [f"{number:04}" + "x" * 4000 for number in range(600)],
    ],
    ids=["none", "numbers and their lookalikes", "very many numbers", "very compressible"],
)
def test_names_read_back(names):
    assert read_sorted_names(Decoder(encoded(write_names, sorted(names)))) == sorted(names)


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [(1 << 19, []), (1, ["0"]), (0, [f"{number:05}" + "x" * 4000 for number in range(2000)])],
    ids=["a flood of numbers", "a name twice", "a bomb"],
)
def test_names_that_no_site_would_send_are_refused(numbers, texts):
    encoder = Encoder()
    write_positions(encoder, np.arange(numbers))
    encoder.octets(zlib.compress(pack_names(texts), wbits=-15))
    with pytest.raises(BadMessageError):
        read_sorted_names(Decoder(encoder.finish()))
