"""Applies --where, after giving columns of text the types that their values show."""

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
from peerd.readers.table import sql
from peerd.readers.table.columns import Gathered
from peerd.readers.table.header import fold
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, is_text, numpy_flags, numpy_numbers
from peerd.readers.values.dates import NotATimeError, read_column
from peerd.readers.values.quantities import MISSING_MARKS
from peerd.readers.values.texts import Texts
from peerd.wording import listed

_ROW = "peerd row number"
_QUOTED = re.compile(r"""("(?:[^"]|"")*")|'(?:[^']|'')*'""")
_WHOLE = r"[-+]?(0|[1-9]\d{0,17})"
_FRACTION = r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
_GAPS = r" '\x{a0}\x{202f}\x{2019}"
# By the decimal mark: a number whose thousands may be grouped by the other mark, or by a gap.
_GROUPED = {
    point: rf"[-+]?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)([{point}]\d+)?"
    for point, other in (".,", ",.")
}


def mentioned(condition: str, columns: Sequence[str]) -> list[int]:
    text = fold(_QUOTED.sub(lambda quoted: (quoted[1] or " ").replace('""', '"'), condition))
    names = enumerate(map(fold, columns))
    return [position for position, name in names if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]


def rows_meeting(condition: str, gathered: Gathered, kept: Flags, ids: Collection[int], order: str | None) -> Flags:
    """Only the kept rows are tested, or have a say in the types. The columns in `ids` stay text."""
    names, met = gathered.table.columns, np.zeros(len(gathered.lines), bool)
    if not kept.any():
        return met
    positions = arrow_numbers(np.flatnonzero(kept))
    arrays, remarks = {_ROW: positions}, []
    for column in mentioned(condition, names):
        if fold(names[column]) in map(fold, arrays):
            raise InputError(f"--where cannot tell apart the columns named {gathered.title(column)}")
        if column in gathered.typed and not is_text(gathered.typed[column].type):
            arrays[names[column]] = gathered.typed[column].take(positions)
        else:
            stays_text = column in ids or column in gathered.typed
            arrays[names[column]], remark = _typed(gathered, column, kept, stays_text, order)
            remarks.append(remark)
    try:
        with sql.connect() as connection:
            rows = sql.relation(connection, arrays).filter(duckdb.SQLExpression(condition))
            met[numpy_numbers(sql.arrays_of(rows.select(f'"{_ROW}"'))[0], np.int64)] = True
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(".!")
        advice = "".join(remarks) if "VARCHAR" in cause or "convert" in cause else ""
        advice = advice or f"""The columns are {listed(names, 40)}. Write text as 'text', and a column as "Its Name"."""
        raise InputError(f"--where failed: {cause}.\n{advice.rstrip()}") from None
    return met


def _typed(gathered: Gathered, column: int, kept: Flags, stays_text: bool, order: str | None) -> tuple[Any, str]:
    """The column, and why it is text if it is."""
    cells = gathered.as_text(column).normalised()[kept]
    texts, positions = arrow_texts(cells.texts), arrow_numbers(cells.codes, cells.codes != 0)
    if stays_text:
        return texts.take(
            positions
        ), f"The column {gathered.title(column)} is text: CAST it, or compare it with 'text'.\n"
    known = np.zeros(len(texts), bool)
    known[cells.used()] = True
    known &= ~numpy_flags(pc.is_in(pc.utf8_lower(texts), arrow_texts(Texts.of(MISSING_MARKS))))
    values = texts.take(arrow_numbers(np.arange(len(texts)), known))

    def unlike(pattern: str) -> Flags:
        return known & ~numpy_flags(pc.match_substring_regex(values, f"^(?:{pattern})$"))

    if not known.any():
        return (texts.take(positions) if cells.codes.any() else pa.nulls(len(positions))), ""
    if not unlike(_WHOLE).any():
        return pc.utf8_ltrim(values, "+").cast(pa.int64()).take(positions), ""
    points = [point for point, pattern in _GROUPED.items() if not unlike(pattern).any()]
    # Semicolons separate the fields where the comma is the decimal mark, so there 1.234 may well be over a thousand.
    if not (odd := unlike(_FRACTION)).any() and not ("," in points and gathered.table.separator == ";"):
        return values.cast(pa.float64()).take(positions), ""
    if len(points) == 1 or (points and not unlike("[^.,]*").any()):
        plain = pc.replace_substring_regex(values, rf"[^-\d{points[0]}]", "")
        return pc.replace_substring(plain, ",", ".").cast(pa.float64()).take(positions), ""
    if points:
        culprit = gathered.cell(int(np.flatnonzero(kept)[unlike("[^.,]*")[cells.codes].argmax()]), column)
        return texts.take(positions), (
            f"{culprit} could have decimals or thousands, so the column is text. Settle it with replace() and CAST.\n"
        )
    if not unlike("(?i)true|false").any():
        return values.cast(pa.bool_()).take(positions), ""
    if not unlike(r"(?i).*(\d|[a-z]{3})[-/., ]+\w+[-/., ]+\d.*").any():
        try:
            times = read_column(gathered, column, kept, order)
            return arrow_numbers(times, times != NO_TIME).cast(pa.timestamp("us")), ""
        except NotATimeError:
            pass
    culprit = gathered.cell(int(np.flatnonzero(kept)[odd[cells.codes].argmax()]), column)
    return texts.take(positions), f"{culprit} is not a plain number, so the column is text.\n"
