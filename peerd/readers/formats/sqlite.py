"""Tables from a SQLite file, opened read-only."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from peerd.errors import InputError
from peerd.mining.naming import clean
from peerd.readers.options import ReadOptions
from peerd.readers.streams import InputStream, as_file
from peerd.readers.summary import OnProgress
from peerd.readers.table.arrow import array_of_objects, arrow_batches
from peerd.readers.table.batches import Table, with_row_progress
from peerd.wording import listed

_ROWS_PER_FETCH = 1 << 14


@contextmanager
def open_file(source: InputStream, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Table]:
    with as_file(source) as path, _query_table(path, options.sql) as table:
        yield with_row_progress(table, on_progress)


@contextmanager
def _query_table(path: Path, query: str | None) -> Iterator[Table]:
    """Without a query, reads the database's only table."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("PRAGMA query_only = ON")
            cursor = connection.execute(query or _only_table(connection))
            if cursor.description is None:
                raise InputError("--sql must be a query that returns rows")
            columns = [clean(column[0]) for column in cursor.description]

            def parts(wanted: Sequence[int]) -> Iterator[list[Any]]:
                while rows := cursor.fetchmany(_ROWS_PER_FETCH):
                    yield [_array_of([row[column] for row in rows]) for column in wanted]

            # A SQLite column may mix types, so its type is inferred from its text.
            yield Table(columns, lambda wanted: arrow_batches(parts(wanted), wanted, columns, has_types=False))
    except sqlite3.Error as error:
        raise InputError(f"SQLite says: {error}") from None


def _only_table(connection: sqlite3.Connection) -> str:
    found = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    tables = [name for (name,) in found if not name.startswith("sqlite_")]
    if len(tables) != 1:
        raise InputError(f"pass --sql with a query. The tables are {listed(tables, 40) or 'none'}.")
    return 'SELECT * FROM "{}"'.format(tables[0].replace('"', '""'))


def _array_of(values: list[Any]) -> Any:
    return pa.array(values, pa.int64()) if set(map(type, values)) <= {int, type(None)} else array_of_objects(values)
