"""Tables from JSON Lines: one object, or one list of items, per line.

A first pass finds every key. Values are then read as text, so 7 and "7" are one item and long ids stay exact.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import numpy as np
import pyarrow as pa

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.arrays import I64
from peerd.mining.naming import clean, column_key
from peerd.mining.texts import ENCODING_ADVICE, Texts
from peerd.readers.options import ReadOptions
from peerd.readers.streams import InputStream, as_file, as_utf8, open_input
from peerd.readers.summary import OnProgress
from peerd.readers.table import sql
from peerd.readers.table.arrow import ArrowBatch
from peerd.readers.table.batches import Batch, Table
from peerd.readers.text.lines import WHITESPACE, Chunk, LineReader
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, numpy_numbers, numpy_texts
from peerd.wording import listed, shown

Result = TypeVar("Result")
_BARE_LIST = "items"
# DuckDB calls both an empty object and any mix of types in a list "JSON". A mix is fine unless it nests.
_SHAPE = r"""line, CASE
    WHEN shape = '"JSON"' THEN '{}'
    WHEN NOT contains(shape, '["JSON"]') THEN shape
    WHEN regexp_matches(regexp_replace(text, '"([^"\\]|\\.)*"', '', 'g'), '\[[^\]]*[\[{]')
        THEN replace(shape, '["JSON"]', '[["JSON"]]')
    ELSE shape END AS shape"""


@contextmanager
def open_file(source: InputStream, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Table]:
    with as_file(source) as path:
        yield _json_table(path, options, on_progress)


def _json_table(path: Path, options: ReadOptions, on_progress: OnProgress | None) -> Table:
    kinds: dict[str, str] = {}
    forms: dict[type, int] = {}
    for first_line, shapes in _scan(path, options, _shapes, on_progress):
        for line, shape in shapes:
            _merge_schema(shape, first_line + line, kinds, forms)
    keys = list(kinds)
    columns = list(map(clean, keys))
    for name in options.named_columns:
        if len(spellings := [key for key in keys if column_key(key) == column_key(name)]) > 1:
            raise InputError(f"the lines spell one key in several ways: {listed(spellings)}")

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        if nested := [keys[column] for column in wanted if kinds[keys[column]] == "nested values"]:
            raise InputError(f"{shown(nested[0])} holds nested values. Items and ids are text or numbers.")
        types = {keys[column]: ["VARCHAR"] if kinds[keys[column]] == "a list" else "VARCHAR" for column in wanted}
        structure = json.dumps(["VARCHAR"] if list in forms else types).replace("'", "''")

        def extract(rows: duckdb.DuckDBPyRelation) -> tuple[I64, list[Any]]:
            lines, values = sql.arrays_of(rows.select(f"line, json_transform(text, '{structure}')"))
            return numpy_numbers(lines, np.int64), [values] if list in forms else values.flatten()

        for first_line, (lines, arrays) in _scan(path, options, extract, on_progress):
            yield ArrowBatch(lines + first_line, dict(zip(wanted, arrays, strict=True)), columns, has_types=False)

    return Table(columns, batches, [column for column, key in enumerate(keys) if kinds[key] == "a list"], "line")


def _shapes(rows: duckdb.DuckDBPyRelation) -> list[tuple[int, Any]]:
    """Each distinct JSON structure (None for invalid JSON), with the first line that has it."""
    shapes = rows.select("*, try(json_structure(text))::VARCHAR AS shape").select(_SHAPE).aggregate("min(line), shape")
    lines, texts = sql.arrays_of(shapes)
    found = sorted(zip(numpy_numbers(lines, np.int64).tolist(), numpy_texts(texts).tolist(), strict=True))
    return [(line, json.loads(text or "null")) for line, text in found]


def _merge_schema(shape: Any, line: int, kinds: dict[str, str], forms: dict[type, int]) -> None:
    if not isinstance(shape, dict | list):
        raise InputError(f"line {line} is not a complete JSON object or list. JSON Lines has one on each line.")
    if isinstance(shape, list) and shape and isinstance(shape[0], dict):
        raise InputError(f"line {line} is a list of objects. JSON Lines has one object on each line.")
    forms.setdefault(type(shape), line)
    if len(forms) > 1:
        raise InputError(f"line {forms[dict]} is a JSON object and line {forms[list]} is a list. Use one form.")
    for key, value in (shape if isinstance(shape, dict) else {_BARE_LIST: shape}).items():
        inner = value[0] if isinstance(value, list) and value else value or ""
        kind = "nested values" if not isinstance(inner, str) else "a list" if isinstance(value, list) else "a value"
        known = kinds.setdefault(key, "null")
        if value == "NULL" or known in (kind, "nested values"):
            continue
        if known != "null" and kind != "nested values":
            raise InputError(f"line {line}: {shown(key)} holds {kind}, and {known} on an earlier line")
        kinds[key] = kind


def _scan(
    path: Path, options: ReadOptions, work: Callable[[duckdb.DuckDBPyRelation], Result], on_progress: OnProgress | None
) -> Iterator[tuple[int, Result]]:
    """Calls `work` on each chunk as rows of (line, text), and yields the chunk's first line number and the result."""
    with open_input(str(path), None, on_progress) as source, sql.connect() as connection:
        lines = LineReader(as_utf8(source.stream, options.encoding))
        while lines.line < options.skip_lines and lines.skip_line():
            pass

        def on_chunk(chunk: Chunk) -> tuple[int, Result]:
            count, arrays = _split(*chunk.bounds)
            with connection.cursor() as cursor:
                return count, work(sql.relation(cursor, arrays))

        try:
            for count, found in lines.map_chunks(WHITESPACE, on_chunk):
                yield lines.line + 1, found
                lines.advance(count, 0)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise InputError(f"the JSON cannot be read: {str(error).splitlines()[0]}") from None


def _split(text: bytearray, start: int, stop: int) -> tuple[int, dict[str, Any]]:
    """The number of lines, and the numbers and texts of those that are not blank."""
    offsets, filled = parse.find_lines(text, start, stop)
    texts = arrow_texts(Texts(offsets, np.frombuffer(text[start:stop], np.uint8)))
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raise InputError(f"this is not UTF-8 text. {ENCODING_ADVICE}") from None
    numbers = arrow_numbers(filled)
    return len(texts), {"line": numbers, "text": texts if len(filled) == len(texts) else texts.take(numbers)}
