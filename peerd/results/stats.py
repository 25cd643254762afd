"""The figures of a round, as `--stats` saves them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from peerd.mining.query import Query
from peerd.protocols.core.outcome import Outcome, SiteFigures
from peerd.wording import moment


@dataclass(frozen=True)
class RoundFacts:
    """What is known of a round besides its itemsets."""

    query: Query
    baskets: int
    min_count: int
    seconds: float
    sites: Sequence[SiteFigures]
    round_id: str | None = None
    dataset: str | None = None
    left_out: Sequence[str] = ()
    any_behind: bool = False
    starter: str | None = None
    analyst: str | None = None
    rows_where: str | None = None
    """With `read_roll_up`, what was applied to files as they were read. A mesh has its own in the query."""
    read_roll_up: str | None = None

    def __post_init__(self) -> None:
        # The miners cap a count that no itemset can reach. Users are shown the one they asked for.
        if isinstance(self.query.threshold.minimum, int):
            object.__setattr__(self, "min_count", self.query.threshold.minimum)

    @staticmethod
    def of(outcome: Outcome, seconds: float) -> "RoundFacts":
        sizes = outcome.lattice.baskets, outcome.lattice.min_count
        return RoundFacts(
            outcome.query,
            *sizes,
            seconds,
            outcome.sites,
            outcome.round_id,
            outcome.dataset,
            outcome.left_out,
            outcome.any_behind,
            # A round among throw-away sites has no id, and nobody there asked.
            outcome.round_id and outcome.starter,
            outcome.analyst,
        )

    def stats(self, itemsets: int) -> dict[str, Any]:
        read_roll_up = {"column": self.read_roll_up, "items": None, "digest": None} if self.read_roll_up else None
        return {
            "protocol": self.query.protocol,
            "baskets": self.baskets,
            "min_count": self.min_count,
            "least_group": self.query.least_group or None,
            "target": self.query.target,
            "max_len": self.query.max_len,
            "itemsets": itemsets,
            "seconds": round(self.seconds, 6),
            "round": self.round_id,
            "dataset": self.dataset,
            "left_out": list(self.left_out),
            "starter": self.starter,
            "analyst": self.analyst,
            "since": moment(self.query.since),
            "until": moment(self.query.until),
            "where": str(self.query.where) if self.query.where else self.rows_where,
            "roll_up": asdict(self.query.roll_up) if self.query.roll_up else read_roll_up,
            "any_behind": self.any_behind,
            "sites": [asdict(site) | {"latest": moment(site.latest)} for site in self.sites],
        }


def round_stats(outcome: Outcome, seconds: float, itemsets: int) -> dict[str, Any]:
    return RoundFacts.of(outcome, seconds).stats(itemsets)
