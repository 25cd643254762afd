"""Which of a site's baskets a query reads, and as which items."""

from dataclasses import dataclass, fields

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.mining.filters import Condition
from peerd.mining.roll_up import RollUp
from peerd.mining.window import ALL_TIME, Window


@dataclass(frozen=True)
class Selection:
    window: Window = ALL_TIME
    where: Condition | None = None
    roll_up: RollUp | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The kept columns that `apply` reads, as --where spells them: `filters.kept_column` finds each."""
        return () if self.where is None else self.where.columns

    def apply(self, baskets: Baskets) -> Baskets:
        """Gives the same, in pieces, for any split of the baskets."""
        baskets = self.window.select(baskets)
        baskets = baskets if self.where is None else self.where.select(baskets)
        return baskets if self.roll_up is None else self.roll_up.apply(baskets)

    def check_not_empty(self, baskets: int, place: str = "") -> None:
        """`baskets` is how many it selects."""
        if not baskets:
            period = f" in the period of --since and --until ({self.window})" if self.window else ""
            condition = "" if self.where is None else f" where {self.where}"
            raise InputError(f"there are no baskets to mine{place}{period}{condition}")


OPTIONS_BESIDES_WINDOW = tuple(field.name for field in fields(Selection) if field.name != "window")
"""Each is also a field of `Query`."""
