"""`--wait`: asks again while a round waits for approval. Asking is the only way to learn that it has it."""

import re
import time
from collections.abc import Callable
from datetime import timedelta
from numbers import Real
from typing import TypeVar

from peerd.errors import Code, InputError, PeerdError

Answer = TypeVar("Answer")
Duration = str | float | timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 30
_PAUSE_PER_SECOND_WAITED = 0.1


def read_wait(given: Duration | None) -> float:
    """In seconds."""
    if given is None:
        return 0
    if spelled := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([smhd])", str(given).strip().lower()):
        return float(spelled[1]) * _SECONDS[spelled[2]]
    seconds: object = given.total_seconds() if isinstance(given, timedelta) else given
    if not isinstance(seconds, Real) or isinstance(seconds, bool) or not float(seconds) >= 0:
        raise InputError(f"--wait is a time such as 90s, 15m, 2h or 1d, not {given!r}")
    return float(seconds)


class Waiting:
    def __init__(self, wait: Duration | None, notice: Callable[[str], object]) -> None:
        self._began = time.monotonic()
        self._give_up = self._began + read_wait(wait)
        self._notice, self._noticed = notice, ""

    def until_approved(self, ask: Callable[[], Answer]) -> Answer:
        while True:
            try:
                return ask()
            except PeerdError as error:
                if error.code is not Code.NEEDS_APPROVAL:
                    raise
                if (now := time.monotonic()) >= self._give_up:
                    raise PeerdError(f"{error} {self._advice()}", code=error.code) from None
                if self._noticed != str(error):
                    self._noticed = str(error)
                    self._notice(f"Waiting: {error}")
            pause = min(max(_PAUSE_PER_SECOND_WAITED * (now - self._began), _SHORTEST_PAUSE), _LONGEST_PAUSE)
            time.sleep(min(pause, self._give_up - now))

    def _advice(self) -> str:
        if self._noticed:
            return "--wait has run out, and the request stays. Once it is approved, ask the same again."
        return "Then ask the same again, or wait for it with --wait 2h."
