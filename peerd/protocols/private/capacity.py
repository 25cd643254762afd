"""The public sizes of a lookup: the most keys, and the most nominees, that any site has, rounded up to coarse steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from peerd.errors import BadMessageError

_STEPS = [2**bits for bits in range(6, 25)]
# A helper holds a table of every other site, and a row of each table for every nominee.
_MAX_KEYS_AT_HELPER = 1 << 27
_MAX_ROWS_AT_HELPER = 1 << 24

TOO_MANY = _STEPS[-1] + 1


@dataclass(frozen=True)
class Capacity:
    keys: int
    nominees: int

    def exceeds(self) -> list[bool]:
        """Of one site's own numbers: whether each is above each step."""
        return [number > step for number in (self.keys, self.nominees) for step in _STEPS]

    def rounded_up(self, exceeded: Sequence[bool]) -> "Capacity":
        """Everyone's, from which steps some site exceeds."""
        sizes = []
        for flags, own in zip((exceeded[: len(_STEPS)], exceeded[len(_STEPS) :]), vars(self).values(), strict=True):
            size = [*_STEPS, TOO_MANY][sum(flags)]
            if not all(flags[: sum(flags)]) or size < min(own, TOO_MANY):
                raise BadMessageError("it announces sizes that the sites cannot have")
            sizes.append(size)
        return Capacity(*sizes)

    def keys_fit(self, sites: int) -> bool:
        return self.keys < TOO_MANY and self.keys * (sites - 1) <= _MAX_KEYS_AT_HELPER

    def nominees_fit(self, sites: int) -> bool:
        return self.nominees * (sites - 1) <= _MAX_ROWS_AT_HELPER
