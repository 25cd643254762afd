"""Compares a kept column's cells with numbers, times and text.

A kept column has no type, so each distinct cell is compared by its own form. The outcome for a basket therefore does
not depend on which other baskets are with it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import Flags
from peerd.mining.cells import Cells
from peerd.wording import shown

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?|inf)", re.ASCII)
_CODE = re.compile(r"[-+]?0\d")
_TIME = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)([T ]\d\d:\d\d.*)?", re.ASCII)
_LIKE_A_DATE = re.compile(r"\d+[-/. ]\w")


def number_of(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _plain_number_of(text: str) -> Decimal | None:
    """With a leading zero, as in 007, it is a code."""
    return None if _CODE.match(text) else number_of(text)


def time_of(text: str) -> datetime | None:
    """A date is its midnight, and a time without a zone is UTC."""
    if not (match := _TIME.fullmatch(text)):
        return None
    try:
        time = datetime.fromisoformat(f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}{match[4] or ''}")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class _SortedValues:
    """The texts that `parse` can read, sorted by value, so that a comparison is a binary search."""

    def __init__(self, texts: Sequence[str], parse: Callable[[str], Any]) -> None:
        self._parse = parse
        values: list[Any] = [parse(text) if text else None for text in texts]
        order = sorted((code for code, value in enumerate(values) if value is not None), key=values.__getitem__)
        self._values, self._codes = [values[code] for code in order], np.array(order, np.int64)
        self.readable = np.zeros(len(texts), bool)
        self.readable[self._codes] = True

    def compare(self, operator: str, literals: Sequence[str]) -> Flags:
        met = np.zeros_like(self.readable)
        for value in map(self._parse, literals):
            first, after = bisect_left(self._values, value), bisect_right(self._values, value)
            start = {"=": first, ">=": first, ">": after}.get(operator)
            stop = {"=": after, "<=": after, "<": first}.get(operator)
            met[self._codes[start:stop]] = True
        return met


class ComparedColumn:
    def __init__(self, name: str, cells: Cells) -> None:
        self._name, self._cells = shown(name), cells.compacted()
        self._texts = self._cells.texts.tolist()
        self._sorted: dict[Callable[[str], Any], _SortedValues] = {}

    @cached_property
    def filled(self) -> Flags:
        return np.asarray(self._cells.codes != 0)

    def compare(self, operator: str, numbers: Sequence[str], texts: Sequence[str]) -> Flags:
        """Whether each cell is =, <, <=, > or >= any of the literals. Errors reach peers, so they quote no cell."""
        met = self._compare_texts(operator, texts) if texts else np.zeros(len(self._texts), bool)
        if numbers:
            if not self._as(number_of).readable[1:].all():
                raise InputError(
                    f"--where compares the column {self._name} with a number, but it holds other text too. "
                    f"Put the value in quotes, as in {shown(numbers[0])}."
                )
            met |= self._as(number_of).compare(operator, numbers)
        return met[self._cells.codes]

    def _as(self, parse: Callable[[str], Any]) -> _SortedValues:
        if parse not in self._sorted:
            self._sorted[parse] = _SortedValues(self._texts, parse)
        return self._sorted[parse]

    def _compare_texts(self, operator: str, literals: Sequence[str]) -> Flags:
        # A column of True and FALSE is kept in lower case.
        booleans = [text.lower() for text in literals if operator == "=" and text.lower() in ("true", "false")]
        met = self._as(str).compare(operator, [*literals, *booleans])
        if numbers := [text for text in literals if _plain_number_of(text) is not None]:
            # SQL would go by the column's type, which is not known here.
            cells = self._as(_plain_number_of)
            if (cells.readable & (cells.compare(operator, numbers) != met)).any():
                raise InputError(
                    f"--where compares the column {self._name} with a number in quotes, which selects other baskets "
                    "as text than as a number. Write the number without quotes, or list the exact texts with IN."
                )
        if times := [text for text in literals if time_of(text)]:
            cells = self._as(time_of)
            met = np.where(cells.readable, cells.compare(operator, times), met)
        others = [text for text in literals if not time_of(text) and (operator != "=" or _LIKE_A_DATE.match(text))]
        if others and self._as(time_of).readable.any():
            raise InputError(
                f"--where compares the column {self._name}, which holds dates, with {shown(others[0])}. "
                "Write a date as '2024-03-31' or '2024-03-31 09:30'."
            )
        return met
