"""Notices a title above a basket file. It reads as a basket whose items no other basket has."""

import numpy as np

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.readers.header import Grid
from peerd.wording import listed

_SAMPLE = 1000
_LEAST_BASKETS = 10
# Where more baskets than this share no item with another, a first such basket means nothing.
_RARE = 0.1
_COMMENT_MARKS = ("#", "```", "//")


def title_warnings(baskets: Baskets) -> list[str]:
    if not _first_stands_alone(baskets):
        return []
    sample = baskets.rows.slice(0, min(len(baskets), _SAMPLE))
    _, places, counts = np.unique(sample.values, return_inverse=True, return_counts=True)
    alone = np.maximum.reduceat(counts[places], sample.offsets[:-1]) == 1
    first = _first_items(baskets)
    if alone[5:].mean() > _RARE and not first[0].startswith(_COMMENT_MARKS):
        return []
    return [
        f"no other basket has the items of the first, {listed(first, 4)}. "
        "If that is a title or a header, pass --skip-lines or --header."
    ]


def refuse_title(baskets: Baskets, grid: Grid, lines_before: int) -> None:
    """When the file's only empty row also sets it apart, it is too likely a title to count."""
    last = max((position for position, row in enumerate(grid) if any(row)), default=0)
    gaps = [position for position, row in enumerate(grid[:last]) if not any(row)]
    if len(gaps) == 1 and 1 <= gaps[0] <= 5 and _first_stands_alone(baskets):
        raise InputError(
            f"line {lines_before + 1}, {listed(_first_items(baskets), 4)}, looks like a title. "
            f"Pass --skip-lines {lines_before + gaps[0] + 1} if it is one, or --layout baskets if it is a basket."
        )


def _first_items(baskets: Baskets) -> list[str]:
    return [baskets.names[item] for item in baskets.rows.values[: baskets.rows.offsets[1]]]


def _first_stands_alone(baskets: Baskets) -> bool:
    if len(baskets) < _LEAST_BASKETS:
        return False
    values, offsets = baskets.rows.values, baskets.rows.offsets
    is_first = np.zeros(len(baskets.names), bool)
    is_first[values[: offsets[1]]] = True
    # The sample nearly always settles it, which saves a pass over everything.
    stops = offsets[min(len(baskets), _SAMPLE)], len(values) // 20, len(values)
    return not any(is_first[values[offsets[1] : stop]].any() for stop in stops)
