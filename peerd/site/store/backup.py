"""Checks a store and copies a site. Both read the files themselves, so the daemon may be running or not."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from peerd.errors import InputError, PeerdError
from peerd.site.config.files import PRIVATE, replace_file
from peerd.site.config.home import Home
from peerd.site.store import datasets, rounds
from peerd.site.store import fingerprints as prints
from peerd.site.store.database import DamageError, Database
from peerd.wire.v1.control_pb2 import RoundRecord


def damage_in(path: Path) -> list[str]:
    """Reads everything. A line for each data set and round that is damaged."""
    found = []
    with closing(Database(path)) as database, database.reading() as connection:
        for what, check in _checks(connection):
            try:
                check()
            except DamageError as error:
                found.append(f"{what}: {error.what}")
    return found


def _checks(connection: Connection) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "the file", partial(_check_pages, connection)
    yield "the record of earlier rounds' baskets", partial(prints.remembered, connection)
    for dataset in datasets.summaries(connection):
        yield f"data set {dataset.name!r}", partial(_check_dataset, connection, dataset.name)
    for (number,) in connection.execute("SELECT number FROM rounds").fetchall():
        yield "a round", partial(_check_round, connection, number)


def _check_pages(connection: Connection) -> None:
    (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamageError(" ".join(verdict.split()))


def _check_dataset(connection: Connection, name: str) -> None:
    snapshot = datasets.require(connection, name)
    datasets.load(connection, snapshot)
    for ingest in datasets.ingests_of(connection, snapshot):
        datasets.labels_of(connection, ingest.number)


def _check_round(connection: Connection, number: int) -> None:
    for record in rounds.records(connection, "number = ?", number):
        if record.state == RoundRecord.DONE:
            rounds.outcome(connection, record.round)


def back_up(home: Home, target: Path) -> None:
    """Makes `target` a site's folder as of one moment. It appears whole and verified, or not at all."""
    home.site_card()
    if target.exists():
        raise InputError(f"{target} exists. Name a new folder: a backup never overwrites another.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = Home(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name}."))
    try:
        for path in (home.key_path, home.card_path, home.settings_path, home.trusted_path):
            if path.exists():
                replace_file(draft.folder / path.name, path.read_bytes(), path.stat().st_mode & 0o777)
        if home.store_path.exists():
            _copy_store(home.store_path, draft.store_path)
        draft.folder.rename(target)
    finally:
        shutil.rmtree(draft.folder, ignore_errors=True)


def _copy_store(source: Path, copy: Path) -> None:
    copy.touch(PRIVATE)
    with closing(Database(source)) as database, database.connection() as connection:
        connection.execute("VACUUM INTO CAST(? AS TEXT)", (bytes(copy.absolute()),))
    if damage := damage_in(copy):
        raise PeerdError("\n  ".join(["no backup was made, because the store is damaged:", *damage]))
    with copy.open("rb") as file:
        os.fsync(file.fileno())
