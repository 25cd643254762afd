"""Finds the items that a user names."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from peerd.kernels.arrays import U8
from peerd.mining.naming import clean, name_of

_SUGGESTIONS = 4
_MAX_NAMES_TO_COMPARE = 20_000


def read_items(given: object) -> tuple[str, ...]:
    """One item or several, spelled as the readers spell them."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [] if given is None else [given]
    return tuple(dict.fromkeys(clean(name_of(item)) for item in several))


class ItemNames:
    """The frequent items, by id. An item can be looked up by its name or by its label."""

    def __init__(self, own: Sequence[str], shown: list[str]) -> None:
        self.own = own
        self.shown = shown

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {name: item for names in (self.own, self.shown) for item, name in enumerate(names)}

    def __contains__(self, name: str) -> bool:
        return name in self._ids

    def marks(self, names: Iterable[str]) -> U8:
        """1 for each id that is named. Unknown names are ignored."""
        marks = np.zeros(len(self.own), np.uint8)
        marks[[self._ids[name] for name in names if name in self]] = 1
        return marks

    def advice(self, unknown: str, min_count: int) -> str:
        from difflib import get_close_matches

        folded = {name.casefold(): name for name in self._ids}
        wanted = unknown.casefold()
        near = sorted((name for name in folded if wanted in name), key=lambda name: (len(name), name))
        near = near or get_close_matches(wanted, list(folded)[-_MAX_NAMES_TO_COMPARE:], _SUGGESTIONS, 0.7)
        if not near:
            return "Check its spelling, or lower the support." if min_count > 1 else "Check its spelling."
        suggested = " or ".join(repr(folded[name]) for name in near[:_SUGGESTIONS])
        return f"Did you mean {suggested}?{' Or lower the support.' if min_count > 1 else ''}"
