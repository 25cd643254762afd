"""Renames items, and merges those that come to share a name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from peerd.kernels import layouts
from peerd.kernels.arrays import U32
from peerd.mining.baskets import Baskets
from peerd.mining.rows import DROPPED, Rows


def with_names(baskets: Baskets, new_names: Mapping[str, str]) -> Baskets:
    """The new names must be clean. An item without one keeps its own."""
    copy = Rows(baskets.rows.offsets.copy(), baskets.rows.values.copy())
    rows, names = renamed(copy, [new_names.get(name, name) for name in baskets.names])
    labels = {name: label for name, label in baskets.labels.items() if name not in new_names}
    return replace(baskets, rows=rows, names=names, labels=labels, amounts=None)


def distinct(names: Sequence[str]) -> tuple[list[str], U32]:
    """The distinct names, and each name's index among them. An empty name gets DROPPED."""
    indices: dict[str, int] = {}
    codes = [indices.setdefault(name, len(indices)) if name else DROPPED for name in names]
    return list(indices), np.array(codes, np.uint32)


def renamed(rows: Rows, names: Sequence[str]) -> tuple[Rows, list[str]]:
    """Merges items that share a name, and drops those whose name is empty. This overwrites `rows`."""
    kept, codes = distinct(names)
    return recoded(rows, codes, len(kept)), kept


def recoded(rows: Rows, codes: U32, size: int) -> Rows:
    """Replaces each value by its code, and drops duplicates within a row. This overwrites `rows`."""
    layouts.recode_rows(rows.offsets, rows.values, codes, size)
    return Rows(rows.offsets, rows.values[: rows.offsets[-1]])
