"""Classifies cells as quantities. Only the sign matters, so the decimal mark of 1,5 or 1.500 need not be known."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from peerd.kernels.arrays import U8
from peerd.mining.cells import Cells
from peerd.mining.naming import clean


class Quantity(IntEnum):
    EMPTY = 0
    MISSING = 1
    """Marked as unknown, as by NA."""
    ZERO = 2
    NEGATIVE = 3
    ONE = 4
    POSITIVE = 5
    UNREADABLE = 6


NULL_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-")
EXPORTED_NULLS = ("NULL", "\\N", "#N/A")
"""How databases and spreadsheets export a missing value. Unlike NA or None, these are no one's name."""
# A spreadsheet saves TRUE and FALSE in its own language.
TRUE_WORDS = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda")
FALSE_WORDS = ("false", "falsch", "faux", "falso", "onwaar", "fałsz")
_WORDS = {
    **dict.fromkeys(NULL_MARKERS, Quantity.MISSING),
    **dict.fromkeys(("f", "no", "n"), Quantity.ZERO),
    **dict.fromkeys(("t", "yes", "y", "x"), Quantity.POSITIVE),
    **dict.fromkeys(TRUE_WORDS, Quantity.ONE),
    **dict.fromkeys(FALSE_WORDS, Quantity.ZERO),
    "": Quantity.EMPTY,
}
_NUMBER = re.compile(r"([-−–(]|\+?) ?([.,]?\d+(?:[.,]\d+|[ '’]\d{3})*\.?)(e[-+]?\d+)?(-|\)|)")
_ONE = re.compile(r"\+?1(,00?|\.0*)?(e[-+]?0+)?")
_QUANTITY_NAME = re.compile(r"quantit|qty|qté|^units?( sold)?$|^count$|menge|anzahl|cantidad|aantal|antal")


def is_quantity_name(folded: str) -> bool:
    return bool(_QUANTITY_NAME.search(folded))


@lru_cache(maxsize=4096)
def quantity_of(text: str) -> Quantity:
    plain = unicodedata.normalize("NFKC", clean(text)).lower()
    number = _NUMBER.fullmatch(plain)
    if not number:
        return _WORDS.get(plain, Quantity.UNREADABLE)
    if not any(digit.isdecimal() and int(digit) for digit in number[2]):
        return Quantity.ZERO
    if number[1] not in ("", "+") or number[4]:
        return Quantity.NEGATIVE
    return Quantity.ONE if _ONE.fullmatch(plain) else Quantity.POSITIVE


def quantities_of_cells(cells: Cells) -> U8:
    quantities, used = np.zeros(len(cells.texts), np.uint8), cells.used()
    quantities[used] = [quantity_of(cells.texts[code]) for code in used.tolist()]
    return quantities[cells.codes]


def quantities_of_typed(array: Any) -> U8 | None:
    """Classifies an Arrow array of numbers or booleans, with NaN as empty. Returns None for any other type."""
    if array is None:
        return None
    from peerd.readers.values.arrow import is_number, numpy_numbers

    if not is_number(array.type):
        return None
    numbers = numpy_numbers(array, np.float64, np.nan)
    quantities = (numbers == 0) * np.uint8(Quantity.ZERO) + (numbers < 0) * np.uint8(Quantity.NEGATIVE)
    quantities += (numbers > 0) * np.uint8(Quantity.POSITIVE) - (numbers == 1).view(np.uint8)
    return np.asarray(quantities)


def is_boolean(text: str) -> bool:
    return quantity_of(text) in (Quantity.ZERO, Quantity.ONE)
