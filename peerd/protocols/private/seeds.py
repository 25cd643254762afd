"""A private round's first messages: every site sends every other a seed and its floor."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from peerd.limits import MAX_LEAST_GROUP
from peerd.protocols.coding.payload import Reader, pack_numbers
from peerd.protocols.core.consent import MAX_COHORTS_OFFERED
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.private.streams import KEY_BYTES, PairKeys

_SALT_BYTES = 16


@dataclass(frozen=True)
class Terms:
    """What a site states beside its seed. Only the starter gives a salt and cohorts."""

    least_group: int
    salt: bytes = b""
    cohorts: Sequence[int] = ()


def exchange_seeds(participant: Participant) -> Steps[tuple[PairKeys, Terms]]:
    """The terms are the starter's, with the highest floor."""
    sent = {site: participant.random_bytes(KEY_BYTES) for site in participant.others}
    own, stated = Terms(participant.least_group), pack_numbers(participant.least_group)
    if participant.me == participant.starter:
        own = Terms(own.least_group, participant.random_bytes(_SALT_BYTES), participant.consent.cohorts())
        stated += own.salt + pack_numbers(len(own.cohorts)) + struct.pack(f"<{len(own.cohorts)}I", *own.cohorts)
    for site, seed in sent.items():
        yield Send([site], Message(Kind.SEED, 0, seed + stated))
    terms = {participant.me: own}

    def read(sender: int, reader: Reader) -> bytes:
        seed, floor = reader.take(KEY_BYTES), reader.number(MAX_LEAST_GROUP)
        terms[sender] = Terms(floor)
        if sender == participant.starter:
            salt, count = reader.take(_SALT_BYTES), reader.number(MAX_COHORTS_OFFERED)
            terms[sender] = Terms(floor, salt, struct.unpack(f"<{count}I", reader.take(4 * count)))
        return seed

    received = participant.read_each((yield Receive(participant.others, Kind.SEED, 0)), read)
    floor = max(participant.query.least_group, *(one.least_group for one in terms.values()))
    starters = terms[participant.starter]
    return PairKeys(participant.me, sent, received), Terms(floor, starters.salt, starters.cohorts)
