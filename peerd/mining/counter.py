"""Counts itemsets in one site's baskets."""

from peerd.mining.baskets import Baskets


class Counter:
    """Builds its structures on first use and keeps them, so a daemon holds one per recent snapshot."""

    def __init__(self, baskets: Baskets) -> None:
        self.baskets = baskets
