"""Reads a column of dates and times, however they are spelled, once per distinct text."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerd.errors import InputError
from peerd.kernels.arrays import I64, Flags
from peerd.mining.baskets import NO_TIME
from peerd.readers.table.columns import Gathered
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, cells_of, numpy_flags, numpy_numbers
from peerd.readers.values.quantities import MISSING_MARKS
from peerd.readers.values.texts import Texts

SECOND = 1_000_000
DAY = 86_400 * SECOND
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/., ]+)"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<third>\d{4}|\d{1,2})"
)
_CLOCK = (
    r"(?P<hours>\d{1,2}):(?P<minutes>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)? ?(?P<half>[ap]m)? ?"
    r"(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_MOMENT = f"^(?:{_DATE})?(?:(?:^|[t, ]+){_CLOCK})?$"
_UNIX_UNITS = {10: SECOND, 13: 1000, 16: 1}


class NotATimeError(InputError):
    """The column holds something other than times."""


def read_times(gathered: Gathered, columns: list[int], wanted: Flags, order: str | None) -> I64:
    """Microseconds or NO_TIME for each wanted row, from one column or from a date and a time of day."""
    times = read_column(gathered, columns[0], wanted, order)
    if len(columns) == 1:
        return times
    clocks = read_column(gathered, columns[1], wanted, order, clock_only=True)
    return np.where((times == NO_TIME) | (clocks == NO_TIME), times, times // DAY * DAY + clocks)


def read_column(gathered: Gathered, column: int, wanted: Flags, order: str | None, clock_only: bool = False) -> I64:
    array = gathered.typed.get(column)
    if array is not None and not clock_only and (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)):
        moments = array.cast(pa.timestamp("us", getattr(array.type, "tz", None)), safe=False)
        return numpy_numbers(moments, np.int64, NO_TIME)[wanted]
    cells = gathered.as_text(column)
    used = cells[wanted].used()
    texts = pc.utf8_lower(arrow_texts(cells.normalised_texts()).take(arrow_numbers(used)))
    known = ~numpy_flags(pc.is_in(texts, arrow_texts(Texts.of([*MISSING_MARKS, "nat"]))))
    used, texts = used[known], texts.filter(arrow_numbers(known))

    def describe(faulty: Flags) -> str:
        return gathered.cell(int(np.argmax(wanted & np.isin(cells.codes, used[faulty]))), column)

    times = np.full(len(cells.texts), NO_TIME)
    times[used] = _parse(texts, order, clock_only, describe) if len(used) else 0
    return np.asarray(times[cells.codes[wanted]])


def _parse(texts: Any, order: str | None, clock_only: bool, describe: Callable[[Flags], str]) -> I64:
    if not clock_only:
        if (quick := _iso_or_unix(texts)) is not None:
            return quick
        texts = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)($|[t ])", r"\1-\2-\3\4")
    parts = _Parts(pc.extract_regex(pc.replace_substring_regex(texts, r"[\s\x{a0}\x{202f}]+", " "), _MOMENT))
    clocks, sound = _clocks(parts)
    sound &= parts.length("hours" if clock_only else "first") > 0
    if not sound.all():
        serial = numpy_flags(pc.match_substring_regex(texts, r"^\d{1,5}([.,]\d+)?$"))[~sound].all()
        advice = "If it is a spreadsheet's day number, format the column as dates. " if serial else ""
        expected = "a time of day such as 09:30" if clock_only else "a date such as 2024-03-31 or 2024-03-31 09:30"
        raise NotATimeError(f"{describe(~sound)} is not {expected}. {advice}".rstrip())
    return clocks if clock_only else _days(parts, order, describe) * DAY + clocks


def _iso_or_unix(texts: Any) -> I64 | None:
    for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        try:
            pc.utf8_upper(texts[:1]).cast(kind)
            return numpy_numbers(pc.ascii_upper(texts).cast(kind), np.int64)
        except pa.ArrowInvalid:
            continue
    for digits, unit in _UNIX_UNITS.items():
        if pc.all(pc.match_substring_regex(texts, rf"^[12]\d{{{digits - 1}}}$")).as_py():
            return np.asarray(numpy_numbers(texts, np.int64) * unit)
    return None


class _Parts:
    """The groups that `_MOMENT` found in each text."""

    def __init__(self, groups: Any) -> None:
        fields = zip(groups.type, groups.flatten(), strict=True)
        self._cells = {field.name: cells_of(values, field.name) for field, values in fields}

    def read(self, name: str, convert: Callable[[str], int]) -> I64:
        cells = self._cells[name]
        return np.array(list(map(convert, cells.texts.tolist())), np.int64)[cells.codes]

    def number(self, name: str) -> I64:
        return self.read(name, lambda text: int(text) if text.isdecimal() else _MONTH_NUMBERS.get(text, 0))

    def length(self, name: str) -> I64:
        return self.read(name, len)

    def meets(self, name: str, test: Callable[[str], bool]) -> Flags:
        return self.read(name, test) > 0


def _clocks(parts: _Parts) -> tuple[I64, Flags]:
    hours, minutes, seconds = parts.number("hours"), parts.number("minutes"), parts.number("seconds")
    twelve_hour = parts.meets("half", bool)
    sound = (hours < np.where(twelve_hour, 13, 24)) & (minutes < 60) & (seconds < 61)
    hours = np.where(twelve_hour, hours % 12 + 12 * parts.meets("half", "pm".__eq__), hours)
    zone = (60 * parts.number("zone_hours") + parts.number("zone_minutes")) * (1 - 2 * parts.meets("sign", "-".__eq__))
    fraction = parts.read("fraction", lambda digits: int(digits.ljust(6, "0")))
    return ((60 * hours + minutes - zone) * 60 + seconds) * SECOND + fraction, sound


def _days(parts: _Parts, order: str | None, describe: Callable[[Flags], str]) -> I64:
    """Days since 1970. Where the spelling leaves the order open, the whole column must settle it."""
    numbers = np.stack([parts.number(name) for name in ("first", "second", "third")])
    month_first, month_second = parts.meets("first", str.isalpha), parts.meets("second", str.isalpha)
    year_first, year_last = (parts.length("first") == 4) & ~month_first, parts.length("third") == 4
    day_first = month_second | (parts.meets("mark", lambda mark: "." in mark) & (order is None))
    readings = {}
    for choice in [order] if order else ["dmy", "mdy", "ymd"]:
        as_ymd = year_first | ((choice == "ymd") & ~year_last & ~month_first & (~day_first | bool(order)))
        as_mdy = ~as_ymd & (month_first | ((choice == "mdy") & ~day_first))
        year = np.where(as_ymd, numbers[0], numbers[2])
        year = np.where(year_first | year_last, year, year + np.where(year < 69, 2000, 1900))
        day = np.where(as_ymd, numbers[2], np.where(as_mdy, numbers[1], numbers[0]))
        readings[choice] = _calendar(year, np.where(as_mdy, numbers[0], numbers[1]), day)
    sound = [days for days, real in readings.values() if real.all()]
    if not sound:
        faulty = ~max((real for _, real in readings.values()), key=np.count_nonzero)
        reason = f"with --date-order {order}" if order else "in the order that the other dates have"
        raise InputError(f"{describe(faulty)} is no day of the calendar {reason}")
    differing = np.asarray(np.any(np.stack(sound) != sound[0], axis=0))
    if differing.any():
        choices = " or ".join(
            f"--date-order {choice}"
            for choice, (_, real) in readings.items()
            if real.all() and (choice != "ymd" or not year_last.all())
        )
        raise InputError(f"{describe(differing)} can be read as more than one date. Pass {choices}.")
    return sound[0]


def _calendar(year: I64, month: I64, day: I64) -> tuple[I64, Flags]:
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    return days.astype(np.int64), (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
