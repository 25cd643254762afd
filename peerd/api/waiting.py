"""`--wait`: asks again while a round waits for approval or a member is away, and after one is lost in mid-round."""

import time
from collections.abc import Callable
from datetime import timedelta
from numbers import Real
from typing import TypeVar

from peerd.errors import Code, InputError, PeerdError, RoundError
from peerd.wording import seconds_in

Answer = TypeVar("Answer")
Duration = str | float | timedelta

_AWAY = Code.UNREACHABLE, Code.INTERRUPTED, Code.BUSY
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 30
_PAUSE_PER_SECOND_WAITED = 0.1


def read_wait(given: Duration | None) -> float:
    """In seconds."""
    if given is None:
        return 0
    if (spelled := seconds_in(str(given))) is not None:
        return spelled
    seconds: object = given.total_seconds() if isinstance(given, timedelta) else given
    if not isinstance(seconds, Real) or isinstance(seconds, bool) or not float(seconds) >= 0:
        raise InputError(f"--wait is a time such as 90s, 15m, 2h or 1d, not {given!r}")
    return float(seconds)


class Waiting:
    def __init__(self, wait: Duration | None, notice: Callable[[str], object]) -> None:
        self._began = time.monotonic()
        self._give_up = self._began + read_wait(wait)
        self._notice = notice
        self._noticed: Code | None = None

    def until_answered(self, ask: Callable[[bool], Answer]) -> Answer:
        """`ask` is told whether a member was away the last time."""
        was_away = False
        while True:
            try:
                return ask(was_away)
            except PeerdError as error:
                if not (was_away := error.code in _AWAY) and error.code is not Code.NEEDS_APPROVAL:
                    raise
                if (now := time.monotonic()) >= self._give_up:
                    raise self._with_advice(error) from None
                if self._noticed is not error.code:
                    self._noticed = error.code
                    self._notice(
                        f"Waiting: {f'{error.site}: {error.cause}' if isinstance(error, RoundError) else error}"
                    )
            pause = min(max(_PAUSE_PER_SECOND_WAITED * (now - self._began), _SHORTEST_PAUSE), _LONGEST_PAUSE)
            time.sleep(min(pause, self._give_up - now))

    def _with_advice(self, error: PeerdError) -> PeerdError:
        advice = "--wait has run out." if self._give_up > self._began else ""
        if error.code is Code.NEEDS_APPROVAL:
            advice += " The request stays: once it is approved, ask the same again." + " Or pass --wait 2h." * (
                not advice
            )
        if isinstance(error, RoundError):
            error.advice = f"{advice} {error.advice}".strip()
            return error
        return type(error)(f"{str(error).removesuffix('.')}. {advice.strip()}", code=error.code) if advice else error
