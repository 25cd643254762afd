"""Runs tasks on every core and yields what they emit, in order, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextvars import copy_context
from dataclasses import dataclass, field
from operator import length_hint
from typing import Generic, TypeVar

from peerd.errors import PeerdError
from peerd.kernels.parallel import checkpoint, on_threads, stopped_by, thread_count, using_threads

Task = TypeVar("Task")
Piece = TypeVar("Piece")

_POLL_SECONDS = 0.05


@dataclass
class _Output(Generic[Piece]):
    pieces: deque[Piece] = field(default_factory=deque)
    complete: bool = False


class _Stream(Generic[Task, Piece]):
    def __init__(self, work: Callable[[Task, Callable[[Piece], None]], None], tasks: Iterable[Task], ahead: int):
        self.work = work
        self.tasks = iter(tasks)
        self.ahead = ahead
        self.threads = thread_count()
        self.taking = threading.Lock()
        self.changed = threading.Condition()
        self.outputs: deque[_Output[Piece]] = deque()
        self.unread = 0
        self.stop = threading.Event()
        self.ended = False
        self.failure: BaseException | None = None
        self.producer = threading.Thread(target=copy_context().run, args=(self.produce,), daemon=True)

    def wait_until(self, ready: Callable[[], object]) -> None:
        while not ready():
            checkpoint()
            self.changed.wait(_POLL_SECONDS)

    def produce(self) -> None:
        try:
            with stopped_by(self.stop):
                on_threads(self.run_tasks, min(self.threads, length_hint(self.tasks, self.threads)))
        except BaseException as failure:
            self.failure = failure
        with self.changed:
            self.ended = True
            self.changed.notify_all()

    def run_tasks(self) -> None:
        while True:
            checkpoint()
            output = _Output[Piece]()
            # Taking a task may start another stream, which should get every core too.
            with self.taking, using_threads(self.threads):
                try:
                    task = next(self.tasks)
                except StopIteration:
                    return
                self.outputs.append(output)
            self.run(task, output)

    def run(self, task: Task, output: _Output[Piece]) -> None:
        def emit(piece: Piece) -> None:
            with self.changed:
                # The task that the reader waits for must get through, however far ahead the others are.
                self.wait_until(lambda: self.unread < self.ahead or (output is self.outputs[0] and not output.pieces))
                output.pieces.append(piece)
                self.unread += 1
                self.changed.notify_all()

        self.work(task, emit)
        with self.changed:
            output.complete = True
            self.changed.notify_all()

    def readable(self) -> bool:
        while self.outputs and self.outputs[0].complete and not self.outputs[0].pieces:
            self.outputs.popleft()
            self.changed.notify_all()
        return self.ended or bool(self.outputs and self.outputs[0].pieces)

    def read(self) -> Generator[Piece, None, None]:
        try:
            self.producer.start()
        except RuntimeError:
            raise PeerdError(
                "cannot start a thread. Raise the limit on processes or memory (`ulimit -u`, `ulimit -v`, "
                "or the container's)."
            ) from None
        try:
            while True:
                with self.changed:
                    self.wait_until(self.readable)
                    if self.failure:
                        raise self.failure
                    if not self.outputs:
                        return
                    piece = self.outputs[0].pieces.popleft()
                    self.unread -= 1
                    self.changed.notify_all()
                yield piece
        finally:
            self.stop.set()
            self.producer.join()


def stream_tasks(
    work: Callable[[Task, Callable[[Piece], None]], None], tasks: Iterable[Task], ahead: int
) -> Generator[Piece, None, None]:
    """Calls `work(task, emit)` for each task. About `ahead` pieces wait for the reader at most.

    `tasks` may be another stream. Closing the generator stops the work.
    """
    return _Stream(work, tasks, ahead).read()
