"""Keeps a process within a size of memory. docs/memory.md explains the method.

Every large NumPy array is admitted before it is allocated, and `parallel.checkpoint` watches resident memory for all
else. Baskets that are in memory only for speed give way first.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakKeyDictionary

from peerd.errors import CancelledError, Code, PeerdError
from peerd.memory import release_memory, resident_bytes, trim_heap

# The rest is for what grows between two checks.
_CEILING = 0.92
_SECONDS_BETWEEN_CHECKS = 0.005

_current: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class Holder(Protocol):
    def let_go(self) -> None:
        """Frees what it holds, which it can do without. Any thread may call this."""


class Share:
    """A fraction of a budget, for one kind of holder."""

    def __init__(self, budget: "Budget", fraction: float) -> None:
        self._budget, self._fraction = budget, fraction
        self._lock = threading.RLock()
        self._held: WeakKeyDictionary[Holder, int] = WeakKeyDictionary()

    @property
    def size(self) -> int:
        return int(self._budget.usable * self._fraction)

    def left(self) -> int:
        with self._lock:
            return self.size - sum(self._held.values())

    def claim(self, holder: Holder, size: int) -> bool:
        """A claim ends with its holder, or when the holder is told to let go."""
        with self._lock:
            if fits := size <= self.left():
                self._held[holder] = size
            return fits

    def give_way(self) -> bool:
        """Returns whether anything was held."""
        with self._lock:
            holders = list(self._held)
            self._held.clear()
        for holder in holders:
            holder.let_go()
        return bool(holders)


class Budget:
    """One for a process, shared by all its work."""

    def __init__(self, size: int, besides: int = 0) -> None:
        """`besides` is resident memory that is no part of the size."""
        self.size, self._besides = size, besides
        self.loaded = Share(self, 0.3)
        """Baskets as they were read, kept for later passes and rounds."""
        self.ranked = Share(self, 0.55)
        """The baskets of running rounds, ready for counting."""
        self._at_start = self._used = resident_bytes() - besides
        self._checked = 0.0

    @property
    def usable(self) -> int:
        """What the program itself leaves of the size."""
        return max(int(self.size * _CEILING) - self._at_start, 1)

    def room(self) -> int:
        """How much more may be allocated now."""
        from peerd.kernels.allocator import array_bytes

        # An array is not resident until it is written.
        self._used = max(resident_bytes() - self._besides, self._at_start + array_bytes())
        self._checked = time.monotonic()
        return int(self.size * _CEILING) - self._used

    def make_room(self, size: int) -> bool:
        """Frees what it must, the cheapest first. Returns whether `size` more bytes fit."""
        self._used += size
        if 2 * self._used < self.size and time.monotonic() - self._checked < _SECONDS_BETWEEN_CHECKS:
            return True
        if size <= self.room():
            return True
        if size > self.usable:
            return False
        trim_heap()
        for share in self.loaded, self.ranked:
            if size > self.room() and share.give_way():
                trim_heap()
        if size > self.room():
            release_memory()
        return size <= self.room()

    def require(self, size: int) -> None:
        if not self.make_room(size):
            raise MemoryError

    def check(self) -> None:
        if time.monotonic() - self._checked >= _SECONDS_BETWEEN_CHECKS:
            self.require(0)


def current_budget() -> Budget | None:
    return _current.get()


def admits(array_size: int) -> bool:
    """Half as much again must fit, since arrays are packed into bytes objects, which nobody asks about."""
    budget = _current.get()
    return budget is None or budget.make_room(array_size * 3 // 2)


@contextmanager
def within(budget: Budget, refusal: str) -> Iterator[None]:
    """Work inside that outgrows the budget fails with this message."""
    from traceback import clear_frames

    from peerd.kernels import allocator

    token, handler = _current.set(budget), allocator.set_handler(allocator.ASKING)
    try:
        yield
    except (MemoryError, CancelledError) as error:
        # The frames hold the work's arrays, which must not wait for the garbage collector.
        clear_frames(error.__traceback__)
        if isinstance(error, CancelledError):
            raise
        raise PeerdError(refusal, code=Code.OUT_OF_MEMORY) from None
    finally:
        allocator.set_handler(handler)
        _current.reset(token)
