"""Verifies every checksum in a store, a piece at a time. The daemon may be running or not, and nothing is changed."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from peerd.errors import Code, PeerdError
from peerd.records.rounds import State
from peerd.site.store import approvals, audit, catalog, cohorts, format_1, migrations, rounds
from peerd.site.store.database import DamageError, Database
from peerd.site.store.erasures import Erasures
from peerd.site.store.read_baskets import stored_digests
from peerd.site.store.segment_files import locked
from peerd.site.store.segments import FOLDER, Segment

_Check = tuple[str, Callable[[], object]]


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """For a process other than the daemon, which meanwhile deletes no segment file."""
    with closing(Database(path)) as database:
        migrations.check_readable(database)
        if (path.parent / FOLDER).exists():
            with locked(path.parent / FOLDER):
                yield database
        else:
            yield database


def damage_in(path: Path) -> list[str]:
    """A line for each thing that is damaged."""
    segments: list[tuple[str, Segment]] = []
    with opened(path) as database:
        with database.reading() as connection:
            found = _run(_checks(connection, database, segments)) if database.format else []
        return found + _run((what, segment.verify) for what, segment in segments)


def verified_audit_head(path: Path) -> tuple[int, bytes]:
    """The number and hash of the audit log's last entry. A broken chain is evidence, so it is no bar to a backup."""
    with opened(path) as database, database.reading() as connection:
        if database.format < 3:
            return 0, b""
        audit.verify(connection)
        return audit.head(connection)


def _run(checks: Iterator[_Check]) -> list[str]:
    found = []
    for what, check in checks:
        try:
            check()
        except PeerdError as error:
            if error.code is not Code.STORE_DAMAGED:
                raise
            found.append(f"{what}: {error.what if isinstance(error, DamageError) else error}")
    return found


def _checks(connection: Connection, database: Database, segments: list[tuple[str, Segment]]) -> Iterator[_Check]:
    def check_dataset(name: str) -> None:
        snapshot = catalog.read_snapshot(connection, database.path.parent / FOLDER, name)
        segments.extend((f"data set {name!r}", segment) for segment in snapshot.segments)
        catalog.read_ingests(connection, snapshot)
        snapshot.check_whole()

    yield "the file", partial(_check_pages, connection)
    if database.format > 2:
        yield "what earlier rounds read", lambda: (cohorts.every(connection), sum(map(len, stored_digests(connection))))
        yield "the requests for approval", partial(approvals.every, connection)
    if database.format > 1:
        yield "the erasures", partial(Erasures.read, connection, database.path.parent)
    for name in catalog.names(connection):
        yield (
            f"data set {name!r}",
            partial(check_dataset if database.format > 1 else partial(format_1.check_dataset, connection), name),
        )
    for (number,) in connection.execute("SELECT number FROM rounds").fetchall():
        yield "a round", partial(_check_round, connection, number)


def _check_pages(connection: Connection) -> None:
    (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamageError(" ".join(verdict.split()))
    if orphan := connection.execute("PRAGMA foreign_key_check").fetchone():
        raise DamageError(f"some {orphan[0]} belong to nothing")


def _check_round(connection: Connection, number: int) -> None:
    for record in rounds.records(connection, "number = ?", number):
        if record.state is State.DONE:
            rounds.outcome(connection, record.round)
