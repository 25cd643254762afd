"""What a finished round leaves at a site."""

from collections.abc import Sequence
from dataclasses import dataclass

from peerd.kernels.arrays import U32
from peerd.mining.levelwise.lattice import Lattice
from peerd.mining.query import Query


@dataclass(frozen=True)
class SiteFigures:
    """None stands for a figure that this site was not told: only the starter gathers everyone's traffic."""

    name: str
    baskets: int | None = None
    snapshot: int | None = None
    bytes_sent: int | None = None
    messages_sent: int | None = None
    counts_sent: int | None = None
    latest: int | None = None
    """The time of the last basket in its data set."""
    behind: bool = False
    """Whether its data ends too early for the time window."""


@dataclass(frozen=True, eq=False)
class Outcome:
    query: Query
    lattice: Lattice
    sites: Sequence[SiteFigures]
    site_counts: Sequence[Sequence[U32]] | None = None
    """At the starter of a `by_site` round: site_counts[site][k] is that site's count of each row of levels[k]."""
    round_id: str | None = None
    dataset: str | None = None
    left_out: Sequence[str] = ()
    """Members that the starter asked to mine without."""
    any_behind: bool = False
    """Known even under a protocol that hides which sites are."""
    starter: str | None = None
    analyst: str | None = None
