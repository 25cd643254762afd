"""For a `by_site` query: after the protocol, each site tells the starter its own count of every itemset found."""

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import U32
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import Counter
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_counts, read_counts
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant


def local_counts(counter: Counter, lattice: Lattice) -> list[U32]:
    """One site's counts of the rows of each level."""
    if not lattice.levels:
        return []
    levels = [Candidates.listing(lattice.levels[:end], lattice.baskets) for end in range(2, len(lattice.levels) + 1)]
    longer = counter.ranked(lattice.names).count_each(levels)
    return [counter.counts_of(lattice.names), *longer]


def gather_site_counts(participant: Participant, lattice: Lattice) -> Steps[list[list[U32]] | None]:
    mine = local_counts(participant.counter, lattice)
    message = Message(Kind.SITE_COUNTS, 0, b"".join(map(pack_counts, mine)))
    yield Send([participant.starter], message, sum(map(len, mine)))
    if participant.me != participant.starter:
        return None

    def read(_: int, reader: Reader) -> list[U32]:
        theirs = [read_counts(reader, len(level), lattice.baskets) for level in lattice.levels]
        if any(np.any(counts > level.counts) for counts, level in zip(theirs, lattice.levels, strict=True)):
            raise BadMessageError("its own count of an itemset is above the total")
        return theirs

    return list(participant.read_each((yield Receive(participant.everyone, Kind.SITE_COUNTS, 0)), read).values())
