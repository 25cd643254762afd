"""Converts a table to baskets, in any layout."""

from dataclasses import replace

import numpy as np

from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.readers.options import ReadOptions
from peerd.readers.summary import Reading
from peerd.readers.table.batches import Table
from peerd.readers.table.columns import load_columns
from peerd.readers.table.grouping import group_rows
from peerd.readers.table.plan import plan_reading
from peerd.readers.table.row_filter import filter_warnings
from peerd.readers.table.row_parser import RowParser
from peerd.readers.text.titles import TITLE_LINES, check_title


def read_table(table: Table, options: ReadOptions) -> Reading:
    if not table.columns:
        sites = None if options.site_column is None else np.empty(0, np.uint32)
        return Reading(Baskets(Rows.of([]), []), options.stated_layout or "baskets", sites=sites)
    plan = plan_reading(table, options)
    loaded, parser = load_columns(table, plan.texts, plan.values, plan.items), RowParser(plan, options)
    rows = parser.parse(loaded)
    names = list(parser.names)
    reading = group_rows(rows, names, table, plan)
    labels = table.labels if plan.item is None else parser.labels.most_frequent(names)
    warnings = filter_warnings(loaded.findings, table, plan)
    baskets = replace(reading.baskets, labels=labels)
    reading = replace(reading, baskets=baskets, skipped=dict(parser.skipped), notes=table.notes, warnings=warnings)
    if table.may_have_title:
        reading = check_title(reading, loaded.lines[: TITLE_LINES + 1].tolist(), table.unit)
    return reading
