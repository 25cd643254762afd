"""Reads one moment that a user typed."""

from datetime import UTC, date, datetime, timedelta

from peerd.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_time(moment: str | date, option: str) -> int:
    """Microseconds since 1970. A moment without a zone is UTC."""
    try:
        exact = moment if isinstance(moment, datetime) else datetime.fromisoformat(str(moment).strip())
    except ValueError:
        raise InputError(
            f"{option} is a date or a time such as 2024-03-31 or 2024-03-31T09:30, not {moment!r}"
        ) from None
    return ((exact if exact.tzinfo else exact.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)
