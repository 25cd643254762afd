"""Parses a date or time given as an option, such as --since."""

from datetime import UTC, date, datetime, timedelta

from peerd.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_time(value: str | date, option: str) -> int:
    """Microseconds since 1970. A time without a zone is UTC."""
    try:
        parsed = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise InputError(
            f"{option} is a date or a time such as 2024-03-31 or 2024-03-31T09:30, not {value!r}"
        ) from None
    return ((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)
