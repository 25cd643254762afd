"""Which sites sum the counts of a level."""

from peerd.protocols.core.participant import Participant

# A further owner costs each site some 50 bytes of envelopes, so it must take on many times that.
_BYTES_PER_OWNER = 2_000
# In a smaller mesh than this, an owner's link has room for more from each site.
_FULL_MESH = 16


class Rota:
    """Hands the role on from site to site, beginning with the starter."""

    def __init__(self, participant: Participant) -> None:
        self.sites, self._next = len(participant.sites), participant.starter

    def take(self, payload_bytes: int) -> list[int]:
        """The next owners: as many as are needed when each site sends about this much."""
        wanted = 1 + payload_bytes * min(self.sites, _FULL_MESH) // (_BYTES_PER_OWNER * _FULL_MESH)
        return self.take_exactly(min(wanted, self.sites))

    def take_exactly(self, count: int) -> list[int]:
        owners = [(self._next + turn) % self.sites for turn in range(count)]
        self._next += count
        return owners


def share_of(size: int, turn: int, owners: int) -> slice:
    """The run of `size` candidates that falls to one of the owners."""
    return slice(size * turn // owners, size * (turn + 1) // owners)
