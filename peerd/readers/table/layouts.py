"""Converts a table to baskets, in any layout."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.mining.texts import Texts
from peerd.packing.spill_list import Spill
from peerd.readers.options import ReadOptions
from peerd.readers.summary import Reading
from peerd.readers.table.batches import Table
from peerd.readers.table.columns import ColumnLoader, LoadedColumns
from peerd.readers.table.findings import Findings
from peerd.readers.table.grouping import group_rows
from peerd.readers.table.long_baskets import LongBaskets
from peerd.readers.table.parsed_rows import ParsedRows
from peerd.readers.table.plan import Plan, plan_reading
from peerd.readers.table.regrouping import with_whole_baskets
from peerd.readers.table.row_filter import filter_warnings
from peerd.readers.table.row_parser import RowParser
from peerd.readers.text.titles import TITLE_LINES, title_warnings

# Parsing, regrouping and grouping a chunk take this many times its size.
_WORKING_FACTOR = 8


def read_table(table: Table, options: ReadOptions, memory: int | None) -> Iterator[Reading]:
    """One reading or, if the table does not fit in `memory` bytes, several. A last one may hold only warnings."""
    if not table.columns:
        sites = None if options.site_column is None else np.empty(0, np.uint32)
        yield Reading(Baskets(Rows.of([]), []), options.stated_layout or "baskets", sites=sites)
        return
    plan, findings = plan_reading(table, options), Findings()
    loader, spilled = ColumnLoader(table, plan.texts, plan.values, plan.items), None
    # Only a workbook may have a title, and that is in memory already.
    for chunk in loader.full_chunks(None if memory is None or table.may_have_title else memory // _WORKING_FACTOR):
        spilled = Spill[LoadedColumns]() if spilled is None else spilled
        spilled.append(chunk.detached())
        del chunk
    chunks: Iterable[ParsedRows]
    if spilled is None:
        loaded, parser = replace(loader.take(), findings=findings), RowParser(plan, options, [])
        first_lines = loaded.lines[: TITLE_LINES + 1].tolist() if table.may_have_title else []
        chunks = [parser.parse(loaded)]
        del loaded
    else:
        spilled.append(loader.take().detached())
        parser, parsed = _parse_chunks(spilled, table, plan, options, findings)
        spilled.close()
        chunks, first_lines = with_whole_baskets(parsed) if plan.ids else parsed, []
    names, skipped, warnings = list(parser.names), dict(parser.skipped), filter_warnings(findings, table, plan)
    labels = table.labels if plan.item is None else parser.labels.most_frequent(names)
    long_baskets = LongBaskets(table, plan, options)
    emptied: Iterable[Texts] = parser.emptied
    for rows in chunks:
        reading = group_rows(rows, names, labels, table, plan, long_baskets)
        if table.may_have_title:
            warnings += title_warnings([reading.baskets.rows], names, first_lines, table.unit)
        yield replace(reading, skipped=skipped, notes=table.notes, warnings=warnings, emptied=emptied)
        skipped, emptied = {}, ()
        del rows, reading
    if warnings := long_baskets.finish():
        yield Reading(Baskets(Rows.of([]), []), plan.layout, warnings=warnings)


def _parse_chunks(
    chunks: Spill[LoadedColumns], table: Table, plan: Plan, options: ReadOptions, findings: Findings
) -> tuple[RowParser, Spill[ParsedRows]]:
    """Repeats the pass until each chunk was parsed with the findings of all. An error counts only in that pass."""
    while True:
        parser, parsed, errors = RowParser(plan, options, Spill[Texts]()), Spill[ParsedRows](), []
        for number in range(len(chunks)):
            findings.start_chunk(number)
            try:
                parsed.append(parser.parse(replace(chunks[number], table=table, findings=findings)))
            except InputError as error:
                errors.append((findings.questions, number, str(error)))
        if findings.is_settled():
            # A chunk that fails early withholds its findings, which can make the others fail at a later step.
            if errors:
                raise InputError(min(errors)[2])
            return parser, parsed
        parsed.close()
