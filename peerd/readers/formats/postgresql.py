"""Tables from a PostgreSQL query, run in a read-only transaction."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import pyarrow as pa

from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.readers.summary import OnProgress
from peerd.readers.table.arrow import table_of_reader
from peerd.readers.table.batches import Table, with_row_progress

_PASSWORDS = re.compile(r"://[^:]*:(.*)@|password\s*=\s*(.*)", re.IGNORECASE | re.DOTALL)


@contextmanager
def open_url(address: str, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Table]:
    if not options.sql:
        raise InputError('pass --sql with the query to run, such as --sql "SELECT invoice, item FROM sales"')
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError("reading from PostgreSQL needs an extra: pip install 'peerd[postgres]'") from None
    try:
        with dbapi.connect(address) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.execute(options.sql)
            yield with_row_progress(table_of_reader(cursor.fetch_record_batch()), on_progress)
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        message = " ".join(str(error).split("Query was:")[0].split())
        raise InputError(f"PostgreSQL says: {without_password(message, address)}") from None


def without_password(message: str, address: str) -> str:
    """libpq quotes fragments of an address that it cannot parse, so each fragment of the password is masked."""
    secrets = [
        found[1] or found[2] or "" for at in (0, address.find("?")) for found in _PASSWORDS.finditer(address, at)
    ]
    secrets += map(unquote, secrets[:])
    fragments = {*secrets, *(fragment for secret in secrets for fragment in re.findall(r"[^\W_]+", secret))} - {""}
    for fragment in sorted(fragments, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(fragment)}(?![^\W_])", "***", message)
    return message
