"""What waits for an operator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from peerd.records.question import Question
from peerd.records.rounds import Asker

RESTORE = "restore"
"""The kind, and the id, of the request with which a restored site asks to serve again."""
MEMBER = "member"
"""The kind of a request to admit a newcomer or a new key. Its `starter` is the inviter, and `sites` the member."""


class Approval(StrEnum):
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()


@dataclass(frozen=True)
class ApprovalRequest:
    id: str = ""
    kind: str = ""
    state: Approval = Approval.PENDING
    asked: int = 0
    starter: str = ""
    analyst: str = ""
    question: Question = field(default_factory=Question)
    sites: Sequence[str] = ()
    least_group: int = 0
    reasons: Sequence[str] = ()

    @property
    def asker(self) -> Asker:
        return Asker(self.starter, self.analyst)


@dataclass(frozen=True)
class Decision:
    id: str = ""
    approve: bool = False
