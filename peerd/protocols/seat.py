"""All that one site brings to a round."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from peerd.mining.counter import Counter
from peerd.mining.query import Query


@dataclass(frozen=True)
class Seat:
    sites: Sequence[str]
    """The names of the round's sites, sorted. A site's number is its position here."""
    me: int
    starter: int
    query: Query
    counter: Counter
    """This site's baskets, already cut to the query's span of time."""
    snapshot: int = 0
    """Which state of the site's data set those baskets are."""
    admit: Callable[[int], None] = lambda least: None
    """Called, before any name or count leaves, with this site's threshold (the global one under `private`).

    The site's policy raises here to refuse the round.
    """
    random_bytes: Callable[[int], bytes] = os.urandom

    @property
    def everyone(self) -> range:
        return range(len(self.sites))

    @property
    def others(self) -> list[int]:
        return [site for site in self.everyone if site != self.me]
