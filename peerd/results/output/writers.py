"""Streams a table to a file, in the format that the file's extension names."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.files import check_writable, whole_file
from peerd.results.columns import Columns
from peerd.results.output import text

Stream = Callable[[Callable[[Columns], Any]], Generator[Any, None, None]]
"""Given a conversion, yields it for each batch of the table, in order."""

_TEXT_FORMATS = {".csv": text.csv, ".jsonl": text.json_lines, ".txt": text.plain}
_EXTENSIONS = (*_TEXT_FORMATS, ".parquet")
_ROW_GROUP_ROWS = 1 << 18


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in _EXTENSIONS:
        raise InputError(f"cannot tell the format of {path}: end its name in one of {', '.join(_EXTENSIONS)}")
    check_writable(path)


def write_table(path: Path, shape: Columns, names: Sequence[str], stream: Stream) -> None:
    """`shape` is the table with no rows."""
    check_table_path(path)
    if path.suffix.lower() == ".parquet":
        _write_parquet(path, shape, names, stream)
        return
    text_format = _TEXT_FORMATS[path.suffix.lower()](shape, names)
    with whole_file(path) as file, closing(stream(text_format)) as pieces:
        file.write(text_format.header)
        for piece in pieces:
            file.write(piece)


def _write_parquet(path: Path, shape: Columns, names: Sequence[str], stream: Stream) -> None:
    from copy import deepcopy

    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    from peerd.results.output.arrow import ArrowBatches

    convert = ArrowBatches(names)
    schema = convert(shape).schema
    with (
        whole_file(path) as file,
        # Without Arrow's own schema in the file, every reader sees plain lists of strings.
        ParquetWriter(file, schema, store_schema=False, write_statistics=["count", "support"]) as writer,
        closing(stream(lambda columns: convert(deepcopy(columns)))) as batches,
    ):
        group: list[pa.RecordBatch] = []
        for batch in batches:
            group.append(batch)
            if sum(map(len, group)) >= _ROW_GROUP_ROWS:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))
