"""Detects titles, headers and comments in a basket file, as lines whose words occur in no other basket."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import U32, Flags
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.readers.summary import Reading
from peerd.wording import listed

TITLE_LINES = 20
_MAX_TITLE_WORDS = 30
_MIN_BASKETS = 10
_SAMPLE = 1000
_COMMENTS = "of comment"
# A basket is isolated if none of its items occurs in another. An isolated first line suggests a title only while
# few other baskets are isolated: up to these shares of them it is an error, or else a warning.
_ERROR_SHARE, _WARNING_SHARE = 0.01, 0.1
# SPMF writes the lines that start with @.
_COMMENT = re.compile(r"#+( |$)|//( |$)|```|@(ITEM=|CONVERTED_FROM_)")
_NUMBERED_COLUMN = re.compile(r"(item|product|column)[ _]?1$", re.IGNORECASE)


def without_comments(reading: Reading) -> Reading:
    """Drops lines that start with a marker such as #, if most of their words occur only in such lines."""
    names, rows = reading.baskets.names, reading.baskets.rows
    joined = "".join(names)
    if not any(marker in joined for marker in ("#", "//", "`", "@")) or not any(
        is_marker := [bool(_COMMENT.match(n)) for n in names]
    ):
        return reading
    marked = np.flatnonzero(np.array(is_marker)[rows.values[rows.offsets[:-1]]])
    candidates = rows.take(marked)
    only_in_comments = candidates.value_counts(len(names)) == reading.baskets.item_counts()
    comments = marked[2 * _count_per_row(candidates, only_in_comments) > candidates.lengths()]
    baskets = reading.baskets.take(np.delete(np.arange(len(rows)), comments))
    return replace(reading, baskets=baskets, skipped={**reading.skipped, _COMMENTS: len(comments)})


def check_title(reading: Reading, line_numbers: Sequence[int], unit: str, split_on_whitespace: bool = False) -> Reading:
    """Refuses a likely title or header, and warns of a possible one. `line_numbers` has the first non-empty rows."""
    baskets, rows = reading.baskets, reading.baskets.rows
    if len(baskets) < _MIN_BASKETS or not _first_is_isolated(baskets):
        return reading
    isolated = _count_per_row(rows, baskets.item_counts() > 1) == 0
    titles = max(int(np.argmin(isolated[:TITLE_LINES])), 1)
    isolated_share = isolated[titles:].mean()
    first = [baskets.names[item] for item in rows.values[: rows.offsets[1]]]
    knows_line = len(line_numbers) > titles and not reading.skipped.get(_COMMENTS)
    location = f"{unit} {line_numbers[0]}" if knows_line else "the first basket"
    found = (
        f"{location}, {listed(first, 4)}, shares no item with any other. "
        f"Pass --skip-lines {line_numbers[titles] - 1 if knows_line else 'N'} if it is a title or a header, "
        "or --no-header if it is a basket."
    )
    is_text = len(first) <= max(_MAX_TITLE_WORDS, rows.lengths()[1:].max()) and any(map(str.isalpha, "".join(first)))
    has_more_evidence = _NUMBERED_COLUMN.match(first[0]) or (
        knows_line and line_numbers[titles] > line_numbers[titles - 1] + 1
    )
    if split_on_whitespace and not has_more_evidence:
        # Such files seldom have a header, so the line must also look like a capitalised phrase.
        is_text = is_text and len(first) > 1 and first[0].istitle() and first[0].isalpha()
    if is_text and isolated_share <= (_WARNING_SHARE if has_more_evidence else _ERROR_SHARE):
        raise InputError(f"{found}\nIf the file is a table, pass --basket-column and --item-column, or --layout.")
    return replace(reading, warnings=[*reading.warnings, found]) if isolated_share <= _WARNING_SHARE else reading


def _count_per_row(rows: Rows, mask: Flags) -> U32:
    """Counts the items of each row that `mask` selects. No row may be empty."""
    return np.asarray(np.add.reduceat(mask[rows.values], rows.offsets[:-1], dtype=np.uint32))


def _first_is_isolated(baskets: Baskets) -> bool:
    values, offsets = baskets.rows.values, baskets.rows.offsets
    is_first = np.zeros(len(baskets.names), bool)
    is_first[values[: offsets[1]]] = True
    # A prefix of the data nearly always decides, which saves a full pass.
    stops = offsets[min(len(baskets), _SAMPLE)], len(values) // 20, len(values)
    return not any(is_first[values[offsets[1] : stop]].any() for stop in stops)
