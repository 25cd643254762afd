"""Streams text in chunks of complete rows, which threads parse in parallel."""

import codecs
import io
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.parallel import checkpoint, map_tasks, thread_count
from peerd.mining.texts import ENCODING_ADVICE

Result = TypeVar("Result")

WHITESPACE = 0
"""The separator value for a file that is split on any whitespace."""
FIRST_BYTES = 1 << 18
CHUNK_BYTES = 1 << 21
_CHUNKS_PER_THREAD = 8
_PADDING_BYTES = 72
_HEAD_BYTES = 1 << 14
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_PARSE_ERRORS = {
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
class Chunk:
    """Complete rows, in `text[start:stop]`. `worker` is the index of the thread that parses them."""

    text: bytearray
    start: int
    stop: int
    worker: int

    @property
    def bounds(self) -> tuple[bytearray, int, int]:
        return self.text, self.start, self.stop


class LineReader:
    """A buffered reader. `text[start:stop]` is read but not yet parsed, and `line` lines came before it."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self._ended = stream, False
        self.text = bytearray()
        self.start = self.stop = self.line = 0
        self._refill(FIRST_BYTES)
        if 8 * self.text.count(0, 0, min(self.stop, 4096)) > min(self.stop, 4096) or self.text.startswith(_UTF16_BOMS):
            raise InputError(f"this is not UTF-8 text. {ENCODING_ADVICE}")
        if self.text.startswith(codecs.BOM_UTF8):
            self.start = len(codecs.BOM_UTF8)

    def _refill(self, size: int, buffer: bytearray | None = None) -> None:
        unparsed = self.text[self.start : self.stop]
        # Doubling keeps a row that is longer than the buffer from costing quadratic time.
        size = max(size, 2 * len(unparsed))
        self.text = self.text if buffer is None else buffer
        if len(self.text) < size + _PADDING_BYTES:
            self.text = bytearray(size + _PADDING_BYTES)
        self.text[: len(unparsed)] = unparsed
        self.start, self.stop = 0, len(unparsed) + self._stream.readinto(memoryview(self.text)[len(unparsed) : size])
        self._ended = self.stop < size
        if self._ended and self.stop and self.text[self.stop - 1] != ord("\n"):
            self.text[self.stop] = ord("\n")
            self.stop += 1

    def _rows_end(self, separator: int) -> int:
        return self.stop if self._ended else parse.rows_end(self.text, self.start, self.stop, separator)

    def sample(self, separator: int, limit: int = 1000) -> tuple[list[SampleRow], InputError | None]:
        """The next rows, and the parse error that ended them, if any. Consumes nothing."""
        while not self._ended and self.text.count(b"\n", self.start, self.stop) < 20 and self.stop < 64 * FIRST_BYTES:
            self._refill(0)
        while (stop := self._rows_end(separator)) == self.start and not self._ended:
            self._refill(FIRST_BYTES)
        rows, lines, error = parse.first_rows(self.text, self.start, stop, separator, limit)
        return [SampleRow(*row) for row in rows], self._input_error(error, lines) if error else None

    def rows(self, separator: int) -> Iterator[SampleRow]:
        """Every row, with `lines` counted from the file's start. For small files only: it makes Python objects."""
        for rows, lines, error in self.map_chunks(separator, lambda c: parse.first_rows(*c.bounds, separator, c.stop)):
            yield from (SampleRow(fields, end, self.line + consumed) for fields, end, consumed in rows)
            self.advance(lines, error)

    def skip_through(self, row: SampleRow) -> None:
        self.start = row.end
        self.line += row.lines

    def skip_line(self) -> bytes:
        """Consumes and returns one line, ignoring quotes."""
        while (stop := self._rows_end(WHITESPACE)) == self.start and not self._ended:
            self._refill(FIRST_BYTES)
        line = self.first_line(stop)
        self.start += len(line)
        self.line += 1
        return line

    def first_line(self, stop: int | None = None) -> bytes:
        stop = self.stop if stop is None else stop
        end = self.text.find(b"\n", self.start, stop) + 1 or stop
        return b"".join(bytes(self.text[self.start : end]).splitlines(keepends=True)[:1])

    def head(self, limit: int) -> list[bytes]:
        """The next lines, ignoring quotes. The last may be truncated. Consumes nothing."""
        return bytes(self.text[self.start : min(self.stop, self.start + _HEAD_BYTES)]).splitlines()[:limit]

    def map_chunks(self, separator: int, work: Callable[[Chunk], Result]) -> Iterator[Result]:
        """Runs `work` on the chunks in parallel, and yields the results in order. Call `advance` after each.

        Each thread reads its chunk into its own buffer, so the text stays in that core's cache.
        """
        buffers = [bytearray() for _ in range(thread_count())]
        lock = threading.Lock()
        results: list[Any] = []

        def run_worker(worker: int) -> None:
            while True:
                checkpoint()
                with lock:
                    position = len(results)
                    if position == _CHUNKS_PER_THREAD * len(buffers) or not self._has_more():
                        return
                    chunk = self._next_chunk(separator, buffers, worker)
                    results.append(None)
                results[position] = work(chunk)

        while self._has_more():
            map_tasks(run_worker, range(1 if self._ended else len(buffers)))
            yield from results
            results.clear()

    def _has_more(self) -> bool:
        return not self._ended or self.start < self.stop

    def _next_chunk(self, separator: int, buffers: list[bytearray], worker: int) -> Chunk:
        stop = self.stop if self._ended else self.start
        while stop == self.start and not self._ended:
            self._refill(CHUNK_BYTES, buffers[worker])
            buffers[worker], stop = self.text, self._rows_end(separator)
        chunk, self.start = Chunk(self.text, self.start, stop, worker), stop
        return chunk

    def advance(self, lines: int, error: int) -> None:
        if error:
            raise self._input_error(error, lines)
        self.line += lines

    def _input_error(self, error: int, lines: int) -> InputError:
        return InputError(f"line {self.line + lines + 1}: {_PARSE_ERRORS[error]}")
