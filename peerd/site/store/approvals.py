"""The requests for approval that rounds have filed, until they are used or expire."""

from dataclasses import dataclass, field
from sqlite3 import Connection

from peerd.packing.messages import parse, serialize
from peerd.records.approvals import ApprovalRequest
from peerd.site.store.database import DamageError, checksum, now, verified
from peerd.site.store.v1 import rounds_pb2


@dataclass(frozen=True)
class Filed:
    request: ApprovalRequest = field(default_factory=ApprovalRequest)
    digest: bytes = b""
    """Of who asks whom for what. The request's id is only its start."""
    fingerprint: int = 0
    """Of the baskets that the round would read here."""
    expires: int = 0

    def is_for(self, least_group: int, fingerprint: int) -> bool:
        return (self.request.least_group, self.fingerprint) == (least_group, fingerprint)


def every(connection: Connection) -> list[Filed]:
    """Oldest first, without those that have expired."""
    return [one for one in _rows(connection, "1") if one.expires > now()]


def find(connection: Connection, request_id: str) -> Filed | None:
    return next((one for one in _rows(connection, "id = ?", request_id) if one.expires > now()), None)


def _rows(connection: Connection, condition: str, *values: str) -> list[Filed]:
    query = f"SELECT record, checksum, id, expires FROM approvals WHERE {condition} ORDER BY rowid"
    found = []
    for data, expected, *columns in connection.execute(query, values):
        found.append(filed := parse(verified(data, expected, "a request"), rounds_pb2.FiledRequest, Filed))
        if columns != [filed.request.id, filed.expires]:
            raise DamageError("a request is in another's place")
    return found


def write(connection: Connection, filed: Filed, products: bytes = b"") -> None:
    """A request that is there already keeps its product table."""
    data = serialize(filed, rounds_pb2.FiledRequest)
    connection.execute("DELETE FROM approvals WHERE expires <= ?", (now(),))
    connection.execute(
        "INSERT INTO approvals VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
        "SET expires = excluded.expires, checksum = excluded.checksum, record = excluded.record",
        (filed.request.id, filed.expires, checksum(data), data, products),
    )


def products(connection: Connection, request_id: str) -> bytes:
    return bytes(connection.execute("SELECT products FROM approvals WHERE id = ?", (request_id,)).fetchone()[0])


def remove(connection: Connection, request_id: str) -> None:
    connection.execute("DELETE FROM approvals WHERE id = ?", (request_id,))


def remove_all(connection: Connection) -> None:
    connection.execute("DELETE FROM approvals")
