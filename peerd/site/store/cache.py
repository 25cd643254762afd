"""Keeps the counting structures of recent snapshots in memory, so that a second round skips the store."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import replace

from peerd.kernels.arrays import I64
from peerd.mining.levelwise.counter import Counter
from peerd.mining.selection import Selection
from peerd.site.store import fingerprints
from peerd.site.store.catalog import Snapshot

_KEPT = 4
_Key = tuple[Snapshot, Selection]


class CounterCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: OrderedDict[_Key, Counter] = OrderedDict()

    def of(self, snapshot: Snapshot, selection: Selection) -> Counter:
        return self._kept((snapshot, selection), lambda: Counter(snapshot.segments, selection))

    def sketch(self, snapshot: Snapshot, selection: Selection) -> I64:
        """Of the selected baskets before any roll-up, which would make the same baskets look different."""
        return fingerprints.sketch(next(self.of(snapshot, replace(selection, roll_up=None)).blocks()))

    def release(self, deleted: Collection[str]) -> None:
        """A running round holds on to its own."""
        with self._lock:
            self._recent = OrderedDict(
                (key, kept)
                for key, kept in self._recent.items()
                if not any(one.name in deleted for one in key[0].segments)
            )

    def _kept(self, key: _Key, build: Callable[[], Counter]) -> Counter:
        with self._lock:
            counter = self._recent.get(key)
        counter = build() if counter is None else counter
        with self._lock:
            self._recent[key] = counter
            self._recent.move_to_end(key)
            if len(self._recent) > _KEPT:
                self._recent.popitem(last=False)
        return counter
