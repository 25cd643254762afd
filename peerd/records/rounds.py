"""A round: how it is started, how it fares, and the record that a site keeps of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from peerd.errors import Code, InputError, LimitError, PeerdError, RoundError
from peerd.protocols.core.outcome import Outcome, SiteFigures
from peerd.records.question import Question
from peerd.wording import asker_text, printable

UNAPPROVED = Code.NEEDS_APPROVAL, Code.REJECTED
"""A round that ends so has read nothing, and no site is at fault."""

_MAX_SENT_RULE_CHARACTERS = 4096
_TRAFFIC_COLUMNS = "bytes_sent", "messages_sent", "counts_sent"


def round_name(round_id: int) -> str:
    return f"{round_id:08x}"


def read_round(name: str) -> int:
    if not re.fullmatch(r"[0-9a-fA-F]{8}", name) or not int(name, 16):
        raise InputError(f"a round is named by eight hexadecimal digits, not {name!r}. `peerd rounds` lists them.")
    return int(name, 16)


@dataclass(frozen=True)
class Asker:
    site: str
    analyst: str = ""
    """Empty for the site's operator."""

    def __str__(self) -> str:
        return asker_text(self.site, self.analyst)


@dataclass(frozen=True)
class RoundId:
    round: int = 0


@dataclass(frozen=True)
class ResultPiece:
    round: int = 0
    offset: int = 0
    data: bytes = b""
    size: int = 0


@dataclass(frozen=True)
class Invitation:
    round: int = 0
    wire_version: int = 0
    members_digest: int = 0
    question: Question = field(default_factory=Question)
    analyst: str = ""
    grain_digest: int = 0
    private: bool = False

    def as_sent(self) -> "Invitation":
        """Long rule options stay with the starter."""
        is_long = len(self.question.rule_options) > _MAX_SENT_RULE_CHARACTERS
        return replace(self, question=replace(self.question, rule_options="")) if is_long else self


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
        if self.code in UNAPPROVED:
            return PeerdError(printable(self.cause), code=self.code)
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
class SiteCoverage:
    """What one site brought to a finished round."""

    baskets: int = 0
    latest: int | None = None
    behind: bool = False


@dataclass(frozen=True)
class Traffic:
    """What each site of a finished round sent, in the sites' order."""

    bytes_sent: Sequence[int] = ()
    messages_sent: Sequence[int] = ()
    counts_sent: Sequence[int] = ()
    coverage: Sequence[SiteCoverage] | None = None
    """Only when another site asks the starter, whose record has it."""

    @staticmethod
    def of(sites: Sequence[SiteFigures]) -> "Traffic":
        return Traffic(**{name: [getattr(site, name) for site in sites] for name in _TRAFFIC_COLUMNS})

    def fill_in(self, sites: Sequence[SiteFigures]) -> list[SiteFigures]:
        """Only from the columns that have a figure for each site."""
        known = {name: column for name in _TRAFFIC_COLUMNS if len(column := getattr(self, name)) == len(sites)}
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
    coverage: Sequence[SiteCoverage] = ()
    """In the sites' order. Empty unless the round is done, and under a protocol that hides the sites."""
    any_behind: bool = False
    unlisted: Sequence[str] = ()
    """After a roll-up: the frequent items that are not categories."""
    least_group: int = 0
    joining: Sequence[str] = ()
    """The members that took no part, since they had not finished joining."""

    @property
    def asker(self) -> Asker:
        return Asker(self.starter, self.analyst)

    def note(self, outcome: Outcome) -> None:
        """Takes over what a listing shows of the outcome."""
        self.any_behind, self.least_group = outcome.any_behind, outcome.query.least_group
        self.coverage = [SiteCoverage(s.baskets, s.latest, s.behind) for s in outcome.sites if s.baskets is not None]

    def complete(self, outcome: Outcome) -> Outcome:
        """Adds what only the record knows of the round."""
        sites = (self.traffic or Traffic()).fill_in(outcome.sites)
        if len(self.coverage) == len(sites):
            sites = [replace(s, latest=c.latest, behind=c.behind) for s, c in zip(sites, self.coverage, strict=True)]
        return replace(
            outcome,
            sites=sites,
            round_id=round_name(self.round),
            dataset=self.question.dataset,
            left_out=list(dict.fromkeys([*self.question.without, *self.joining])),
            any_behind=self.any_behind or any(site.behind for site in sites),
            starter=self.starter,
            analyst=self.analyst or None,
        )


@dataclass(frozen=True)
class ResultHead:
    """What Control sends ahead of a round's outcome."""

    record: RoundRecord = field(default_factory=RoundRecord)
    labels: Mapping[str, str] = field(default_factory=dict)
    passed_over: RoundRecord | None = None
    """When the latest result was asked for: a later round, which has none."""
