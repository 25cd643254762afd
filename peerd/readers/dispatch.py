"""Opens a source of any format as a table, or reads it outright if it is baskets already."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import IOBase
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.readers.formats.delimited import read_text
from peerd.readers.formats.lists import baskets_of_lists
from peerd.readers.formats.matrices import baskets_of_matrix, is_one_hot_frame
from peerd.readers.options import ReadOptions
from peerd.readers.sources import is_frame, is_matrix, is_path, is_url
from peerd.readers.streams import Opened, as_file, open_input
from peerd.readers.summary import OnProgress, Reading
from peerd.readers.table.batches import Batch, Table
from peerd.wording import flag


@contextmanager
def open_source(source: Any, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Reading | Table]:
    if is_url(source):
        from peerd.readers.formats.sqlite import postgres_table

        if "://" in source and not source.startswith(("postgresql://", "postgres://")):
            raise InputError("only postgresql:// addresses are read. Download a file first, or name a SQLite file.")
        with postgres_table(source, options.sql) as table:
            yield _counting_rows(table, on_progress)
    elif is_path(source):
        with open_input(os.fsdecode(source), options.input_format, on_progress) as opened:
            _check_fit(opened, options)
            if opened.format in ("parquet", "excel", "jsonl", "sqlite"):
                with as_file(opened) as path, _open_file(path, opened.format, options, on_progress) as table:
                    yield table
            else:
                yield read_text(opened, options)
    else:
        yield _open_object(source, options)


def _check_fit(opened: Opened, options: ReadOptions) -> None:
    """An option that would be ignored is a mistake that the user should hear of."""
    for field, needed, what in ("sql", "sqlite", "a database"), ("sheet", "excel", "a workbook"):
        if getattr(options, field) is not None and opened.format != needed:
            raise InputError(f"{flag(field)} is for {what}, and this is not one")


@contextmanager
def _open_file(path: Path, kind: str, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Table]:
    if kind == "parquet":
        import pyarrow as pa

        from peerd.readers.table.arrow import parquet_table

        with pa.OSFile(os.fsencode(path)) as file:
            yield parquet_table(file, on_progress)
    elif kind == "excel":
        from peerd.readers.formats.excel import workbook_table

        yield workbook_table(path, options)
    elif kind == "jsonl":
        from peerd.readers.formats.json_lines import json_table

        yield json_table(path, options, on_progress)
    else:
        from peerd.readers.formats.sqlite import sqlite_table

        with sqlite_table(path, options.sql) as table:
            yield _counting_rows(table, on_progress)


def _counting_rows(table: Table, on_progress: OnProgress | None) -> Table:
    """A query's size is not known until it ends."""

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        for batch in table.batches(wanted):
            if on_progress:
                on_progress(int(batch.lines[-1]), None)
            yield batch

    return replace(table, batches=batches)


def _open_object(source: Any, options: ReadOptions) -> Reading | Table:
    if type(source).__name__ == "LazyFrame":
        source = source.collect()
    may_be_wide = options.layout in (None, "wide") and not options.named_columns and not options.where
    if may_be_wide and (is_one_hot_frame(source) or (is_matrix(source) and source.dtype.kind in "biuf")):
        return Reading(baskets_of_matrix(source, options.item_names, options.layout == "wide"), "wide")
    if is_frame(source):
        from peerd.readers.formats.dataframes import frame_table

        return frame_table(source, options.named_columns)
    if (
        isinstance(source, bytes | Mapping | IOBase)
        or hasattr(source, "tocsr")
        or not isinstance(source, Baskets | Iterable)
    ):
        raise InputError(f"a {type(source).__name__} cannot be read this way. Pass a path, a frame or lists of items.")
    if options.needs_columns:
        raise InputError("these are baskets already, and have no columns for the options to name. Pass a frame.")
    return Reading(source if isinstance(source, Baskets) else baskets_of_lists(source), "baskets")
