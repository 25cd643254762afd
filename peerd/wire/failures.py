"""A round's failure on its way between sites, and back into an exception."""

from peerd.errors import InputError, LimitError, PeerdError, RoundError
from peerd.wire.v1.common_pb2 import Failure

# Enough for any real cause, and within what gRPC carries in a status.
_LONGEST_TEXT = 2000


def printable(text: str) -> str:
    """Another site's words, made safe for a terminal."""
    return "".join(character if character.isprintable() else " " for character in text[:_LONGEST_TEXT])


def failure_of(error: PeerdError, here: str) -> Failure:
    if isinstance(error, RoundError):
        return Failure(site=error.site, cause=error.cause)
    kinds = {InputError: Failure.BAD_INPUT, LimitError: Failure.PAST_LIMIT}
    kind = next((kind for cause, kind in kinds.items() if isinstance(error, cause)), Failure.OTHER)
    return Failure(site=here, cause=str(error), kind=kind)


def error_of(failure: Failure) -> PeerdError:
    error = RoundError(printable(failure.site), printable(failure.cause))
    if failure.kind == Failure.BAD_INPUT:
        return InputError(str(error))
    return LimitError(str(error)) if failure.kind == Failure.PAST_LIMIT else error
