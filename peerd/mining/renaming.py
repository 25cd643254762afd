"""Renames items, and merges those that come to share a name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from peerd.errors import InputError
from peerd.kernels import layouts
from peerd.kernels.arrays import I64, U32
from peerd.limits import MAX_AMOUNT
from peerd.mining.baskets import AMOUNT_SCALE, Baskets
from peerd.mining.rows import DROPPED, Rows


def with_names(baskets: Baskets, new_names: Mapping[str, str]) -> Baskets:
    """The new names must be clean. An item without one keeps its own."""
    copy = Rows(baskets.rows.offsets.copy(), baskets.rows.values.copy())
    names, codes = distinct([new_names.get(name, name) for name in baskets.names])
    rows, amounts = recoded_with_amounts(copy, codes, len(names), baskets.amounts)
    labels = {name: label for name, label in baskets.labels.items() if name not in new_names}
    return replace(baskets, rows=rows, names=names, labels=labels, amounts=amounts)


def distinct(names: Sequence[str]) -> tuple[list[str], U32]:
    """The distinct names, and each name's index among them. An empty name gets DROPPED."""
    indices: dict[str, int] = {}
    codes = register(names, indices)
    return list(indices), codes


def register(names: Sequence[str], indices: dict[str, int]) -> U32:
    """Each name's index, after adding the new ones to `indices`. An empty name gets DROPPED."""
    return np.array([indices.setdefault(name, len(indices)) if name else DROPPED for name in names], np.uint32)


def renamed(rows: Rows, names: Sequence[str]) -> tuple[Rows, list[str]]:
    """Merges items that share a name, and drops those whose name is empty. This overwrites `rows`."""
    kept, codes = distinct(names)
    return recoded(rows, codes, len(kept)), kept


def recoded_with_amounts(rows: Rows, codes: U32, size: int, amounts: I64 | None) -> tuple[Rows, I64 | None]:
    """As `recoded`, and the amounts of duplicates add up."""
    if amounts is not None:
        amounts = layouts.sum_amounts(rows.offsets, rows.values, codes, size, amounts, MAX_AMOUNT * AMOUNT_SCALE)
        if amounts is None:
            raise InputError(f"an item's values in one basket add up to {MAX_AMOUNT:,} or more. Check --value-column.")
    return recoded(rows, codes, size), amounts


def recoded(rows: Rows, codes: U32, size: int) -> Rows:
    """Replaces each value by its code, and drops duplicates within a row. This overwrites `rows`."""
    layouts.recode_rows(rows.offsets, rows.values, codes, size)
    return Rows(rows.offsets, rows.values[: rows.offsets[-1]])
