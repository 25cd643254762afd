"""Tells a basket file's titles, headers and comments from its baskets: no basket has their words."""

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
_TITLE_WORDS = 30
_LEAST_BASKETS = 10
_SAMPLE = 1000
_COMMENTS = "of comment"
# Shares of the other baskets that have no item in common with any basket. The more do, the less a first one means.
_RARE, _UNCOMMON = 0.01, 0.1
# SPMF writes the lines that start with @.
_COMMENT = re.compile(r"#+( |$)|//( |$)|```|@(ITEM=|CONVERTED_FROM_)")
_NUMBERED_COLUMN = re.compile(r"(item|product|column)[ _]?1$", re.IGNORECASE)


def without_comments(reading: Reading) -> Reading:
    """A comment starts with a mark such as #, and most of its words are in no unmarked line."""
    names, rows = reading.baskets.names, reading.baskets.rows
    joined = "".join(names)
    if not any(mark in joined for mark in ("#", "//", "`", "@")) or not any(
        is_mark := [bool(_COMMENT.match(n)) for n in names]
    ):
        return reading
    marked = np.flatnonzero(np.array(is_mark)[rows.values[rows.offsets[:-1]]])
    suspects = rows.take(marked)
    is_word = suspects.value_counts(len(names)) == reading.baskets.item_counts()
    comments = marked[2 * _marked_per_row(suspects, is_word) > suspects.lengths()]
    baskets = reading.baskets.take(np.delete(np.arange(len(rows)), comments))
    return replace(reading, baskets=baskets, skipped={**reading.skipped, _COMMENTS: len(comments)})


def check_title(reading: Reading, places: Sequence[int], unit: str, split_on_blanks: bool = False) -> Reading:
    """Refuses a likely title or header, and warns of a possible one. `places` numbers the first rows with text."""
    baskets, rows = reading.baskets, reading.baskets.rows
    if len(baskets) < _LEAST_BASKETS or not _first_stands_alone(baskets):
        return reading
    alone = _marked_per_row(rows, baskets.item_counts() > 1) == 0
    titles = max(int(np.argmin(alone[:TITLE_LINES])), 1)
    others = alone[titles:].mean()
    first = [baskets.names[item] for item in rows.values[: rows.offsets[1]]]
    is_placed = len(places) > titles and not reading.skipped.get(_COMMENTS)
    found = (
        f"{f'{unit} {places[0]}' if is_placed else 'the first basket'}, {listed(first, 4)}, shares no item with any "
        f"other. Pass --skip-lines {places[titles] - 1 if is_placed else 'N'} if it is a title or a header, "
        "or --no-header if it is a basket."
    )
    is_text = len(first) <= max(_TITLE_WORDS, rows.lengths()[1:].max()) and any(map(str.isalpha, "".join(first)))
    has_more_signs = _NUMBERED_COLUMN.match(first[0]) or (is_placed and places[titles] > places[titles - 1] + 1)
    if split_on_blanks and not has_more_signs:
        # Such files seldom have a header, so there the line must also read like a phrase.
        is_text = is_text and len(first) > 1 and first[0].istitle() and first[0].isalpha()
    if is_text and others <= (_UNCOMMON if has_more_signs else _RARE):
        raise InputError(f"{found}\nIf the file is a table, pass --basket-column and --item-column, or --layout.")
    return replace(reading, warnings=[*reading.warnings, found]) if others <= _UNCOMMON else reading


def _marked_per_row(rows: Rows, is_marked: Flags) -> U32:
    """No row is empty."""
    return np.asarray(np.add.reduceat(is_marked[rows.values], rows.offsets[:-1], dtype=np.uint32))


def _first_stands_alone(baskets: Baskets) -> bool:
    values, offsets = baskets.rows.values, baskets.rows.offsets
    is_first = np.zeros(len(baskets.names), bool)
    is_first[values[: offsets[1]]] = True
    # The sample nearly always settles it, which saves a pass over everything.
    stops = offsets[min(len(baskets), _SAMPLE)], len(values) // 20, len(values)
    return not any(is_first[values[offsets[1] : stop]].any() for stop in stops)
