"""Baskets from Python lists, tuples, sets and generators."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels import pylists
from peerd.kernels.parallel import spans
from peerd.mining.baskets import Baskets
from peerd.mining.naming import name_of
from peerd.mining.renaming import renamed
from peerd.mining.rows import Rows
from peerd.readers.items.names import clean_names
from peerd.wording import shown

_ITEMS_PER_THREAD = 50_000


def baskets_of_lists(data: Iterable[Any]) -> Baskets:
    """An empty list is an empty basket. None and NaN are dropped."""
    # A generator may yield the same list object repeatedly, so each row is copied as it arrives.
    baskets = data if type(data) is list else list(data) if type(data) is tuple else _as_tuples(data)
    offsets = pylists.row_offsets(baskets)
    if offsets is None:
        return baskets_of_lists(_as_tuples(baskets))
    values = np.empty(offsets[-1], np.uint32)
    starts = np.searchsorted(offsets, [start for start, _ in spans(len(values), _ITEMS_PER_THREAD)])
    encoded = pylists.encode_items(baskets, offsets, np.append(starts, len(baskets)), values)
    if encoded is None:
        raise InputError("the baskets changed while they were read")
    items, repeats = encoded
    rows, types = Rows(offsets, values), set(map(type, items))
    if types == {int} and max(map(abs, items)) < 2**63 and not repeats:
        return Baskets(rows, list(map(str, items)))
    names = clean_names(items if types == {str} else list(map(name_of, items)))
    if types == {str} and not repeats and names == items and all(names):
        return Baskets(rows, names)
    return Baskets(*renamed(rows, names))


def _as_tuples(baskets: Iterable[Any]) -> list[tuple[Any, ...]]:
    return [_as_tuple(basket, position) for position, basket in enumerate(baskets)]


def _as_tuple(basket: Any, position: int) -> tuple[Any, ...]:
    if type(basket) in (set, frozenset, list, tuple):
        return tuple(basket)
    if isinstance(basket, np.ndarray) and basket.ndim == 1:
        return tuple(basket.tolist())
    if isinstance(basket, str | bytes | Mapping | np.ndarray) or not isinstance(basket, Iterable):
        raise InputError(
            f"the basket at position {position} is a {type(basket).__name__}, {shown(str(basket))}. "
            "Each basket is a list, tuple or set of items."
        )
    return tuple(basket)
