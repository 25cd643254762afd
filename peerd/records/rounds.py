"""A round: how it is started, how it fares, and its entry in the audit log."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from peerd.errors import Code, InputError, LimitError, PeerdError, RoundError
from peerd.protocols.core.outcome import SiteFigures
from peerd.records.question import Question
from peerd.wording import printable


def round_name(round_id: int) -> str:
    return f"{round_id:08x}"


def read_round(name: str) -> int:
    if not re.fullmatch(r"[0-9a-fA-F]{8}", name) or not int(name, 16):
        raise InputError(f"a round is named by eight hexadecimal digits, not {name!r}. `peerd rounds` lists them.")
    return int(name, 16)


@dataclass(frozen=True)
class RoundId:
    round: int = 0


@dataclass(frozen=True)
class Invitation:
    round: int = 0
    wire_version: int = 0
    members_digest: bytes = b""
    question: Question = field(default_factory=Question)
    analyst: str = ""


@dataclass(frozen=True)
class Failure:
    site: str = ""
    """The site at fault, which need not be the one that says so."""
    cause: str = ""
    code: Code = Code.FAILED
    advice: str | None = None
    """Only from the starter to whoever asked."""

    @staticmethod
    def of(error: PeerdError, here: str) -> "Failure":
        if isinstance(error, RoundError):
            return Failure(error.site, error.cause, error.code)
        return Failure(here, str(error), error.code)

    def error(self) -> PeerdError:
        error = RoundError(printable(self.site), printable(self.cause), self.code, printable(self.advice or ""))
        if self.code is Code.BAD_INPUT:
            return InputError(str(error))
        return LimitError(str(error), code=self.code) if self.code in (Code.PAST_LIMIT, Code.BUSY) else error


@dataclass(frozen=True)
class Receipt:
    failure: Failure | None = None


@dataclass(frozen=True)
class Abort:
    round: int = 0
    failure: Failure = Failure()


@dataclass(frozen=True)
class RoundState:
    """A site's answer to a liveness check."""

    failure: Failure | None = None
    busy: bool = False
    messages_received: int = 0
    waiting_for: Sequence[str] = ()


@dataclass(frozen=True)
class Traffic:
    """What each site of a finished round sent, in the sites' order."""

    bytes_sent: Sequence[int] = ()
    messages_sent: Sequence[int] = ()
    counts_sent: Sequence[int] = ()

    @staticmethod
    def of(sites: Sequence[SiteFigures]) -> "Traffic":
        return Traffic(**{name: [getattr(site, name) for site in sites] for name in vars(Traffic())})

    def fill_in(self, sites: Sequence[SiteFigures]) -> list[SiteFigures]:
        """Only from the columns that have a figure for each site."""
        known = {name: column for name, column in vars(self).items() if len(column) == len(sites)}
        return [replace(site, **{name: known[name][at] for name in known}) for at, site in enumerate(sites)]


@dataclass
class Sent:
    """All that this site sent to one other through one RPC."""

    to: str = ""
    rpc: str = ""
    messages: int = 0
    size: int = 0
    counts: int = 0


class State(StrEnum):
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


@dataclass
class RoundRecord:
    round: int = 0
    state: State = State.RUNNING
    failure: Failure | None = None
    starter: str = ""
    analyst: str = ""
    question: Question = field(default_factory=Question)
    sites: Sequence[str] = ()
    started: int = 0
    seconds: float = 0.0
    snapshot: int = 0
    sent: Sequence[Sent] = ()
    traffic: Traffic | None = None


@dataclass(frozen=True)
class ResultHead:
    """What Control sends ahead of a round's outcome."""

    record: RoundRecord = field(default_factory=RoundRecord)
    labels: Mapping[str, str] = field(default_factory=dict)
    passed_over: RoundRecord | None = None
    """When the latest result was asked for: a later round, which has none."""
