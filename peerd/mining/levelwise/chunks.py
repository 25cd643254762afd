"""Reads the selected baskets of a data set one chunk at a time, and keeps in memory the chunks that fit."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from peerd.kernels.arrays import U32
from peerd.kernels.budget import current_budget
from peerd.kernels.parallel import checkpoint, map_tasks, thread_count, using_threads
from peerd.memory import trim_heap
from peerd.mining.baskets import Baskets
from peerd.mining.filters import kept_column
from peerd.mining.selection import Selection
from peerd.mining.window import ALL_TIME

Done = TypeVar("Done")

# Baskets that stream are counted fastest in chunks that fit the CPU's caches. Those that stay gain from fewer.
_STREAMED_CHUNK_BYTES = 10 << 20
_KEPT_CHUNK_BYTES = 128 << 20
# A chunk that is being counted takes this many times its size.
_WORKING_FACTOR = 5
_BYTES_PER_NAME = 80


class Part(Protocol):
    """Baskets on disk, such as a segment of the store. It never changes, and is hashable."""

    @property
    def baskets(self) -> int: ...
    @property
    def entries(self) -> int: ...
    @property
    def earliest(self) -> int | None: ...
    @property
    def latest(self) -> int | None: ...
    @property
    def timeless(self) -> int: ...
    @property
    def columns(self) -> Collection[str]: ...
    @property
    def fields(self) -> Collection[str]:
        """Has "customers" if it keeps them."""

    def item_counts(self) -> tuple[Sequence[str], U32]: ...
    def load(self, times: bool = False, columns: Sequence[str] = (), customers: bool = False) -> Baskets: ...


def rows_bytes(baskets: int, entries: int) -> int:
    return 8 * baskets + 4 * entries


def held_bytes(baskets: Baskets) -> int:
    times = 0 if baskets.times is None else baskets.times.nbytes
    return rows_bytes(len(baskets), len(baskets.rows.values)) + times + _BYTES_PER_NAME * len(baskets.names)


class Chunk:
    """Neighbouring parts, selected and joined."""

    def __init__(self, parts: Sequence[Part], selection: Selection) -> None:
        self.parts, self.selection = tuple(parts), _needed(selection, parts)
        self.size = sum(rows_bytes(part.baskets, part.entries) for part in parts)
        """In bytes, before the selection."""
        self.kept: Baskets | None = None

    @staticmethod
    def holding(baskets: Baskets) -> "Chunk":
        """For baskets that are on no disk. It never lets go of them."""
        chunk = Chunk((), Selection())
        chunk.kept = baskets
        return chunk

    def load(self) -> Baskets:
        if (kept := self.kept) is not None:
            return kept
        baskets, budget = Baskets.concatenate([self._selected(part) for part in self.parts]), current_budget()
        if budget is None or budget.loaded.claim(self, held_bytes(baskets)):
            self.kept = baskets
        return baskets

    def let_go(self) -> None:
        self.kept = None

    def item_counts(self) -> Iterator[tuple[int, Sequence[str], U32]]:
        """Numbers of baskets, each with its names and their counts. A part that is wholly selected knows its own."""
        if self.kept is None and self.selection == Selection():
            return ((part.baskets, *part.item_counts()) for part in self.parts)
        baskets = self.load()
        return iter([(len(baskets), baskets.names, baskets.item_counts())])

    @property
    def has_customers(self) -> bool:
        if not self.parts:
            return self.load().customers is not None
        return any("customers" in part.fields for part in self.parts)

    def with_customers(self) -> Iterator[Baskets]:
        """A part at a time. They are read anew, since a chunk from disk keeps only its rows."""
        return (self._selected(part, customers=True) for part in self.parts) if self.parts else iter([self.load()])

    def _selected(self, part: Part, customers: bool = False) -> Baskets:
        selection = _needed(self.selection, [part])
        columns = [kept_column(name, part.columns) for name in selection.columns]
        baskets = selection.apply(part.load(bool(selection.window), columns, customers))
        return Baskets(baskets.rows, baskets.names, customers=baskets.customers)


def _needed(selection: Selection, parts: Sequence[Part]) -> Selection:
    """Without the window, if it holds all of these parts."""
    window = selection.window
    if window and all(window.holds(part.earliest, part.latest) for part in parts):
        return replace(selection, window=ALL_TIME)
    return selection


def chunks_of(parts: Sequence[Part], selection: Selection) -> list[Chunk]:
    """Leaves out the parts that the window does not touch. Parts added at the end change only the last chunk."""
    window, budget = selection.window, current_budget()
    window.check_times(sum(part.timeless for part in parts), sum(part.baskets for part in parts))
    touched = [part for part in parts if part.baskets and window.touches(part.earliest, part.latest)]
    sizes = [rows_bytes(part.baskets, part.entries) for part in touched]
    most = _KEPT_CHUNK_BYTES
    if budget is not None:
        most = min(most, budget.loaded.size // 4) if sum(sizes) <= budget.loaded.size else _STREAMED_CHUNK_BYTES
    groups: list[list[Part]] = []
    filled = 0
    for part, size in zip(touched, sizes, strict=True):
        if not groups or filled + size > most:
            groups.append([])
            filled = 0
        groups[-1].append(part)
        filled += size
    return [Chunk(group, selection) for group in groups]


def map_chunks(work: Callable[[Chunk], Done], chunks: Sequence[Chunk], bytes_per_thread: int = 0) -> list[Done]:
    """On as many threads as there are cores and memory for. With one, `work` itself may use every core."""
    threads, budget = min(thread_count(), len(chunks)), current_budget()
    if budget is not None and threads > 1:
        each = _WORKING_FACTOR * max(chunk.size for chunk in chunks) + bytes_per_thread + 1
        if threads * each > budget.room():
            trim_heap()
        threads = min(threads, budget.room() // each)
    if threads > 1:
        with using_threads(threads):
            return map_tasks(work, chunks)
    done = []
    for chunk in chunks:
        checkpoint()
        done.append(work(chunk))
    return done
