"""Loads the columns that a layout needs, in compact form.

Types and date orders are then inferred from whole columns, never from a sample.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.arrays import I64, U32
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.readers.table.batches import Table
from peerd.readers.table.findings import Findings
from peerd.readers.table.row_items import ItemRows, RowItems
from peerd.wording import shown


@dataclass(frozen=True, eq=False)
class LoadedColumns:
    table: Table
    lines: I64
    cells: dict[int, Cells]
    typed: dict[int, Any]
    """Arrow arrays of the value columns that have types. The other value columns are in `cells`."""
    items: ItemRows | None
    findings: Findings = field(default_factory=Findings)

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


def load_columns(
    table: Table, texts: Iterable[int], values: Iterable[int] = (), items: RowItems | None = None
) -> LoadedColumns:
    texts, values = set(texts), set(values)
    vocabularies = {column: parse.Vocabulary() for column in sorted(texts | values)}
    codes: dict[int, list[U32]] = {column: [np.empty(0, np.uint32)] for column in vocabularies}
    arrays: dict[int, list[Any]] = {}
    lines: list[I64] = [np.empty(0, np.int64)]
    for batch in table.batches(sorted({*vocabularies, *(items.columns if items else ())})):
        lines.append(batch.lines)
        for column, vocabulary in vocabularies.items():
            if column in values and (array := batch.typed(column)) is not None:
                arrays.setdefault(column, []).append(array)
            if column in texts or column not in arrays:
                cells = batch.cells(column)
                codes[column].append(cells.texts.encode(vocabulary, cells.codes))
        if items:
            items.add(batch)
    coded = {
        column: Cells(np.concatenate(codes.pop(column)), Texts.from_vocabulary(vocabulary))
        for column, vocabulary in vocabularies.items()
        if column in texts or column not in arrays
    }
    typed = {column: _concatenate(parts, table.columns[column]) for column, parts in arrays.items()}
    return LoadedColumns(table, np.concatenate(lines), coded, typed, items.take() if items else None)


def _concatenate(arrays: list[Any], column: str) -> Any:
    import pyarrow as pa

    from peerd.readers.values.arrow import without_dictionary

    try:
        return pa.concat_arrays(list(map(without_dictionary, arrays)))
    except pa.ArrowInvalid:
        raise InputError(f"the column {shown(column)} holds values of several types") from None
