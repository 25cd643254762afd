"""What a protocol says to its driver. A protocol is a generator that yields these."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar


class Kind(Enum):
    """The kinds of message. Each value names the RPC of the Peer service that carries it."""

    PRODUCTS = "SendProducts"
    ROSTER = "ExchangeRoster"
    LOCAL_LARGE = "SendLocalLarge"
    POLL = "PollRequest"
    POLL_REPLY = "PollReply"
    LFCI = "BroadcastLFCI"
    SUPPORT = "BroadcastSupport"
    SEED = "ShareSeed"
    MASKED = "SendMasked"
    SHARES = "SendShares"
    SITE_COUNTS = "SendSiteCounts"
    DIGEST = "ReportDigest"
    VERDICT = "ConfirmResult"


@dataclass(frozen=True)
class Message:
    """In one round a site sends another at most one message of each kind and step, so a repeat can be ignored."""

    kind: Kind
    step: int
    payload: bytes


@dataclass(frozen=True)
class Send:
    """Sends a copy to each of these sites. A copy to oneself is delivered and costs nothing."""

    to: Sequence[int]
    message: Message
    counts: int = 0
    """How many itemsets with a support it carries: the papers' measure of traffic."""


@dataclass(frozen=True)
class Receive:
    """Waits for this message from each of these sites. The yield gives their payloads, by sender."""

    senders: Sequence[int]
    kind: Kind
    step: int


@dataclass(frozen=True)
class Progress:
    """A level is decided."""

    level: int
    candidates: int
    frequent: int


Value = TypeVar("Value")
Steps = Generator[Send | Receive | Progress, dict[int, bytes], Value]
