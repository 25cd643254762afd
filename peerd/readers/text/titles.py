"""Detects titles, headers and comments in a basket file, as lines whose words occur in no other basket."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.rows import Rows
from peerd.packing.spill_list import Blocks, mapped
from peerd.wording import listed

TITLE_LINES = 20
_MAX_TITLE_WORDS = 30
_MIN_BASKETS = 10
_SAMPLE = 1000
_PIECE = 1 << 18
# A basket is isolated if none of its items occurs in another. An isolated first line suggests a title only while
# few other baskets are isolated: up to these shares of them it is an error, or else a warning.
_ERROR_SHARE, _WARNING_SHARE = 0.01, 0.1
# SPMF writes the lines that start with @.
_COMMENT = re.compile(r"#+( |$)|//( |$)|```|@(ITEM=|CONVERTED_FROM_)")
_NUMBERED_COLUMN = re.compile(r"(item|product|column)[ _]?1$", re.IGNORECASE)


def without_comments(blocks: Blocks, names: Sequence[str]) -> tuple[Blocks, int]:
    """Drops and counts lines that start with a marker such as #, if most of their words occur only in such lines."""
    joined = "".join(names)
    if not any(marker in joined for marker in ("#", "//", "`", "@")):
        return blocks, 0
    if not (is_marker := np.array([bool(_COMMENT.match(name)) for name in names])).any():
        return blocks, 0

    def marked(rows: Rows) -> I64:
        return np.flatnonzero(is_marker[rows.values[rows.offsets[:-1]]])

    in_marked = _item_counts((rows.take(marked(rows)) for rows in blocks), len(names))
    only_in_comments, counts = in_marked == _item_counts(blocks, len(names)), []

    def drop(rows: Rows) -> Rows:
        candidates = rows.take(positions := marked(rows))
        comments = positions[2 * _count_per_row(candidates, only_in_comments) > candidates.lengths()]
        counts.append(len(comments))
        return rows.take(np.delete(np.arange(len(rows)), comments))

    return mapped(drop, blocks), sum(counts)


def title_warnings(
    blocks: Blocks, names: Sequence[str], line_numbers: Sequence[int], unit: str, split_on_whitespace: bool = False
) -> list[str]:
    """Refuses a likely title or header, and warns of a possible one. `line_numbers` has the first rows', if known."""
    head = _head(blocks)
    if len(head) < _MIN_BASKETS or not _first_is_isolated(head, blocks, len(names)):
        return []
    is_shared = _item_counts(blocks, len(names)) > 1
    isolated = _count_per_row(head, is_shared)[:TITLE_LINES] == 0
    titles = max(int(np.argmin(isolated)), 1)
    baskets, isolated_baskets, longest = -titles, -int(isolated[:titles].sum()), 0
    for rows in blocks:
        longest = max(longest, rows.lengths()[int(baskets == -titles) :].max(initial=0))
        baskets += len(rows)
        isolated_baskets += int(np.count_nonzero(_count_per_row(rows, is_shared) == 0))
    isolated_share = isolated_baskets / baskets
    first = [names[item] for item in head.values[: head.offsets[1]]]
    knows_line = len(line_numbers) > titles
    location = f"{unit} {line_numbers[0]}" if knows_line else "the first basket"
    found = (
        f"{location}, {listed(first, 4)}, shares no item with any other. "
        f"Pass --skip-lines {line_numbers[titles] - 1 if knows_line else 'N'} if it is a title or a header, "
        "or --no-header if it is a basket."
    )
    is_text = len(first) <= max(_MAX_TITLE_WORDS, longest) and any(map(str.isalpha, "".join(first)))
    has_more_evidence = _NUMBERED_COLUMN.match(first[0]) or (
        knows_line and line_numbers[titles] > line_numbers[titles - 1] + 1
    )
    if split_on_whitespace and not has_more_evidence:
        # Such files seldom have a header, so the line must also look like a capitalised phrase.
        is_text = is_text and len(first) > 1 and first[0].istitle() and first[0].isalpha()
    if is_text and isolated_share <= (_WARNING_SHARE if has_more_evidence else _ERROR_SHARE):
        raise InputError(f"{found}\nIf the file is a table, pass --basket-column and --item-column, or --layout.")
    return [found] if isolated_share <= _WARNING_SHARE else []


def _count_per_row(rows: Rows, mask: Flags) -> U32:
    """Counts the items of each row that `mask` selects. No row may be empty."""
    return np.asarray(np.add.reduceat(mask[rows.values], rows.offsets[:-1], dtype=np.uint32))


def _item_counts(blocks: Iterable[Rows], size: int) -> I64:
    counts = np.zeros(size, np.int64)
    for rows in blocks:
        counts += rows.value_counts(size)
    return counts


def _head(blocks: Blocks) -> Rows:
    head = Rows.of([])
    for rows in blocks:
        head = Rows.concatenate([head, rows.slice(0, min(len(rows), _SAMPLE - len(head)))])
        if len(head) == _SAMPLE:
            break
    return head


def _first_is_isolated(head: Rows, blocks: Blocks, size: int) -> bool:
    is_first = np.zeros(size, bool)
    is_first[head.values[: head.offsets[1]]] = True
    # A prefix of the data nearly always decides, which saves a full pass.
    if is_first[head.values[head.offsets[1] :]].any():
        return False
    pieces = (rows.values[at : at + _PIECE] for rows in blocks for at in range(0, len(rows.values), _PIECE))
    return all(seen <= head.offsets[1] for seen in accumulate(np.count_nonzero(is_first[piece]) for piece in pieces))
