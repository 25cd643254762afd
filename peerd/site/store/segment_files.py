"""The folder of segment files: a file goes once no data set lists it and nobody reads it."""

import fcntl
import os
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from peerd.site.config.files import give_to_owner


def make_folder(folder: Path) -> None:
    if not folder.exists():
        folder.mkdir(0o700)
        give_to_owner(folder, folder.parent)


@contextmanager
def locked(folder: Path, kind: int = fcntl.LOCK_SH) -> Iterator[None]:
    """While another process holds the shared lock, the daemon deletes no file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)


class SegmentFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        """Whoever holds it from reading a snapshot until pinning it cannot lose a file in between."""
        self._pins: Counter[Collection[str]] = Counter()
        self._obsolete: set[str] = set()

    def pin(self, names: frozenset[str]) -> None:
        with self.lock:
            self._pins[names] += 1

    def unpin(self, names: frozenset[str]) -> None:
        with self.lock:
            self._pins -= Counter([names])

    def retire(self, names: Iterable[str]) -> None:
        with self.lock:
            self._obsolete.update(names)

    def retire_all_but(self, names: Collection[str]) -> None:
        self.retire(path.name for path in self.folder.iterdir() if path.name not in names)

    def sweep(self) -> list[str]:
        """Deletes the retired files that are free, and gives their names."""
        with self.lock, suppress(BlockingIOError):
            if free := list(self._obsolete.difference(*self._pins)):
                with locked(self.folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    # A name from a damaged catalogue could be any text.
                    for name in filter(str.isalnum, free):
                        (self.folder / name).unlink(missing_ok=True)
                self._obsolete.difference_update(free)
                return free
        return []

    @property
    def any_retired(self) -> bool:
        return bool(self._obsolete)
