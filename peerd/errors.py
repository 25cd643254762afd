"""The failures that users see. Each message names the cause and the way out."""


class PeerdError(Exception):
    """The round or command failed."""

    exit_status = 1


class InputError(PeerdError, ValueError):
    """Bad options or bad input."""

    exit_status = 2


class LimitError(PeerdError):
    """The job is past one of the limits in `peerd.limits`."""


class CancelledError(PeerdError):
    """The work was told to stop."""


class BadMessageError(PeerdError):
    """A peer's payload does not decode, or breaks the protocol."""


class RoundError(PeerdError):
    """A round failed because of one site."""

    def __init__(self, site: str, cause: str) -> None:
        super().__init__(site, cause)
        self.site = site
        self.cause = cause

    def __str__(self) -> str:
        return f"the round failed at site {self.site}: {self.cause}"
