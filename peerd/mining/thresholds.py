"""Support and confidence as exact fractions: no float takes part in a decision."""

import re
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from numbers import Integral

from peerd.errors import InputError

Share = str | float | Fraction

# The bounds keep a slip such as 1e-999999999 from becoming a number with that many digits.
_SPELLING = re.compile(r"(?P<number>[-+]?[\d.]{1,60}(e[-+]?\d{1,2})?|\d{1,60}/\d{1,60})\s*(?P<percent>%?)", re.I)


def read_share(given: Share, option: str, *, zero_allowed: bool = False) -> Fraction:
    """Reads 0.01, 1% or 1/100. A float means its shortest decimal."""
    spelled = _SPELLING.fullmatch(str(given).strip())
    try:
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
        return Threshold(read_share(min_support, "--min-support"))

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
