"""Parses a date or time given as an option, such as --since."""

import re
from datetime import UTC, date, datetime, timedelta

from peerd.errors import InputError
from peerd.mining.window import Window

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AGO = re.compile(r"(\d+)([dw])")


def read_time(value: str | date, option: str, now: datetime | None = None) -> int:
    """Microseconds since 1970. A time without a zone is UTC, and so are the whole days that 7d counts back."""
    today, text = _today(now), str(value).strip()
    try:
        if ago := _AGO.fullmatch(text.lower()):
            return _microseconds(today - timedelta(days=int(ago[1]) * (7 if ago[2] == "w" else 1)))
        if period := _period(text, today):
            return _microseconds(period[0])
        return _microseconds(value if isinstance(value, datetime) else datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} is a date or a time such as 2024-03-31 or 2024-03-31T09:30, "
            f"or 7d, 4w, last-week or last-month, not {value!r}"
        ) from None


def read_window(since: str | date | None, until: str | date | None, now: datetime | None = None) -> Window:
    """Without `until`, since last-week or last-month is that week or month alone."""
    today = _today(now)
    if until is None and (period := _period(str(since).strip(), today)):
        until = period[1]
    return Window(
        None if since is None else read_time(since, "--since", today),
        None if until is None else read_time(until, "--until", today),
    )


def _today(now: datetime | None) -> datetime:
    return (now or datetime.now(UTC)).astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def _period(name: str, today: datetime) -> tuple[datetime, datetime] | None:
    """The start and end of the last complete week, from Monday, or month."""
    monday, first = today - timedelta(days=today.weekday()), today.replace(day=1)
    return {
        "last-week": (monday - timedelta(days=7), monday),
        "last-month": ((first - timedelta(days=1)).replace(day=1), first),
    }.get(name.lower())


def _microseconds(time: datetime) -> int:
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)
