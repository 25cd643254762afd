"""The Quest generator of synthetic baskets.

From Agrawal and Srikant, "Fast Algorithms for Mining Association Rules" (VLDB 1994).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels import quest as kernel
from peerd.kernels.arrays import F64
from peerd.kernels.parallel import checkpoint, map_tasks, thread_count
from peerd.limits import MAX_BASKETS
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows

_NAME = re.compile(r"T(\d+(?:\.\d+)?)\.?I(\d+(?:\.\d+)?)\.?D(\d+(?:\.\d+)?)([KM]?)", re.IGNORECASE | re.ASCII)
_UNITS = {"": 1, "K": 1000, "M": 1_000_000}
_ITEMS_PER_BLOCK = 500_000
_CORRUPTION_VARIANCE = 0.1


@dataclass(frozen=True)
class Quest:
    basket_size: float
    """T, the mean number of items in a basket."""
    pattern_size: float
    """I, the mean number of items in a pattern."""
    size: int
    """D, the number of baskets."""
    items: int = 1000
    patterns: int = 2000
    correlation: float = 0.5
    corruption: float = 0.5
    seed: int = 0

    @staticmethod
    def named(name: str, **settings: Any) -> "Quest":
        """`name` is like T10I4D100K, T20.I6.D1000K or T10I4D10M."""
        parts = _NAME.fullmatch(name.strip())
        if not parts:
            raise InputError(
                f"{name!r} is not a name like T10I4D100K: T is the mean size of a basket, "
                "I the mean size of a pattern, and D the number of baskets"
            )
        return Quest(float(parts[1]), float(parts[2]), int(Fraction(parts[3]) * _UNITS[parts[4].upper()]), **settings)

    def __post_init__(self) -> None:
        for what, value, minimum, maximum in (
            ("--items", self.items, 1, 100_000_000),
            ("T", self.basket_size, 1, min(self.items, 100_000)),
            ("I", self.pattern_size, 1, min(self.items, 1000)),
            ("D", self.size, 0, MAX_BASKETS),
            ("--patterns", self.patterns, 1, 1_000_000),
            ("--correlation", self.correlation, 0, 1),
            ("--corruption", self.corruption, 0, 1),
            ("--seed", self.seed, 0, 2**64 - 1),
        ):
            if not minimum <= value <= maximum:
                raise InputError(f"{what} must be from {minimum} to {maximum:,}, not {value}")

    @property
    def names(self) -> list[str]:
        return list(map(str, range(self.items)))

    def baskets(self) -> Baskets:
        return Baskets(Rows.concatenate(list(self.blocks())), self.names)

    def blocks(self) -> Iterator[Rows]:
        """Each block has a seed of its own, so the baskets are the same on any number of threads."""
        patterns, weights, corruptions = self._draw_patterns()
        block_size = int(_ITEMS_PER_BLOCK / self.basket_size)

        def fill(start: int) -> Rows:
            random = np.random.default_rng([self.seed, 1, start])
            seed = int(random.integers(2**63))
            sizes = 1 + random.poisson(self.basket_size - 1, min(block_size, self.size - start))
            return Rows(
                *kernel.fill_baskets(sizes, patterns.offsets, patterns.values, weights, corruptions, self.items, seed)
            )

        starts, batch_size = range(0, self.size, block_size), 2 * thread_count()
        for first in range(0, len(starts), batch_size):
            yield from map_tasks(fill, starts[first : first + batch_size])

    def _draw_patterns(self) -> tuple[Rows, F64, F64]:
        """The patterns, their cumulative weights and their levels of corruption."""
        random = np.random.default_rng([self.seed, 0])
        sizes = np.minimum(1 + random.poisson(self.pattern_size - 1, self.patterns), self.items)
        inherited = np.rint(sizes * np.minimum(random.exponential(self.correlation, self.patterns), 1)).astype(int)
        patterns: list[list[int]] = [[]]
        for size, shared in zip(sizes.tolist(), inherited.tolist(), strict=True):
            checkpoint()
            pattern = dict.fromkeys(random.permutation(patterns[-1])[:shared].tolist())
            while len(pattern) < size:
                pattern |= dict.fromkeys(random.integers(self.items, size=size - len(pattern)).tolist())
            patterns.append(list(pattern))
        weights = np.cumsum(random.exponential(1, self.patterns))
        corruptions = random.normal(self.corruption, _CORRUPTION_VARIANCE**0.5, self.patterns)
        return Rows.of(patterns[1:]), weights / weights[-1], corruptions
