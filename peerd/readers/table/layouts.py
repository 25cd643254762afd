"""Converts a table to baskets, in any layout."""

from dataclasses import replace

import numpy as np

from peerd.kernels import layouts
from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.cells import Cells
from peerd.mining.naming import clean
from peerd.mining.renaming import distinct, recoded, renamed
from peerd.mining.rows import DROPPED, Rows
from peerd.readers.formats.matrices import group_by_row
from peerd.readers.items.names import clean_names
from peerd.readers.options import ReadOptions
from peerd.readers.summary import Reading
from peerd.readers.table.batches import Table
from peerd.readers.table.columns import LoadedColumns, load_columns
from peerd.readers.table.plan import Plan, plan_reading
from peerd.readers.table.selection import Selection
from peerd.readers.text.titles import TITLE_LINES, check_title


def read_table(table: Table, options: ReadOptions) -> Reading:
    if not table.columns:
        sites = None if options.site_column is None else np.empty(0, np.uint32)
        return Reading(Baskets(Rows.of([]), []), options.stated_layout or "baskets", sites=sites)
    plan = plan_reading(table, options)
    loaded = load_columns(table, plan.texts, plan.values, plan.items)
    for column in plan.texts:
        loaded.cells[column] = loaded.cells[column].normalised()
    if plan.items is not None:
        rows, names = renamed(Rows.concatenate(plan.items.parts), clean_names(plan.items.names()))
        plan.items.parts.clear()
        selection = Selection(loaded, plan, options, rows.lengths() > 0)
        basket_of_row, firsts = _number_baskets(loaded, plan, selection.kept)
        baskets = Baskets(
            _merged_rows(rows, selection.kept, basket_of_row, len(firsts), len(names)), names, None, table.labels
        )
    else:
        assert plan.item is not None
        selection = Selection(loaded, plan, options, loaded.cells[plan.item].codes != 0)
        basket_of_row, firsts = _number_baskets(loaded, plan, selection.kept)
        labels = None if plan.label is None else loaded.cells[plan.label][selection.kept]
        baskets = _long_baskets(loaded.cells[plan.item][selection.kept], labels, basket_of_row, len(firsts))
    if plan.times:
        from peerd.readers.values.dates import read_times

        earliest = np.full(len(firsts), NO_TIME)
        layouts.earliest_times(
            basket_of_row, read_times(loaded, plan.times, selection.kept, options.date_order), earliest
        )
        baskets = replace(baskets, times=earliest)
    reading = Reading(baskets, plan.layout, skipped=selection.skipped, notes=table.notes, warnings=selection.warnings)
    if table.may_have_title:
        reading = check_title(reading, loaded.lines[: TITLE_LINES + 1].tolist(), table.unit)
    return reading if plan.site is None else _with_sites(reading, loaded.cells[plan.site][selection.kept][firsts])


def _number_baskets(loaded: LoadedColumns, plan: Plan, kept: Flags) -> tuple[U32, I64]:
    """The basket of each kept row, and each basket's first kept row. Basket ids are scoped to their site."""
    count = int(np.count_nonzero(kept))
    if not plan.ids:
        return np.arange(count, dtype=np.uint32), np.arange(count)
    basket_of_row: U32 = np.zeros(count, np.uint32)
    for column in [*plan.ids, *([] if plan.site is None else [plan.site])]:
        basket_of_row, firsts = layouts.encode_pairs(basket_of_row, loaded.cells[column].codes[kept])
    return basket_of_row, firsts


def _merged_rows(rows: Rows, kept: Flags, basket_of_row: U32, baskets: int, items: int) -> Rows:
    rows = rows if kept.all() else rows.take(np.flatnonzero(kept))
    if baskets == len(rows):
        return rows
    merged = group_by_row(np.repeat(basket_of_row, rows.lengths()), rows.values, baskets)
    return recoded(merged, np.arange(items, dtype=np.uint32), items)


def _long_baskets(items: Cells, labels: Cells | None, basket_of_row: U32, count: int) -> Baskets:
    used, texts = items.used(), items.texts.tolist()
    codes = np.full(len(texts), DROPPED, np.uint32)
    names, codes[used] = distinct(clean_names([texts[code] for code in used.tolist()]))
    rows = recoded(group_by_row(basket_of_row, items.codes, count), codes, len(names))
    return Baskets(rows, names, None, {} if labels is None else _most_frequent_labels(items, labels))


def _most_frequent_labels(items: Cells, labels: Cells) -> dict[str, str]:
    """Each item's most frequent label. The first is often wrong: exports put remarks such as "damaged" there."""
    labelled = (items.codes != 0) & (labels.codes != 0)
    items, labels = items[labelled], labels[labelled]
    pairs, firsts = layouts.encode_pairs(items.codes, labels.codes)
    order = np.lexsort((-np.bincount(pairs, minlength=len(firsts)), items.codes[firsts]))
    best = firsts[order[np.unique(items.codes[firsts][order], return_index=True)[1]]]
    names, texts = items.texts.tolist(), labels.texts.tolist()
    chosen = zip(items.codes[best].tolist(), labels.codes[best].tolist(), strict=True)
    return {names[item]: text for item, label in chosen if (text := clean(texts[label]))}


def _with_sites(reading: Reading, sites: Cells) -> Reading:
    used = sites.used()
    positions = np.searchsorted(used, sites.codes).astype(np.uint32)
    return replace(reading, site_names=[sites.texts[code] for code in used.tolist()], sites=positions)
