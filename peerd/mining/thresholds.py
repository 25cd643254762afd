"""Support and confidence as exact fractions: no float takes part in a decision."""

import re
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, isfinite
from numbers import Integral
from typing import Any

import numpy as np

from peerd.errors import InputError

Share = str | float | np.floating[Any] | Fraction

# The bounds keep a slip such as 1e-999999999 from becoming a number with that many digits.
_SPELLING = re.compile(r"(?P<number>[-+]?[\d.]{1,60}(e[-+]?\d{1,2})?|\d{1,60}/\d{1,60})\s*(?P<percent>%?)", re.I)
# Any lower support is a count of 1 too, and would have more digits than the wire takes.
_LOWEST_SUPPORT = Fraction(1, 10**190)


def _simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """The fraction with the lowest denominator in [low, high], for 0 < low: their common continued fraction."""
    terms = []
    while ceil(low) > high:
        terms.append(whole := int(low))
        low, high = 1 / (high - whole), 1 / (low - whole)
    simplest = Fraction(ceil(low))
    for whole in reversed(terms):
        simplest = whole + 1 / simplest
    return simplest


def float_as_fraction(given: object) -> Fraction | None:
    """The simplest fraction that rounds to a finite float of any width: 1/11 is one eleventh. Otherwise None."""
    if not isinstance(given, float | np.floating) or not isfinite(given):
        return None
    size: Any = abs(given)
    exact = Fraction(*size.as_integer_ratio())
    if exact.denominator > 1:
        # The float itself is simpler than the midpoints to its neighbours, so how those round does not matter.
        below, above = (Fraction(*np.nextafter(size, type(size)(end)).as_integer_ratio()) for end in (0, np.inf))
        exact = _simplest_between((below + exact) / 2, (exact + above) / 2)
    return exact if given >= 0 else -exact


def read_share(given: Share, option: str, *, zero_allowed: bool = False) -> Fraction:
    """Reads 0.01, 1% or 1/100. Text is exact, and a float is the simplest fraction that rounds to it."""
    spelled = _SPELLING.fullmatch(str(given).strip())
    share = float_as_fraction(given)
    try:
        if share is None:
            share = Fraction(spelled["number"] if spelled else "") / (100 if spelled and spelled["percent"] else 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{option} must look like 0.01, 1% or 1/100, not {given!r}") from None
    if not 0 <= share <= 1 or (share == 0 and not zero_allowed):
        lowest = "at least 0" if zero_allowed else "above 0"
        hint = (
            f" For {given} percent, write {given}%." if spelled and not spelled["percent"] and 1 < share <= 100 else ""
        )
        raise InputError(f"{option} must be {lowest} and at most 1, not {given}.{hint}")
    return share


def read_positive(given: object, option: str) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < 1:
        raise InputError(f"{option} must be a whole number of at least 1, not {given!r}")
    return int(given)


def read_flag(given: object, keyword: str) -> bool:
    """Truthiness would take "no" for yes."""
    if not isinstance(given, np.bool_ | Integral) or int(given) not in (0, 1):
        raise InputError(f"{keyword} must be True or False, not {given!r}")
    return bool(given)


@dataclass(frozen=True)
class Threshold:
    """What counts as frequent: a Fraction is a share of all baskets, an int a number of them."""

    minimum: Fraction | int

    @staticmethod
    def read(min_support: Share | None, min_count: int | None) -> "Threshold":
        if (min_support is None) == (min_count is None):
            raise InputError("give either --min-support (such as 1%) or --min-count (a number of baskets)")
        if min_support is None:
            return Threshold(read_positive(min_count, "--min-count"))
        return Threshold(max(read_share(min_support, "--min-support"), _LOWEST_SUPPORT))

    def share(self, total: int) -> Fraction:
        """The support s when all sites hold `total` baskets. A count above the total gives more than 1."""
        return self.minimum if isinstance(self.minimum, Fraction) else Fraction(self.minimum, max(total, 1))

    def overall(self, total: int) -> int:
        """σ: the minimum count of a frequent itemset."""
        return self.local(total, total)

    def local(self, baskets: int, total: int) -> int:
        """t_i: the minimum count of a locally frequent itemset at a site with `baskets` of the `total`.

        It is capped just above what the site can reach, so that it fits the kernels' integers.
        """
        return max(1, min(ceil(self.share(total) * baskets), baskets + 1))
