"""Selects the rows to keep, and counts the skipped rows by reason."""

import re
from contextlib import suppress

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.mining.cells import Cells
from peerd.readers.options import ReadOptions
from peerd.readers.summary import NOT_MEETING_WHERE, NOT_PURCHASED
from peerd.readers.table.batches import Table
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.table.findings import Findings
from peerd.readers.table.header import is_total
from peerd.readers.table.plan import Plan
from peerd.readers.values.quantities import EXPORTED_NULLS, Quantity, quantities_of_cells, quantities_of_typed
from peerd.wording import counted, shown

# A spreadsheet rounds a number of twelve or more digits to six significant digits.
_ROUNDED_CODE = re.compile(r"[1-9]([.,]\d{1,5})?E\+1[1-9]")
_EMPTY_BASKETS, _RETURNS = "empty baskets", "returns"


def filter_warnings(findings: Findings, table: Table, plan: Plan) -> list[str]:
    """What the filters of all of a table's chunks have found."""
    warnings = []
    if empty := findings.reported(_EMPTY_BASKETS):
        warnings.append(
            f"{counted(sum(count for count, _ in empty), 'row')} of empty cells counted as empty baskets, "
            f"the first on {table.location(empty[0][1])}. A blank line would not count."
        )
    if plan.likely_quantity is not None and (returns := sum(findings.reported(_RETURNS))):
        name = shown(table.columns[plan.likely_quantity])
        warnings.append(
            f"{name} is zero or negative in {counted(returns, 'row')}, so returns were counted as purchases. "
            f"Pass --quantity-column {name} to leave them out."
        )
    return warnings


