"""Keeps the counters of the latest rounds, so that a round with the same selection reads only new segments."""

import threading
from collections.abc import Collection

from peerd.kernels.budget import Budget
from peerd.mining.levelwise.counter import Counter
from peerd.mining.selection import Selection
from peerd.site.store.catalog import Snapshot

_KEPT = 4


class CounterCache:
    """Ask it only about a pinned snapshot. No segment can then be released before its counter is here to remove."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._lock = threading.Lock()
        self._recent: list[tuple[Counter, frozenset[str]]] = []
        """Each with the names of the segments that it reads. The latest is last."""

    def of(self, snapshot: Snapshot, selection: Selection) -> Counter:
        with self._lock:
            counter = Counter(snapshot.segments, selection, [earlier for earlier, _ in self._recent])
            self._recent = [entry for entry in self._recent if entry[0].chunks != counter.chunks][1 - _KEPT :]
            unread = sum(chunk.size for chunk in counter.chunks if chunk.kept is None)
            while self._recent and unread > self._budget.loaded.left():
                del self._recent[0]
            read = {part for chunk in counter.chunks for part in chunk.parts}
            self._recent.append((counter, frozenset(segment.name for segment in snapshot.segments if segment in read)))
        # Counters also hold the items' names, so under pressure they go with their baskets.
        self._budget.loaded.claim(self, 0)
        return counter

    def let_go(self) -> None:
        self._recent = []

    def release(self, names: Collection[str]) -> None:
        """Forgets the baskets of these deleted segments."""
        with self._lock:
            self._recent = [(counter, read) for counter, read in self._recent if read.isdisjoint(names)]
