"""Parses a column of dates and times in any supported format, once per distinct string."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerd.errors import InputError
from peerd.kernels.arrays import I64, Flags
from peerd.mining.baskets import NO_TIME
from peerd.mining.texts import Texts
from peerd.mining.window import DAY
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.table.findings import Findings
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, cells_of, is_time, numpy_flags, numpy_numbers
from peerd.readers.values.quantities import NULL_MARKERS

SECOND = 1_000_000
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?P<separator>[-/., ]+)(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<third>\d{4}|\d{1,2})"
)
_TIME_OF_DAY = (
    r"(?P<hours>\d{1,2}):(?P<minutes>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)? ?(?P<am_pm>[ap]m)? ?"
    r"(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_DATE_TIME = f"^(?:{_DATE})?(?:(?:^|[t, ]+){_TIME_OF_DAY})?$"
_UNIX_UNITS = {10: SECOND, 13: 1000, 16: 1}


class NotATimeError(InputError):
    """The column holds something other than times."""


class InvalidDateError(InputError):
    """No order of day, month and year makes all of the column's dates valid."""


def read_times(loaded: LoadedColumns, columns: list[int], wanted: Flags, order: str | None) -> I64:
    """Microseconds or NO_TIME for each wanted row, from one column or from a date and a time of day."""
    times = read_column(loaded, columns[0], wanted, order, "time")
    if len(columns) == 1:
        return times
    times_of_day = read_column(loaded, columns[1], wanted, order, "time of day", time_only=True)
    return np.where((times == NO_TIME) | (times_of_day == NO_TIME), times, times // DAY * DAY + times_of_day)


def read_column(
    loaded: LoadedColumns, column: int, wanted: Flags, order: str | None, purpose: str, time_only: bool = False
) -> I64:
    """`purpose` sets apart two uses of a column, whose wanted rows differ."""
    array, chosen = loaded.typed.get(column), np.s_[:] if wanted.all() else wanted
    if array is not None and not time_only and is_time(array.type):
        timestamps = array.cast(pa.timestamp("us", getattr(array.type, "tz", None)), safe=False)
        return numpy_numbers(timestamps, np.int64, NO_TIME)[chosen]
    cells = loaded.as_text(column)
    used = cells[chosen].used()
    texts = pc.utf8_lower(arrow_texts(cells.normalised_texts()).take(arrow_numbers(used)))
    known = ~numpy_flags(pc.is_in(texts, arrow_texts(Texts.of([*NULL_MARKERS, "nat"]))))
    used, texts = used[known], texts.filter(arrow_numbers(known))

    def describe(invalid: Flags) -> str:
        return loaded.describe_cell(int(np.argmax(wanted & np.isin(cells.codes, used[invalid]))), column)

    times = np.full(len(cells.texts), NO_TIME)
    times[used] = _parse(texts, order, time_only, _WholeColumn(loaded.findings, (purpose, column), describe))
    return np.asarray(times[cells.codes[chosen]])


@dataclass(frozen=True)
class _WholeColumn:
    """Questions about a column, of which the texts at hand may be only a chunk."""

    findings: Findings
    key: tuple[str, int]
    describe: Callable[[Flags], str]

    def any(self, question: object, here: object) -> bool:
        return self.findings.any((self.key, question), here)

    def count(self, question: str, texts: Flags) -> int:
        return self.findings.total((self.key, question, "count"), int(np.count_nonzero(texts)))

    def first(self, question: str, texts: Flags) -> str | None:
        return self.findings.first((self.key, question, "first"), self.describe(texts) if texts.any() else None)


def _parse(texts: Any, order: str | None, time_only: bool, whole: _WholeColumn) -> I64:
    if not time_only:
        if (parsed := _iso_or_unix(texts, whole)) is not None:
            return parsed
        texts = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)($|[t ])", r"\1-\2-\3\4")
    groups = _RegexGroups(pc.extract_regex(pc.replace_substring_regex(texts, r"[\s\x{a0}\x{202f}]+", " "), _DATE_TIME))
    times_of_day, valid = _times_of_day(groups)
    valid &= groups.length("hours" if time_only else "first") > 0
    if cell := whole.first("not a time", ~valid):
        is_serial = numpy_flags(pc.match_substring_regex(texts, r"^\d{1,5}([.,]\d+)?$"))
        serial = not whole.any("not a day number", (~valid & ~is_serial).any())
        advice = "If it is a spreadsheet's day number, format the column as dates. " if serial else ""
        expected = "a time of day such as 09:30" if time_only else "a date such as 2024-03-31 or 2024-03-31 09:30"
        raise NotATimeError(f"{cell} is not {expected}. {advice}".rstrip())
    return times_of_day if time_only else _days(groups, order, whole) * DAY + times_of_day


