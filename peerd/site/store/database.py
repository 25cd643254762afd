"""The file itself: its format, transactions and checksums."""

import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from peerd.errors import Code, InputError, PeerdError
from peerd.site.config.files import create_private
from peerd.site.runtime.logs import log
from peerd.site.store.migrations import APPLICATION_ID, MIGRATIONS

_LOCK_WAIT_SECONDS = 60
_LONG_LOG_BYTES = 8 << 20
_SPARE_BYTES = 2 << 20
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
            f"the store cannot be written or read ({error}). Is the disk full? Nothing stored is lost.",
            code=Code.DISK_FULL,
        )
    return PeerdError(f"the store cannot be used ({error})")


class Database:
    """Every transaction has a connection of its own, so any thread may run one. Readers never wait."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = threading.RLock()
        create_private(path)
        try:
            # While one connection stays open, the others' closing does not fold the write-ahead log into the file.
            self._keeper = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._keeper.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
            application, self.format, tables = self._keeper.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except _SQLITE_ERRORS as error:
            raise PeerdError(f"{path}: {explained(error)}", code=explained(error).code) from None
        if (application, self.format > 0) != ((APPLICATION_ID, True) if tables else (0, False)):
            raise PeerdError(
                f"{path} is not a store of peerd's, or is damaged. Restore a backup.", code=Code.STORE_DAMAGED
            )
        if self.format > len(MIGRATIONS):
            raise PeerdError(
                f"{path} has format {self.format}, and this peerd reads up to {len(MIGRATIONS)}. Upgrade peerd.",
                code=Code.VERSION_DIFFERS,
            )

    def migrate(self) -> None:
        """Brings the store to the present format, a transaction for each step. Only for whoever holds the folder."""
        for migration in MIGRATIONS[self.format :]:
            try:
                with self.writing() as connection:
                    migration(connection)
                    connection.execute(f"PRAGMA user_version = {self.format + 1}")
            except PeerdError as error:
                cause = f"{self.path} stays at format {self.format}, as it cannot be migrated: {error}"
                raise PeerdError(cause, code=error.code) from None
            finally:
                # After a failure this gives the space back.
                self.checkpoint()
            if self.format:
                log.info("store migrated", extra={"format": self.format + 1})
            self.format += 1

    def close(self) -> None:
        self._keeper.close()

    @contextmanager
    def connection(self, wait_seconds: float = _LOCK_WAIT_SECONDS) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, timeout=wait_seconds, isolation_level=None, uri=True)) as connection:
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
                # Zeroing what is deleted would take as much free space again. `scrub` does that job.
                "PRAGMA secure_delete = OFF; PRAGMA wal_autocheckpoint = 0; BEGIN IMMEDIATE"
            )
            yield connection
            connection.execute("COMMIT")

    def check_room(self, size: int) -> None:
        """New bytes go to the log and then to the file. If they filled the disk, not even a drop could be written."""
        free = shutil.disk_usage(self.path.parent).free
        if free >= 2 * size + _SPARE_BYTES:
            return
        with self.connection() as connection:
            (unused,) = connection.execute(
                "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            ).fetchone()
        if free < (needed := size + max(size - unused, 0) + _SPARE_BYTES):
            raise PeerdError(
                f"the store's disk is full: this needs {needed / 1e6:,.1f} MB and {free / 1e6:,.1f} MB are free. "
                "Nothing stored is lost. Make room, or use `peerd drop`.",
                code=Code.DISK_FULL,
            )

    def keep_temporary_files_beside_it(self) -> None:
        """A rewrite copies all baskets, which must not land in the system's temporary folder. Once per process."""
        folder = str(self.path.parent.absolute()).replace("'", "''")
        try:
            self._keeper.execute(f"PRAGMA temp_store_directory = '{folder}'")
        except UnicodeEncodeError:
            raise InputError(f"SQLite needs a path in UTF-8, and {self.path.parent} is not. Rename it.") from None

    def log_is_long(self) -> bool:
        ahead = Path(f"{self.path}-wal")
        return ahead.exists() and ahead.stat().st_size > _LONG_LOG_BYTES

    def checkpoint(self) -> None:
        """Folds the write-ahead log into the file, unless a reader or a full disk is in the way."""
        with suppress(PeerdError), self._writer, self.connection(wait_seconds=0) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub(self) -> None:
        """After a drop, rewrites the file so that no byte of what went stays in it."""
        with self._writer, self.connection() as connection:
            if not connection.execute("SELECT count(*) FROM unscrubbed").fetchone()[0]:
                return
            try:
                connection.execute("VACUUM")
            finally:
                # After a failure this gives the space back.
                (blocked, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if blocked:
                raise PeerdError("a backup or a round is still reading the old pages.")
            connection.execute("DELETE FROM unscrubbed")

    def try_to_scrub(self) -> None:
        try:
            self.scrub()
        except PeerdError as error:
            log.warning("dropped bytes are still in the file", extra={"cause": str(error)})


def note_drop(connection: sqlite3.Connection) -> None:
    connection.execute("INSERT INTO unscrubbed VALUES (?)", (now(),))
