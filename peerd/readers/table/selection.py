"""Chooses the rows that count, and keeps the reasons why the others went."""

import re

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import U8, U32, Flags
from peerd.readers.options import ReadOptions
from peerd.readers.table.columns import Gathered
from peerd.readers.table.header import is_total
from peerd.readers.table.plan import Plan
from peerd.readers.values.quantities import Amount, amounts_of_cells, amounts_of_typed
from peerd.wording import counted, shown

# How databases and spreadsheets export a missing value.
_NO_ID = ("NULL", "\\N", "#N/A")
# A spreadsheet saves a number of twelve digits or more with its first six.
_ROUNDED_CODE = re.compile(r"[1-9]([.,]\d{1,5})?E\+1[1-9]")


class Selection:
    def __init__(self, gathered: Gathered, plan: Plan, options: ReadOptions, has_item: Flags) -> None:
        self._gathered, self._plan = gathered, plan
        self.kept = np.ones(len(gathered.lines), bool)
        self.skipped: dict[str, int] = {}
        self.warnings: list[str] = []
        self._drop_rows_that_are_no_basket(has_item)
        if gathered.table.is_typed_by_hand:
            self._drop_leftovers()
        if options.where:
            from peerd.readers.table.where import rows_meeting

            met = rows_meeting(options.where, gathered, self.kept, plan.texts, options.date_order)
            self._drop(~met, "not meeting --where")
        if plan.quantity is not None:
            self._drop_returns(plan.quantity)
        if plan.unnamed_quantity is not None:
            self._warn_of_returns(plan.unnamed_quantity)
        for column in [*plan.ids, *([] if plan.site is None else [plan.site])]:
            self._require(column, "basket id" if column in plan.ids else "site", has_item)
        for column in [*plan.ids, *([] if plan.item is None else [plan.item])]:
            self._refuse_rounded_codes(column)

    def _drop(self, rows: Flags, reason: str) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + int(np.count_nonzero(self.kept & rows))
        self.kept &= ~rows

    def _drop_rows_that_are_no_basket(self, has_item: Flags) -> None:
        plan, table = self._plan, self._gathered.table
        if plan.items is None or (plan.layout == "baskets" and not (table.keeps_empty_lists and table.lists)):
            self._drop(~has_item, "with no item")
        elif plan.layout == "baskets":
            self._drop(plan.items.filled() == 0, "with no list")

    def _drop_leftovers(self) -> None:
        plan, cells, columns = self._plan, self._gathered.cells, self._gathered.table.columns
        if plan.item is not None:
            suspects = np.flatnonzero(cells[plan.item].holding(columns[plan.item]))
            again = np.zeros_like(self.kept)
            again[suspects] = cells[plan.ids[0]][suspects].holding(columns[plan.ids[0]])
            self._drop(again, "repeating the header")
        if plan.layout == "wide" and plan.items is not None and not plan.texts:
            self._drop_bare_separators(plan.items.filled(), sum(bool(columns[c]) for c in plan.items.columns))
        if plan.ids and (ids := cells[plan.ids[0]]).codes.any():
            last = len(ids.codes) - 1 - int(np.argmax(ids.codes[::-1] != 0))
            if is_total(ids.text(last)) and np.count_nonzero(ids.codes == ids.codes[last]) == 1:
                self._drop(ids.codes == ids.codes[last], "of totals")

    def _drop_bare_separators(self, filled: U32, width: int) -> None:
        """A file that writes each absence as 0 does not mean its closing rows of bare separators as baskets."""
        written = np.flatnonzero(filled)
        if not len(written) or filled[written].min() < width:
            return
        self._drop(np.arange(len(filled)) > written[-1], "of bare separators at the end")
        if len(bare := np.flatnonzero(filled[: written[-1]] == 0)):
            self.warnings.append(
                f"{counted(len(bare), 'row')} of empty cells counted as baskets with nothing in them, "
                f"the first on {self._gathered.place(bare[0])}. A blank line would not count."
            )

    def _amounts(self, column: int) -> U8:
        amounts = amounts_of_typed(self._gathered.typed.get(column))
        return amounts_of_cells(self._gathered.as_text(column)) if amounts is None else amounts

    def _drop_returns(self, column: int) -> None:
        amounts = self._amounts(column)
        if (unreadable := self.kept & (amounts == Amount.UNREADABLE.value)).any():
            raise InputError(f"{self._gathered.cell(int(unreadable.argmax()), column)} is not a quantity")
        self._drop(amounts <= Amount.MISSING.value, "with no quantity")
        self._drop(amounts < Amount.ONE.value, "with a quantity of zero or less")

    def _warn_of_returns(self, column: int) -> None:
        amounts = self._amounts(column)
        returns = self.kept & ((amounts == Amount.ZERO.value) | (amounts == Amount.NEGATIVE.value))
        if count := int(np.count_nonzero(returns)):
            name = self._gathered.title(column)
            self.warnings.append(
                f"{name} is zero or negative in {counted(count, 'row')}, so returns were counted as purchases. "
                f"Pass --quantity-column {name} to leave them out."
            )

    def _refuse_rounded_codes(self, column: int) -> None:
        """Different ids or barcodes would count as one."""
        cells = self._gathered.cells[column]
        if b"E+1" not in cells.texts.data.tobytes():
            return
        is_rounded = np.array([bool(_ROUNDED_CODE.fullmatch(text)) for text in cells.texts.tolist()])
        if (faulty := self.kept & is_rounded[cells.codes]).any():
            raise InputError(
                f"{self._gathered.cell(int(faulty.argmax()), column)} has lost its last digits to a spreadsheet. "
                "Export the file again with that column as text, or leave such rows out with --where."
            )

    def _require(self, column: int, what: str, has_item: Flags) -> None:
        cells = self._gathered.cells[column]
        missing = cells.codes == 0
        text = cells.texts.data.tobytes() if self._gathered.table.separator else b""
        for mark in _NO_ID:
            if mark.encode() in text:
                missing |= cells.holding(mark)
        missing &= self.kept
        if (faulty := missing & has_item).any():
            row, title = int(faulty.argmax()), self._gathered.title(column)
            only = f", only {shown(cells.text(row))}," if cells.codes[row] else ""
            raise InputError(
                f"{self._gathered.place(row)} has an item and no {what}{only} in the column {title} "
                f"({counted(int(np.count_nonzero(faulty)), 'such row')}). "
                "Fill it in, or leave such rows out with --where."
            )
        self._drop(missing, f"with no {what} and no item")
