"""The store's formats, as the ordered steps that lead from an empty file to the present one."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from peerd.errors import Code, PeerdError
from peerd.packing.baskets import compacted
from peerd.records.rounds import State
from peerd.site.config.files import sync_folder
from peerd.site.runtime.logs import log
from peerd.site.store import audit, catalog, cohorts, format_1, hashes, rounds
from peerd.site.store.catalog import Dataset, Ingest
from peerd.site.store.database import APPLICATION_ID, DamageError, Database
from peerd.site.store.erasures import Erasures
from peerd.site.store.segment_files import make_folder
from peerd.site.store.segments import FOLDER, Segment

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
-- The sketches of the baskets that rounds have read, until format 3.
CREATE TABLE sketches (checksum INTEGER NOT NULL, data BLOB NOT NULL);
-- Has a row from a drop until the file has been rewritten.
CREATE TABLE unscrubbed (since INTEGER NOT NULL);
PRAGMA application_id = {APPLICATION_ID}
"""

_FORMAT_2 = """
ALTER TABLE datasets RENAME TO old_datasets;
ALTER TABLE ingests RENAME TO old_ingests;
DROP INDEX ingests_by_dataset;
CREATE TABLE datasets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, checksum INTEGER NOT NULL, record BLOB NOT NULL
);
CREATE TABLE ingests (
    id INTEGER PRIMARY KEY AUTOINCREMENT, dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    checksum INTEGER NOT NULL, record BLOB NOT NULL
);
CREATE INDEX ingests_by_dataset ON ingests (dataset);
CREATE TABLE segments (
    name TEXT NOT NULL UNIQUE, dataset INTEGER NOT NULL REFERENCES datasets ON DELETE CASCADE,
    checksum INTEGER NOT NULL, head BLOB NOT NULL
);
CREATE TABLE erasures (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
-- No ingest's number is given out twice.
INSERT INTO sqlite_sequence SELECT 'ingests', seq FROM sqlite_sequence WHERE name = 'old_ingests'
"""

_FORMAT_2_END = """
-- Overwriting the old baskets would need as much room again. The file is rewritten once they are out of it.
PRAGMA secure_delete = OFF;
INSERT INTO unscrubbed SELECT 0 FROM old_datasets LIMIT 1;
DROP TABLE parts;
DROP TABLE old_ingests;
DROP TABLE old_datasets
"""


_FORMAT_3 = """
CREATE TABLE audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, kind TEXT NOT NULL,
    hash BLOB NOT NULL, entry BLOB NOT NULL
);
CREATE INDEX audit_by_kind ON audit (kind, time);
CREATE TABLE cohorts (number INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, record BLOB NOT NULL);
CREATE TABLE read_baskets (checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE approvals (
    id TEXT NOT NULL UNIQUE, expires INTEGER NOT NULL, checksum INTEGER NOT NULL, record BLOB NOT NULL,
    products BLOB NOT NULL
);
DROP TABLE sketches
"""


def _run(connection: Connection, script: str) -> None:
    # `executescript` would commit the transaction.
    for statement in script.split(";"):
        connection.execute(statement)


def _to_format_1(connection: Connection, folder: Path) -> None:
    _run(connection, _FORMAT_1)


def _to_format_2(connection: Connection, folder: Path) -> None:
    """The baskets leave the SQLite file for segment files, and every row gets a checksum."""
    _run(connection, _FORMAT_2)
    Erasures.none().write(connection, folder)
    # Any files there are from an attempt that was cut short.
    shutil.rmtree(folder / FOLDER, ignore_errors=True)
    make_folder(folder / FOLDER)
    try:
        for row in connection.execute("SELECT id, name, snapshot, baskets FROM old_datasets").fetchall():
            _migrate_dataset(connection, folder / FOLDER, *row)
        sync_folder(folder / FOLDER)
        _run(connection, _FORMAT_2_END)
    except BaseException:
        shutil.rmtree(folder / FOLDER, ignore_errors=True)
        raise


def _migrate_dataset(
    connection: Connection, folder: Path, dataset: int, name: str, snapshot: int, baskets: int
) -> None:
    """What is damaged stays marked so, and fails the rounds on its data set as it did."""
    catalog.add_dataset(connection, name, dataset)
    rows = connection.execute(
        "SELECT id, source, stored, baskets FROM old_ingests WHERE dataset = ?", (dataset,)
    ).fetchall()
    damaged = []
    for number, source, stored, size in rows:
        ingest = Ingest(source, stored)
        try:
            for batch in format_1.read_batches(connection, number, size):
                items = hashes.of_items(block := compacted(batch))
                ingest = ingest.plus(block, items)
                catalog.add_segments(connection, dataset, [Segment.write(folder, block, number, items).head])
        except DamageError:
            damaged.append(number)
        catalog.add_ingest(connection, dataset, ingest, number)
    missing = [0] * (not damaged and sum(size for *_, size in rows) != baskets)
    catalog.write_dataset(connection, dataset, Dataset(name, snapshot, damaged=damaged + missing))


def _to_format_3(connection: Connection, folder: Path) -> None:
    """The audit log becomes a chain of its own, and whatever earlier rounds may have read counts as read."""
    was_read = connection.execute("SELECT 1 FROM rounds UNION ALL SELECT 1 FROM sketches").fetchone()
    _run(connection, _FORMAT_3)
    for change in "UPDATE", "DELETE":
        connection.execute(
            f"CREATE TRIGGER audit_{change} BEFORE {change} ON audit "
            "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
        )
    # What is damaged stays so for `check` to name, and must not keep the rest from being served.
    for (number,) in connection.execute("SELECT number FROM rounds ORDER BY number").fetchall():
        with suppress(DamageError):
            for record in rounds.records(connection, "number = ?", number):
                if record.state is not State.RUNNING:
                    audit.append_round(connection, record)
    if was_read:
        cohorts.count_all_as_read(connection, folder / FOLDER)


MIGRATIONS: Sequence[Callable[[Connection, Path], None]] = [_to_format_1, _to_format_2, _to_format_3]
"""MIGRATIONS[n] takes the store in a folder from format n to n + 1, inside a transaction that it must not end."""


def check_readable(database: Database) -> None:
    if database.format > len(MIGRATIONS):
        raise PeerdError(
            f"{database.path} has format {database.format}, and this peerd reads up to {len(MIGRATIONS)}. "
            "Upgrade peerd.",
            code=Code.VERSION_DIFFERS,
        )


def migrate(database: Database) -> None:
    """A transaction for each step. Only for whoever holds the folder: an older daemon may be serving it otherwise."""
    check_readable(database)
    was_new = not database.format
    for migration in MIGRATIONS[database.format :]:
        try:
            with database.writing() as connection:
                migration(connection, database.path.parent)
                connection.execute(f"PRAGMA user_version = {database.format + 1}")
        except PeerdError as error:
            cause = str(error)
            if error.code is Code.DISK_FULL:
                cause = (
                    f"its disk is full, and migrating needs about {database.path.stat().st_size / 1e6 + 1:,.0f} MB. "
                    "Nothing stored is lost. Make room, or `peerd backup` the site to a larger disk and serve it there."
                )
            raise PeerdError(f"{database.path} stays at format {database.format}: {cause}", code=error.code) from None
        finally:
            # After a failure this gives the space back.
            database.checkpoint()
        database.format += 1
        if not was_new:
            log.info("store migrated", extra={"format": database.format})
