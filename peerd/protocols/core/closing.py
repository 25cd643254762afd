"""How a round closes: each site reports a digest and its traffic to the starter, which compares and confirms."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from peerd.errors import Code, RoundError
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding.payload import Reader, pack_numbers
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant

# The digest catches faults, not forgeries, so 64 bits are plenty.
_DIGEST_BYTES = 8


@dataclass
class TrafficTally:
    bytes_sent: int = 0
    messages_sent: int = 0
    counts_sent: int = 0

    def add(self, copies: int, size: int, counts: int = 0) -> None:
        self.bytes_sent += copies * size
        self.messages_sent += copies
        self.counts_sent += counts if copies else 0


def digest(lattice: Lattice) -> bytes:
    shape = (list(lattice.names), lattice.baskets, lattice.min_count, [len(level) for level in lattice.levels])
    hashed = hashlib.sha256(ascii(shape).encode())
    for level in lattice.levels:
        for column in (level.parents, level.items, level.counts):
            hashed.update(column.astype("<u4", order="C", copy=False).data)
    return hashed.digest()[:_DIGEST_BYTES]


def close_round(
    participant: Participant, lattice: Lattice, traffic: TrafficTally, message_bytes: Callable[[Message], int]
) -> Steps[dict[int, TrafficTally]]:
    """Returns the traffic that this site knows of: everyone's at the starter, elsewhere its own."""
    mine = digest(lattice)
    if participant.me != participant.starter:
        figures = pack_numbers(traffic.bytes_sent, traffic.messages_sent, traffic.counts_sent)
        yield Send([participant.starter], Message(Kind.DIGEST, 0, mine + figures))
        yield from participant.receive(participant.starter, Kind.VERDICT, 0, lambda *_: None)
        return {participant.me: replace(traffic)}

    digests = {participant.me: mine}

    def read_report(sender: int, reader: Reader) -> TrafficTally:
        digests[sender] = reader.take(_DIGEST_BYTES)
        reported = TrafficTally(reader.number(), reader.number(), reader.number())
        # A report cannot include its own size.
        reported.add(1, message_bytes(Message(Kind.DIGEST, 0, reader.payload)))
        return reported

    reports = participant.read_each((yield Receive(participant.others, Kind.DIGEST, 0)), read_report)
    _check_agreement(participant.sites, digests)
    yield Send(participant.others, Message(Kind.VERDICT, 0, b""))
    return {**reports, participant.me: replace(traffic)}


def _check_agreement(names: Sequence[str], digests: Mapping[int, bytes]) -> None:
    """Blames a site outside the largest group that agrees, which may be the starter. A tie goes to the first listed."""
    groups: dict[bytes, list[str]] = {}
    for site, theirs in digests.items():
        groups.setdefault(theirs, []).append(names[site])
    largest, *others = sorted(groups.values(), key=len, reverse=True)
    if others:
        raise RoundError(others[0][0], f"its result differs from that of {largest[0]}", Code.BAD_MESSAGE)
