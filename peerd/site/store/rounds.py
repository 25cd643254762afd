"""Rounds in the store. Each has a record, which goes into the audit log when it ends, and if it is done, an outcome."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from peerd.errors import Code, PeerdError
from peerd.packing.messages import parse, serialize
from peerd.packing.outcomes import pack_outcome, unpack_outcome
from peerd.protocols.core.outcome import Outcome
from peerd.records.rounds import Asker, Failure, RoundRecord, State, round_name
from peerd.site.store import audit
from peerd.site.store.database import DamageError, checksum, verified
from peerd.site.store.v1 import rounds_pb2

STATE_NUMBERS = {state: rounds_pb2.RoundRecord.State.Value(state.name) for state in State}

_PIECE_BYTES = 16 << 20
_RECENT = 256


def pack(outcome: Outcome) -> bytes:
    return pack_outcome(outcome, rounds_pb2.OutcomeHead)


def is_known(connection: Connection, round_id: int) -> bool:
    return bool(connection.execute("SELECT 1 FROM rounds WHERE id = ?", (round_id,)).fetchone())


def has_ended(connection: Connection, round_id: int) -> bool:
    """Without reading its record, so that a damaged round can be dropped."""
    found = connection.execute(
        "SELECT 1 FROM rounds WHERE id = ? AND state != ?", (round_id, STATE_NUMBERS[State.RUNNING])
    )
    return bool(found.fetchone())


def remove(connection: Connection, round_ids: Iterable[int]) -> None:
    connection.executemany("DELETE FROM rounds WHERE id = ?", ((round_id,) for round_id in round_ids))


def write(connection: Connection, record: RoundRecord, outcome: bytes = b"") -> None:
    """Adds the round, or takes the place of what was written of it before."""
    packed = serialize(record, rounds_pb2.RoundRecord)
    connection.execute(
        "INSERT INTO rounds VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
        "SET state = excluded.state, checksum = excluded.checksum, record = excluded.record",
        (record.round, record.started, STATE_NUMBERS[record.state], checksum(packed, record.round), packed),
    )
    if record.state is not State.RUNNING:
        audit.append_round(connection, record)
    connection.execute("DELETE FROM results WHERE round = ?", (record.round,))
    for position, start in enumerate(range(0, len(outcome), _PIECE_BYTES)):
        piece = memoryview(outcome)[start : start + _PIECE_BYTES]
        # The size is in each checksum, so that a missing last piece is noticed.
        row = (record.round, position, checksum(piece, record.round, position, len(outcome)), piece)
        connection.execute("INSERT INTO results VALUES (?, ?, ?, ?)", row)


def list_first(connection: Connection, round_id: int) -> None:
    """For a result that is fetched late, and must not pass for the latest."""
    connection.execute("UPDATE rounds SET number = (SELECT min(number) - 1 FROM rounds) WHERE id = ?", (round_id,))


def records(
    connection: Connection, condition: str = "1", *values: int, newest_first: bool = False
) -> Iterator[RoundRecord]:
    order = "number DESC" if newest_first else "number"
    rows = connection.execute(
        f"SELECT id, record, checksum, started, state FROM rounds WHERE {condition} ORDER BY {order}", values
    )
    for round_id, packed, expected, *columns in rows.fetchall():
        if not isinstance(round_id, int):
            raise DamageError("the list of rounds is garbled")
        record = parse(
            verified(packed, expected, f"round {round_name(round_id)}", round_id), rounds_pb2.RoundRecord, RoundRecord
        )
        if columns != [record.started, STATE_NUMBERS[record.state]]:
            raise DamageError(f"round {round_name(round_id)} is listed under another time or state than its own")
        yield record


def find(connection: Connection, round_id: int) -> RoundRecord | None:
    return next(records(connection, "id = ?", round_id), None)


def running(connection: Connection) -> Iterator[RoundRecord]:
    return records(connection, "state = ?", STATE_NUMBERS[State.RUNNING])


def latest(connection: Connection, only: Asker | None, condition: str = "1") -> RoundRecord | None:
    """Among the rounds of the asker `only`, if there is one."""
    return next((one for one in records(connection, condition, newest_first=True) if only in (None, one.asker)), None)


def latest_done(connection: Connection, only: Asker | None = None) -> RoundRecord | None:
    return latest(connection, only, f"state = {STATE_NUMBERS[State.DONE]}")


def last_asking(connection: Connection, record: RoundRecord) -> RoundRecord | None:
    """Among the recent rounds that have ended, the last in which the same asker asked the same."""
    recent = f"state != {STATE_NUMBERS[State.RUNNING]} AND number > (SELECT max(number) FROM rounds) - {_RECENT}"
    earlier = records(connection, recent, newest_first=True)
    return next((one for one in earlier if (one.asker, one.question) == (record.asker, record.question)), None)


def finished(connection: Connection, round_id: int, only: Asker | None = None) -> RoundRecord:
    """The round, if it has a result. 0 stands for the latest that has."""
    record = latest(connection, only, f"id = {round_id:d}") if round_id else latest_done(connection, only)
    whose = f" that {only.analyst} asked for" if only else ""
    if record is None and round_id:
        raise PeerdError(f"this site has no round {round_name(round_id)}{whose}. `peerd rounds` lists those it has.")
    if record is None:
        raise PeerdError(f"this site has no result yet{whose}. Run `peerd mine` first.")
    if record.failure:
        raise PeerdError(
            f"round {round_name(round_id)} has no result: {record.failure.error()}", code=record.failure.code
        )
    if record.state is State.RUNNING:
        raise PeerdError(f"round {round_name(round_id)} is still running")
    return record


def outcome_bytes(connection: Connection, round_id: int) -> int:
    return int(connection.execute("SELECT total(length(data)) FROM results WHERE round = ?", (round_id,)).fetchone()[0])


def outcome(connection: Connection, round_id: int) -> Outcome:
    rows = connection.execute(
        "SELECT data, checksum, position FROM results WHERE round = ? ORDER BY position", (round_id,)
    )
    pieces = rows.fetchall() or [(None, None, 0)]
    size = sum(len(data) for data, *_ in pieces if isinstance(data, bytes))
    what = f"the result of round {round_name(round_id)}"
    packed = b"".join(verified(data, expected, what, round_id, at, size) for data, expected, at in pieces)
    return unpack_outcome(packed, rounds_pb2.OutcomeHead)


def fail_unfinished(connection: Connection, site: str) -> None:
    """For a daemon that starts: no round outlives the process that ran it."""
    for record in running(connection):
        record.state = State.FAILED
        record.failure = Failure(site, "its daemon died in mid-round, so what it sent is not listed", Code.INTERRUPTED)
        write(connection, record)
