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
class Probe:
    """One member's attempt to reach another at its address."""

    member: str = ""
    problem: str = ""
    by_proxy: bool = False
    own_fault: bool = False
    its_fault: bool = False


@dataclass(frozen=True)
class Probes:
    probes: Sequence[Probe] = ()


@dataclass(frozen=True)
class Link:
    source: str = ""
    target: str = ""
    relays: Sequence[str] = ()
    """Those that lead there, the preferred one first. Empty if it is dialled directly."""
    by_proxy: bool = False
    problem: str = ""


@dataclass(frozen=True)
class SiteStatus:
    name: str = ""
    address: str = ""
    expires: int = 0
    description: Description | None = None
    silence: str = ""
    """Why there is no description."""
    role: str = ""
    joining: bool = False
    fault: str = ""
    """Set if it reaches nobody, or nobody reaches it, and the cause lies with it."""


@dataclass(frozen=True)
class MeshStatus:
    name: str = ""
    sites: Sequence[SiteStatus] = ()
    warnings: Sequence[str] = ()
    links: Sequence[Link] = ()
