"""Finds a table's header below any title, and its columns by name."""

from collections.abc import Sequence

from peerd.errors import InputError
from peerd.mining.naming import clean, column_key
from peerd.wording import listed, shown

TITLE_ROWS = 50
Grid = Sequence[Sequence[str]]


def is_total(text: str) -> bool:
    return column_key(text).rstrip(":") in ("total", "totals", "grand total", "sum")


def find_column(columns: Sequence[str], name: str) -> int:
    matches = [position for position, column in enumerate(columns) if column_key(column) == column_key(name)]
    exact = [position for position in matches if columns[position] == clean(name)]
    if len(exact or matches) > 1:
        raise InputError(f"{len(matches)} columns are named {shown(name)}. Rename all but one.")
    if not matches:
        advice = " If that should be several columns, check the --separator." if len(columns) == 1 else ""
        raise InputError(f"there is no column {shown(name)}. The columns are {listed(columns, 40)}.{advice}")
    return (exact or matches)[0]


def count_names(row: Sequence[str], names: Sequence[str]) -> int:
    return len(set(map(column_key, names)) & set(map(column_key, row)))


def find_header(rows: Grid, names: Sequence[str]) -> int | None:
    """The first row that holds the most of `names` or, failing that, the first that is as wide as the table."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        return None
    matches = [count_names(row, names) for row in rows[:TITLE_ROWS]] if names else [0]
    if max(matches):
        return max(range(len(matches)), key=lambda position: (matches[position], 2 * filled[position] > max(filled)))
    widest = max(filled)
    for position, row in enumerate(rows[:TITLE_ROWS]):
        above_blank_row = 0 in filled[position + 1 : filled.index(widest)]
        is_title = 2 * filled[position] <= widest or (filled[position] <= 2 and above_blank_row)
        if not is_title or (filled[position] == widest - 1 > 0 and not row[0]):
            return position
    return next(position for position, count in enumerate(filled) if count)


def unknown_layout(columns: Sequence[str], cause: str = "") -> InputError:
    return InputError(
        f"{cause}the layout is not clear from the columns {listed(columns)}. Pass\n"
        "  --basket-column C --item-column C   for one row per item\n"
        "  --layout baskets                    for one basket per row (with --header to skip the first row)\n"
        "  --layout wide                       for a column of quantities per item (--basket-column names an id)\n"
        "  --layout table                      for rows of column=value items"
    )
