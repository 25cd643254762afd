"""A time window, and the baskets in it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import I64, Flags
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.wording import plain_time

DAY = 86_400_000_000
LONGEST_VISIT = DAY // 4
"""How far apart in time the rows of one basket are expected to lie at most."""


@dataclass(frozen=True)
class Window:
    """[since, until), in microseconds since 1970 UTC. None leaves that end open."""

    since: int | None = None
    until: int | None = None

    def __bool__(self) -> bool:
        return self.since is not None or self.until is not None

    def __str__(self) -> str:
        ends = ("from", self.since), ("before", self.until)
        return ", ".join(f"{word} {plain_time(time)}" for word, time in ends if time is not None)

    def touches(self, earliest: int | None, latest: int | None) -> bool:
        """Whether any time from `earliest` to `latest` is inside. Both are None for baskets without times."""
        if earliest is None or latest is None:
            return not self
        return (self.since is None or latest >= self.since) and (self.until is None or earliest < self.until)

    def meets(self, other: "Window") -> bool:
        ends = (self.since, other.until), (other.since, self.until)
        return all(since is None or until is None or since < until for since, until in ends)

    def holds(self, earliest: int | None, latest: int | None) -> bool:
        return self.touches(earliest, earliest) and self.touches(latest, latest)

    def check_times(self, timeless: int, baskets: int) -> None:
        if self and timeless:
            way_out = "Read them with --time-column"
            if timeless < baskets:
                way_out = "Fill in their times or leave them out, and read every input with --time-column"
            raise InputError(
                f"--since and --until need a time for every basket, but {timeless:,} of {baskets:,} have none. "
                f"{way_out}."
            )

    def select(self, baskets: Baskets) -> Baskets:
        if not self or not len(baskets):
            return baskets
        times = np.full(len(baskets), NO_TIME) if baskets.times is None else baskets.times
        self.check_times(int(np.count_nonzero(times == NO_TIME)), len(baskets))
        return baskets.take(np.flatnonzero(self.inside(times)))

    def inside(self, times: I64) -> Flags:
        inside = np.ones(len(times), bool)
        if self.since is not None:
            inside &= times >= self.since
        if self.until is not None:
            inside &= times < self.until
        return inside


ALL_TIME = Window()


def latest_time(blocks: Iterable[Baskets]) -> int | None:
    """The time of the last basket, if any has one."""
    latest = max((block.times.max(initial=NO_TIME) for block in blocks if block.times is not None), default=NO_TIME)
    return None if latest == NO_TIME else int(latest)
