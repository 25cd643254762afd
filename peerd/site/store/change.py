"""One change to a data set. New segment files are written first, and one transaction then swaps them in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from peerd.kernels.arrays import I64, Flags
from peerd.mining.baskets import Baskets
from peerd.packing.baskets import compacted
from peerd.site.config.files import sync_folder
from peerd.site.store import audit, catalog, space
from peerd.site.store.catalog import Ingest, Snapshot
from peerd.site.store.segments import Segment
from peerd.site.store.store import Store


class Change:
    def __init__(self, store: Store, before: Snapshot) -> None:
        self.store, self.before = store, before
        self.dataset = before.dataset
        """The row as it is to be."""
        self.removed: list[Segment] = []
        self.removed_ingests: set[int] = set()
        """Besides those that lose their last basket."""
        self.dropping = ""
        """For the audit log: which baskets go for good."""
        self._added: list[Segment] = []
        self._ingests: list[tuple[Ingest, Sequence[Segment]]] = []
        self._written: list[Segment] = []

    def write(self, baskets: Baskets, ingests: I64 | int) -> Segment:
        """A new file, which goes again unless the change is committed."""
        self._written.append(Segment.write(self.store.files.folder, compacted(baskets), ingests))
        return self._written[-1]

    def without(self, segment: Segment, going: Flags) -> list[Segment]:
        """What is left of a segment: itself, a new one, or nothing."""
        if not going.any():
            return [segment]
        staying = np.flatnonzero(~going)
        return [self.write(segment.load_all().take(staying), segment.ingests()[staying])] if len(staying) else []

    def remove(self, segment: Segment, going: Flags) -> None:
        if going.any():
            self.swap([segment], self.without(segment, going))

    def swap(self, old: Sequence[Segment], new: Sequence[Segment]) -> None:
        self.removed += old
        self._added += new

    def add_ingest(self, ingest: Ingest, segments: Sequence[Segment]) -> None:
        self._ingests.append((ingest, segments))

    def commit(self, *, same_baskets: bool = False) -> Snapshot:
        """The change may then go on from the new snapshot, which has a new number unless it has the `same_baskets`."""
        store, gone = self.store, {segment.name for segment in self.removed}
        staying = [*(segment for segment in self.before.segments if segment.name not in gone), *self._added]
        emptied = _ingests_in(self.removed) - _ingests_in(staying) if gone else set()
        if (gone or self._ingests or self.removed_ingests) and not same_baskets:
            self.dataset = replace(self.dataset, snapshot=self.dataset.snapshot + 1)
        sync_folder(store.files.folder)
        with store.database.writing() as connection:
            if self.before.id is None:
                # What is left of a data set that was too damaged to read.
                gone.update(catalog.remove_dataset(connection, self.dataset.name))
            dataset_id = self.before.id or catalog.add_dataset(connection, self.dataset.name)
            catalog.remove(connection, gone, emptied | self.removed_ingests)
            catalog.add_segments(connection, dataset_id, (segment.head for segment in self._added))
            for ingest, segments in self._ingests:
                number = catalog.add_ingest(connection, dataset_id, ingest)
                heads = (replace(one.head, shares=[replace(one.total, ingest=number)]) for one in segments)
                catalog.add_segments(connection, dataset_id, heads)
            catalog.write_dataset(connection, dataset_id, self.dataset)
            if self.dropping:
                audit.append(connection, "drop", self.dataset.name, self.dropping)
        self.dropping = ""
        store.files.retire(gone)
        store.sweep()
        self.before = store.snapshot(self.dataset.name)
        self.dataset, self.removed, self.removed_ingests, self._added, self._ingests = (
            self.before.dataset,
            [],
            set(),
            [],
            [],
        )
        space.keep_reserve(store.folder, max((segment.size for segment in self.before.segments), default=0))
        return self.before

    def discard(self) -> None:
        self.store.discard(self._written)


@contextmanager
def changing(store: Store, before: Snapshot) -> Iterator[Change]:
    """The caller holds `store.changing`, and has read `before` under it."""
    change = Change(store, before)
    try:
        yield change
    finally:
        change.discard()


def _ingests_in(segments: Sequence[Segment]) -> set[int]:
    return {share.ingest for segment in segments for share in segment.head.shares}
