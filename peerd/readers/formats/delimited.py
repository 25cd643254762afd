"""Reads delimited text (.dat, CSV, TSV), either as one basket per line or as a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.mining.baskets import Baskets
from peerd.mining.cells import Cells
from peerd.mining.naming import clean
from peerd.mining.texts import Texts, decoded
from peerd.readers.options import ReadOptions
from peerd.readers.streams import InputStream, as_utf8
from peerd.readers.summary import BasketFile, OnProgress, Reading
from peerd.readers.table.batches import Batch, Table, TextBatch
from peerd.readers.table.header import Grid, find_header, unknown_layout
from peerd.readers.text.basket_lines import read_basket_lines
from peerd.readers.text.lines import WHITESPACE, Chunk, LineReader, SampleRow
from peerd.readers.text.separators import find_separator
from peerd.readers.text.titles import TITLE_LINES, title_warnings, without_comments
from peerd.readers.values.quantities import is_boolean
from peerd.wording import counted

_SAMPLE_ROWS = 100
_REGULAR_SHARE = 0.9
_MIN_BOOLEAN_SHARE = 0.8


@contextmanager
def open_file(
    source: InputStream, options: ReadOptions, on_progress: OnProgress | None
) -> Iterator[BasketFile | Table]:
    yield _read_text(source, options)


def open_lines(source: InputStream, options: ReadOptions) -> tuple[LineReader, int]:
    """A reader positioned at the first row, and the separator."""
    lines = LineReader(as_utf8(source.stream, options.encoding))
    while lines.line < options.skip_lines and lines.skip_line():
        pass
    return lines, find_separator(lines, source.format, options)


def _read_text(source: InputStream, options: ReadOptions) -> BasketFile | Table:
    lines, separator = open_lines(source, options)
    if options.needs_columns:
        return text_table(lines, separator, options.named_columns)
    line_numbers = _nonempty_line_numbers(lines, separator)
    grid: Grid = []
    if options.layout != "baskets" and separator != WHITESPACE:
        grid = _grid(_first_rows(lines, separator)[0])
        if (header := find_header(grid, ())) is not None and looks_wide(grid, header):
            return text_table(lines, separator, ())
    return BasketFile(partial(_read_baskets, lines, separator, options.header, line_numbers, grid))


def _nonempty_line_numbers(lines: LineReader, separator: int) -> list[int]:
    """The line numbers of the first lines that hold more than separators and whitespace."""
    padding = bytes([separator]) + b' \t"'
    numbered = enumerate(lines.head(2 * TITLE_LINES), lines.line + 1)
    return [number for number, line in numbered if line.strip(padding)]


def _read_baskets(
    lines: LineReader, separator: int, has_header: bool | None, line_numbers: list[int], grid: Grid, memory: int | None
) -> Iterator[Reading]:
    """`grid` has the first rows of a file that is refused if it turns out to be a table."""
    while has_header and (line := lines.skip_line()) and not line.strip(bytes([separator]) + b" \t\r\n"):
        pass
    found = read_basket_lines(lines, separator, memory)
    names, widths, warnings = found.names, found.widths, found.warnings
    blocks, comments = without_comments(found.blocks, names)
    skipped = found.skipped | ({"of comment": comments} if comments else {})
    del found
    if (header := find_header(grid, ())) is not None:
        is_regular = bool(widths) and max(widths.values()) >= _REGULAR_SHARE * widths.total()
        if is_regular or _is_titled_table(grid, header):
            cause = "there is only one row" if sum(map(len, blocks)) == 1 else "the rows have the same number of fields"
            raise unknown_layout(grid[header], f"{cause}, so ")
    if has_header is None:
        warnings += title_warnings(blocks, names, [] if comments else line_numbers, "line", separator == WHITESPACE)
    notes = ["the first line is a header"] if has_header else []
    for rows in blocks:
        yield Reading(Baskets(rows, names), "baskets", skipped=skipped, notes=notes, warnings=warnings)
        skipped = {}


def _first_rows(lines: LineReader, separator: int) -> tuple[list[SampleRow], InputError | None]:
    """Samples the first rows, skipping any long run of empty ones."""
    while True:
        rows, error = lines.sample(separator, _SAMPLE_ROWS)
        empty = list(takewhile(lambda row: not any(row.fields), rows))
        if not empty or len(empty) < min(len(rows), 10):
            return rows, error
        lines.skip_through(empty[-1])


def _grid(rows: list[SampleRow]) -> Grid:
    texts = {field: clean(field.decode(errors="replace")) for field in set().union(*(row.fields for row in rows))}
    return [list(map(texts.__getitem__, row.fields)) for row in rows]


def looks_wide(grid: Grid, header: int) -> bool:
    """Whether the table looks one-hot: the rows are mostly as wide as the header, and hold 1/0 or true/false."""
    columns, rows = grid[header], [row for row in grid[header + 1 :] if len(row) > 1 or row[0]]
    cells = [cell for row in rows for cell in row[not columns[0] :] if cell]
    # Some programs omit trailing separators. Short rows under a numeric header are more likely baskets.
    is_regular = sum(len(row) >= len(columns) for row in rows) >= _REGULAR_SHARE * len(rows)
    # A regular table with a few other values also counts as wide, so that the error can name the first of them.
    booleans = sum(map(is_boolean, cells))
    if is_regular:
        return booleans > _MIN_BOOLEAN_SHARE * len(cells)
    return 0 < booleans == len(cells) and not any(map(str.isdecimal, columns))


def _is_titled_table(grid: Grid, header: int) -> bool:
    """Whether this is a short regular table below a title, whose lines would otherwise make it look ragged."""
    widths = [len(row) for row in grid[header:] if any(row)]
    return (
        header > 1
        and any(map(any, grid[:header]))
        and not any(grid[header - 1])
        and len(widths) > 2
        and len(set(widths)) == 1
    )


def text_table(lines: LineReader, separator: int, named: Sequence[str] | None) -> Table:
    """With `named` None there is no header, and the columns get Spark's names: _c0, _c1 and so on."""
    rows, error = _first_rows(lines, separator)
    header = find_header(_grid(rows), named or ())
    if header is None:
        if error:
            raise error
        return Table([], lambda wanted: iter(()))
    columns = [clean(decoded(field)) for field in rows[header].fields]
    titles = sum(any(row.fields) for row in rows[:header])
    if named is None:
        columns, titles = [f"_c{position}" for position in range(max(len(row.fields) for row in rows))], 0
    else:
        lines.skip_through(rows[header])
    notes = [f"the header is on line {lines.line}, below {counted(titles, 'title line')}"] if titles else []
    if len(columns) > 2 and all(map(is_boolean, columns)):
        raise InputError(f"line {lines.line} should name the columns, and holds only 1/0 or true/false")

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        positions = np.full(len(columns), -1, np.int32)
        positions[list(wanted)] = range(len(wanted))
        vocabularies = defaultdict[int, parse.Vocabulary](parse.Vocabulary)

        def split(chunk: Chunk) -> tuple[TextBatch, int, int]:
            texts = vocabularies[chunk.worker]
            texts.clear()
            codes, starts, consumed, error = parse.split_columns(
                *chunk.bounds, separator, positions, len(wanted), texts
            )
            cells = Cells(codes, Texts.from_vocabulary(texts))
            return (
                TextBatch(starts, cells, {column: position for position, column in enumerate(wanted)}),
                consumed,
                error,
            )

        for batch, consumed, error in lines.map_chunks(separator, split):
            located = replace(batch, lines=batch.lines + lines.line + 1)
            lines.advance(consumed, error)
            yield located

    return Table(columns, batches, unit="line", may_have_non_data_rows=True, separator=chr(separator), notes=notes)
