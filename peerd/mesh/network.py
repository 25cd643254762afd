"""The simulator's network: what a link is like, and what goes wrong on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from peerd.errors import InputError


@dataclass(frozen=True)
class Network:
    """Each site has one link, as fast up as down. A message queues for its sender's link, then for its receiver's."""

    latency_seconds: float = 0.05
    """One way."""
    bits_per_second: float = 10e6
    jitter_seconds: float = 0.0
    """Each message is held up by a random time of at most this, so that messages overtake each other."""
    loss: float = 0.0
    """The probability that a call is lost, and again that its reply is. Either way the sender tries again."""
    duplication: float = 0.0
    retry_seconds: float = 0.5
    attempts: int = 60
    """After this many losses in a row the sender gives up, and the round fails."""
    crashes: Mapping[str, int] = field(default_factory=dict)
    """A site named here dies when it has made that many calls."""

    def __post_init__(self) -> None:
        if not (0 <= self.latency_seconds <= 3600 and 0 <= self.jitter_seconds <= 3600 and self.bits_per_second >= 1):
            raise InputError(
                "a link needs a latency and a jitter from 0 to an hour, and a bandwidth of at least 1 bit/s"
            )
        if not (0 <= self.loss <= 1 and 0 <= self.duplication <= 1):
            raise InputError("loss and duplication are probabilities, from 0 to 1")