class RowFilter:
    def __init__(self, loaded: LoadedColumns, plan: Plan, options: ReadOptions, has_item: Flags) -> None:
        self._loaded, self._plan, self._options, self._findings = loaded, plan, options, loaded.findings
        self.kept = np.ones(loaded.rows, bool)
        self.skipped: dict[str, int] = {}
        self._drop_rows_without_items(has_item)
        self._without_items, self._returns = np.flatnonzero(~self.kept), np.empty(0, np.int64)
        if loaded.table.may_have_non_data_rows:
            self._drop_headers_and_totals()
        if options.where:
            from peerd.readers.table.where import rows_matching

            met = rows_matching(loaded, self.kept, plan.texts, options, "where")
            self._drop(~met, NOT_MEETING_WHERE)
        if plan.quantity is not None:
            self._drop_returns(plan.quantity)
        if plan.likely_quantity is not None:
            self._count_returns(plan.likely_quantity)
        for column in plan.keys:
            self._require(column, "basket id" if column in plan.ids else "site", has_item)
        for column in [column for column in (*plan.ids, plan.item, plan.customer) if column is not None]:
            self._refuse_rounded_codes(column)

    def emptied_rows(self) -> I64:
        """The rows that have an id and meet --where, but have no item or no positive quantity."""
        rows = self._without_items
        if self._options.where and self._findings.any("rows without items", len(rows)):
            from peerd.readers.table.where import rows_matching

            tested = self.kept.copy()
            met: Flags = np.zeros_like(tested)
            tested[rows] = tested[self._returns] = True
            # Such a row may be a remark that does not fit its column's type, and must not fail the read.
            with suppress(InputError):
                met = rows_matching(self._loaded, tested, self._plan.texts, self._options, "where, without items")
            rows = rows[met[rows]]
        rows = np.append(rows, self._returns)
        for column in self._plan.ids:
            rows = rows[self._loaded.cells[column].codes[rows] != 0]
        return rows

    def _drop(self, rows: Flags, reason: str) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + int(np.count_nonzero(self.kept & rows))
        self.kept &= ~rows

    def _drop_rows_without_items(self, has_item: Flags) -> None:
        plan, table = self._plan, self._loaded.table
        if plan.items is None or (plan.layout == "baskets" and not (table.keeps_empty_lists and table.lists)):
            self._drop(~has_item, "with no item")
        elif plan.layout == "baskets" and self._loaded.items:
            self._drop(self._loaded.items.filled == 0, "with no list")

    def _drop_headers_and_totals(self) -> None:
        plan, cells, columns = self._plan, self._loaded.cells, self._loaded.table.columns
        if plan.item is not None:
            candidates = np.flatnonzero(cells[plan.item].equals(columns[plan.item]))
            is_header = np.zeros_like(self.kept)
            is_header[candidates] = cells[plan.ids[0]][candidates].equals(columns[plan.ids[0]])
            self._drop(is_header, "repeating the header")
        if plan.layout == "wide" and plan.items and (items := self._loaded.items) and not plan.keys:
            self._drop_trailing_empty_rows(items.filled, sum(bool(columns[c]) for c in plan.items.columns))
        if plan.ids:
            self._drop_totals(cells[plan.ids[0]])

    def _drop_totals(self, ids: Cells) -> None:
        """Drops the last row that has an id, if that id is a word such as Total and no other row has it."""
        last = ids.text(len(ids.codes) - 1 - int(np.argmax(ids.codes[::-1] != 0))) if ids.codes.any() else None
        if word := self._findings.last("totals", last and (last if is_total(last) else "")):
            rows = ids.equals(word)
            if self._findings.total("rows of totals", int(np.count_nonzero(rows))) == 1:
                self._drop(rows, "of totals")

    def _drop_trailing_empty_rows(self, filled: U32, width: int) -> None:
        """If every absence is written as 0, trailing rows of empty cells are padding and not empty baskets."""
        findings, is_empty = self._findings, filled == 0
        if findings.any("partly filled", (~is_empty & (filled < width)).any()):
            return
        if not findings.any("empty rows", is_empty.any()):
            return
        lines = self._loaded.lines
        if last := findings.last("last filled", None if is_empty.all() else int(lines[~is_empty][-1])):
            self._drop(lines > last, "of empty cells at the end")
            if len(empty := lines[is_empty & (lines < last)]):
                findings.report(_EMPTY_BASKETS, (len(empty), int(empty[0])))

    def _quantities(self, column: int) -> U8:
        quantities = quantities_of_typed(self._loaded.typed.get(column))
        return quantities_of_cells(self._loaded.as_text(column)) if quantities is None else quantities

    def _drop_returns(self, column: int) -> None:
        quantities = self._quantities(column)
        if (unreadable := self.kept & (quantities == Quantity.UNREADABLE.value)).any():
            raise InputError(f"{self._loaded.describe_cell(int(unreadable.argmax()), column)} is not a quantity")
        self._returns = np.flatnonzero(self.kept & (quantities < Quantity.ONE.value))
        self._drop(quantities <= Quantity.MISSING.value, "with no quantity")
        self._drop(quantities < Quantity.ONE.value, NOT_PURCHASED)

    def _count_returns(self, column: int) -> None:
        quantities = self._quantities(column)
        returns = self.kept & ((quantities == Quantity.ZERO.value) | (quantities == Quantity.NEGATIVE.value))
        self._findings.report(_RETURNS, int(np.count_nonzero(returns)))

    def _refuse_rounded_codes(self, column: int) -> None:
        """Refuses ids in scientific notation such as 4.00638E+12, since distinct ids or barcodes would be merged."""
        cells = self._loaded.cells[column]
        if b"E+1" not in cells.texts.data.tobytes():
            return
        is_rounded = np.array([bool(_ROUNDED_CODE.fullmatch(text)) for text in cells.texts.tolist()])
        if (invalid := self.kept & is_rounded[cells.codes]).any():
            raise InputError(
                f"{self._loaded.describe_cell(int(invalid.argmax()), column)} was rounded by a spreadsheet. "
                "Export the file again with that column as text, or leave such rows out with --where."
            )

    def _require(self, column: int, what: str, has_item: Flags) -> None:
        cells = self._loaded.cells[column]
        missing = cells.codes == 0
        text = cells.texts.data.tobytes() if self._loaded.table.separator else b""
        for marker in EXPORTED_NULLS:
            if marker.encode() in text:
                missing |= cells.equals(marker)
        missing &= self.kept
        invalid = missing & has_item
        count = self._findings.total(("missing", column, what), int(np.count_nonzero(invalid)))
        if invalid.any():
            row, name = int(invalid.argmax()), self._loaded.column_name(column)
            only = f", only {shown(cells.text(row))}," if cells.codes[row] else ""
            raise InputError(
                f"{self._loaded.location(row)} has an item and no {what}{only} in the column {name} "
                f"({counted(count, 'such row')}). "
                "Fill it in, or leave such rows out with --where."
            )
        self._drop(missing, f"with no {what} and no item")
