"""Assigns each of a table's columns its role."""

from dataclasses import dataclass

from peerd.errors import InputError
from peerd.mining.naming import column_key
from peerd.readers.options import LONG_LAYOUT_FIELDS, ReadOptions
from peerd.readers.table.batches import Table
from peerd.readers.table.header import find_column, is_total, unknown_layout
from peerd.readers.table.row_items import CellItems, ListItems, PairItems, RowItems, WideItems
from peerd.readers.values.quantities import is_quantity_name
from peerd.wording import flag, shown


@dataclass(frozen=True, eq=False)
class Plan:
    layout: str
    ids: list[int]
    item: int | None
    """The item column of the long layout. In the other layouts, `items` reads the items."""
    items: RowItems | None
    label: int | None
    site: int | None
    times: list[int]
    quantity: int | None
    likely_quantity: int | None
    """A column whose name suggests quantities, though --quantity-column was not given."""
    conditions: list[int]
    kept: dict[str, int]
    """The kept columns, by the key of their name."""
    customer: int | None
    amount: int | None
    keeps_ids: bool

    @property
    def keys(self) -> list[int]:
        """The columns that together identify a basket."""
        return self.ids if self.site is None else [*self.ids, self.site]

    @property
    def attributes(self) -> list[int]:
        return [*self.kept.values(), *([] if self.customer is None else [self.customer])]

    @property
    def texts(self) -> list[int]:
        return [column for column in (*self.ids, self.item, self.label, self.site, self.customer) if column is not None]

    @property
    def values(self) -> list[int]:
        numbers = [column for column in (self.quantity, self.likely_quantity, self.amount) if column is not None]
        return [*self.times, *numbers, *self.conditions, *self.kept.values()]


def plan_reading(table: Table, options: ReadOptions) -> Plan:
    def find(name: str | None) -> int | None:
        return None if name is None else find_column(table.columns, str(name))

    ids = [find_column(table.columns, name) for name in options.basket_columns]
    times = [find_column(table.columns, name) for name in options.time_columns]
    item, site, quantity = find(options.item_column), find(options.site_column), find(options.quantity_column)
    if item in ids:
        raise InputError("--item-column and --basket-column name the same column")
    if table.is_written_by_peerd and not times and "time" in table.columns:
        times = [table.columns.index("time")]
    conditions = []
    if options.where:
        from peerd.readers.table.where import mentioned_columns

        conditions = mentioned_columns(options.where, table.columns)
    kept = {column_key(name): find_column(table.columns, name) for name in options.keep_columns}
    customer, amount = find(options.customer_column), find(options.value_column)
    stored = kept, customer, amount, options.keep_ids
    free = [column for column in range(len(table.columns)) if column not in {*ids, *times, site, item}]
    if item is not None and item not in table.lists:
        if not ids:
            raise InputError("--item-column needs --basket-column too, unless its cells are lists")
        likely = (c for c in free if c not in table.lists and is_quantity_name(column_key(table.columns[c])))
        guess = next(likely, None) if quantity is None else None
        label = find(options.label_column)
        return Plan("long", ids, item, None, label, site, times, quantity, guess, conditions, *stored)
    for field in LONG_LAYOUT_FIELDS:
        if getattr(options, field) is not None:
            raise InputError(f"{flag(field)} needs one row per item, and the item column holds lists")
    free = [column for column in free if column not in {*kept.values(), customer}]
    layout, items = _row_items(table, free, item, options.layout)
    return Plan(layout, ids, None, items, None, site, times, None, None, conditions, *stored)


def _row_items(table: Table, free: list[int], item: int | None, layout: str | None) -> tuple[str, RowItems]:
    lists = [column for column in table.lists if column in free] if item is None else [item]
    if lists and layout not in ("wide", "table"):
        if len(lists) > 1:
            raise unknown_layout(table.columns, "several columns hold lists: name one with --item-column. Otherwise ")
        return "baskets", ListItems(table, lists)
    # pandas and R save their row names in a column with no name.
    row_names = [c for c in free if table.columns[c] == "__index_level_0__" or (c == 0 and not table.columns[c])]
    if layout != "baskets" and row_names:
        free = [column for column in free if column not in row_names]
        table.notes.append("the unnamed column is taken as row names")
    if layout == "wide" and table.may_have_non_data_rows and len(free) > 1 and is_total(table.columns[free[-1]]):
        table.notes.append(f"the column {shown(table.columns[free.pop()])} is taken as totals")
    if not free:
        raise InputError("no column is left to hold the items")
    if layout == "baskets":
        return layout, CellItems(table, free)
    if layout == "table":
        return layout, PairItems(table, free)
    return "wide", WideItems(table, free, any_quantity=layout == "wide")
