"""The audit log. It is append-only, and each entry's hash covers all the entries before it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection

from peerd.errors import BadMessageError, Code, PeerdError
from peerd.packing.messages import parse, serialize
from peerd.records.audit import AuditEntry
from peerd.records.rounds import RoundRecord, round_name
from peerd.site.runtime.logs import log
from peerd.site.store.database import after_commit, now
from peerd.site.store.hashes import sha256
from peerd.site.store.v1 import rounds_pb2

REMOVED = "removed"


def append(connection: Connection, kind: str, subject: str, detail: str) -> None:
    _append(connection, AuditEntry(time=now(), kind=kind, subject=subject, detail=detail))


def append_round(connection: Connection, record: RoundRecord) -> None:
    """For a round that has ended. Item names stay with its result, which can be dropped."""
    ended, kept = record.started + int(record.seconds * 1e6), replace(record, unlisted=())
    _append(connection, AuditEntry(time=ended, kind="round", subject=round_name(record.round), round=kept))


def append_changes(connection: Connection, kind: str, present: Mapping[str, str]) -> None:
    """An entry for each subject whose detail is not what the log has last said of it."""
    logged = {entry.subject: entry.detail for entry in entries(connection, "kind = ?", kind)}
    for subject in sorted(logged.keys() | present.keys()):
        if (detail := present.get(subject, REMOVED)) != logged.get(subject):
            append(connection, kind, subject, detail)


def _append(connection: Connection, entry: AuditEntry) -> None:
    number, (_, previous) = _highest_number(connection) + 1, head(connection)
    data = serialize(replace(entry, number=number), rounds_pb2.AuditEntry)
    chained = sha256(previous + data)
    connection.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?)", (number, entry.time, entry.kind, chained, data))
    # Whoever can write the store can forge the whole chain, but not the hashes in a log that is kept elsewhere.
    about = {"entry": number, "kind": entry.kind, "hash": chained.hex()}
    after_commit(connection, lambda: log.info("audit", extra=about))


def _highest_number(connection: Connection) -> int:
    """That was ever given out, so that cutting entries off the end leaves a gap."""
    return int(connection.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'audit'").fetchone()[0])


def head(connection: Connection) -> tuple[int, bytes]:
    """The last entry's number and hash."""
    row = connection.execute("SELECT number, CAST(hash AS BLOB) FROM audit ORDER BY number DESC LIMIT 1").fetchone()
    return row or (0, b"")


def entries(connection: Connection, condition: str = "1", *values: object) -> Iterator[AuditEntry]:
    """They are not verified, and one that cannot be read does not hide the others."""
    query = f"SELECT number, CAST(hash AS BLOB), CAST(entry AS BLOB) FROM audit WHERE {condition} ORDER BY number"
    for number, chained, data in connection.execute(query, values):
        yield replace(_parsed(data), number=number, hash=chained)


def _parsed(data: bytes) -> AuditEntry:
    with suppress(BadMessageError):
        return parse(data, rounds_pb2.AuditEntry, AuditEntry)
    return AuditEntry(kind="damaged")


def verify(connection: Connection) -> None:
    rows = connection.execute(
        "SELECT number, time, kind, CAST(hash AS BLOB), CAST(entry AS BLOB) FROM audit ORDER BY number"
    )
    last, previous = 0, b""
    for number, time, kind, chained, data in rows:
        if number != last + 1:
            break
        entry = _parsed(data)
        if sha256(previous + data) != chained or (entry.number, entry.time, entry.kind) != (number, time, kind):
            raise _broken(f"entry {number} has been changed")
        last, previous = number, chained
    if last != max(_highest_number(connection), head(connection)[0]):
        raise _broken(f"entry {last + 1} is missing")


def _broken(how: str) -> PeerdError:
    return PeerdError(
        f"the audit log's chain is broken: {how}. Compare `peerd audit` with a backup's, and with the daemon's log.",
        code=Code.STORE_DAMAGED,
    )
