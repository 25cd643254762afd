"""The failures that users see. Each message names the cause and the way out, and each has a code for programs."""

from enum import StrEnum, auto


class Code(StrEnum):
    """What kind of failure it is. docs/python.md lists the codes, and they travel between sites by name."""

    FAILED = auto()
    BAD_INPUT = auto()
    PAST_LIMIT = auto()
    CANCELLED = auto()
    BAD_MESSAGE = auto()
    UNREACHABLE = auto()
    INTERRUPTED = auto()
    STUCK = auto()
    BUSY = auto()
    NOT_TRUSTED = auto()
    MEMBERS_DIFFER = auto()
    VERSION_DIFFERS = auto()
    NO_DATASET = auto()
    POLICY = auto()
    THRESHOLD_TOO_LOW = auto()
    STORE_DAMAGED = auto()
    DISK_FULL = auto()
    OUT_OF_MEMORY = auto()
    GRAINS_DIFFER = auto()
    DATA_BEHIND = auto()
    REPEATED_BASKETS = auto()
    NEEDS_APPROVAL = auto()
    REJECTED = auto()

    @classmethod
    def _missing_(cls, value: object) -> "Code":
        """A later release may know more codes."""
        return cls.FAILED


class PeerdError(Exception):
    """The round or command failed."""

    exit_status = 1
    code = Code.FAILED

    def __init__(self, *arguments: object, code: Code | None = None) -> None:
        super().__init__(*arguments)
        self.code = code or self.code

    def __reduce__(self) -> tuple[object, ...]:
        """Unpickles without calling the constructor, whose parameters differ among the subclasses."""
        return _restore, (type(self), self.args), vars(self)


def _restore(kind: type[PeerdError], arguments: tuple[object, ...]) -> PeerdError:
    return kind.__new__(kind, *arguments)


class InputError(PeerdError, ValueError):
    """Bad options or bad input."""

    exit_status = 2
    code = Code.BAD_INPUT


class LimitError(PeerdError):
    """The job is past one of the limits in `peerd.limits`."""

    code = Code.PAST_LIMIT


class CancelledError(PeerdError):
    """The work was told to stop."""

    code = Code.CANCELLED


class BadMessageError(PeerdError):
    """A peer's payload does not decode, or breaks the protocol."""

    code = Code.BAD_MESSAGE


class RoundError(PeerdError):
    """A round failed because of one site."""

    def __init__(self, site: str, cause: str, code: Code | None = None, advice: str = "") -> None:
        super().__init__(site, cause, code=code)
        self.site = site
        self.cause = cause
        self.advice = advice

    def __str__(self) -> str:
        return f"the round failed at site {self.site}: {self.cause} {self.advice}".rstrip()


def bad_message_from(site: str, error: PeerdError) -> RoundError:
    return RoundError(site, f"it sent a bad message ({error})", Code.BAD_MESSAGE)
