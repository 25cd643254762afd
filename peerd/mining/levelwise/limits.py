"""Stops a round before its levels outgrow memory."""

from peerd import limits
from peerd.errors import LimitError


def check_candidates(size: int, length: int, most: int | None = None) -> None:
    most = limits.MAX_CANDIDATES_PER_LEVEL if most is None else most
    if size > most:
        raise _too_many(f"{most:,} candidates of {length} items", length)


def check_kept(size: int, length: int) -> None:
    """For itemsets that are frequent, at one site or overall. Each takes far more memory than a candidate."""
    if size > limits.MAX_ITEMSETS_PER_LEVEL:
        raise _too_many(f"{limits.MAX_ITEMSETS_PER_LEVEL:,} itemsets of {length} items that may be frequent", length)


def check_all_kept(size: int, length: int) -> None:
    if size > limits.MAX_ITEMSETS_IN_MEMORY:
        raise _too_many(f"{limits.MAX_ITEMSETS_IN_MEMORY:,} frequent itemsets of up to {length} items", length)


def _too_many(what: str, length: int) -> LimitError:
    # A round for closed or maximal itemsets counts one level past --max-len.
    shorter = f", or pass --max-len {length - 1} ({length - 2} for closed or maximal itemsets)" if length > 2 else ""
    return LimitError(f"there are more than {what}, a round's limit. Raise the support{shorter}.")
