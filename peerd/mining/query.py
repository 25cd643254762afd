"""The question that a round answers."""

from dataclasses import dataclass
from typing import Literal, get_args

from peerd.errors import InputError
from peerd.limits import MAX_LEAST_GROUP
from peerd.mining.filters import Condition
from peerd.mining.roll_up import RollUpSummary
from peerd.mining.selection import Selection
from peerd.mining.thresholds import Threshold, read_positive
from peerd.mining.window import Window

Target = Literal["all", "closed", "maximal"]
TARGETS: tuple[Target, ...] = get_args(Target)


@dataclass(frozen=True)
class Query:
    threshold: Threshold
    target: Target = "all"
    max_len: int | None = None
    protocol: str = "lean"
    since: int | None = None
    """With `until`, keeps the baskets in [since, until): microseconds since 1970 UTC."""
    until: int | None = None
    by_site: bool = False
    """Whether the site that asks also gets each site's own counts."""
    allow_behind: bool = False
    """Whether to mine on when a site's data ends too early for the time window."""
    allow_mixed_grains: bool = False
    where: Condition | None = None
    """For a running mesh, as is `roll_up`. Files have both applied as they are read."""
    roll_up: RollUpSummary | None = None
    least_group: int = 0
    """The floor that is asked for, or 0. In an outcome, the one that held: a member's policy may have raised it."""

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise InputError(f"--target must be one of {', '.join(TARGETS)}, not {self.target!r}")
        if self.max_len is not None:
            read_positive(self.max_len, "--max-len")
        if self.least_group != 0 and read_positive(self.least_group, "--least-group") > MAX_LEAST_GROUP:
            raise InputError(f"--least-group must be at most {MAX_LEAST_GROUP:,}, not {self.least_group:,}")
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("--since must be earlier than --until")
        if self.where is not None:
            self.where.check()

    @property
    def window(self) -> Window:
        return Window(self.since, self.until)

    @property
    def selection(self) -> Selection:
        """Without the roll-up, whose table travels apart."""
        return Selection(self.window, self.where)

    @property
    def last_level(self) -> int | None:
        """The length of the longest itemsets to count. Telling closed or maximal ones takes one more level."""
        return None if self.max_len is None else self.max_len + (self.target != "all")
