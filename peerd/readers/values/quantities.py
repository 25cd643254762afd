"""Reads cells as quantities. Only the sign matters, so 1,5 and 1.500 need no guess about their marks."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from peerd.kernels.arrays import U8
from peerd.mining.naming import clean
from peerd.readers.table.batches import Cells


class Amount(IntEnum):
    EMPTY = 0
    MISSING = 1
    """Marked as unknown, as by NA."""
    ZERO = 2
    NEGATIVE = 3
    ONE = 4
    POSITIVE = 5
    UNREADABLE = 6


MISSING_MARKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-")
_WORDS = {
    **dict.fromkeys(MISSING_MARKS, Amount.MISSING),
    **dict.fromkeys(("f", "no", "n"), Amount.ZERO),
    **dict.fromkeys(("t", "yes", "y", "x"), Amount.POSITIVE),
    # A spreadsheet saves TRUE and FALSE in its own language.
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda"), Amount.ONE),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar", "fałsz"), Amount.ZERO),
    "": Amount.EMPTY,
}
_NUMBER = re.compile(r"([-−–(]|\+?) ?([.,]?\d+(?:[.,]\d+|[ '’]\d{3})*\.?)(e[-+]?\d+)?(-|\)|)")
_ONE = re.compile(r"\+?1(,00?|\.0*)?(e[-+]?0+)?")
_QUANTITY_NAME = re.compile(r"quantit|qty|qté|^units?( sold)?$|^count$|menge|anzahl|cantidad|aantal|antal")


def is_quantity_name(folded: str) -> bool:
    return bool(_QUANTITY_NAME.search(folded))


@lru_cache(maxsize=4096)
def amount_of(text: str) -> Amount:
    plain = unicodedata.normalize("NFKC", clean(text)).lower()
    number = _NUMBER.fullmatch(plain)
    if not number:
        return _WORDS.get(plain, Amount.UNREADABLE)
    if not any(digit.isdecimal() and int(digit) for digit in number[2]):
        return Amount.ZERO
    if number[1] not in ("", "+") or number[4]:
        return Amount.NEGATIVE
    return Amount.ONE if _ONE.fullmatch(plain) else Amount.POSITIVE


def amounts_of_cells(cells: Cells) -> U8:
    amounts, used = np.zeros(len(cells.texts), np.uint8), cells.used()
    amounts[used] = [amount_of(cells.texts[code]) for code in used.tolist()]
    return amounts[cells.codes]


def amounts_of_typed(array: Any) -> U8 | None:
    """None unless this is an Arrow array of numbers or truth values. NaN is empty."""
    if array is None:
        return None
    from peerd.readers.values.arrow import is_number, numpy_numbers

    if not is_number(array.type):
        return None
    numbers = numpy_numbers(array, np.float64, np.nan)
    amounts = (numbers == 0) * np.uint8(Amount.ZERO) + (numbers < 0) * np.uint8(Amount.NEGATIVE)
    amounts += (numbers > 0) * np.uint8(Amount.POSITIVE) - (numbers == 1).view(np.uint8)
    return np.asarray(amounts)


def is_flag(text: str) -> bool:
    return amount_of(text) in (Amount.ZERO, Amount.ONE)
