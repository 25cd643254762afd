"""Loads the columns that a layout needs, in compact form.

Types and date orders are then inferred from whole columns, never from a sample.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.arrays import I64, U32
from peerd.kernels.parallel import map_tasks, using_threads
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.readers.table.batches import Batch, Table
from peerd.readers.table.findings import Findings
from peerd.readers.table.row_items import ItemRows, RowItems
from peerd.wording import shown

# What a distinct text takes beside its bytes: its offset, and a share of a hash table.
_BYTES_PER_TEXT = 32
_ROWS_FOR_THREADS = 10_000
# Positions in a chunk have 32 bits.
_MAX_CHUNK_BYTES = 1 << 32


@dataclass(frozen=True, eq=False)
class LoadedColumns:
    table: Table
    batch_lines: list[I64 | range]
    cells: dict[int, Cells]
    typed: dict[int, Any]
    """Arrow arrays of the value columns that have types. The other value columns are in `cells`."""
    items: ItemRows | None
    findings: Findings = field(default_factory=Findings)

    @property
    def rows(self) -> int:
        return sum(map(len, self.batch_lines))

    @cached_property
    def lines(self) -> I64:
        """Each row's line. Most reads need none."""
        parts = (np.arange(part.start, part.stop) if isinstance(part, range) else part for part in self.batch_lines)
        return np.concatenate([np.empty(0, np.int64), *parts])

    def detached(self) -> "LoadedColumns":
        """Without the open table, so that it can be spilled."""
        return replace(self, table=replace(self.table, batches=_no_batches))

    def as_text(self, column: int) -> Cells:
        if column in self.cells:
            return self.cells[column]
        from peerd.readers.values.arrow import cells_of

        return cells_of(self.typed[column], self.table.columns[column])

    def location(self, row: int) -> str:
        return self.table.location(self.lines[row])

    def describe_cell(self, row: int, column: int) -> str:
        """For a message: where a cell is and what it holds."""
        return f"{self.location(row)}: {shown(self.as_text(column).text(row))} in the column {self.column_name(column)}"

    def column_name(self, column: int) -> str:
        return shown(self.table.columns[column])


def _no_batches(wanted: object) -> Iterator[Batch]:
    return iter(())


class ColumnLoader:
    """Loads `texts` as text, and `values` with their types where the format has any."""

    def __init__(
        self, table: Table, texts: Iterable[int], values: Iterable[int] = (), items: RowItems | None = None
    ) -> None:
        self._table, self._texts, self._values, self._items = table, set(texts), set(values), items
        self._start()

    def _start(self) -> None:
        self._vocabularies = {column: parse.Vocabulary() for column in sorted(self._texts | self._values)}
        self._codes: dict[int, list[U32]] = {column: [np.empty(0, np.uint32)] for column in self._vocabularies}
        self._arrays: dict[int, list[Any]] = {}
        self._lines: list[I64 | range] = []
        self._bytes = 0

    def full_chunks(self, max_bytes: int | None) -> Iterator[LoadedColumns]:
        """Reads the table, and yields a chunk whenever `max_bytes` are held. `take` then has the rest."""
        for batch in self._table.batches(sorted({*self._vocabularies, *(self._items.columns if self._items else ())})):
            if max_bytes is not None and self._bytes > min(max_bytes, _MAX_CHUNK_BYTES):
                yield self.take()
            self._add(batch)

    def _add(self, batch: Batch) -> None:
        lines = batch.lines
        is_run = len(lines) and lines[-1] - lines[0] == len(lines) - 1
        self._lines.append(range(lines[0], lines[-1] + 1) if is_run else lines)
        self._bytes += lines.nbytes + (self._items.add(batch) if self._items else 0)
        with using_threads(None if len(lines) > _ROWS_FOR_THREADS else 1):
            self._bytes += sum(map_tasks(partial(self._add_column, batch), list(self._vocabularies)))

    def _add_column(self, batch: Batch, column: int) -> int:
        """Returns how many bytes more it holds."""
        size, vocabulary = 0, self._vocabularies[column]
        if column in self._values and (array := batch.typed(column)) is not None:
            from peerd.readers.values.arrow import bytes_of, without_dictionary

            array = without_dictionary(array)
            self._arrays.setdefault(column, []).append(array)
            size += bytes_of(array)
        if column in self._texts or column not in self._arrays:
            cells, known = batch.cells(column), len(vocabulary)
            self._codes[column].append(cells.texts.encode(vocabulary, cells.codes))
            text_bytes = _BYTES_PER_TEXT + len(cells.texts.data) // len(cells.texts)
            size += cells.codes.nbytes + (len(vocabulary) - known) * text_bytes
        return size

    def take(self) -> LoadedColumns:
        # Each column's pieces are freed before the next is joined.
        as_text = [column for column in self._vocabularies if column in self._texts or column not in self._arrays]
        texts = {column: Texts.from_vocabulary(self._vocabularies.pop(column)) for column in as_text}
        coded = {column: Cells(np.concatenate(self._codes.pop(column)), texts[column]) for column in as_text}
        typed = {c: _concatenate(self._arrays.pop(c), self._table.columns[c]) for c in sorted(self._arrays)}
        loaded = LoadedColumns(self._table, self._lines, coded, typed, self._items.take() if self._items else None)
        self._start()
        return loaded


def load_columns(table: Table, texts: Iterable[int]) -> LoadedColumns:
    loader = ColumnLoader(table, texts)
    return next(loader.full_chunks(None), None) or loader.take()


def _concatenate(arrays: list[Any], column: str) -> Any:
    import pyarrow as pa

    try:
        return pa.concat_arrays(arrays)
    except pa.ArrowInvalid:
        raise InputError(f"the column {shown(column)} holds values of several types") from None
