"""Groups a table's parsed rows into baskets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from peerd.errors import InputError
from peerd.kernels import layouts
from peerd.kernels.arrays import I64, U32
from peerd.mining.baskets import ID_SEPARATOR, NO_TIME, Baskets
from peerd.mining.cells import Cells
from peerd.mining.renaming import recoded_with_amounts
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.texts import Texts
from peerd.readers.formats.matrices import group_by_row
from peerd.readers.summary import Reading
from peerd.readers.table.batches import Table
from peerd.readers.table.long_baskets import LongBaskets
from peerd.readers.table.parsed_rows import ParsedRows
from peerd.readers.table.plan import Plan
from peerd.wording import shown


def group_rows(
    rows: ParsedRows, names: Sequence[str], labels: Mapping[str, str], table: Table, plan: Plan, long: LongBaskets
) -> Reading:
    """`rows` must hold every row of its baskets, in the table's order. This overwrites its items."""
    if plan.ids:
        basket_of_row, firsts = _number_baskets(rows.keys)
    else:
        basket_of_row, firsts = np.arange(len(rows), dtype=np.uint32), np.arange(len(rows))
    items, amounts = _group_items(rows, basket_of_row, firsts, len(names))
    times = None
    if rows.times is not None:
        times = np.full(len(firsts), NO_TIME)
        layouts.earliest_times(basket_of_row, rows.times, times)
        long.add(rows, basket_of_row, Baskets(items, names, times))
    ids = _joined([cells[firsts] for cells in rows.keys[: len(plan.ids)]]) if plan.keeps_ids and plan.ids else None
    attributes = [
        _attribute(cells, rows.lines, basket_of_row, len(firsts), table, column)
        for cells, column in zip(rows.attributes, plan.attributes, strict=True)
    ]
    customers = None if plan.customer is None else attributes.pop()
    columns = dict(zip(plan.kept, attributes, strict=True))
    reading = Reading(Baskets(items, names, times, labels, ids, customers, columns, amounts), plan.layout)
    return reading if plan.site is None else _with_sites(reading, rows.keys[-1][firsts])


def distinct_ids(parts: Sequence[Cells]) -> Texts:
    """The ids of rows, as baskets have them."""
    firsts = _number_baskets(parts)[1]
    return _joined([cells[firsts] for cells in parts])


def _number_baskets(keys: Sequence[Cells]) -> tuple[U32, I64]:
    """The basket of each row, and each basket's first row. Basket ids are scoped to their site."""
    basket_of_row, firsts = layouts.renumber(keys[0].codes, len(keys[0].texts))
    for cells in keys[1:]:
        basket_of_row, firsts = layouts.encode_pairs(basket_of_row, cells.codes)
    return basket_of_row, firsts


def _group_items(rows: ParsedRows, basket_of_row: U32, firsts: I64, names: int) -> tuple[Rows, I64 | None]:
    baskets, codes = len(firsts), np.arange(names, dtype=np.uint32)
    if rows.lengths is None and (basket_of_row[1:] >= basket_of_row[:-1]).all():
        # Each basket's rows are adjacent, as in most exports.
        return recoded_with_amounts(Rows(np.append(firsts, len(rows)), rows.items), codes, names, rows.amounts)
    if rows.lengths is not None:
        if baskets == len(rows):
            return Rows(offsets_of(rows.lengths), rows.items), None
        basket_of_row = np.repeat(basket_of_row, rows.lengths)
    amounts = rows.amounts
    if amounts is not None:
        amounts = amounts[group_by_row(basket_of_row, np.arange(len(amounts), dtype=np.uint32), baskets).values]
    grouped = group_by_row(basket_of_row, rows.items, baskets)
    return recoded_with_amounts(grouped, codes, names, amounts)


def _joined(parts: Sequence[Cells]) -> Texts:
    texts = [cells.texts.take(cells.codes.astype(np.int64)) for cells in parts]
    if len(texts) == 1:
        return texts[0]
    import pyarrow.compute as pc

    from peerd.readers.values.arrow import arrow_texts, numpy_texts

    return numpy_texts(pc.binary_join_element_wise(*map(arrow_texts, texts), arrow_texts(Texts.of([ID_SEPARATOR]))[0]))


def _attribute(cells: Cells, lines: I64 | None, basket_of_row: U32, baskets: int, table: Table, column: int) -> Cells:
    """Each basket's one value. Its empty cells are ignored."""
    codes = np.zeros(baskets, np.uint32)
    if (row := layouts.common_codes(basket_of_row, cells.codes, codes)) < 0:
        return Cells(codes, cells.texts)
    assert lines is not None
    first = int(np.argmax((basket_of_row == basket_of_row[row]) & (cells.codes != 0)))
    raise InputError(
        f"{table.location(lines[row])}: the column {shown(table.columns[column])} holds {shown(cells.text(row))}, "
        f"and {shown(cells.text(first))} on {table.location(lines[first])} of the same basket. A basket has one "
        "value of a kept or customer column. If these are two baskets, give all the options again, with a further "
        "--basket-column for this column."
    )


def _with_sites(reading: Reading, sites: Cells) -> Reading:
    used = sites.used()
    positions = np.searchsorted(used, sites.codes).astype(np.uint32)
    return replace(reading, site_names=[sites.texts[code] for code in used.tolist()], sites=positions)
