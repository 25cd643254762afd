"""Applies --where, after inferring the types of text columns from their values."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerd.errors import InputError
from peerd.kernels.arrays import Flags
from peerd.mining.baskets import NO_TIME
from peerd.mining.naming import column_key
from peerd.readers.options import ReadOptions
from peerd.readers.table import sql
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.values.arrow import arrow_numbers, is_text, numpy_numbers
from peerd.readers.values.inference import DECIMAL, INTEGER, WITHOUT_MARKS, TextColumn
from peerd.wording import listed

_ROW = "peerd row number"
_QUOTED = re.compile(r"""("(?:[^"]|"")*")|'(?:[^']|'')*'""")


def mentioned_columns(condition: str, columns: Sequence[str]) -> list[int]:
    text = column_key(_QUOTED.sub(lambda quoted: (quoted[1] or " ").replace('""', '"'), condition))
    names = enumerate(map(column_key, columns))
    return [position for position, name in names if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]


def rows_matching(loaded: LoadedColumns, kept: Flags, ids: Collection[int], options: ReadOptions, use: str) -> Flags:
    """Only the kept rows are tested and used to infer types. The columns in `ids` stay text."""
    condition, names, met = str(options.where), loaded.table.columns, np.zeros(loaded.rows, bool)
    if not loaded.findings.any(("rows", use), kept.any()):
        return met
    positions = arrow_numbers(np.flatnonzero(kept))
    arrays, hints = {_ROW: positions}, []
    for column in mentioned_columns(condition, names):
        if column_key(names[column]) in map(column_key, arrays):
            raise InputError(f"--where cannot tell apart the columns named {loaded.column_name(column)}")
        if column in loaded.typed and not is_text(loaded.typed[column].type):
            arrays[names[column]] = loaded.typed[column].take(positions)
        else:
            text = TextColumn(loaded, column, kept, options, use)
            stays_text = column in ids or column in loaded.typed
            arrays[names[column]], hint = _infer_type(text, stays_text, loaded.column_name(column))
            hints.append(hint)
    try:
        with sql.connect() as connection:
            rows = sql.relation(connection, arrays).filter(duckdb.SQLExpression(condition))
            met[numpy_numbers(sql.arrays_of(rows.select(f'"{_ROW}"'))[0], np.int64)] = True
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(".!")
        advice = "".join(hints) if "VARCHAR" in cause or "convert" in cause else ""
        advice = advice or f"""The columns are {listed(names, 40)}. Write text as 'text', and a column as "Its Name"."""
        raise InputError(f"--where failed: {cause}.\n{advice.rstrip()}") from None
    return met


def _infer_type(text: TextColumn, stays_text: bool, name: str) -> tuple[Any, str]:
    """The column in its inferred type and, if that is text, an explanation for error messages."""
    positions = arrow_numbers(text.cells.codes, text.cells.codes != 0)
    if stays_text:
        return text.texts.take(positions), f"The column {name} is text: CAST it, or compare it with 'text'.\n"
    if not text.has_values():
        return (text.texts.take(positions) if text.has_text() else pa.nulls(len(positions))), ""
    if text.all_match(INTEGER):
        return pc.utf8_ltrim(text.values, "+").cast(pa.int64()).take(positions), ""
    if len(marks := text.decimal_marks()) == 1:
        return text.numbers(marks).cast(pa.float64()).take(positions), ""
    if marks:
        return text.texts.take(positions), (
            f"{text.first_mismatch(WITHOUT_MARKS)} could have decimals or thousands, so the column is text. "
            "Convert it with replace() and CAST.\n"
        )
    if text.all_match("(?i)true|false"):
        return text.values.cast(pa.bool_()).take(positions), ""
    if (times := text.times()) is not None:
        return arrow_numbers(times, times != NO_TIME).cast(pa.timestamp("us")), ""
    return text.texts.take(positions), f"{text.first_mismatch(DECIMAL)} is not a plain number, so the column is text.\n"
