"""Which of a site's baskets a query reads, and as which items."""

from dataclasses import dataclass

from peerd.mining.baskets import Baskets
from peerd.mining.window import ALL_TIME, Window


@dataclass(frozen=True)
class Selection:
    window: Window = ALL_TIME

    @property
    def columns(self) -> tuple[str, ...]:
        """The kept columns that `apply` reads."""
        return ()

    def apply(self, baskets: Baskets) -> Baskets:
        """Gives the same, in pieces, for any split of the baskets."""
        return self.window.select(baskets)
