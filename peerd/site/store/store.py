"""A daemon's store: snapshots of its data sets for rounds to read, and the one lock under which they change."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

import numpy as np

from peerd.errors import Code, PeerdError
from peerd.kernels.arrays import U64
from peerd.memory import default_budget
from peerd.mining.texts import Texts
from peerd.records.datasets import DatasetRecord
from peerd.site.store import catalog, hashes, migrations, space
from peerd.site.store.catalog import Snapshot
from peerd.site.store.database import DamageError, Database
from peerd.site.store.segment_files import SegmentFiles, make_folder
from peerd.site.store.segments import FOLDER, Segment

# The share of the memory that may hold stored ids' hashes from one ingest to the next.
_ID_CACHE_SHARE = 8


class Store:
    def __init__(self, path: Path) -> None:
        """Only for whoever holds the folder: it migrates the store, and deletes what a crash left behind."""
        self.folder = path.parent
        if not (path.exists() and path.stat().st_size) and any((self.folder / FOLDER).glob("*")):
            raise PeerdError(
                f"{path} is missing, and the baskets in {FOLDER}/ cannot be read without it. "
                "Put it back, restore a backup, or remove that folder to start with an empty store.",
                code=Code.STORE_DAMAGED,
            )
        space.use_reserve(self.folder)
        self.database = Database(path)
        self.database.keep_temporary_files_beside_it()
        migrations.migrate(self.database)
        self.files = SegmentFiles(self.folder / FOLDER)
        make_folder(self.files.folder)
        self.memory_bytes = default_budget()
        self.on_release: list[Callable[[Sequence[str]], None]] = []
        """Each is called with the names of segments that have been deleted."""
        self.changing = threading.RLock()
        """Held to change a data set. Rounds never wait for it."""
        self._snapshots: dict[str, Snapshot] = {}
        self._id_hashes: dict[str, U64] = {}
        # While any list of segments is damaged, a file that seems unused may not be.
        with suppress(PeerdError):
            self.snapshots()
            with self.database.reading() as connection:
                self.files.retire_all_but(set(catalog.segment_names(connection)))
            self.sweep()

    def close(self) -> None:
        self.database.close()

    def snapshot(self, name: str) -> Snapshot:
        """The present one, which is empty if there is no such data set. Its files may go at the next change."""
        with self.database.reading() as connection:
            snapshot = catalog.read_snapshot(connection, self.files.folder, name, self._snapshots.get(name))
        if snapshot.id is not None:
            self._snapshots[name] = snapshot
        return snapshot

    def names(self) -> list[str]:
        with self.database.reading() as connection:
            return catalog.names(connection)

    def snapshots(self) -> list[Snapshot]:
        """Of the data sets that exist for a round."""
        return [snapshot for snapshot in map(self.snapshot, self.names()) if snapshot.dataset.ingests]

    def datasets(self) -> list[DatasetRecord]:
        with self.database.reading() as connection:
            found = [catalog.read_snapshot(connection, self.files.folder, name) for name in catalog.names(connection)]
            return [one.record(catalog.list_ingests(connection, one)) for one in found if one.dataset.ingests]

    @contextmanager
    def pinned(self, name: str) -> Iterator[Snapshot]:
        """For a round. Whatever is ingested or dropped meanwhile, the snapshot's files stay until it ends."""
        with self._pinned(name) as snapshot:
            if not snapshot.dataset.ingests:
                raise PeerdError(
                    f"it has no data set {name!r}. Run `peerd ingest` there, or name another with --dataset.",
                    code=Code.NO_DATASET,
                )
            snapshot.check_whole()
            yield snapshot

    @contextmanager
    def _pinned(self, name: str) -> Iterator[Snapshot]:
        with self.files.lock:
            snapshot = self.snapshot(name)
            names = frozenset(segment.name for segment in snapshot.segments)
            self.files.pin(names)
        try:
            yield snapshot
        finally:
            self.files.unpin(names)
            self.sweep()

    def sweep(self) -> None:
        if deleted := self.files.sweep():
            for name in deleted:
                self._id_hashes.pop(name, None)
            for callback in self.on_release:
                callback(deleted)

    def discard(self, segments: Sequence[Segment]) -> None:
        """Deletes those of these new files that no commit has listed. If that is unknown, the next start does."""
        with suppress(PeerdError), self.database.reading() as connection:
            for segment in segments:
                if not catalog.is_listed(connection, segment.name):
                    segment.path.unlink(missing_ok=True)

    def forget(self, name: str) -> None:
        """After baskets were dropped: what is in memory must not outlast them."""
        with self.files.lock:
            self._snapshots.pop(name, None)

    def labels_for(self, dataset: str, names: Iterable[str]) -> dict[str, str]:
        """Where ingests disagree, the latest wins. Older segments are read only for the names that still lack one."""
        labels: dict[str, str] = {}
        with self._pinned(dataset) as snapshot:
            labelled = sorted(
                (one for one in snapshot.segments if "labels" in one.fields), key=attrgetter("total.ingest")
            )
            wanted = list(set(names)) if labelled else []
            name_hashes, lacking = hashes.of_texts(Texts.of(wanted)), np.arange(len(wanted))
            while labelled and len(lacking):
                found, texts = labelled.pop().labels(name_hashes[lacking])
                labels.update(zip([wanted[at] for at in lacking[found].tolist()], texts, strict=True))
                lacking = np.delete(lacking, found)
        return labels

    def id_hashes(self, segment: Segment) -> U64:
        """Kept in memory as far as there is room, since every ingest may have to look through all of them."""
        found = self._id_hashes.get(segment.name)
        if found is None:
            found = segment.id_hashes()
            held = sum(array.nbytes for array in list(self._id_hashes.values()))
            if held + found.nbytes <= self.memory_bytes // _ID_CACHE_SHARE:
                self._id_hashes[segment.name] = found
        return found

    def describe(self, name: str) -> DatasetRecord:
        """Empty if there is no such data set, or if it is damaged and only a replace can go into it."""
        with suppress(DamageError):
            return self.snapshot(name).record()
        return DatasetRecord(name)
