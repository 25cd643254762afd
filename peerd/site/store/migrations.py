"""The store's formats, as the ordered steps that lead from an empty file to the present one."""

from collections.abc import Callable, Sequence
from sqlite3 import Connection

APPLICATION_ID = int.from_bytes(b"peer")

_FORMAT_1 = f"""
CREATE TABLE datasets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, snapshot INTEGER NOT NULL, baskets INTEGER NOT NULL
);
CREATE TABLE ingests (
    id INTEGER PRIMARY KEY AUTOINCREMENT, dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    source TEXT NOT NULL, stored INTEGER NOT NULL, baskets INTEGER NOT NULL,
    timeless INTEGER NOT NULL, earliest INTEGER, latest INTEGER,
    baskets_given INTEGER NOT NULL, items_print INTEGER NOT NULL, times_print INTEGER
);
CREATE INDEX ingests_by_dataset ON ingests (dataset);
-- An ingest's labels, its names, and from position 0 on its batches, all compressed.
CREATE TABLE parts (
    ingest INTEGER NOT NULL REFERENCES ingests ON DELETE CASCADE, position INTEGER NOT NULL,
    checksum INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (ingest, position)
);
CREATE TABLE rounds (
    number INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE, started INTEGER NOT NULL, state INTEGER NOT NULL,
    checksum INTEGER NOT NULL, record BLOB NOT NULL
);
CREATE TABLE results (
    round INTEGER NOT NULL REFERENCES rounds (id) ON DELETE CASCADE, position INTEGER NOT NULL,
    checksum INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (round, position)
);
-- The sketches of the baskets that rounds have read, for policy.least_change.
CREATE TABLE sketches (checksum INTEGER NOT NULL, data BLOB NOT NULL);
-- Has a row from a drop until the file has been rewritten.
CREATE TABLE unscrubbed (since INTEGER NOT NULL);
PRAGMA application_id = {APPLICATION_ID}
"""


def _to_format_1(connection: Connection) -> None:
    # `executescript` would commit the transaction.
    for statement in _FORMAT_1.split(";"):
        connection.execute(statement)


MIGRATIONS: Sequence[Callable[[Connection], None]] = [_to_format_1]
"""MIGRATIONS[n] takes format n to n + 1, inside a transaction that it must not end. A released one never changes."""
