"""Chooses a level's aggregators: the sites that sum everyone's counts, each for a share of the candidates."""

from peerd.protocols.core.participant import Participant

# A further aggregator costs each site some 50 bytes of message headers, so it must take on many times that.
_BYTES_PER_AGGREGATOR = 2_000
# With fewer sites than this, an aggregator's link has room for more bytes from each.
_LARGE_MESH = 16


class AggregatorRotation:
    """Assigns the role round-robin. The starter has it for level 1, so this begins with the site after it."""

    def __init__(self, participant: Participant) -> None:
        self.sites, self._next = len(participant.sites), participant.starter + 1

    def take(self, count: int) -> list[int]:
        aggregators = [(self._next + index) % self.sites for index in range(count)]
        self._next += count
        return aggregators

    def take_for(self, payload_bytes: int) -> list[int]:
        """As many aggregators as are needed when each site sends about this much."""
        wanted = 1 + payload_bytes * min(self.sites, _LARGE_MESH) // (_BYTES_PER_AGGREGATOR * _LARGE_MESH)
        return self.take(min(wanted, self.sites))


def share_of(size: int, index: int, aggregators: int) -> slice:
    """The range of `size` candidates that the aggregator at `index` sums."""
    return slice(size * index // aggregators, size * (index + 1) // aggregators)
