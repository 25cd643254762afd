"""An entry of the audit log. control.proto explains the fields."""

from dataclasses import dataclass

from peerd.records.rounds import RoundRecord


@dataclass(frozen=True)
class AuditEntry:
    number: int = 0
    time: int = 0
    kind: str = ""
    subject: str = ""
    detail: str = ""
    round: RoundRecord | None = None
    hash: bytes | None = None
