"""Loads the columns that a layout needs, in compact form.

Types and date orders are then inferred from whole columns, never from a sample.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.arrays import I64, U32
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.readers.table.batches import Batch, Table
from peerd.readers.table.findings import Findings
from peerd.readers.table.row_items import ItemRows, RowItems
from peerd.wording import shown

# What a distinct text takes beside its bytes: its offset, and a share of a hash table.
_BYTES_PER_TEXT = 32
# Positions in a chunk have 32 bits.
_MAX_CHUNK_BYTES = 1 << 32


@dataclass(frozen=True, eq=False)
class LoadedColumns:
    table: Table
    lines: I64
    cells: dict[int, Cells]
    typed: dict[int, Any]
    """Arrow arrays of the value columns that have types. The other value columns are in `cells`."""
    items: ItemRows | None
    findings: Findings = field(default_factory=Findings)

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
        self._lines: list[I64] = [np.empty(0, np.int64)]
        self._bytes = 0

    def full_chunks(self, max_bytes: int | None) -> Iterator[LoadedColumns]:
        """Reads the table, and yields a chunk whenever `max_bytes` are held. `take` then has the rest."""
        for batch in self._table.batches(sorted({*self._vocabularies, *(self._items.columns if self._items else ())})):
            if max_bytes is not None and self._bytes > min(max_bytes, _MAX_CHUNK_BYTES):
                yield self.take()
            self._add(batch)

    def _add(self, batch: Batch) -> None:
        self._lines.append(batch.lines)
        self._bytes += batch.lines.nbytes + (self._items.add(batch) if self._items else 0)
        for column, vocabulary in self._vocabularies.items():
            if column in self._values and (array := batch.typed(column)) is not None:
                self._arrays.setdefault(column, []).append(array)
                self._bytes += array.nbytes
            if column in self._texts or column not in self._arrays:
                cells, known = batch.cells(column), len(vocabulary)
                self._codes[column].append(cells.texts.encode(vocabulary, cells.codes))
                text_bytes = _BYTES_PER_TEXT + len(cells.texts.data) // len(cells.texts)
                self._bytes += cells.codes.nbytes + (len(vocabulary) - known) * text_bytes

    def take(self) -> LoadedColumns:
        coded = {
            column: Cells(np.concatenate(self._codes.pop(column)), Texts.from_vocabulary(vocabulary))
            for column, vocabulary in self._vocabularies.items()
            if column in self._texts or column not in self._arrays
        }
        typed = {column: _concatenate(parts, self._table.columns[column]) for column, parts in self._arrays.items()}
        lines = np.concatenate(self._lines)
        self._start()
        return LoadedColumns(self._table, lines, coded, typed, self._items.take() if self._items else None)


def load_columns(table: Table, texts: Iterable[int]) -> LoadedColumns:
    loader = ColumnLoader(table, texts)
    return next(loader.full_chunks(None), None) or loader.take()


def _concatenate(arrays: list[Any], column: str) -> Any:
    import pyarrow as pa

    from peerd.readers.values.arrow import without_dictionary

    try:
        return pa.concat_arrays(list(map(without_dictionary, arrays)))
    except pa.ArrowInvalid:
        raise InputError(f"the column {shown(column)} holds values of several types") from None
