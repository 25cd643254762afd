"""Normalises an item's name, whether it comes from a file, a Python value or an option."""

import unicodedata

import numpy as np

from peerd.errors import InputError
from peerd.wording import shown

CONTROLS = "".join(map(chr, range(33)))
# Unicode's blanks, and the two invisible ones that pasted and joined files bring.
BLANKS = CONTROLS + "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(BLANKS))


def column_key(name: str) -> str:
    """The key by which column names are matched, which ignores case and extra whitespace."""
    return " ".join(clean(name).casefold().split())


def name_of(value: object) -> str:
    """The text that a Python value stands for; empty for a missing one. 7 and 7.0 are both "7"."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise InputError(f"the item {value[:60]!r} is not UTF-8 text: decode it first") from None
    if hasattr(value, "__iter__") or type(value).__str__ is object.__str__:
        raise InputError(f"an item is text or a number, not a {type(value).__name__}: {shown(repr(value))}")
    return str(value)
