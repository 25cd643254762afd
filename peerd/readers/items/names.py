"""Normalises item names: trimmed, NFC, distinct and within the length limit."""

from collections.abc import Sequence

import numpy as np

from peerd.errors import InputError
from peerd.limits import MAX_ITEM_BYTES
from peerd.mining.naming import CONTROLS, clean, name_of
from peerd.mining.rows import Rows
from peerd.wording import shown


def clean_names(raw: Sequence[str]) -> list[str]:
    joined = "".join(raw)
    if not joined.isascii():
        try:
            joined.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"an item holds {joined[error.start]!r}, which is not a Unicode character") from None
        names = [clean(name) for name in raw]
    elif " " in joined or not joined.isprintable():
        names = [name.strip(CONTROLS) for name in raw]
    else:
        names = list(raw)
    if max(map(len, names), default=0) > MAX_ITEM_BYTES // 4:
        for name in names:
            if len(name.encode()) > MAX_ITEM_BYTES:
                raise InputError(
                    f"the item {shown(name)} is longer than the limit of {MAX_ITEM_BYTES:,} bytes. "
                    "Check the separator, the quotes and the item column."
                )
    return names


def without_empty(rows: Rows) -> Rows:
    return Rows(np.concatenate([[0], rows.offsets[1:][rows.lengths() > 0]]), rows.values)


def column_name(label: object) -> str:
    """A pivoted data frame has tuples as column labels."""
    return clean(" ".join(map(name_of, label)) if isinstance(label, tuple) else name_of(label))
