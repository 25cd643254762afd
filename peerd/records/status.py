"""What a site says about itself, and what `peerd status` gathers."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    name: str = ""
    fingerprint: bytes = b""


@dataclass(frozen=True)
class OfferedDataset:
    name: str = ""
    baskets: int | None = None
    snapshot: int | None = None
    latest: int | None = None


@dataclass(frozen=True)
class RunningRound:
    round: int = 0
    starter: str = ""
    level: int = 0
    queued: bool = False


@dataclass(frozen=True)
class Description:
    release: str = ""
    wire_version: int = 0
    datasets: Sequence[OfferedDataset] = ()
    rounds: Sequence[RunningRound] = ()
    members: Sequence[Member] = ()
    trouble: str = ""
    allows_without: bool = False
    sharing: str = ""


@dataclass(frozen=True)
class SiteStatus:
    name: str = ""
    address: str = ""
    expires: int = 0
    description: Description | None = None
    silence: str = ""
    """Why there is no description."""


@dataclass(frozen=True)
class MeshStatus:
    name: str = ""
    sites: Sequence[SiteStatus] = ()
    warnings: Sequence[str] = ()
