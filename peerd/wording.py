"""Formats figures, options and users' text for messages."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import floor, log10

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds_in(text: str) -> float | None:
    """Of a time such as 90s, 15m, 2h or 1d."""
    spelled = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([smhd])", text.strip().lower())
    return float(spelled[1]) * _SECONDS[spelled[2]] if spelled else None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Three digits, rounded down near 100% so that it means every basket."""
    if share in (0, 1):
        return f"{100 * int(share)}%"
    return f"{min(100 * share, 99.9):.{max(1, -floor(log10(share)))}f}%"


def moment(microseconds: int | None) -> str | None:
    """A time since 1970 in ISO 8601, as JSON and options have it."""
    if microseconds is None:
        return None
    try:
        return (datetime(1970, 1, 1) + timedelta(microseconds=microseconds)).isoformat("T", "seconds") + "Z"
    except OverflowError:
        return f"{microseconds} µs"


def plain_time(microseconds: int | None) -> str:
    """The same for people. Midnight is just its date."""
    return (moment(microseconds) or "-").removesuffix("T00:00:00Z").replace("T", " ").replace("Z", " UTC")


def asker_text(site: str, analyst: str | None) -> str:
    return f"{analyst} at {site}" if analyst else site


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def one_of(ways: Sequence[str]) -> str:
    """Advice as a sentence: "Do this, do that, or do the other." Empty if there is none."""
    text = ", or ".join(filter(None, [", ".join(ways[:-1]), *ways[-1:]]))
    return text and f"{text[0].upper()}{text[1:]}."


def shown(text: str, most: int = 60) -> str:
    """Users' text in a message: quoted, short, and with control characters escaped."""
    return repr(text if len(text) <= most else text[: most - 1] + "…")


def listed(texts: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(shown, texts[:most])) + rest


def printable(text: str, most: int = 2000) -> str:
    """Another site's words, made safe for a terminal, and short enough for a gRPC status."""
    return "".join(character if character.isprintable() else " " for character in text[:most])
