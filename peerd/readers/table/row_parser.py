"""Filters a table's rows and parses their values, a chunk at a time."""

from collections import Counter
from typing import Any

import numpy as np

from peerd.kernels import layouts
from peerd.kernels.arrays import U32, Flags
from peerd.mining.cells import Cells
from peerd.mining.renaming import recoded, register
from peerd.mining.rows import DROPPED
from peerd.mining.texts import Texts
from peerd.packing.spill_list import Spill
from peerd.readers.items.labels import LabelCounts
from peerd.readers.items.names import clean_names
from peerd.readers.options import ReadOptions
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.table.grouping import distinct_ids
from peerd.readers.table.parsed_rows import ParsedRows
from peerd.readers.table.plan import Plan
from peerd.readers.table.row_filter import RowFilter
from peerd.readers.values.whole_numbers import whole_codes


class RowParser:
    """One pass over a table. It gathers the item names, the labels and the counts of skipped rows."""

    def __init__(self, plan: Plan, options: ReadOptions, emptied: list[Texts] | Spill[Texts]) -> None:
        self._plan, self._options, self.emptied = plan, options, emptied
        self.names: dict[str, int] = {}
        self.labels = LabelCounts()
        self.skipped: Counter[str] = Counter()

    def parse(self, loaded: LoadedColumns) -> ParsedRows:
        """This overwrites `loaded`."""
        plan, cells = self._plan, loaded.cells
        for column in plan.texts:
            cells[column] = cells[column].normalised()
        for column in plan.ids if plan.item is None else [*plan.ids, plan.item]:
            name = loaded.table.columns[column]
            cells[column] = whole_codes(cells[column], name, loaded.findings, are_items=column == plan.item)
        if plan.item is None:
            assert loaded.items is not None
            rows = recoded(loaded.items.rows, register(clean_names(loaded.items.names), self.names), len(self.names))
            kept, chosen = self._filter(loaded, rows.lengths() > 0)
            rows = rows if kept.all() else rows.take(np.flatnonzero(kept))
            items, lengths = rows.values, rows.lengths()
        else:
            kept, chosen = self._filter(loaded, cells[plan.item].codes != 0)
            items, lengths = self._item_codes(cells[plan.item][chosen]), None
            if plan.label is not None:
                self.labels.add(items, cells[plan.label][chosen])
        times = amounts = None
        if plan.times:
            from peerd.readers.values.dates import read_times

            times = read_times(loaded, plan.times, kept, self._options.date_order)
        if plan.amount is not None:
            from peerd.readers.values.amounts import read_amounts

            amounts = read_amounts(loaded, plan.amount, kept, self._options)
        attributes, lines = (self._attributes(loaded, kept), loaded.lines[chosen]) if plan.attributes else ([], None)
        keys = [cells[column][chosen] for column in plan.keys]
        return ParsedRows(items, lengths, keys, attributes, lines, times, amounts)

    def _filter(self, loaded: LoadedColumns, has_item: Flags) -> tuple[Flags, Any]:
        """The kept rows, as flags and as an index that copies nothing if all are kept."""
        row_filter = RowFilter(loaded, self._plan, self._options, has_item)
        self.skipped.update(row_filter.skipped)
        if self._plan.keeps_ids and self._plan.ids and len(rows := row_filter.emptied_rows()):
            self.emptied.append(distinct_ids([loaded.cells[column][rows] for column in self._plan.ids]))
        return row_filter.kept, np.s_[:] if row_filter.kept.all() else row_filter.kept

    def _item_codes(self, items: Cells) -> U32:
        used, texts = items.used(), items.texts.tolist()
        codes, values = np.full(len(texts), DROPPED, np.uint32), np.empty(len(items.codes), np.uint32)
        codes[used] = register(clean_names([texts[code] for code in used.tolist()]), self.names)
        layouts.recode(items.codes, codes, values)
        return values

    def _attributes(self, loaded: LoadedColumns, kept: Flags) -> list[Cells]:
        from peerd.readers.values.attributes import customer_cells, kept_cells

        plan = self._plan
        columns = [
            kept_cells(loaded, column, kept, self._options, column in plan.texts) for column in plan.kept.values()
        ]
        return columns if plan.customer is None else [*columns, customer_cells(loaded.cells[plan.customer][kept])]
