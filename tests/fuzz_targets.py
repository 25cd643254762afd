"""What the fuzzer feeds bytes to. Any bytes may be refused with one of peerd's errors; anything else is a fault."""

import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import brute
import numpy as np
from google.protobuf.message import DecodeError

from peerd.errors import PeerdError
from peerd.mesh.simulator import STARTER, simulate
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.packing.baskets import pack_columns, unpack_columns
from peerd.packing.messages import parse, serialize
from peerd.packing.outcomes import pack_outcome, unpack_outcome
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.round import Round
from peerd.protocols.registry import PROTOCOLS
from peerd.readers.options import ReadOptions
from peerd.readers.read import read
from peerd.records.datasets import IngestStep
from peerd.records.question import Question
from peerd.records.rounds import Failure
from peerd.results.result import Result
from peerd.site.store import hashes
from peerd.wire import codec
from peerd.wire.chunks import Joiner
from peerd.wire.v1 import common_pb2, datasets_pb2
from peerd.wire.v1.common_pb2 import Chunk
from peerd.wire.v1.control_pb2 import OutcomeHead

# (sites, baskets at each, item names, query): between them they reach every kind of message.
SCENES = [
    (3, 12, "abcdef", Query(Threshold(6), by_site=True)),
    (3, 60, "abcdefghijkl", Query(Threshold(Fraction(1, 4)), "closed")),
    (5, 200, [f"é{number}" for number in range(14)], Query(Threshold(Fraction(3, 10)), "maximal")),
    (4, 30, "abcdefghi", Query(Threshold(10), max_len=3)),
]
FILES = [
    ("a.dat", {}),
    ("a.csv", {}),
    ("a.csv", {"layout": "baskets"}),
    ("a.csv", {"layout": "baskets", "separator": ";", "header": True}),
    ("a.txt", {"encoding": "utf-16", "skip_lines": 1}),
    ("a.csv", {"basket_column": "a", "item_column": "b"}),
    ("a.csv", {"layout": "table"}),
]
TEXTS = [
    "1 2 3\n2 3\r\n\n007 7\t7 \n",
    '\ufeffa,b\n"x, y","""q"""\n1,"two\nlines", z ,,\ncre\u0300me,crème\n',
    "a;b\r1;0\rtrue;false\r",
    "a,b,c\n" + "1,milk and honey for a week or two,0\n" * 9,
]


@dataclass(frozen=True)
class Target:
    run: Callable[[bytes], None]
    seeds: Callable[[], Iterator[bytes]]


def choose(data, *choices):
    """The first bytes pick one of each list of choices. The rest comes last."""
    picks = data[: len(choices)].ljust(len(choices), b"\0")
    return *(among[pick % len(among)] for pick, among in zip(picks, choices, strict=True)), data[len(choices) :]


def expand(outcome):
    result = Result.of_round(outcome, 0.0)
    result.itemsets.validate(full=True)
    result.rules().validate(full=True)


@cache
def recording(protocol, scene):
    """An honest round: its counters, query, outcome, and each message with its sender and receiver."""
    count, size, names, query = SCENES[scene]
    rng = random.Random(scene)
    chances = {name: rng.choice([0.2, 0.5, 0.7]) for name in names}
    counters = {}
    for site in range(count):
        own = {name: chance + rng.uniform(-0.2, 0.2) for name, chance in chances.items()}
        baskets = [[name for name in own if rng.random() < own[name]] for _ in range(size)]
        counters[f"s{site}"] = Counter(brute.as_baskets(baskets))
    query, mail = replace(query, protocol=protocol, by_site=query.by_site and protocol != "private"), []

    def tap(sender, send):
        mail.extend((sender, receiver, send.message) for receiver in send.to)

    return counters, query, simulate(counters, query, tap=tap).outcome, mail


