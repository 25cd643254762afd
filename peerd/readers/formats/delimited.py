"""Reads separated text: as a basket a line, or as a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile

import numpy as np

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.mining.naming import clean
from peerd.readers.options import ReadOptions
from peerd.readers.streams import Opened, as_utf8
from peerd.readers.summary import OnProgress, Reading
from peerd.readers.table.batches import Batch, Cells, Table, TextBatch
from peerd.readers.table.header import Grid, find_header, unknown_layout
from peerd.readers.text.basket_lines import read_basket_lines
from peerd.readers.text.lines import BLANKS, Lines, Piece, SampleRow
from peerd.readers.text.separators import find_separator
from peerd.readers.text.titles import TITLE_LINES, check_title, without_comments
from peerd.readers.values.quantities import is_flag
from peerd.readers.values.texts import Texts, decoded
from peerd.wording import counted

_SAMPLE_ROWS = 100
_REGULAR_SHARE = 0.9
_MOSTLY = 0.8


@contextmanager
def open_file(source: Opened, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Reading | Table]:
    yield _read_text(source, options)


def open_lines(opened: Opened, options: ReadOptions) -> tuple[Lines, int]:
    """The text from its first row on, and its separator."""
    lines = Lines(as_utf8(opened.stream, options.encoding))
    while lines.line < options.skip_lines and lines.skip_line():
        pass
    return lines, find_separator(lines, opened.format, options)


def _read_text(opened: Opened, options: ReadOptions) -> Reading | Table:
    lines, separator = open_lines(opened, options)
    if options.needs_columns:
        return text_table(lines, separator, options.named_columns)
    places = _places_of_text(lines, separator)
    if options.layout == "baskets" or separator == BLANKS:
        reading, _ = _basket_file(lines, separator, options.header)
    else:
        grid = _grid(_first_rows(lines, separator)[0])
        header = find_header(grid, ())
        if header is not None and looks_wide(grid, header):
            return text_table(lines, separator, ())
        reading, is_regular = _basket_file(lines, separator, options.header)
        if header is not None and (is_regular or _is_titled_table(grid, header)):
            cause = "there is only one row" if len(reading.baskets) == 1 else "the rows have one number of fields"
            raise unknown_layout(grid[header], f"{cause}, so ")
    return check_title(reading, places, "line", separator == BLANKS) if options.header is None else reading


def _places_of_text(lines: Lines, separator: int) -> list[int]:
    """The numbers of the first lines that hold more than separators."""
    padding = bytes([separator]) + b' \t"'
    numbered = enumerate(lines.head(2 * TITLE_LINES), lines.line + 1)
    return [number for number, line in numbered if line.strip(padding)]


def _basket_file(lines: Lines, separator: int, has_header: bool | None) -> tuple[Reading, bool]:
    """Also whether nearly all rows have one number of fields, as a table's do."""
    while has_header and (line := lines.skip_line()) and not line.strip(bytes([separator]) + b" \t\r\n"):
        pass
    reading, widths = read_basket_lines(lines, separator)
    reading = replace(without_comments(reading), notes=["the first line is a header"] if has_header else [])
    return reading, bool(widths) and max(widths.values()) >= _REGULAR_SHARE * widths.total()


def _first_rows(lines: Lines, separator: int) -> tuple[list[SampleRow], InputError | None]:
    """Passes over samples that hold nothing but empty rows."""
    while True:
        rows, fault = lines.sample(separator, _SAMPLE_ROWS)
        empty = list(takewhile(lambda row: not any(row.fields), rows))
        if not empty or len(empty) < min(len(rows), 10):
            return rows, fault
        lines.skip_through(empty[-1])


def _grid(rows: list[SampleRow]) -> Grid:
    texts = {field: clean(field.decode(errors="replace")) for field in set().union(*(row.fields for row in rows))}
    return [list(map(texts.__getitem__, row.fields)) for row in rows]


def looks_wide(grid: Grid, header: int) -> bool:
    """Whether there are rows under the header, mostly as wide as it, that hold 1/0 or true/false."""
    columns, rows = grid[header], [row for row in grid[header + 1 :] if len(row) > 1 or row[0]]
    cells = [cell for row in rows for cell in row[not columns[0] :] if cell]
    # Some programs leave out a row's closing separators; numbered columns over such rows are more likely baskets.
    is_even = sum(len(row) >= len(columns) for row in rows) >= _REGULAR_SHARE * len(rows)
    # An even table with a few other cells goes on to the wide layout too, which names the first of them.
    flags = sum(map(is_flag, cells))
    if is_even:
        return flags > _MOSTLY * len(cells)
    return 0 < flags == len(cells) and not any(map(str.isdecimal, columns))


def _is_titled_table(grid: Grid, header: int) -> bool:
    """A short table under a title is not ragged, though the title's lines are over a tenth of it."""
    widths = [len(row) for row in grid[header:] if any(row)]
    return (
        header > 1
        and any(map(any, grid[:header]))
        and not any(grid[header - 1])
        and len(widths) > 2
        and len(set(widths)) == 1
    )


def text_table(lines: Lines, separator: int, named: Sequence[str]) -> Table:
    rows, fault = _first_rows(lines, separator)
    header = find_header(_grid(rows), named)
    if header is None:
        if fault:
            raise fault
        return Table([], lambda wanted: iter(()))
    columns = [clean(decoded(field)) for field in rows[header].fields]
    titles = sum(any(row.fields) for row in rows[:header])
    lines.skip_through(rows[header])
    notes = [f"the header is on line {lines.line}, below {counted(titles, 'title line')}"] if titles else []
    if len(columns) > 2 and all(map(is_flag, columns)):
        raise InputError(f"line {lines.line} should name the columns, and holds only 1/0 or true/false")

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        places = np.full(len(columns), -1, np.int32)
        places[list(wanted)] = range(len(wanted))

        def split(piece: Piece) -> tuple[TextBatch, int, int]:
            texts = parse.Vocabulary()
            codes, starts, passed, fault = parse.split_columns(*piece.span, separator, places, len(wanted), texts)
            cells = Cells(codes, Texts.known_to(texts))
            return TextBatch(starts, cells, {column: place for place, column in enumerate(wanted)}), passed, fault

        for batch, passed, fault in lines.map_pieces(separator, split):
            numbered = replace(batch, lines=batch.lines + lines.line + 1)
            lines.passed(passed, fault)
            yield numbered

    return Table(columns, batches, unit="line", is_typed_by_hand=True, separator=chr(separator), notes=notes)
