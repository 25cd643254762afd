"""Detects ids that start again each day, which would merge several baskets into one that spans days."""

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import U32
from peerd.mining.baskets import Baskets
from peerd.mining.window import LONGEST_VISIT
from peerd.readers.options import ReadOptions
from peerd.readers.table.batches import Table
from peerd.readers.table.parsed_rows import ParsedRows
from peerd.readers.table.plan import Plan
from peerd.wording import shown

_MIN_LONG_BASKETS = 5
_ROWS_PER_STEP = 1 << 16


class LongBaskets:
    """Counts, over a table's chunks, the baskets whose rows lie further apart in time than one visit lasts."""

    def __init__(self, table: Table, plan: Plan, options: ReadOptions) -> None:
        self._table, self._plan, self._options = table, plan, options
        self._long = self._with_several_rows = 0
        self._example = ""

    def add(self, rows: ParsedRows, basket_of_row: U32, baskets: Baskets) -> None:
        if rows.times is None or baskets.times is None or not self._plan.ids or self._options.long_baskets:
            return
        is_long = np.zeros(len(baskets), bool)
        for start in range(0, len(rows), _ROWS_PER_STEP):
            step = np.s_[start : start + _ROWS_PER_STEP]
            late = start + np.flatnonzero(rows.times[step] > baskets.times.take(basket_of_row[step]) + LONGEST_VISIT)
            is_long[basket_of_row[late]] = True
            if len(late) and not self._example:
                row = int(late[0])
                basket_id = ",".join(cells.text(row) for cells in rows.keys[: len(self._plan.ids)])
                times = np.array([baskets.times[basket_of_row[row]], rows.times[row]], "datetime64[us]")
                first, other = times.astype("datetime64[m]")
                self._example = f"the id {shown(basket_id)} has rows at {first} and at {other}"
        sizes = baskets.rows.lengths() if rows.lengths is None else np.bincount(basket_of_row)
        self._long += int(np.count_nonzero(is_long))
        self._with_several_rows += int(np.count_nonzero(is_long | (sizes > 1)))
        if self._long and self._options.ids_restart:
            raise InputError(
                f"{self._example}. In this data set ids start again, so those would be two baskets read as one.\n"
                + self._advice()
            )

    def finish(self) -> list[str]:
        """The warnings on the whole table. An ingest is refused instead, since stored baskets cannot be split."""
        if self._long < _MIN_LONG_BASKETS or 2 * self._long <= self._with_several_rows:
            return []
        found = (
            f"{self._long:,} of the {self._with_several_rows:,} baskets with several rows span over six hours: "
            f"{self._example}. If ids start again each day, several baskets are read as one."
        )
        if self._options.keep_ids:
            raise InputError(f"{found}\n{self._advice()}")
        return [f"{found} {self._advice()}"]

    def _advice(self) -> str:
        by_day = " Or ingest a day at a time, with --repeated-ids keep." if self._options.keep_ids else ""
        return (
            "To tell them apart, give all the options again, with a further --basket-column for a column that holds "
            f"the day. {shown(self._table.columns[self._plan.times[0]])} will do only if it is the same in all rows of "
            f"a basket.{by_day} If a basket is meant to last that long, as a customer's or a patient's does, pass "
            "--long-baskets."
        )