def protocols(data):
    """One site plays its part of an honest round again, with other bytes in one of the messages that it gets."""
    protocol, scene, me, which, payload = choose(data, PROTOCOLS, range(len(SCENES)), range(2), range(256))
    counters, query, _, mail = recording(protocol, scene)
    mine = [(sender, message) for sender, receiver, message in mail if receiver == me]
    sites = sorted(counters)
    participant = Participant(
        sites, me, STARTER, query, counters[sites[me]], random_bytes=random.Random(f"0 {me}").randbytes
    )
    played = Round(participant, codec.message_bytes, 0)
    for position, (sender, message) in enumerate(mine):
        played.deliver(sender, replace(message, payload=payload) if position == which % len(mine) else message)
    with suppress(PeerdError):
        list(played.advance())
        if played.outcome:
            expand(unpack_outcome(pack_outcome(played.outcome, OutcomeHead), OutcomeHead))


def protocol_seeds():
    for protocol in PROTOCOLS:
        for scene in range(len(SCENES)):
            for me in range(2):
                mine = [message for _, receiver, message in recording(protocol, scene)[3] if receiver == me]
                # One sender's message of each kind and step is enough.
                for which, message in {(m.kind, m.step): (at, m) for at, m in enumerate(mine[:256])}.values():
                    yield bytes([PROTOCOLS.index(protocol), scene, me, which]) + message.payload


def _block(data):
    baskets = unpack_columns(parse(data, datasets_pb2.IngestStep, IngestStep).block)
    assert len(hashes.of_contents(baskets, hashes.of_items(baskets))) == len(baskets.take(np.arange(len(baskets))))


def _question(data):
    query = parse(data, common_pb2.Question, Question).query()
    assert Question.of(query).query() == query


def _chunks(data):
    joiner = Joiner(limit=1000)
    for piece in data.split(b"|"):
        assert len(joiner.add(Chunk.FromString(piece)) or b"") <= 1000


def _failure(data):
    assert str(parse(data, common_pb2.Failure, Failure).error()).isprintable()


DECODERS = [_block, _question, _chunks, _failure, lambda data: expand(unpack_outcome(data, OutcomeHead))]


def wire(data):
    decode, rest = choose(data, DECODERS)
    # gRPC turns away what is no protobuf message at all. An outcome's head is ours to check.
    with suppress(PeerdError, *([DecodeError] if decode is not DECODERS[-1] else [])):
        decode(rest)


def wire_seeds():
    baskets = brute.as_baskets(brute.random_baskets(random.Random(0), 9))
    for block in baskets, brute.with_every_field(baskets):
        yield b"\0" + serialize(IngestStep(block=pack_columns(block)), datasets_pb2.IngestStep)
    yield b"\2" + Chunk(data=b"ab", remaining=1).SerializeToString() + b"|" + Chunk(data=b"c").SerializeToString()
    yield b"\3" + common_pb2.Failure(site="a", cause="b", code="PAST_LIMIT").SerializeToString()
    for scene, (*_, query) in enumerate(SCENES):
        yield b"\1" + serialize(Question.of(replace(query, since=1)), common_pb2.Question)
        yield from (b"\4" + pack_outcome(recording(protocol, scene)[2], OutcomeHead) for protocol in ("lean", "fdm"))


def baskets(data):
    (name, options), text = choose(data, FILES)
    with tempfile.TemporaryDirectory() as folder, suppress(PeerdError):
        Path(folder, name).write_bytes(text)
        found = read(Path(folder, name), ReadOptions(**options)).baskets
        rows = [[found.names[item] for item in row] for row in np.split(found.rows.values, found.rows.offsets[1:-1])]
        assert len(set(found.names)) == len(found.names)
        assert all(len(set(row)) == len(row) and all(row) for row in rows)
        if name == "a.dat" and all(32 <= byte < 127 or byte in b"\t\n" for byte in text):
            right = [set(line.split()) for line in text.decode().splitlines() if line.split()]
            assert [set(row) for row in rows if row] == right


def basket_seeds():
    for number, (_, options) in enumerate(FILES):
        yield from (bytes([number]) + text.encode(options.get("encoding", "utf-8")) for text in TEXTS)


TARGETS = {
    "wire": Target(wire, wire_seeds),
    "protocols": Target(protocols, protocol_seeds),
    "baskets": Target(baskets, basket_seeds),
}
