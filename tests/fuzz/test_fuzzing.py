"""What the fuzzer has found, and a quick, seeded share of its work."""

import random
from pathlib import Path

import pytest
from fuzz_targets import TARGETS

FOUND = sorted((Path(__file__).parents[2] / "fuzz" / "found").iterdir())


def mutated(rng, seed):
    data = bytearray(seed)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([b"", b"\0", b"\1", b"\xff" * rng.randint(1, 9), rng.randbytes(1), rng.randbytes(1)])
        data[at : at + rng.choice([0, 1, len(new), len(new)])] = new
    return bytes(data)


@pytest.mark.parametrize("path", FOUND, ids=lambda path: path.name)
def test_an_input_that_once_broke_a_decoder_is_read_or_refused(path):
    TARGETS[path.name.split("-")[0]].run(path.read_bytes())


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_inputs_are_read_or_refused(name):
    rng, target = random.Random(name), TARGETS[name]
    seeds = list(target.seeds())
    for _ in range(600):
        data = mutated(rng, rng.choice(seeds))
        try:
            target.run(data)
        except Exception as error:
            error.add_note(f"the input: {data!r}")
            raise
