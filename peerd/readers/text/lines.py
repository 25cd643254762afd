"""Streams text in pieces of whole rows, a piece per thread."""

import codecs
import io
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.parallel import checkpoint, map_tasks, thread_count
from peerd.readers.values.texts import ENCODING_ADVICE

Done = TypeVar("Done")

BLANKS = 0
"""The separator of a file whose items have blanks between them."""
FIRST_BYTES = 1 << 18
PIECE_BYTES = 1 << 21
_PIECES_PER_THREAD = 8
_SPARE_BYTES = 72
_HEAD_BYTES = 1 << 14
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_FAULTS = {
    1: 'a quote opens and never closes. Close it, or write a quote inside a quoted name as "".',
    2: 'a quote opens and does not close at the end of a field. Close it, or write a quote inside a quoted name as "".',
    3: "the row has more fields than the header has columns. Put quotes around values that hold the separator.",
}


@dataclass(frozen=True)
class SampleRow:
    fields: list[bytes]
    end: int
    lines: int
    """Lines from the reading position to the row's end."""


@dataclass(frozen=True)
class Piece:
    """Whole rows, in `text[start:stop]`. No two pieces of one `lane` are worked on at once."""

    text: bytearray
    start: int
    stop: int
    lane: int

    @property
    def span(self) -> tuple[bytearray, int, int]:
        return self.text, self.start, self.stop


class Lines:
    """`text[start:stop]` is read and not yet parsed. `line` lines came before it."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self._ended = stream, False
        self.text = bytearray()
        self.start = self.stop = self.line = 0
        self._read_on(FIRST_BYTES)
        if 8 * self.text.count(0, 0, min(self.stop, 4096)) > min(self.stop, 4096) or self.text.startswith(_UTF16_MARKS):
            raise InputError(f"this is not UTF-8 text. {ENCODING_ADVICE}")
        if self.text.startswith(codecs.BOM_UTF8):
            self.start = len(codecs.BOM_UTF8)

    def _read_on(self, size: int, buffer: bytearray | None = None) -> None:
        left = self.text[self.start : self.stop]
        # Doubling keeps a row that is longer than the buffer from costing quadratic time.
        size = max(size, 2 * len(left))
        self.text = self.text if buffer is None else buffer
        if len(self.text) < size + _SPARE_BYTES:
            self.text = bytearray(size + _SPARE_BYTES)
        self.text[: len(left)] = left
        self.start, self.stop = 0, len(left) + self._stream.readinto(memoryview(self.text)[len(left) : size])
        self._ended = self.stop < size
        if self._ended and self.stop and self.text[self.stop - 1] != ord("\n"):
            self.text[self.stop] = ord("\n")
            self.stop += 1

    def _rows_end(self, separator: int) -> int:
        return self.stop if self._ended else parse.rows_end(self.text, self.start, self.stop, separator)

    def sample(self, separator: int, limit: int = 1000) -> tuple[list[SampleRow], InputError | None]:
        """The first rows, and what is wrong with the row after them. The reading position stays."""
        while not self._ended and self.text.count(b"\n", self.start, self.stop) < 20 and self.stop < 64 * FIRST_BYTES:
            self._read_on(0)
        while (stop := self._rows_end(separator)) == self.start and not self._ended:
            self._read_on(FIRST_BYTES)
        rows, lines, fault = parse.first_rows(self.text, self.start, stop, separator, limit)
        return [SampleRow(*row) for row in rows], self._error(fault, lines) if fault else None

    def rows(self, separator: int) -> Iterator[SampleRow]:
        """Every row, with `lines` counted from the file's start. This makes Python objects: it is for small files."""
        for rows, lines, fault in self.map_pieces(separator, lambda p: parse.first_rows(*p.span, separator, p.stop)):
            yield from (SampleRow(fields, end, self.line + passed) for fields, end, passed in rows)
            self.passed(lines, fault)

    def skip_through(self, row: SampleRow) -> None:
        self.start = row.end
        self.line += row.lines

    def skip_line(self) -> bytes:
        """Passes a line, whatever quotes it holds."""
        while (stop := self._rows_end(BLANKS)) == self.start and not self._ended:
            self._read_on(FIRST_BYTES)
        line = self.first_line(stop)
        self.start += len(line)
        self.line += 1
        return line

    def first_line(self, stop: int | None = None) -> bytes:
        stop = self.stop if stop is None else stop
        end = self.text.find(b"\n", self.start, stop) + 1 or stop
        return b"".join(bytes(self.text[self.start : end]).splitlines(keepends=True)[:1])

    def head(self, most: int) -> list[bytes]:
        """The next lines, whatever quotes they hold. The last may be cut short. The reading position stays."""
        return bytes(self.text[self.start : min(self.stop, self.start + _HEAD_BYTES)]).splitlines()[:most]

    def map_pieces(self, separator: int, work: Callable[[Piece], Done]) -> Iterator[Done]:
        """`work` on each piece, on every core, in order. Pass each one's outcome to `passed`.

        A thread reads its piece itself, into a buffer of its own, so the text stays in that core's cache.
        """
        buffers = [bytearray() for _ in range(thread_count())]
        turn = threading.Lock()
        done: list[Any] = []

        def drain(lane: int) -> None:
            while True:
                checkpoint()
                with turn:
                    position = len(done)
                    if position == _PIECES_PER_THREAD * len(buffers) or not self._has_more():
                        return
                    piece = self._next_piece(separator, buffers, lane)
                    done.append(None)
                done[position] = work(piece)

        while self._has_more():
            map_tasks(drain, range(1 if self._ended else len(buffers)))
            yield from done
            done.clear()

    def _has_more(self) -> bool:
        return not self._ended or self.start < self.stop

    def _next_piece(self, separator: int, buffers: list[bytearray], lane: int) -> Piece:
        stop = self.stop if self._ended else self.start
        while stop == self.start and not self._ended:
            self._read_on(PIECE_BYTES, buffers[lane])
            buffers[lane], stop = self.text, self._rows_end(separator)
        piece, self.start = Piece(self.text, self.start, stop, lane), stop
        return piece

    def passed(self, lines: int, fault: int) -> None:
        if fault:
            raise self._error(fault, lines)
        self.line += lines

    def _error(self, fault: int, lines: int) -> InputError:
        return InputError(f"line {self.line + lines + 1}: {_FAULTS[fault]}")
