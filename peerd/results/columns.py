"""Batches of itemsets and rules as named columns: the one shape that every table and file is made from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from peerd.kernels.arrays import F64, I64
from peerd.mining.rules import RuleBatch
from peerd.mining.tree.expand import ItemLists, ItemsetBatch

Columns = dict[str, ItemLists | I64 | F64]

_NO_ITEMS = ItemLists(np.zeros(1, np.int32), np.empty(0, np.int32))
NO_ITEMSETS = ItemsetBatch(_NO_ITEMS, np.empty(0, np.int64), np.empty(0))
NO_RULES = RuleBatch(_NO_ITEMS, _NO_ITEMS, np.empty((3, 0), np.uint32))


def itemset_columns(batch: ItemsetBatch) -> Columns:
    return {"items": batch.items, "count": batch.counts, "support": batch.supports}


def rule_columns(batch: RuleBatch, figures: Mapping[str, I64 | F64]) -> Columns:
    sides: Columns = {"antecedents": batch.antecedents, "consequents": batch.consequents}
    return {**sides, "count": batch.counts[0].astype(np.int64), **figures}


def as_rows(columns: Columns, names: Sequence[str]) -> list[dict[str, Any]]:
    """Python values, for the few rows that a person will read."""

    def named(lists: ItemLists) -> list[list[str]]:
        items = [names[item] for item in lists.ids.tolist()]
        return [items[start:stop] for start, stop in pairwise(lists.offsets.tolist())]

    lists = [named(each) if isinstance(each, ItemLists) else each.tolist() for each in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def shown_names(names: Sequence[str], labels: Mapping[str, str]) -> list[str]:
    """Each name's label. Where that would make two items look alike, the name follows in brackets."""
    shown = [labels.get(name, name) for name in names] if labels else list(names)
    while labels and len(uses := Counter(shown)) < len(shown):
        shown = [
            f"{text} ({name})" if uses[text] > 1 and text != name else text
            for text, name in zip(shown, names, strict=True)
        ]
    return shown
