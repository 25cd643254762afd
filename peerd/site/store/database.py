"""The SQLite file: transactions and checksums. What is deleted from it is overwritten."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from peerd.errors import Code, InputError, PeerdError
from peerd.site.config.files import create_private
from peerd.site.store import space

APPLICATION_ID = int.from_bytes(b"peer")

_LOCK_WAIT_SECONDS = 60
_LONG_LOG_BYTES = 8 << 20
# SQLite's complaint about a damaged schema quotes it, which may no longer be UTF-8.
_SQLITE_ERRORS = (sqlite3.Error, UnicodeDecodeError)


class DamageError(PeerdError):
    code = Code.STORE_DAMAGED

    def __init__(self, what: str) -> None:
        super().__init__(f"the store is damaged ({what}). `peerd check` shows where; restore a backup, or drop that.")
        self.what = what


def now() -> int:
    return time.time_ns() // 1000


def checksum(data: bytes | memoryview, *place: int) -> int:
    """Covers where the data belongs too, so that a row in the wrong place is noticed."""
    return zlib.crc32(data, zlib.crc32(repr(place).encode()))


def verified(data: object, expected: object, what: str, *place: int) -> bytes:
    if not isinstance(data, bytes) or checksum(data, *place) != expected:
        raise DamageError(f"{what} fails its checksum")
    return data


def explained(error: Exception) -> PeerdError:
    code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")):
        return DamageError(str(error))
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return PeerdError(
            f"the store cannot be written or read ({error}). Is the disk full? {space.WAY_OUT}",
            code=Code.DISK_FULL,
        )
    return PeerdError(f"the store cannot be used ({error})")


class _Connection(sqlite3.Connection):
    on_commit: list[Callable[[], None]]


def after_commit(connection: sqlite3.Connection, action: Callable[[], None]) -> None:
    """For a connection from `Database.writing`."""
    assert isinstance(connection, _Connection)
    connection.on_commit.append(action)


class Database:
    """Every transaction has a connection of its own, so any thread may run one. Readers never wait."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = threading.RLock()
        create_private(path)
        self._address = f"{path.absolute().as_uri()}?mode=rw"
        try:
            try:
                application, self.format, tables = self._open()
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
                    raise
                # A full disk has no room for the log's index. For a single process, SQLite keeps it in memory.
                self._keeper.close()
                self._address += "&vfs=unix-excl"
                application, self.format, tables = self._open()
        except _SQLITE_ERRORS as error:
            raise PeerdError(f"{path}: {explained(error)}", code=explained(error).code) from None
        if (application, self.format > 0) != ((APPLICATION_ID, True) if tables else (0, False)):
            raise PeerdError(
                f"{path} is not a store of peerd's, or is damaged. Restore a backup.", code=Code.STORE_DAMAGED
            )

    def _open(self) -> tuple[int, int, int]:
        # While one connection stays open, the others' closing does not fold the write-ahead log into the file.
        self._keeper = sqlite3.connect(self._address, check_same_thread=False, isolation_level=None, uri=True)
        self._keeper.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
        marks: tuple[int, int, int] = self._keeper.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        return marks

    def close(self) -> None:
        self._keeper.close()

    @contextmanager
    def connection(self, wait_seconds: float = _LOCK_WAIT_SECONDS) -> Iterator[_Connection]:
        try:
            with closing(
                sqlite3.connect(
                    self._address, timeout=wait_seconds, isolation_level=None, uri=True, factory=_Connection
                )
            ) as connection:
                yield connection
        except _SQLITE_ERRORS as error:
            raise explained(error) from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Everything read inside is as it was at the first read."""
        with self.connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """All or nothing. Without `durable` it outlasts the process at once, and a power cut from the next write on."""
        with self._writer, self.connection() as connection:
            connection.executescript(
                f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}; PRAGMA foreign_keys = ON;"
                "PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 0; BEGIN IMMEDIATE"
            )
            connection.on_commit = []
            yield connection
            connection.execute("COMMIT")
            for action in connection.on_commit:
                action()

    def check_room(self, size: int) -> None:
        """New bytes go to the log and then to the file."""
        space.check_room(self.path.parent, 2 * size)

    def keep_temporary_files_beside_it(self) -> None:
        """A rewrite copies all results, which must not land in the system's temporary folder. Once per process."""
        folder = str(self.path.parent.absolute()).replace("'", "''")
        try:
            self._keeper.execute(f"PRAGMA temp_store_directory = '{folder}'")
        except UnicodeEncodeError:
            raise InputError(f"SQLite needs a path in UTF-8, and {self.path.parent} is not. Rename it.") from None

    def log_is_long(self) -> bool:
        """On a nearly full disk any is, since it takes the room that a drop needs."""
        ahead = Path(f"{self.path}-wal")
        is_long = ahead.exists() and ahead.stat().st_size > _LONG_LOG_BYTES
        return is_long or space.is_nearly_full(self.path.parent)

    def checkpoint(self, wait_seconds: float = 0) -> bool:
        """Folds the write-ahead log into the file and empties it. False if a reader or a full disk is in the way."""
        with suppress(PeerdError), self._writer, self.connection(wait_seconds) as connection:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def scrub(self, *, always: bool = False) -> None:
        """Rewrites the file, if a migration has left deleted bytes in it. That also gives its unused space back."""
        with self._writer, self.connection() as connection:
            if always or connection.execute("SELECT count(*) FROM unscrubbed").fetchone()[0]:
                try:
                    connection.executescript("PRAGMA secure_delete = ON; VACUUM; DELETE FROM unscrubbed")
                finally:
                    # After a failure this gives the space back.
                    self.checkpoint()
