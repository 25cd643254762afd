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
from peerd.mining.texts import Texts
from peerd.readers.table import sql
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, is_text, numpy_flags, numpy_numbers
from peerd.readers.values.dates import NotATimeError, read_column
from peerd.readers.values.quantities import NULL_MARKERS
from peerd.wording import listed

_ROW = "peerd row number"
_QUOTED = re.compile(r"""("(?:[^"]|"")*")|'(?:[^']|'')*'""")
_INTEGER = r"[-+]?(0|[1-9]\d{0,17})"
_DECIMAL = r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
_GROUP_SEPARATORS = r" '\x{a0}\x{202f}\x{2019}"
# For each decimal mark: a number whose thousands may be separated by the other mark, a space or an apostrophe.
_GROUPED = {
    point: rf"[-+]?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{other}{_GROUP_SEPARATORS}]\d{{3}})+)([{point}]\d+)?"
    for point, other in (".,", ",.")
}


def mentioned_columns(condition: str, columns: Sequence[str]) -> list[int]:
    text = column_key(_QUOTED.sub(lambda quoted: (quoted[1] or " ").replace('""', '"'), condition))
    names = enumerate(map(column_key, columns))
    return [position for position, name in names if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]


def rows_matching(condition: str, loaded: LoadedColumns, kept: Flags, ids: Collection[int], order: str | None) -> Flags:
    """Only the kept rows are tested and used to infer types. The columns in `ids` stay text."""
    names, met = loaded.table.columns, np.zeros(len(loaded.lines), bool)
    if not kept.any():
        return met
    positions = arrow_numbers(np.flatnonzero(kept))
    arrays, hints = {_ROW: positions}, []
    for column in mentioned_columns(condition, names):
        if column_key(names[column]) in map(column_key, arrays):
            raise InputError(f"--where cannot tell apart the columns named {loaded.column_name(column)}")
        if column in loaded.typed and not is_text(loaded.typed[column].type):
            arrays[names[column]] = loaded.typed[column].take(positions)
        else:
            stays_text = column in ids or column in loaded.typed
            arrays[names[column]], hint = _infer_type(loaded, column, kept, stays_text, order)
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


def _infer_type(
    loaded: LoadedColumns, column: int, kept: Flags, stays_text: bool, order: str | None
) -> tuple[Any, str]:
    """The column in its inferred type and, if that is text, an explanation for error messages."""
    cells = loaded.as_text(column).normalised()[kept]
    texts, positions = arrow_texts(cells.texts), arrow_numbers(cells.codes, cells.codes != 0)
    if stays_text:
        return texts.take(
            positions
        ), f"The column {loaded.column_name(column)} is text: CAST it, or compare it with 'text'.\n"
    known = np.zeros(len(texts), bool)
    known[cells.used()] = True
    known &= ~numpy_flags(pc.is_in(pc.utf8_lower(texts), arrow_texts(Texts.of(NULL_MARKERS))))
    values = texts.take(arrow_numbers(np.arange(len(texts)), known))

    def mismatches(pattern: str) -> Flags:
        return known & ~numpy_flags(pc.match_substring_regex(values, f"^(?:{pattern})$"))

    if not known.any():
        return (texts.take(positions) if cells.codes.any() else pa.nulls(len(positions))), ""
    if not mismatches(_INTEGER).any():
        return pc.utf8_ltrim(values, "+").cast(pa.int64()).take(positions), ""
    points = [point for point, pattern in _GROUPED.items() if not mismatches(pattern).any()]
    # Semicolon-separated files usually have a decimal comma, so there 1.234 may mean 1234.
    if not (not_decimal := mismatches(_DECIMAL)).any() and not ("," in points and loaded.table.separator == ";"):
        return values.cast(pa.float64()).take(positions), ""
    if len(points) == 1 or (points and not mismatches("[^.,]*").any()):
        plain = pc.replace_substring_regex(values, rf"[^-\d{points[0]}]", "")
        return pc.replace_substring(plain, ",", ".").cast(pa.float64()).take(positions), ""
    if points:
        cell = loaded.describe_cell(int(np.flatnonzero(kept)[mismatches("[^.,]*")[cells.codes].argmax()]), column)
        return texts.take(positions), (
            f"{cell} could have decimals or thousands, so the column is text. Convert it with replace() and CAST.\n"
        )
    if not mismatches("(?i)true|false").any():
        return values.cast(pa.bool_()).take(positions), ""
    if not mismatches(r"(?i).*(\d|[a-z]{3})[-/., ]+\w+[-/., ]+\d.*").any():
        try:
            times = read_column(loaded, column, kept, order)
            return arrow_numbers(times, times != NO_TIME).cast(pa.timestamp("us")), ""
        except NotATimeError:
            pass
    cell = loaded.describe_cell(int(np.flatnonzero(kept)[not_decimal[cells.codes].argmax()]), column)
    return texts.take(positions), f"{cell} is not a plain number, so the column is text.\n"
