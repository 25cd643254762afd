"""Corrections that leave nothing to store: all of a basket's rows are now void, or it is now an erased customer's."""

from collections.abc import Sequence

import numpy as np

from peerd.kernels.arrays import U64
from peerd.kernels.fingerprints import intersect
from peerd.kernels.repeats import Mark
from peerd.mining.baskets import NO_TIME
from peerd.mining.texts import Texts
from peerd.mining.window import Window
from peerd.site.store import hashes
from peerd.site.store.ingest.join import Entry
from peerd.site.store.ingest.repeated_ids import shown_id, taken_ids_error
from peerd.site.store.segments import first_and_last
from peerd.site.store.store import Store


class EmptiedIds:
    def __init__(self) -> None:
        self._hashes: list[U64] = []
        self._ends: list[tuple[int, bytes]] = []

    def add(self, ids: Texts) -> None:
        """Those that the input also has as baskets are ignored."""
        if len(ids):
            self._hashes.append(hashes.of_texts(ids))
            self._ends += [(len(end), end) for end in first_and_last(ids)]

    def mark(self, store: Store, entries: Sequence[Entry], days: Window, rule: str) -> int:
        """Marks the stored baskets with these ids, but for those with a time outside `days`, and counts them."""
        if not self._hashes or rule == "keep":
            return 0
        ids, count = np.unique(np.concatenate(self._hashes)), 0
        with_ids = [entry for entry in entries if "ids" in entry.segment.fields]
        for entry in with_ids:
            if entry.source:
                ids = np.setdiff1d(ids, entry.segment.id_hashes())
        first, last = min(self._ends), max(self._ends)
        for entry in with_ids:
            start, end = entry.segment.id_range
            if entry.source or start > last or end < first or not intersect(ids, store.id_hashes(entry.segment)):
                continue
            baskets = entry.segment.load_all()
            assert baskets.ids is not None
            times = hashes.times_of(baskets)
            going = np.isin(hashes.of_texts(baskets.ids), ids) & ((times == NO_TIME) | days.inside(times))
            going &= entry.unsettled()
            if going.any() and not rule:
                raise taken_ids_error("the input", int(going.sum()), shown_id(baskets, int(going.argmax())), rule)
            entry.mark(going, Mark.MATCHED | Mark.REMOVED)
            count += int(going.sum())
        return count
