"""Tables from a query to SQLite or PostgreSQL. Neither connection can write."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from peerd.errors import InputError
from peerd.mining.naming import clean
from peerd.readers.table.arrow import array_of_objects, numbered, table_of_reader
from peerd.readers.table.batches import Table
from peerd.wording import listed

_ROWS_PER_FETCH = 1 << 14
_PASSWORDS = re.compile(r"://[^:]*:(.*)@|password\s*=\s*(.*)", re.IGNORECASE | re.DOTALL)


@contextmanager
def sqlite_table(path: Path, query: str | None) -> Iterator[Table]:
    """Without a query, the database's only table."""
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

            # A SQLite column may mix types, so its type is read from its text.
            yield Table(columns, lambda wanted: numbered(parts(wanted), wanted, columns, has_types=False))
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


@contextmanager
def postgres_table(address: str, query: str | None) -> Iterator[Table]:
    if not query:
        raise InputError('pass --sql with the query to run, such as --sql "SELECT invoice, item FROM sales"')
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError("reading from PostgreSQL needs an extra: pip install 'peerd[postgres]'") from None
    try:
        with dbapi.connect(address) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.execute(query)
            yield table_of_reader(cursor.fetch_record_batch())
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        said = " ".join(str(error).split("Query was:")[0].split())
        raise InputError(f"PostgreSQL says: {without_password(said, address)}") from None


def without_password(message: str, address: str) -> str:
    """libpq quotes pieces of an address that it cannot parse, so each piece of the password is hidden."""
    secrets = [
        found[1] or found[2] or "" for at in (0, address.find("?")) for found in _PASSWORDS.finditer(address, at)
    ]
    secrets += map(unquote, secrets[:])
    pieces = {*secrets, *(piece for secret in secrets for piece in re.findall(r"[^\W_]+", secret))} - {""}
    for piece in sorted(pieces, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "***", message)
    return message
