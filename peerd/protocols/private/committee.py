"""Three sites that compute on secret-shared bits, as in Araki et al. (2016), and several such committees in lockstep.

A bit is held as *additive* shares, one at each member, whose XOR it is. To be multiplied it is first *replicated*: each
member gets its successor's share too, along a new first axis. XOR is local in both forms.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

import numpy as np

from peerd.kernels.arrays import U8
from peerd.kernels.parallel import checkpoint
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.streams import Purpose

Value = TypeVar("Value")

MEMBERS = 3
# More than any circuit is deep, so that a site outside a committee need not count its hops.
_HOPS_PER_STEP = 64


@dataclass(frozen=True)
class Hop:
    """What one site sends, and how many bytes it awaits, by site. Every member yields one at each hop."""

    sends: Mapping[int, U8] = field(default_factory=dict)
    awaits: Mapping[int, int] = field(default_factory=dict)


Circuit = Generator[Hop, dict[int, U8], Value]


class Committee:
    """One member's part. The leader is A, and the two sites after it are B and C."""

    def __init__(self, sums: MaskedSums, leader: int) -> None:
        me, sites = sums.participant.me, len(sums.participant.sites)
        self.members = [(leader + role) % sites for role in range(MEMBERS)]
        self.role = self.members.index(me)
        self._next, self._previous = self.members[(self.role + 1) % MEMBERS], self.members[self.role - 1]
        self.with_next = sums.keys.stream(self._next, Purpose.SHARES, sums.step, leader)
        self.with_previous = sums.keys.stream(self._previous, Purpose.SHARES, sums.step, leader)

    @staticmethod
    def includes_me(sums: MaskedSums, leader: int) -> bool:
        return (sums.participant.me - leader) % len(sums.participant.sites) < MEMBERS

    def reshare(self, *additive: U8) -> Circuit[list[U8]]:
        """Replicates each array, all in one hop."""
        size = sum(shares.size for shares in additive)
        both = np.empty((2, size), np.uint8)
        np.concatenate(additive, axis=None, out=both[0])
        both[0] ^= self.with_next.draw(size)
        both[0] ^= self.with_previous.draw(size)
        both[1] = (yield Hop({self._previous: both[0]}, {self._next: size}))[self._next]
        replicated, start = [], 0
        for shares in additive:
            replicated.append(both[:, start : start + shares.size].reshape(2, *shares.shape))
            start += shares.size
        return replicated

    def reveal(self, additive: U8) -> Circuit[U8 | None]:
        """Opens a row of bits to the leader alone."""
        leader, second, third = self.members
        if self.role == 0:
            received = yield Hop(awaits={second: additive.size, third: additive.size})
            return additive ^ received[second] ^ received[third]
        mask = (self.with_next if self.role == 1 else self.with_previous).draw(additive.size)
        yield Hop({leader: additive ^ mask})
        return None


def product(left: U8, right: U8) -> U8:
    """Additive shares of the AND of replicated bits."""
    shares: U8 = (left[0] & (right[0] ^ right[1])) ^ (left[1] & right[0])
    return shares


def in_lockstep(sums: MaskedSums, circuits: Mapping[int, Circuit[U8 | None]]) -> Steps[U8 | None]:
    """Runs this site's part of each leader's circuit, with one message a hop to any site. Returns what it is shown."""
    participant, shown = sums.participant, None
    inputs: dict[int, dict[int, U8] | None] = dict.fromkeys(sorted(circuits))
    for step in count(sums.step * _HOPS_PER_STEP):
        hops: dict[int, Hop] = {}
        for leader, received in inputs.items():
            checkpoint()
            try:
                hops[leader] = next(circuits[leader]) if received is None else circuits[leader].send(received)
            except StopIteration as finished:
                shown = finished.value if leader == participant.me else shown
        if not hops:
            break
        outgoing: dict[int, list[bytes]] = {}
        awaited: dict[int, dict[int, int]] = {}
        for leader, hop in hops.items():
            for site, part in hop.sends.items():
                outgoing.setdefault(site, []).append(part.tobytes())
            for site, size in hop.awaits.items():
                awaited.setdefault(site, {})[leader] = size
        for site in sums.successors_first(outgoing):
            yield Send([site], Message(Kind.SHARES, step, b"".join(outgoing.pop(site))))
        parts = (yield from _receive(sums, step, awaited)) if awaited else {}
        inputs = {leader: {site: parts[site][leader] for site in hop.awaits} for leader, hop in hops.items()}
    return shown


def _receive(sums: MaskedSums, step: int, sizes: dict[int, dict[int, int]]) -> Steps[dict[int, dict[int, U8]]]:
    """Both the sizes and the parts are by sender, then by leader."""
    return sums.participant.read_each(
        (yield Receive(sorted(sizes), Kind.SHARES, step)),
        lambda site, reader: {
            leader: np.frombuffer(reader.take(size), np.uint8) for leader, size in sizes[site].items()
        },
    )
