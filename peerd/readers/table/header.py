"""Finds a table's header below any title, and its columns by name."""

from collections.abc import Sequence

from peerd.errors import InputError
from peerd.mining.naming import clean
from peerd.wording import listed, shown

TITLE_ROWS = 50
Grid = Sequence[Sequence[str]]


def fold(name: str) -> str:
    """Column names match whatever their case or the blanks around and between their words."""
    return " ".join(clean(name).casefold().split())


def is_total(text: str) -> bool:
    return fold(text).rstrip(":") in ("total", "totals", "grand total", "sum")


def find_column(columns: Sequence[str], name: str) -> int:
    matches = [position for position, column in enumerate(columns) if fold(column) == fold(name)]
    exact = [position for position in matches if columns[position] == clean(name)]
    if len(exact or matches) > 1:
        raise InputError(f"{len(matches)} columns are named {shown(name)}. Rename all but one.")
    if not matches:
        advice = " If that is several, check the --separator." if len(columns) == 1 else ""
        raise InputError(f"there is no column {shown(name)}. The columns are {listed(columns, 40)}.{advice}")
    return (exact or matches)[0]


def names_held(row: Sequence[str], names: Sequence[str]) -> int:
    return len(set(map(fold, names)) & set(map(fold, row)))


def find_header(rows: Grid, names: Sequence[str]) -> int | None:
    """The first row with most of `names` in it or, failing that, the first that is as wide as the table."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        return None
    held = [names_held(row, names) for row in rows[:TITLE_ROWS]] if names else [0]
    if max(held):
        return max(range(len(held)), key=lambda position: (held[position], 2 * filled[position] > max(filled)))
    widest = max(filled)
    for position, row in enumerate(rows[:TITLE_ROWS]):
        stands_apart = 0 in filled[position + 1 : filled.index(widest)]
        is_title = 2 * filled[position] <= widest or (filled[position] <= 2 and stands_apart)
        if not is_title or (filled[position] == widest - 1 > 0 and not row[0]):
            return position
    return next(position for position, count in enumerate(filled) if count)


def unknown_layout(columns: Sequence[str], cause: str = "") -> InputError:
    return InputError(
        f"{cause}the layout is not clear from the columns {listed(columns)}. Pass\n"
        "  --basket-column C --item-column C   for a row per item\n"
        "  --layout baskets                    for a basket a row (with --header if the first row is none)\n"
        "  --layout wide                       for a column of quantities per item (--basket-column names an id)\n"
        "  --layout table                      for rows of column=value items"
    )
