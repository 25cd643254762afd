"""Checks a store and copies a site. Both read the files themselves, so the daemon may be running or not."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from peerd.errors import Code, InputError, PeerdError
from peerd.records.rounds import State
from peerd.site.config.files import create_private, give_to_owner, replace_file
from peerd.site.config.home import Home
from peerd.site.store import datasets, fingerprints, rounds
from peerd.site.store.database import DamageError, Database


def damage_in(path: Path) -> list[str]:
    """Reads everything. A line for each data set and round that is damaged."""
    found = []
    with closing(Database(path)) as database, database.reading() as connection:
        for what, check in _checks(connection) if database.format else ():
            try:
                check()
            except DamageError as error:
                found.append(f"{what}: {error.what}")
    return found


def _checks(connection: Connection) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "the file", partial(_check_pages, connection)
    yield "the record of earlier rounds' baskets", partial(fingerprints.remembered, connection)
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
        if record.state is State.DONE:
            rounds.outcome(connection, record.round)


def back_up(home: Home, target: Path) -> None:
    """Makes `target` a site's folder as of one moment. It appears whole and verified, or not at all."""
    home.site_card()
    if target.exists():
        raise InputError(f"{target} exists. Name a new folder: a backup never overwrites another.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = Home(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name}."))
    try:
        give_to_owner(draft.folder, home.folder)
        with home.editing():
            for path in (home.key_path, home.card_path, home.settings_path, home.trusted_path):
                if path.exists():
                    replace_file(draft.folder / path.name, path.read_bytes(), path.stat().st_mode & 0o777)
        if home.store_path.exists():
            _copy_store(home.store_path, draft.store_path)
        draft.folder.rename(target)
    finally:
        shutil.rmtree(draft.folder, ignore_errors=True)


def _copy_store(source: Path, copy: Path) -> None:
    create_private(copy)
    with closing(Database(source)) as database, database.connection() as connection:
        connection.execute("VACUUM INTO CAST(? AS TEXT)", (bytes(copy.absolute()),))
    if damage := damage_in(copy):
        raise PeerdError(
            "\n  ".join(["no backup was made, because the store is damaged:", *damage]), code=Code.STORE_DAMAGED
        )
    with copy.open("rb") as file:
        os.fsync(file.fileno())
