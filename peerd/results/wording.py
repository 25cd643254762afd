"""Figures as people read them."""

from math import floor, log10


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Three digits, rounded down near 100% so that it means every basket."""
    if share in (0, 1):
        return f"{100 * int(share)}%"
    return f"{min(100 * share, 99.9):.{max(1, -floor(log10(share)))}f}%"
