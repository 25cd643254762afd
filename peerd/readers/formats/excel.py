"""Tables from Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from peerd.errors import InputError
from peerd.mining.naming import clean, column_key
from peerd.readers.formats.delimited import looks_wide
from peerd.readers.options import ReadOptions
from peerd.readers.streams import InputStream, as_file
from peerd.readers.summary import OnProgress
from peerd.readers.table.arrow import ArrowBatch, rows_per_batch
from peerd.readers.table.batches import Batch, Table
from peerd.readers.table.header import Grid, count_names, find_header
from peerd.readers.values.arrow import arrow_numbers, numpy_texts
from peerd.wording import counted, listed, shown


@dataclass(frozen=True, eq=False)
class _Sheet:
    name: str
    cells: Any
    grid: Grid
    header: int | None


@contextmanager
def open_file(source: InputStream, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Table]:
    with as_file(source) as path:
        yield _workbook_table(path, options)


def _workbook_table(path: Path, options: ReadOptions) -> Table:
    try:
        import fastexcel
    except ImportError:
        raise InputError("reading a workbook needs an extra: pip install 'peerd[excel]'") from None
    try:
        book = fastexcel.read_excel(path.read_bytes())
        names = book.sheet_names if options.sheet is None else [_named_sheet(book.sheet_names, options.sheet)]
        sheet = _choose([_load(book, name, options) for name in names], options)
    except fastexcel.FastExcelError as error:
        cause = "the file is empty" if not path.stat().st_size else str(error).splitlines()[0]
        raise InputError(f"this cannot be read as a workbook: {cause}") from None
    if sheet is None or sheet.header is None:
        return Table([], lambda wanted: iter(()))
    first, columns, notes = sheet.header + 1, list(sheet.grid[sheet.header]), [f"sheet {shown(sheet.name)}"]
    has_no_columns = options.layout == "baskets" and not options.needs_columns
    if has_no_columns:
        first = next(row for row, cells in enumerate(sheet.grid) if any(cells)) + bool(options.header)
    elif titles := sum(map(any, sheet.grid[: sheet.header])):
        notes.append(f"the header is in row {options.skip_lines + first}, below {counted(titles, 'title row')}")

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        # Empty rows are skipped, like blank lines in a text file.
        filled = np.flatnonzero(sum(np.diff(numpy_texts(column).offsets) for column in sheet.cells.columns))
        rows, step = filled[filled >= first], rows_per_batch(len(wanted))
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            arrays = {column: sheet.cells.column(column).take(arrow_numbers(part)) for column in wanted}
            yield ArrowBatch(part + options.skip_lines + 1, arrays, columns, has_types=False)

    may_have_title = has_no_columns and options.header is None
    return Table(columns, batches, may_have_non_data_rows=True, may_have_title=may_have_title, notes=notes)


def _named_sheet(names: list[str], wanted: str | int) -> str:
    for name in names:
        if isinstance(wanted, str) and column_key(name) == column_key(wanted):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"there is no sheet {wanted!r}. The sheets, numbered from 1, are {listed(names, 40)}.")


def _load(book: Any, name: str, options: ReadOptions) -> _Sheet:
    cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=True)[options.skip_lines :]
    columns = [numpy_texts(column.cast(pa.string())).tolist() for column in cells[:100].columns]
    grid = [list(map(clean, row)) for row in zip(*columns, strict=True)]
    return _Sheet(name, cells, grid, find_header(grid, options.named_columns))


def _choose(sheets: list[_Sheet], options: ReadOptions) -> _Sheet | None:
    """The only sheet that holds data. Several are an error, since taking the first would silently lose the rest."""
    filled = [(sheet, sheet.header) for sheet in sheets if sheet.header is not None]
    if named := options.named_columns:
        best = max((count_names(sheet.grid[header], named) for sheet, header in filled), default=0)
        likely = [sheet for sheet, header in filled if count_names(sheet.grid[header], named) == best]
    elif options.layout is None:
        likely = [sheet for sheet, header in filled if looks_wide(sheet.grid, header)]
    else:
        likely = [sheet for sheet, _ in filled if sheet.cells.num_columns > 1]
    likely = likely or [sheet for sheet, _ in filled]
    if len(likely) > 1:
        raise InputError(f"the sheets {listed([sheet.name for sheet in likely])} all hold data. Pass --sheet.")
    return likely[0] if likely else None
