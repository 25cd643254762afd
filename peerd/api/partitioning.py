"""The options that divide the baskets among new sites."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

from peerd.errors import InputError
from peerd.mesh.partition import deal
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.mining.thresholds import read_positive
from peerd.protocols.registry import protocol_named


@dataclass(frozen=True)
class Partitioning:
    """Without `sites`, the baskets stay at the sites that they were read for."""

    sites: int | None = None
    split: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int | Integral) or self.seed < 0:
            raise InputError(f"--seed must be a whole number, 0 or more, not {self.seed!r}")
        if self.sites is not None:
            read_positive(self.sites, "--sites")
        elif self.split is not None:
            raise InputError("--split says how to partition the baskets: pass --sites N too")

    def check(self, query: Query, site_column: str | None) -> None:
        if self.sites is not None and site_column is not None:
            raise InputError("--sites and --site-column both decide the sites: pass one of them")
        if protocol_named(query.protocol).needs_stratified_split and self.split == "contiguous":
            raise InputError(f"{query.protocol} begins with the stratified split: drop --split contiguous, or use fdm")

    def apply(self, sites: Mapping[str, Baskets]) -> Mapping[str, Baskets]:
        if self.sites is None:
            return sites
        return deal(Baskets.concatenate(list(sites.values())), self.sites, self.split or "stratified", self.seed)
