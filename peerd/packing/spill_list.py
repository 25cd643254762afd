"""A list whose elements wait in a temporary file, for inputs that are larger than memory."""

import threading
import weakref
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from peerd.files import writing
from peerd.kernels.parallel import checkpoint
from peerd.mining.rows import Rows

Element = TypeVar("Element")


class Spill(Generic[Element]):
    """The file has no name, so it is gone when the process ends in any way. Threads may read it together."""

    def __init__(self) -> None:
        import tempfile

        with _writing():
            self._file = tempfile.TemporaryFile(prefix="peerd-")  # noqa: SIM115
        self._starts, self._end, self._lock = array("q"), 0, threading.Lock()
        self.close = weakref.finalize(self, self._file.raw.close)

    def append(self, element: Element) -> int:
        """Returns its position."""
        import pickle

        with _writing():
            self._file.seek(self._end)
            pickle.dump(element, self._file, protocol=5)
            self._file.flush()
        self._starts.append(self._end)
        self._end = self._file.tell()
        return len(self) - 1

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, position: int) -> Element:
        import pickle

        checkpoint()
        with self._lock:
            self._file.seek(self._starts[position])
            element: Element = pickle.load(self._file)
        return element

    def __iter__(self) -> Iterator[Element]:
        return map(self.__getitem__, range(len(self)))


Blocks = list[Rows] | Spill[Rows]


def mapped(change: Callable[[Rows], Rows], blocks: Blocks) -> Blocks:
    """The changed blocks: in memory if these are, and otherwise on disk."""
    changed: Blocks = [] if isinstance(blocks, list) else Spill()
    for rows in blocks:
        changed.append(change(rows))
    return changed


def _writing() -> AbstractContextManager[None]:
    import tempfile

    return writing(f"a temporary file in {tempfile.gettempdir()} (TMPDIR names the folder)")
