"""Columns as pandas frames in mlxtend's shape, with a frozenset for each list of items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from peerd.errors import PeerdError
from peerd.kernels import frozensets
from peerd.mining.tree.expand import ItemLists
from peerd.results.columns import Columns


def _joined(parts: Sequence[Any], names: list[str]) -> Any:
    if not isinstance(parts[0], ItemLists):
        return np.concatenate(parts)
    sets = np.empty(sum(map(len, parts)), object)
    start = 0
    for part in parts:
        frozensets.fill(part.offsets, part.ids, names, sets[start : start + len(part)])
        start += len(part)
    return sets


def frame_of(batches: Sequence[Columns], names: list[str]) -> Any:
    try:
        import pandas as pd
    except ModuleNotFoundError:
        raise PeerdError("this needs pandas: pip install 'peerd[pandas]'") from None
    columns = {name: _joined([batch[name] for batch in batches], names) for name in batches[0]}
    return pd.DataFrame({name: pd.Series(v, dtype=v.dtype, copy=False) for name, v in columns.items()}, copy=False)