def _iso_or_unix(texts: Any, whole: _WholeColumn) -> I64 | None:
    for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        try:
            pc.utf8_upper(texts[:1]).cast(kind)
            parsed = numpy_numbers(pc.ascii_upper(texts).cast(kind), np.int64)
        except pa.ArrowInvalid:
            parsed = None
        if not whole.any(kind, parsed is None):
            return parsed
    for digits, unit in _UNIX_UNITS.items():
        if not whole.any(digits, not numpy_flags(pc.match_substring_regex(texts, rf"^[12]\d{{{digits - 1}}}$")).all()):
            return np.asarray(numpy_numbers(texts, np.int64) * unit)
    return None


class _RegexGroups:
    """The groups that `_DATE_TIME` found in each text."""

    def __init__(self, extracted: Any) -> None:
        fields = zip(extracted.type, extracted.flatten(), strict=True)
        self._cells = {field.name: cells_of(values, field.name) for field, values in fields}

    def read(self, name: str, convert: Callable[[str], int]) -> I64:
        cells = self._cells[name]
        return np.array(list(map(convert, cells.texts.tolist())), np.int64)[cells.codes]

    def number(self, name: str) -> I64:
        return self.read(name, lambda text: int(text) if text.isdecimal() else _MONTH_NUMBERS.get(text, 0))

    def length(self, name: str) -> I64:
        return self.read(name, len)

    def matches(self, name: str, test: Callable[[str], bool]) -> Flags:
        return self.read(name, test) > 0


def _times_of_day(groups: _RegexGroups) -> tuple[I64, Flags]:
    hours, minutes, seconds = groups.number("hours"), groups.number("minutes"), groups.number("seconds")
    twelve_hour = groups.matches("am_pm", bool)
    valid = (hours < np.where(twelve_hour, 13, 24)) & (minutes < 60) & (seconds < 61)
    hours = np.where(twelve_hour, hours % 12 + 12 * groups.matches("am_pm", "pm".__eq__), hours)
    zone = (60 * groups.number("zone_hours") + groups.number("zone_minutes")) * (
        1 - 2 * groups.matches("sign", "-".__eq__)
    )
    fraction = groups.read("fraction", lambda digits: int(digits.ljust(6, "0")))
    return ((60 * hours + minutes - zone) * 60 + seconds) * SECOND + fraction, valid


def _days(groups: _RegexGroups, order: str | None, whole: _WholeColumn) -> I64:
    """Days since 1970. An ambiguous order of day, month and year is inferred from the whole column."""
    numbers = np.stack([groups.number(name) for name in ("first", "second", "third")])
    month_first, month_second = groups.matches("first", str.isalpha), groups.matches("second", str.isalpha)
    year_first, year_last = (groups.length("first") == 4) & ~month_first, groups.length("third") == 4
    day_first = month_second | (groups.matches("separator", lambda separator: "." in separator) & (order is None))
    by_order = {}
    for choice in [order] if order else ["dmy", "mdy", "ymd"]:
        as_ymd = year_first | ((choice == "ymd") & ~year_last & ~month_first & (~day_first | bool(order)))
        as_mdy = ~as_ymd & (month_first | ((choice == "mdy") & ~day_first))
        year = np.where(as_ymd, numbers[0], numbers[2])
        year = np.where(year_first | year_last, year, year + np.where(year < 69, 2000, 1900))
        day = np.where(as_ymd, numbers[2], np.where(as_mdy, numbers[1], numbers[0]))
        by_order[choice] = _calendar(year, np.where(as_mdy, numbers[0], numbers[1]), day)
    fitting = {choice: days for choice, (days, valid) in by_order.items() if not whole.any(choice, not valid.all())}
    if not fitting:
        best = min(by_order, key=lambda choice: whole.count(choice, ~by_order[choice][1]))
        reason = f"with --date-order {order}" if order else "in the order that the other dates have"
        raise InvalidDateError(f"{whole.first(best, ~by_order[best][1])} is not a valid date {reason}")
    days = next(iter(fitting.values()))
    if cell := whole.first("ambiguous", np.asarray(np.any(np.stack(list(fitting.values())) != days, axis=0))):
        has_short_years = whole.any("short years", not year_last.all())
        choices = " or ".join(f"--date-order {choice}" for choice in fitting if choice != "ymd" or has_short_years)
        raise InputError(f"{cell} can be read as more than one date. Pass {choices}.")
    return days


def _calendar(year: I64, month: I64, day: I64) -> tuple[I64, Flags]:
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    return days.astype(np.int64), (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
