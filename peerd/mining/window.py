"""A time window, and the baskets in it."""

from dataclasses import dataclass

import numpy as np

from peerd.errors import InputError
from peerd.mining.baskets import NO_TIME, Baskets


@dataclass(frozen=True)
class Window:
    """[since, until), in microseconds since 1970 UTC. None leaves that end open."""

    since: int | None = None
    until: int | None = None

    def __bool__(self) -> bool:
        return self.since is not None or self.until is not None

    def select(self, baskets: Baskets) -> Baskets:
        if not self or not len(baskets):
            return baskets
        times = baskets.times
        timeless = len(baskets) if times is None else np.count_nonzero(times == NO_TIME)
        if times is None or timeless:
            way_out = "Read them with --time-column"
            if timeless < len(baskets):
                way_out = "Fill in their times or leave them out, and read every input with --time-column"
            raise InputError(
                f"--since and --until need a time for every basket, but {timeless:,} of {len(baskets):,} have none. "
                f"{way_out}."
            )
        inside = np.ones(len(baskets), bool)
        if self.since is not None:
            inside &= times >= self.since
        if self.until is not None:
            inside &= times < self.until
        return baskets.take(np.flatnonzero(inside))


ALL_TIME = Window()
